#include <map>

#include <annex/features2d_gpu.hpp>

#include "features2d_gpu/benchmarks.hpp"
#include "support/timing.hpp"

namespace annex::perf {
namespace {

using benchmark::Counter;
using benchmark::State;

constexpr const char* k1080p = "mosaic-1080p.png";
constexpr int kCapacity = 100000;

void checkAgreement(State& state, const test::Features& ours, const Photograph& photo) {
  const test::Agreement agreement = test::agreementOf(ours, photo.byOpenCv);
  check(agreement.keypoints >= 0.99 && agreement.descriptors >= 0.99,
        "the features are not OpenCV's");
  state.counters["keypoints"] = static_cast<double>(ours.keypoints.size());
  state.counters["paired_percent"] = 100 * agreement.keypoints;
}

test::Features measureOnDevice(State& state, Stream& stream, SIFT& sift, const cv::Mat& image) {
  const GpuMat input(image, stream);
  GpuFeatures output;
  measureOnStream(state, stream, [&] {
    sift.detectAndComputeAsync(input, cv::noArray(), output, kCapacity, stream);
  });
  test::Features features;
  check(output.download(features.keypoints, features.descriptors, stream) == 0,
        "the capacity is too small");
  return features;
}

void exact(State& state, Stream& stream, const Photograph& photo) {
  checkAgreement(state, measureOnDevice(state, stream, *SIFT::create(), photo.image), photo);
  // Six planes written, five read to blur them, four to search them and three for gradients; each
  // is four floats per pixel, and the later octaves add a third.
  const double bytes = (6 + 5 + 4 + 3) * 16.0 * static_cast<double>(photo.image.total()) * 4 / 3;
  state.counters["bytes"] = Counter(bytes, Counter::kIsIterationInvariantRate);
}

test::Features measureFromHost(State& state, cv::Feature2D& sift, const cv::Mat& image) {
  test::Features features;
  measureByClock(state, [&] {
    sift.detectAndCompute(image, cv::noArray(), features.keypoints, features.descriptors);
  });
  return features;
}

void hostToHost(State& state, cv::Feature2D& sift, const Photograph& photo) {
  checkAgreement(state, measureFromHost(state, sift, photo.image), photo);
}

void checkFast(State& state, const test::Features& features) {
  check(features.keypoints.size() >= 4000, "too few keypoints");
  state.counters["keypoints"] = static_cast<double>(features.keypoints.size());
}

// Frames come from pageable memory, and cycle through more of it than a CPU's cache holds.
void pipeline(State& state, Stream& stream) {
  const size_t count = stream.backend() == Backend::CUDA ? 500 : 4;
  std::vector<cv::Mat> frames(64);
  for (cv::Mat& frame : frames) frame = photograph(k1080p).image.clone();
  const auto sift = SIFT::create(0, 3, 0.04, 10, 1.6, CV_8U);
  const auto extractor = SiftPipeline::create(sift);
  FrameFeatures last;
  measureByClock(state, [&] {
    extractor->runCollection(
        count, [&](size_t index) { return frames[index % frames.size()]; },
        [&](FrameFeatures& frame) {
          last = std::move(frame);
          return last.error.empty();
        });
  });
  check(last.index == count - 1 &&
            test::sameBytes({last.keypoints, last.descriptors}, test::extract(sift, frames[0])),
        "the pipeline's features are wrong");
  state.counters["frames"] =
      Counter(static_cast<double>(count), Counter::kIsIterationInvariantRate);
}

}  // namespace

void addSiftBenchmarks() {
  const std::map<std::string, std::string> images{
      {"800x640", "graf/img1.png"}, {"1080p", k1080p}, {"4k", "mosaic-4k.png"}};
  for (const auto& [size, file] : images) {
    addOnBackends("sift/exact/" + size, [name = file](State& state, Stream& stream) {
      exact(state, stream, photograph(name));
    });
    addOnGpu("sift/exact/" + size + "-host", [name = file](State& state, Stream& /*stream*/) {
      hostToHost(state, *SIFT::create(), photograph(name));
    });
    add("sift/exact/" + size + "/opencv",
        [name = file](State& state) { hostToHost(state, *cv::SIFT::create(), photograph(name)); });
  }
  addOnBackends("sift/fast/1080p", [](State& state, Stream& stream) {
    checkFast(state, measureOnDevice(state, stream, *SIFT::createFast(), photograph(k1080p).image));
  });
  addOnGpu("sift/fast/1080p-host", [](State& state, Stream& /*stream*/) {
    checkFast(state, measureFromHost(state, *SIFT::createFast(), photograph(k1080p).image));
  });
  addOnBackends("sift/pipeline/1080p", pipeline);
}

}  // namespace annex::perf
