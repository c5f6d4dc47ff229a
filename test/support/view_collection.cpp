#include "support/view_collection.hpp"

#include <fstream>
#include <stdexcept>

#include "support/folders.hpp"
#include "support/two_views.hpp"

namespace annex::test {
namespace {

// A NumPy file of version 1 whose type and width are known.
cv::Mat readArray(const char* name, int depth, int cols) {
  std::string file = contentOf(dataFolder() / "scenes" / name);
  if (file.size() < 10) throw std::runtime_error(std::string("cannot read scenes/") + name);
  const size_t start = 10 + static_cast<uchar>(file[8]) + 256 * static_cast<uchar>(file[9]);
  const auto rows = static_cast<int>((file.size() - start) / CV_ELEM_SIZE(depth) / cols);
  return cv::Mat(rows, cols, depth, file.data() + start).clone();
}

ViewCollection read() {
  ViewCollection all;
  std::ifstream file(dataFolder() / "scenes/cameras.txt");
  KnownCamera camera{{}, cv::Matx33d::eye(), {}, {}};
  for (int size = 0; file >> camera.name >> size >> size;) {
    for (const int element : {0, 4, 2, 5}) file >> camera.matrix.val[element];
    for (double& element : camera.rotation.val) file >> element;
    for (double& element : camera.translation.val) file >> element;
    all.cameras.push_back(camera);
  }
  const cv::Mat points = readArray("points.npy", CV_32F, 2);
  const cv::Mat_<int> pairs = readArray("pairs.npy", CV_32S, 6);
  std::vector<int> starts(all.cameras.size() + 1, points.rows);
  for (int pair = 0; pair < pairs.rows; ++pair) {
    for (const int side : {0, 1}) starts.at(pairs(pair, side)) = pairs(pair, 4 + side);
  }
  for (size_t image = 0; image < all.cameras.size(); ++image)
    all.points.push_back(points.rowRange(starts[image], starts[image + 1]));
  all.pairs = pairs.colRange(0, 4).clone();
  all.matches = readArray("matches.npy", CV_16U, 2);
  return all;
}

std::string sceneOf(const KnownCamera& camera) {
  return camera.name.substr(0, camera.name.find('/'));
}

// The fountain stands in the castle's yard.
std::string siteOf(const KnownCamera& camera) {
  return sceneOf(camera) == "fountain" ? "castle" : sceneOf(camera);
}

}  // namespace

const ViewCollection& viewCollection() {
  static const ViewCollection kCollection = read();
  return kCollection;
}

cv::Mat ViewCollection::cameraMatrices() const {
  std::vector<cv::Matx33d> matrices(cameras.size());
  for (size_t i = 0; i < cameras.size(); ++i) matrices[i] = cameras[i].matrix;
  return cv::Mat(matrices, true);
}

std::vector<cv::Point2f> ViewCollection::pointsOf(int pair, int side) const {
  std::vector<cv::Point2f> list(pairs(pair, 3));
  for (int i = 0; i < pairs(pair, 3); ++i)
    list[i] = *points[pairs(pair, side)].ptr<cv::Point2f>(matches(pairs(pair, 2) + i, side));
  return list;
}

CollectionScore ViewCollection::score(const std::vector<cv::Matx33d>& fundamentals) const {
  CollectionScore result;
  int goodPairs = 0;
  for (int pair = 0; pair < pairs.rows; ++pair) {
    const KnownCamera& a = cameras[pairs(pair, 0)];
    const KnownCamera& b = cameras[pairs(pair, 1)];
    const bool hasModel = fundamentals[pair] != cv::Matx33d::zeros();
    result.falsePairs += hasModel && siteOf(a) != siteOf(b) ? 1 : 0;
    if (sceneOf(a) != sceneOf(b)) continue;
    TwoViews truth;
    truth.rotation = b.rotation * a.rotation.t();
    truth.translation = b.translation - truth.rotation * a.translation;
    const cv::Matx33d trueF = b.matrix.inv().t() * truth.essential() * a.matrix.inv();
    const std::vector<cv::Point2f> p = pointsOf(pair, 0);
    const std::vector<cv::Point2f> q = pointsOf(pair, 1);
    int correct = 0;
    for (size_t i = 0; i < p.size(); ++i)
      correct += sampsonDistance(trueF, p[i], q[i]) <= 1 ? 1 : 0;
    if (correct < 30) continue;
    ++goodPairs;
    if (!hasModel) continue;
    const cv::Matx33d essential = b.matrix.t() * fundamentals[pair] * a.matrix;
    result.auc += std::max(0.0, 1 - poseError(essential, truth.rotation, truth.translation) / 5);
  }
  result.auc *= 100.0 / goodPairs;
  return result;
}

}  // namespace annex::test
