#include "support/point_sets.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <numeric>
#include <stdexcept>

#include "support/folders.hpp"

namespace annex::test {
namespace {

constexpr int kHouseFrames = 111;
constexpr int kLandmarks = 30;

std::filesystem::path housePath() { return dataFolder() / "cmu-house" / "landmarks.csv"; }

cv::Mat_<cv::Point2f> readHouse() {
  cv::Mat_<cv::Point2f> landmarks(kHouseFrames, kLandmarks);
  std::ifstream file(housePath());
  std::string header;
  std::getline(file, header);
  for (size_t i = 0; i < landmarks.total(); ++i) {
    int frame = 0;
    int point = 0;
    cv::Point2f at;
    char comma = 0;
    file >> frame >> comma >> point >> comma >> at.x >> comma >> at.y;
    if (!file || !cv::Rect(0, 0, kLandmarks, kHouseFrames).contains(cv::Point(point, frame))) {
      throw std::runtime_error("cannot read " + housePath().string());
    }
    landmarks(frame, point) = at;
  }
  return landmarks;
}

PointPair withTrainShuffled(PointPair pair, int inliers, cv::RNG& random) {
  std::vector<int> places(pair.train.size());
  std::iota(places.begin(), places.end(), 0);
  for (int i = static_cast<int>(places.size()) - 1; i > 0; --i)
    std::swap(places[i], places[random.uniform(0, i + 1)]);
  const std::vector<cv::Point2f> ordered = pair.train;
  for (size_t i = 0; i < places.size(); ++i) pair.train[places[i]] = ordered[i];
  pair.truth.assign(places.begin(), places.begin() + inliers);
  return pair;
}

}  // namespace

double PointPair::accuracyOf(const std::vector<cv::DMatch>& matches) const {
  const auto correct = std::count_if(matches.begin(), matches.end(), [&](const cv::DMatch& match) {
    return static_cast<size_t>(match.queryIdx) < truth.size() &&
           truth[match.queryIdx] == match.trainIdx;
  });
  return static_cast<double>(correct) / static_cast<double>(truth.size());
}

PointPair makePointPair(int inliers, int queryOutliers, int trainOutliers, double noise,
                        uint64_t seed) {
  cv::RNG random(seed * 0x9e3779b97f4a7c15U + 1);
  const auto gaussian = [&](double deviation) {
    const double x = random.gaussian(deviation);
    return cv::Point2d(x, random.gaussian(deviation));
  };
  const double angle = random.uniform(0.0, 2 * CV_PI);
  const double scale = random.uniform(0.5, 2.0);
  const cv::Matx22d pose =
      scale * cv::Matx22d(std::cos(angle), -std::sin(angle), std::sin(angle), std::cos(angle));
  PointPair pair;
  for (int i = 0; i < inliers + queryOutliers; ++i) pair.query.emplace_back(gaussian(1));
  for (int i = 0; i < inliers + trainOutliers; ++i) {
    const cv::Point2d point =
        i < inliers ? cv::Point2d(pair.query[i]) + gaussian(noise) : gaussian(1);
    pair.train.emplace_back(pose * point + cv::Point2d(3, -7));
  }
  return withTrainShuffled(pair, inliers, random);
}

bool hasHouse() { return std::filesystem::exists(housePath()); }

PointPair housePair(int frame, int baseline, int points) {
  static const cv::Mat_<cv::Point2f> landmarks = readHouse();
  cv::RNG random(1 + frame + 1000 * baseline);
  const cv::Point2f* first = landmarks[frame];
  const cv::Point2f* later = landmarks[frame + baseline];
  return withTrainShuffled({{first, first + points}, {later, later + kLandmarks}, {}}, points,
                           random);
}

double houseAccuracy(int points,
                     const std::function<std::vector<cv::DMatch>(const PointPair&)>& match,
                     int stride) {
  double mean = 0;
  for (int baseline = 10; baseline <= 100; baseline += 10) {
    double sum = 0;
    int pairs = 0;
    for (int frame = 0; frame + baseline < kHouseFrames; frame += stride, ++pairs) {
      const PointPair pair = housePair(frame, baseline, points);
      sum += pair.accuracyOf(match(pair));
    }
    mean += sum / pairs / 10;
  }
  return mean;
}

}  // namespace annex::test
