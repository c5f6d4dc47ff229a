// Matches two images or two point sets, and finds the geometry between two images.
#include <iostream>
#include <stdexcept>

#include <annex/matching_gpu.hpp>

#include "annex_match/drawing.hpp"
#include "common/images.hpp"
#include "common/point_csv.hpp"
#include "common/program.hpp"
#include "common/sift_options.hpp"

namespace annex::apps {
namespace {

struct Options {
  std::string query;
  std::string train;
  std::string method = "ratio";
  std::string csv;
  std::string picture;
  std::string comparison;
  MatchOptions tests;
  double minSupport = 0;
  bool keepsAllRows = false;
  SiftOptions sift;
  ModelOptions model;
};

bool isPointSet(const Path& path) {
  return extensionOf(path) == ".csv" || extensionOf(path) == ".tsv" || extensionOf(path) == ".txt";
}

Side readSide(const Path& path, const Options& options) {
  if (isPointSet(path)) return {{}, {}, {}, readPointCsv(path, options.keepsAllRows), {}};
  const Image image = readImage(path);
  return {image.pixels, {}, {}, {}, image.visible};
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
      sift->detectAndCompute(side->image, side->visible, side->keypoints, side->descriptors);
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
    BFMatcher::create()->ratioMatch(query.descriptors, train.descriptors, matches, options.tests);
  } else if (query.image.empty()) {
    tensor->matchPoints(query.points, train.points, matches);
  } else {
    tensor->match(query.keypoints, query.descriptors, train.keypoints, train.descriptors, matches);
  }
  return matches;
}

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

int run(const Options& options) {
  const bool byTensor = options.method == "tensor";
  const bool ofPoints = isPointSet(options.query);
  if (ofPoints != isPointSet(options.train))
    throw std::runtime_error("A and B must both be images or both CSV files");
  if (ofPoints && !byTensor)
    throw std::runtime_error("point sets have no descriptors, so they need --method tensor");
  if (ofPoints && !options.comparison.empty()) throw std::runtime_error("--compare needs images");
  if (ofPoints && options.model.model != "homography")
    throw std::runtime_error("--model needs images");
  options.model.check();
  Side query = readSide(options.query, options);
  Side train = readSide(options.train, options);
  checkOutputs({options.csv, options.picture, options.comparison}, {options.query, options.train});

  announceBackend();
  if (!ofPoints) extractFeatures(options, query, train);
  Matches matches;
  const double time =
      millisecondsOf([&] { matches = findMatches(options, byTensor, query, train); });
  std::cout << cv::format("matches: %zu in %.2f ms\n", matches.size(), time);
  // RANSAC's threshold is in pixels, which says nothing about the units of a point set.
  Verified fit;
  if (!ofPoints) {
    const double fitTime =
        millisecondsOf([&] { fit = verify(options.model, query, train, matches); });
    std::cout << cv::format("inliers: %d in %.2f ms\n", fit.geometry.inliers, fitTime);
    print(options.model, query, fit.geometry);
  }

  if (!options.csv.empty()) writeFile(options.csv, csvOf(query, train, matches, byTensor));
  if (!options.picture.empty()) {
    writePicture(options.picture, options.model.isEpipolar()
                                      ? drawEpipolarLines(query, train, matches, fit)
                                      : drawLines(query, train, matches, fit.agrees));
  }
  if (!options.comparison.empty()) {
    const Matches other = findMatches(options, !byTensor, query, train);
    const Verified otherFit = verify(options.model, query, train, other);
    cv::Mat both;
    cv::hconcat(
        drawVerdicts("Ratio test", query, byTensor ? other : matches, byTensor ? otherFit : fit),
        drawVerdicts("Tensor matching", query, byTensor ? matches : other,
                     byTensor ? fit : otherFit),
        both);
    writePicture(options.comparison, both);
  }
  return 0;
}

void declareModel(CLI::App& app, ModelOptions& options) {
  app.add_option("--model", options.model,
                 "What to fit to the matches of two images; essential also gives the pose")
      ->capture_default_str()
      ->check(CLI::IsMember({"homography", "affine", "fundamental", "essential"}));
  app.add_option("--threshold", options.threshold,
                 "An inlier's greatest error in pixels: 3, or 1 for fundamental and essential")
      ->check(CLI::PositiveNumber);
  app.add_option("--camera", options.cameraA,
                 "For essential, the intrinsics in pixels: f, or f,cx,cy, or fx,fy,cx,cy")
      ->delimiter(',')
      ->allow_extra_args(false);
  app.add_option("--camera-b", options.cameraB, "Those of B, if they differ")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->needs("--camera");
}

}  // namespace
}  // namespace annex::apps

int main(int argc, char** argv) {
  annex::apps::Options options;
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
    app.add_option(
        "-o,--output", options.picture,
        "A picture of the matches; for images, the inliers, with epipolar lines for those models");
    app.add_option("--compare", options.comparison, "A picture of both methods side by side");
    app.add_option("--ratio", options.tests.ratio, "Lowe's ratio")
        ->capture_default_str()
        ->check(CLI::Range(0.0, 1.0));
    app.add_flag("--mutual", options.tests.mutual,
                 "Keep a match only if each side is the other's nearest");
    app.add_flag("--both-ways", options.tests.ratioBothWays,
                 "The same, with the ratio test in both directions");
    app.add_option("--max-distance", options.tests.maxDistance,
                   "Drop matches whose descriptors are further apart; their length is about 512")
        ->check(CLI::NonNegativeNumber);
    app.add_option("--min-support", options.minSupport, "Drop tensor matches with less support")
        ->check(CLI::Range(0.0, 1.0));
    app.add_flag("--all-rows", options.keepsAllRows, "Keep a last point that looks like a total");
    annex::apps::declareModel(app, options.model);
    options.sift.declare(app);
  };
  return annex::apps::runProgram(
      "annex_match",
      "Matches two images and finds the geometry from A to B, or matches two point sets.", argc,
      argv, declare, [&] { return annex::apps::run(options); });
}
