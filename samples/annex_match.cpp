// Matches two images and finds the homography between them.
#include <iostream>

#include <opencv2/calib3d.hpp>

#include "common/files.hpp"
#include "common/program.hpp"
#include "common/sift_options.hpp"

namespace annex::samples {
namespace {

constexpr double kInlierPixels = 3;

struct Options {
  std::string query;
  std::string train;
  std::string csv;
  std::string picture;
  float ratio = 0.8F;
  SiftOptions sift;
};

struct Side {
  cv::Mat image;
  std::vector<cv::KeyPoint> keypoints;
  GpuMat descriptors;
};

std::vector<cv::DMatch> findMatches(const Options& options, Side& query, Side& train) {
  const cv::Ptr<SIFT> sift = options.sift.create(CV_8U);
  const cv::Ptr<BFMatcher> matcher = BFMatcher::create();
  std::vector<cv::DMatch> matches;
  const auto runOnce = [&] {
    const Stopwatch clock;
    for (Side* side : {&query, &train}) {
      sift->detectAndCompute(side->image, cv::noArray(), side->keypoints, side->descriptors);
    }
    Stream::Null().waitForCompletion();
    const double extracted = clock.milliseconds();
    matcher->ratioMatch(query.descriptors, train.descriptors, matches, options.ratio);
    return std::pair(extracted, clock.milliseconds() - extracted);
  };
  // A GPU's first calls load kernels and reserve memory, which would swamp the times.
  if (getDefaultBackend() == Backend::CUDA) {
    const Stopwatch clock;
    runOnce();
    std::cout << cv::format("warm-up: %.0f ms\n", clock.milliseconds());
  }
  const auto [extracting, matching] = runOnce();
  std::cout << cv::format("keypoints: %zu and %zu in %.2f ms\n", query.keypoints.size(),
                          train.keypoints.size(), extracting)
            << cv::format("matches: %zu in %.2f ms\n", matches.size(), matching);
  return matches;
}

// Prints the homography and returns the matches that agree with it.
std::vector<cv::DMatch> fitHomography(const Side& query, const Side& train,
                                      const std::vector<cv::DMatch>& matches) {
  std::vector<cv::Point2f> from;
  std::vector<cv::Point2f> to;
  for (const cv::DMatch& match : matches) {
    from.push_back(query.keypoints[match.queryIdx].pt);
    to.push_back(train.keypoints[match.trainIdx].pt);
  }
  const Stopwatch clock;
  std::vector<uchar> agrees;
  cv::Mat_<double> homography;
  if (matches.size() >= 4)
    homography = cv::findHomography(from, to, cv::RANSAC, kInlierPixels, agrees);
  if (homography.empty()) {
    std::cout << "homography: none\n";
    return {};
  }
  std::vector<cv::DMatch> inliers;
  for (size_t i = 0; i < matches.size(); ++i) {
    if (agrees[i] != 0) inliers.push_back(matches[i]);
  }
  std::cout << cv::format("inliers: %zu in %.2f ms\nhomography:\n", inliers.size(),
                          clock.milliseconds());
  for (int row = 0; row < 3; ++row) {
    std::cout << cv::format("%15.7g %15.7g %15.7g\n", homography(row, 0), homography(row, 1),
                            homography(row, 2));
  }
  return inliers;
}

std::string csvOf(const Side& query, const Side& train, const std::vector<cv::DMatch>& matches) {
  std::string csv = "query,train,x1,y1,x2,y2,score\n";
  for (const cv::DMatch& match : matches) {
    const cv::Point2f from = query.keypoints[match.queryIdx].pt;
    const cv::Point2f to = train.keypoints[match.trainIdx].pt;
    csv += cv::format("%d,%d,%.9g,%.9g,%.9g,%.9g,%.9g\n", match.queryIdx, match.trainIdx, from.x,
                      from.y, to.x, to.y, match.distance);
  }
  return csv;
}

int run(const Options& options) {
  Side query{readGreyImage(options.query), {}, {}};
  Side train{readGreyImage(options.train), {}, {}};
  checkOutputs({options.csv, options.picture}, {options.query, options.train});
  announceBackend();
  const std::vector<cv::DMatch> matches = findMatches(options, query, train);
  const std::vector<cv::DMatch> inliers = fitHomography(query, train, matches);
  if (!options.csv.empty()) writeFile(options.csv, csvOf(query, train, matches));
  if (!options.picture.empty()) {
    cv::Mat picture;
    cv::drawMatches(query.image, query.keypoints, train.image, train.keypoints, inliers, picture,
                    cv::Scalar::all(-1), cv::Scalar::all(-1), {},
                    cv::DrawMatchesFlags::NOT_DRAW_SINGLE_POINTS);
    writePicture(options.picture, picture);
  }
  return 0;
}

}  // namespace
}  // namespace annex::samples

int main(int argc, char** argv) {
  annex::samples::Options options;
  const auto declare = [&](CLI::App& app) {
    app.add_option("A", options.query, "The query image")->required();
    app.add_option("B", options.train, "The train image")->required();
    app.add_option(
        "--csv", options.csv,
        "All matches, before RANSAC: query,train,x1,y1,x2,y2,score (the descriptor distance)");
    app.add_option("-o,--output", options.picture,
                   "A picture of the matches that agree with the homography");
    app.add_option("--ratio", options.ratio, "Lowe's ratio")
        ->capture_default_str()
        ->check(CLI::Range(0.0, 1.0));
    options.sift.declare(app);
  };
  return annex::samples::runProgram(
      "annex_match", "Matches two images and finds the homography from A to B.", argc, argv,
      declare, [&] { return annex::samples::run(options); });
}
