// ORB, FAST, corners, Lucas-Kanade and the tracker, beside OpenCV's.
#include <opencv2/calib3d.hpp>
#include <opencv2/imgproc.hpp>

#include <annex/video_gpu.hpp>

#include "support/orb_agreement.hpp"
#include "support/oxford.hpp"
#include "support/timing.hpp"

namespace annex::perf {
namespace {

using benchmark::State;
using Points = std::vector<cv::Point2f>;

// An image, its corners, and a copy that is turned by one degree.
struct Frames {
  explicit Frames(cv::Size size)
      : image(
            test::oxfordImage(size.width > 1920 ? "mosaic-4k.png" : "mosaic-1080p.png")({{}, size})
                .clone()) {
    cv::goodFeaturesToTrack(image, corners, 2000, 0.01, 10);
    cv::warpAffine(image, turned, cv::getRotationMatrix2D(cv::Point(size / 2), 1, 1), size);
  }

  cv::Mat image;
  cv::Mat turned;
  Points corners;
};

void checkOrb(const test::Features& ours, const cv::Mat& image) {
  const test::OrbAgreement agreement(ours, test::extract(cv::ORB::create(2000), image));
  check(agreement.keypoints >= 0.99 && agreement.descriptors >= 0.99,
        "the features are not OpenCV's");
}

void timeOrbOnDevice(State& state, Stream& stream, const cv::Mat& image, int frames) {
  const std::vector<GpuMat> images(frames, GpuMat(image, stream));
  const cv::Ptr<ORB> orb = ORB::create(2000);
  std::vector<GpuFeatures> found;
  measureOnStream(state, stream, [&] { orb->detectAndComputeAsync(images, {}, found, stream); });
  test::Features features;
  found.back().download(features.keypoints, features.descriptors, stream);
  checkOrb(features, image);
}

void timeOrb(State& state, const cv::Ptr<cv::Feature2D>& orb, const cv::Mat& image) {
  test::Features features;
  measureByClock(state, [&] {
    orb->detectAndCompute(image, cv::noArray(), features.keypoints, features.descriptors);
  });
  checkOrb(features, image);
}

void timeFast(State& state, const cv::Ptr<cv::Feature2D>& fast, const cv::Mat& image) {
  std::vector<cv::KeyPoint> points;
  measureByClock(state, [&] { fast->detect(image, points); });
  state.counters["keypoints"] = static_cast<double>(points.size());
}

template <typename Image, typename List>
void timeCorners(State& state, Stream& stream, const Frames& frames) {
  const Image image(frames.image);
  List corners;
  measureByClock(state, [&] {
    annex::goodFeaturesToTrack(image, corners, 2000, 0.01, 10, cv::noArray(), 3, false, 0.04,
                               stream);
    stream.waitForCompletion();
  });
  Points found;
  GpuMat(corners, stream).download(found, stream);
  int same = 0;
  for (size_t i = 0; i < std::min(found.size(), frames.corners.size()); ++i)
    same += found[i] == frames.corners[i] ? 1 : 0;
  check(same >= 0.995 * static_cast<double>(frames.corners.size()), "the corners are not OpenCV's");
}

template <typename Array>
void timeFlow(State& state, Stream& stream, const Frames& frames) {
  const Array previous(frames.image);
  const Array next(frames.turned);
  const Array starts{cv::Mat(frames.corners)};
  Array ends, status, errors;
  measureOnStream(state, stream, [&] {
    annex::calcOpticalFlowPyrLK(previous, next, starts, ends, status, errors, {21, 21}, 3,
                                {3, 30, 0.01}, 0, 1e-4, stream);
  });
  Points places[2];
  std::vector<uchar> found[2];
  std::vector<float> unused;
  GpuMat(ends, stream).download(places[0], stream);
  GpuMat(status, stream).download(found[0], stream);
  cv::calcOpticalFlowPyrLK(frames.image, frames.turned, frames.corners, places[1], found[1],
                           unused);
  int same = 0;
  for (size_t i = 0; i < places[0].size(); ++i)
    same += found[0][i] == found[1][i] && cv::norm(places[0][i] - places[1][i]) <= 0.05 ? 1 : 0;
  state.counters["same_percent"] = 100.0 * same / static_cast<double>(places[1].size());
  check(state.counters["same_percent"] >= 99, "the points are not OpenCV's");
}

void timeTracker(State& state, Stream& stream, const Frames& frames) {
  const GpuMat images[] = {GpuMat(frames.image, stream), GpuMat(frames.turned, stream)};
  PointTracker tracker({2000});
  size_t frame = 0;
  measureOnStream(state, stream, [&] { tracker.track(images[frame++ % 2], stream); });
  check(tracker.download(stream).at(0).age > 0, "all points were lost");
}

void addSize(const std::string& name, cv::Size size) {
  const auto addOurs = [&](const std::string& row, void (*body)(State&, Stream&, const Frames&)) {
    addOnBackends(row, [=](State& state, Stream& stream) { body(state, stream, Frames(size)); });
  };
  const auto addTheirs = [&](const std::string& row, void (*body)(State&, const Frames&)) {
    add(row + "/opencv", [=](State& state) { body(state, Frames(size)); });
  };
  addOurs("orb/" + name, [](State& state, Stream& stream, const Frames& frames) {
    timeOrbOnDevice(state, stream, frames.image, 1);
  });
  addOurs("orb/16x" + name, [](State& state, Stream& stream, const Frames& frames) {
    timeOrbOnDevice(state, stream, frames.image, 16);
  });
  addOurs("orb/" + name + "-host", [](State& state, Stream& /*stream*/, const Frames& frames) {
    timeOrb(state, ORB::create(2000), frames.image);
  });
  addTheirs("orb/" + name, [](State& state, const Frames& frames) {
    timeOrb(state, cv::ORB::create(2000), frames.image);
  });
  addOurs("fast/" + name + "-host", [](State& state, Stream& /*stream*/, const Frames& frames) {
    timeFast(state, FastFeatureDetector::create(20), frames.image);
  });
  addTheirs("fast/" + name, [](State& state, const Frames& frames) {
    timeFast(state, cv::FastFeatureDetector::create(20), frames.image);
  });
  addOurs("corners/" + name, timeCorners<GpuMat, GpuMat>);
  addOurs("corners/" + name + "-host", timeCorners<cv::Mat, cv::Mat>);
  addTheirs("corners/" + name, [](State& state, const Frames& frames) {
    Points corners;
    measureByClock(state, [&] { cv::goodFeaturesToTrack(frames.image, corners, 2000, 0.01, 10); });
  });
  addOurs("lk/" + name, timeFlow<GpuMat>);
  addOurs("lk/" + name + "-host", timeFlow<cv::Mat>);
  addTheirs("lk/" + name, [](State& state, const Frames& frames) {
    cv::Mat ends, status, errors;
    measureByClock(state, [&] {
      cv::calcOpticalFlowPyrLK(frames.image, frames.turned, frames.corners, ends, status, errors);
    });
  });
  addOurs("tracker/" + name, timeTracker);
}

}  // namespace
}  // namespace annex::perf

int main(int argc, char** argv) {
  for (const auto& [name, size] : {std::pair("1080p", cv::Size(1920, 1080)),
                                   {"4k", {3840, 2160}},
                                   {"641x479", {641, 479}},
                                   {"320x240", {320, 240}}})
    annex::perf::addSize(name, size);
  return annex::perf::runBenchmarks(argc, argv);
}
