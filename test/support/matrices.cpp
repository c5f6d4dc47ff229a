#include "support/matrices.hpp"

#include <fstream>
#include <sstream>

#include "support/folders.hpp"

namespace annex::test {
namespace {

cv::Mat converted(const cv::Mat& mat, int type) {
  cv::Mat result;
  mat.convertTo(result, type);
  return result;
}

}  // namespace

cv::Mat randomSpd(int order, int type, int count, int seed) {
  cv::Mat batch(order * count, order, type);
  cv::RNG(seed * 7919 + order).fill(batch, cv::RNG::UNIFORM, -1, 1);
  // The eigenvalues of the rest stay within 1.2 sqrt(order) or so.
  const double shift = 2 + 2 * std::sqrt(order);
  for (int y = 0; y < batch.rows; ++y) {
    if (type == CV_32F) batch.at<float>(y, y % order) += static_cast<float>(shift);
    if (type == CV_64F) batch.at<double>(y, y % order) += shift;
  }
  return batch;
}

cv::Mat kernelSpd(int order, int type, double length, double decades) {
  cv::Mat_<double> matrix(order, order);
  std::vector<double> scales(order);
  cv::RNG rng(3);
  for (double& scale : scales) scale = std::pow(10, rng.uniform(-0.5, 0.5) * decades);
  for (int y = 0; y < order; ++y) {
    for (int x = 0; x < order; ++x)
      matrix(y, x) = scales[y] * scales[x] * std::exp(-std::abs(y - x) / length);
  }
  return converted(matrix, type);
}

cv::Mat conditionedSpd(int order, int type, double condition) {
  cv::Mat_<double> values;
  cv::Mat vectors;
  cv::Mat random = randomSpd(order, CV_64F);
  cv::completeSymm(random, true);
  cv::eigen(random, values, vectors);
  for (int i = 0; i < order; ++i) values(i) = std::pow(condition, -i / (order - 1.0));
  return converted(vectors.t() * cv::Mat::diag(values) * vectors, type);
}

cv::Mat publicSpd(const std::string& name, int type) {
  std::ifstream file(dataFolder() / "spd" / (name + ".mtx"));
  std::string line;
  while (std::getline(file, line) && line[0] == '%') continue;
  int order = 0;
  std::istringstream(line) >> order;
  cv::Mat_<double> matrix(order, order, 0.0);
  double value = 0;
  for (int y = 0, x = 0; file >> y >> x >> value;) matrix(y - 1, x - 1) = value;
  return converted(matrix, type);
}

void spoilUpperTriangles(cv::Mat& batch) {
  for (int y = 0; y < batch.rows; ++y) {
    for (int x = y % batch.cols + 1; x < batch.cols; ++x) {
      if (batch.depth() == CV_32F) batch.at<float>(y, x) = NAN;
      if (batch.depth() == CV_64F) batch.at<double>(y, x) = NAN;
    }
  }
}

}  // namespace annex::test
