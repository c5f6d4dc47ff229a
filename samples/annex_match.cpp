// Matches two images or two point sets, and finds the homography between them.
#include <iostream>
#include <stdexcept>

#include <opencv2/calib3d.hpp>
#include <opencv2/imgproc.hpp>

#include <annex/matching_gpu.hpp>

#include "common/files.hpp"
#include "common/point_csv.hpp"
#include "common/program.hpp"
#include "common/sift_options.hpp"

namespace annex::samples {
namespace {

using Matches = std::vector<cv::DMatch>;

constexpr double kInlierPixels = 3;

struct Options {
  std::string query;
  std::string train;
  std::string method = "ratio";
  std::string csv;
  std::string picture;
  std::string comparison;
  float ratio = 0.8F;
  double minSupport = 0;
  SiftOptions sift;
};

// A point set has no image, keypoints or descriptors.
struct Side {
  cv::Mat image;
  std::vector<cv::KeyPoint> keypoints;
  GpuMat descriptors;
  std::vector<cv::Point2d> points;
};

bool isPointSet(const Path& path) {
  return extensionOf(path) == ".csv" || extensionOf(path) == ".tsv" || extensionOf(path) == ".txt";
}

Side readSide(const Path& path) {
  if (isPointSet(path)) return {{}, {}, {}, readPointCsv(path)};
  return {readImage(path), {}, {}, {}};
}

// A GPU's first call loads kernels and reserves memory, which would swamp the time.
double millisecondsOf(const std::function<void()>& work) {
  if (getDefaultBackend() == Backend::CUDA) work();
  const Stopwatch clock;
  work();
  Stream::Null().waitForCompletion();
  return clock.milliseconds();
}

void extractFeatures(const Options& options, Side& query, Side& train) {
  const cv::Ptr<SIFT> sift = options.sift.create(CV_8U);
  const double time = millisecondsOf([&] {
    for (Side* side : {&query, &train})
      sift->detectAndCompute(side->image, cv::noArray(), side->keypoints, side->descriptors);
  });
  std::cout << cv::format("keypoints: %zu and %zu in %.2f ms\n", query.keypoints.size(),
                          train.keypoints.size(), time);
  for (Side* side : {&query, &train}) {
    for (const cv::KeyPoint& point : side->keypoints) side->points.emplace_back(point.pt);
  }
}

Matches findMatches(const Options& options, bool byTensor, const Side& query, const Side& train) {
  Matches matches;
  const cv::Ptr<TensorMatcher> tensor = TensorMatcher::create();
  tensor->setMinSupport(options.minSupport);
  if (!byTensor) {
    BFMatcher::create()->ratioMatch(query.descriptors, train.descriptors, matches, options.ratio);
  } else if (query.image.empty()) {
    tensor->matchPoints(query.points, train.points, matches);
  } else {
    tensor->match(query.keypoints, query.descriptors, train.keypoints, train.descriptors, matches);
  }
  return matches;
}

struct Fit {
  cv::Mat_<double> homography;  // empty if there is none
  std::vector<uchar> agrees;    // per match

  Fit(const Side& query, const Side& train, const Matches& matches) {
    std::vector<cv::Point2d> from;
    std::vector<cv::Point2d> to;
    for (const cv::DMatch& match : matches) {
      from.push_back(query.points[match.queryIdx]);
      to.push_back(train.points[match.trainIdx]);
    }
    if (matches.size() >= 4)
      homography = cv::findHomography(from, to, cv::RANSAC, kInlierPixels, agrees);
    if (homography.empty()) agrees.assign(matches.size(), 0);
  }

  int inliers() const { return static_cast<int>(std::count(agrees.begin(), agrees.end(), 1)); }

  void print() const {
    if (homography.empty()) {
      std::cout << "homography: none\n";
      return;
    }
    std::cout << "inliers: " << inliers() << "\nhomography:\n";
    for (int row = 0; row < 3; ++row) {
      std::cout << cv::format("%15.7g %15.7g %15.7g\n", homography(row, 0), homography(row, 1),
                              homography(row, 2));
    }
  }
};

std::string csvOf(const Side& query, const Side& train, const Matches& matches, bool byTensor) {
  std::string csv = "query,train,x1,y1,x2,y2,score\n";
  for (const cv::DMatch& match : matches) {
    const cv::Point2d from = query.points[match.queryIdx];
    const cv::Point2d to = train.points[match.trainIdx];
    csv += cv::format("%d,%d,%.12g,%.12g,%.12g,%.12g,%.7g\n", match.queryIdx, match.trainIdx,
                      from.x, from.y, to.x, to.y, byTensor ? 1 - match.distance : match.distance);
  }
  return csv;
}

// The side's image with its keypoints, or a blank one with its points fitted into it.
Side drawable(Side side) {
  if (!side.image.empty()) return side;
  const cv::Mat points = cv::Mat(side.points).reshape(1, static_cast<int>(side.points.size()));
  cv::Mat_<double> low;
  cv::Mat_<double> high;
  cv::reduce(points, low, 0, cv::REDUCE_MIN);
  cv::reduce(points, high, 0, cv::REDUCE_MAX);
  const double scale = 560 / cv::norm(high - low, cv::NORM_INF);
  side.image = cv::Mat(600, 600, CV_8U, cv::Scalar(255));
  for (const cv::Point2d& point : side.points)
    side.keypoints.emplace_back((point - cv::Point2d(low(0), low(1))) * scale + cv::Point2d(20, 20),
                                1);
  return side;
}

cv::Mat drawLines(const Side& query, const Side& train, const Matches& matches,
                  const std::vector<char>& shown) {
  cv::Mat picture;
  cv::drawMatches(query.image, query.keypoints, train.image, train.keypoints, matches, picture,
                  cv::Scalar::all(-1), cv::Scalar::all(-1), shown,
                  cv::DrawMatchesFlags::NOT_DRAW_SINGLE_POINTS);
  return picture;
}

// Image A with a dot per match: blue if it agrees with the homography, else orange.
cv::Mat drawVerdicts(const std::string& title, const Side& query, const Side& train,
                     const Matches& matches) {
  const Fit fit(query, train, matches);
  cv::Mat picture;
  cv::cvtColor(query.image / 2 + 127, picture, cv::COLOR_GRAY2BGR);
  for (size_t i = 0; i < matches.size(); ++i) {
    cv::circle(picture, query.points[matches[i].queryIdx], 2,
               fit.agrees[i] != 0 ? cv::Scalar(178, 90, 0) : cv::Scalar(0, 110, 240), cv::FILLED,
               cv::LINE_AA);
  }
  cv::copyMakeBorder(picture, picture, 30, 0, 0, 4, cv::BORDER_CONSTANT, cv::Scalar::all(255));
  cv::putText(picture,
              cv::format("%s: %d of %zu agree", title.c_str(), fit.inliers(), matches.size()),
              {6, 20}, cv::FONT_HERSHEY_SIMPLEX, 0.55, cv::Scalar::all(0), 1, cv::LINE_AA);
  return picture;
}

int run(const Options& options) {
  const bool byTensor = options.method == "tensor";
  const bool ofPoints = isPointSet(options.query);
  if (ofPoints != isPointSet(options.train))
    throw std::runtime_error("A and B must both be images or both CSV files");
  if (ofPoints && !byTensor)
    throw std::runtime_error("point sets have no descriptors, so they need --method tensor");
  if (ofPoints && !options.comparison.empty()) throw std::runtime_error("--compare needs images");
  Side query = readSide(options.query);
  Side train = readSide(options.train);
  checkOutputs({options.csv, options.picture, options.comparison}, {options.query, options.train});

  announceBackend();
  if (!ofPoints) extractFeatures(options, query, train);
  Matches matches;
  const double time =
      millisecondsOf([&] { matches = findMatches(options, byTensor, query, train); });
  std::cout << cv::format("matches: %zu in %.2f ms\n", matches.size(), time);
  // RANSAC's threshold is in pixels, which says nothing about the units of a point set.
  std::vector<char> shown;
  if (!ofPoints) {
    const Fit fit(query, train, matches);
    fit.print();
    shown.assign(fit.agrees.begin(), fit.agrees.end());
  }

  if (!options.csv.empty()) writeFile(options.csv, csvOf(query, train, matches, byTensor));
  if (!options.picture.empty())
    writePicture(options.picture, drawLines(drawable(query), drawable(train), matches, shown));
  if (!options.comparison.empty()) {
    const Matches other = findMatches(options, !byTensor, query, train);
    cv::Mat both;
    cv::hconcat(drawVerdicts("Ratio test", query, train, byTensor ? other : matches),
                drawVerdicts("Tensor matching", query, train, byTensor ? matches : other), both);
    writePicture(options.comparison, both);
  }
  return 0;
}

}  // namespace
}  // namespace annex::samples

int main(int argc, char** argv) {
  annex::samples::Options options;
  const auto declare = [&](CLI::App& app) {
    app.add_option("A", options.query,
                   "The query: an image, or a CSV file with the columns x and y")
        ->required();
    app.add_option("B", options.train, "The train image or CSV file")->required();
    app.add_option("--method", options.method,
                   "The ratio test, or tensor matching for repeated patterns and point sets")
        ->capture_default_str()
        ->check(CLI::IsMember({"ratio", "tensor"}));
    app.add_option("--csv", options.csv,
                   "All matches, before RANSAC: query,train,x1,y1,x2,y2,score (the descriptor "
                   "distance, or the tensor's support)");
    app.add_option("-o,--output", options.picture,
                   "A picture of the matches; for images, those that agree with the homography");
    app.add_option("--compare", options.comparison, "A picture of both methods side by side");
    app.add_option("--ratio", options.ratio, "Lowe's ratio")
        ->capture_default_str()
        ->check(CLI::Range(0.0, 1.0));
    app.add_option("--min-support", options.minSupport, "Drop tensor matches with less support")
        ->check(CLI::Range(0.0, 1.0));
    options.sift.declare(app);
  };
  return annex::samples::runProgram(
      "annex_match",
      "Matches two images and finds the homography from A to B, or matches two point sets.", argc,
      argv, declare, [&] { return annex::samples::run(options); });
}
