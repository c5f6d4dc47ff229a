#include "corners/orb_extractor.hpp"

#include <numeric>

#include <annex/detail/error.hpp>
#include <annex/detail/frames.hpp>
#include <annex/detail/parallel_for.hpp>

#include "gpu_features.hpp"

namespace annex::corners {
namespace {

using detail::Frame;

constexpr size_t kLeastOrbPixels = 10000;

#ifndef ANNEX_WITH_CUDA
void runKernels(detail::Context& /*context*/, const OrbPlan& /*plan*/, const OrbFrame* /*frames*/,
                int /*count*/, OrbWork /*work*/) {}
#else
constexpr auto runKernels = runOrb;
#endif

OrbFrame frameWriting(GpuFeatures& features, int capacity, Stream& stream) {
  detail::Output rows(features.descriptors, {kOrbBytes, capacity}, CV_8U, stream,
                      "ORB: descriptors");
  return {{},
          {},
          sift::allocateKeypoints(features, capacity, stream),
          detail::viewOf<uint8_t>(rows.mat())};
}

// The rows that the GPU's asynchronous form would keep, in its order.
std::vector<int> rowsWithinQuotas(const std::vector<cv::KeyPoint>& points,
                                  std::vector<int> quotas) {
  std::vector<int> rows(points.size());
  std::iota(rows.begin(), rows.end(), 0);
  const auto placeOf = [&](int i) {
    return std::tuple(points[i].octave, points[i].pt.y, points[i].pt.x);
  };
  std::sort(rows.begin(), rows.end(), [&](int a, int b) {
    return std::pair(-points[a].response, placeOf(a)) < std::pair(-points[b].response, placeOf(b));
  });
  std::vector<int> kept;
  for (const int row : rows) {
    if (quotas[points[row].octave]-- > 0) kept.push_back(row);
  }
  std::sort(kept.begin(), kept.end(), [&](int a, int b) { return placeOf(a) < placeOf(b); });
  return kept;
}

}  // namespace

void OrbExtractor::check(cv::InputArray image, cv::InputArray mask) const {
  detail::requireFrame(image, "ORB: image");
  detail::requireMask(mask, image.size(), "ORB: mask");
  settings_.levelSizes(image.size());
}

cv::Size OrbExtractor::margin() const {
  const int half = settings_.patchSize / 2;
  const int border = std::max({settings_.edge, cvCeil(half * std::sqrt(2.0)), 4}) + 1;
  return {border, border};
}

const OrbPlan& OrbExtractor::planFor(cv::Size size, int levels, Stream& stream) {
  if (size != plannedSize_ || levels != plan_.levelCount || tables_.device() != stream.device()) {
    OrbSettings used = settings_;
    used.levels = levels;
    std::vector<int> tables;
    const OrbPlan plan = planOrb(used, size, tables);
    tables_ = GpuMat(detail::columnOf(tables).reshape(1, 1), stream);
    plan_ = plan;
    plannedSize_ = size;
  }
  plan_.tables = detail::acquireInput(tables_, stream, "ORB: tables").ptr<int>();
  return plan_;
}

void OrbExtractor::runOpenCv(const cv::Mat& image, const cv::Mat& mask,
                             std::vector<cv::KeyPoint>& keypoints, cv::OutputArray descriptors,
                             bool areGiven) const {
  const OrbSettings& s = settings_;
  const cv::Ptr<cv::ORB> orb = cv::ORB::create(s.features, 2, s.levels, s.edge, s.firstLevel,
                                               s.samplesPerTest, s.score, s.patchSize, s.threshold);
  orb->setScaleFactor(s.scaleFactor);  // as a double
  // Older versions of OpenCV take only 255 for allowed above the first level.
  orb->detectAndCompute(image, mask.empty() ? mask : cv::Mat(mask != 0), keypoints, descriptors,
                        areGiven);
}

void OrbExtractor::detect(cv::InputArray image, cv::InputArray mask,
                          std::vector<cv::KeyPoint>& keypoints, cv::OutputArray descriptors,
                          Stream& stream) {
  keypoints.clear();
  if (image.empty()) return detail::releaseOutput(descriptors);
  check(image, mask);
  cv::Mat rows;
  if (!detail::goesToGpu(image, kLeastOrbPixels, stream)) {
    runOpenCv(detail::onHost(image, stream), detail::onHost(mask, stream), keypoints,
              descriptors.needed() ? cv::_OutputArray(rows) : cv::_OutputArray(), false);
    return detail::deliver(rows, descriptors, stream, "ORB: descriptors");
  }
  const OrbPlan& plan = planFor(image.size(), settings_.levels, stream);
  const Frame grey = Frame::grey(image, margin(), stream, "ORB: image");
  const GpuMat allowed = detail::acquireInput(mask, stream, "ORB: mask");
  // The counts, the keypoints and the descriptors come back in one copy. Ties seldom need more room
  // than this.
  constexpr int kRowBytes = sizeof(cv::KeyPoint) + kOrbBytes;
  for (int capacity = plan.quota + plan.quota / (plan.usesHarris ? 64 : 4) + 16;;) {
    detail::requireRange("ORB", "the number of keypoints", capacity, 0, INT_MAX / kRowBytes - 1);
    GpuMat all(1, (capacity + 1) * kRowBytes, CV_8U, stream);
    const size_t firstRow = sizeof(sift::Counts) + sizeof(cv::KeyPoint) * capacity;
    const OrbFrame frame{
        grey.plane,
        detail::viewOf<const uint8_t>(allowed),
        {reinterpret_cast<sift::Keypoint*>(all.data + sizeof(sift::Counts)), capacity,
         all.ptr<sift::Counts>()},
        {descriptors.needed() ? all.data + firstRow : nullptr, kOrbBytes, capacity, kOrbBytes}};
    runKernels(detail::contextOf(stream), plan, &frame, 1, OrbWork::DetectWithTies);
    const cv::Mat host = detail::onHost(all, stream);
    const int count = host.ptr<sift::Counts>()->found;
    if (std::exchange(capacity, count) < count) continue;
    const auto* first = reinterpret_cast<const cv::KeyPoint*>(host.data + sizeof(sift::Counts));
    keypoints.assign(first, first + count);
    return detail::deliver(cv::Mat(count, kOrbBytes, CV_8U, host.data + firstRow), descriptors,
                           stream, "ORB: descriptors");
  }
}

void OrbExtractor::describe(cv::InputArray image, std::vector<cv::KeyPoint>& keypoints,
                            cv::OutputArray descriptors, Stream& stream) {
  if (!descriptors.needed()) return;
  if (image.empty()) return detail::releaseOutput(descriptors);
  detail::requireFrame(image, "ORB: image");
  OrbSettings used = settings_;
  used.levels = 1;
  for (const cv::KeyPoint& point : keypoints) {
    if (point.octave < 0 || point.octave >= kMostLevels || !std::isfinite(point.angle))
      detail::reject("ORB: a keypoint has the octave ", point.octave, " and the angle ",
                     point.angle, ", but needs a level from 0 to ", kMostLevels - 1,
                     " and a finite angle. For SIFT's keypoints, set the octave to 0");
    used.levels = std::max(used.levels, point.octave + 1);
  }
  used.levelSizes(image.size());
  // As in OpenCV, those near the border are dropped, and the others sorted by level.
  const cv::Rect inner(settings_.edge, settings_.edge, image.size().width - 2 * settings_.edge,
                       image.size().height - 2 * settings_.edge);
  keypoints.erase(
      std::remove_if(keypoints.begin(), keypoints.end(),
                     [&](const cv::KeyPoint& point) {
                       return !(cv::norm(point.pt) < 1e6 && inner.contains(cv::Point(point.pt)));
                     }),
      keypoints.end());
  std::stable_sort(
      keypoints.begin(), keypoints.end(),
      [](const cv::KeyPoint& a, const cv::KeyPoint& b) { return a.octave < b.octave; });
  if (keypoints.empty()) return detail::releaseOutput(descriptors);
  if (!detail::goesToGpu(image, kLeastOrbPixels, stream)) {
    cv::Mat rows;
    runOpenCv(detail::onHost(image, stream), {}, keypoints, rows, true);
    return detail::deliver(rows, descriptors, stream, "ORB: descriptors");
  }
  const OrbPlan& plan = planFor(image.size(), used.levels, stream);
  const Frame grey = Frame::grey(image, margin(), stream, "ORB: image");
  GpuFeatures given;
  detail::Output rows(descriptors, {kOrbBytes, static_cast<int>(keypoints.size())}, CV_8U, stream,
                      "ORB: descriptors");
  const OrbFrame frame{grey.plane,
                       {},
                       sift::uploadKeypoints(keypoints, given, stream),
                       detail::viewOf<uint8_t>(rows.mat())};
  runKernels(detail::contextOf(stream), plan, &frame, 1, OrbWork::Describe);
  rows.finish();
}

void OrbExtractor::detectAsyncOnCpu(const std::vector<cv::_InputArray>& images,
                                    const std::vector<cv::_InputArray>& masks,
                                    GpuFeatures* features, Stream& stream) const {
  const std::vector<int> quotas = settings_.quotas();
  std::vector<cv::Mat> inputs;
  std::vector<OrbFrame> outputs;
  for (size_t i = 0; i < images.size(); ++i) {
    inputs.insert(inputs.end(),
                  {detail::onHost(images[i], stream), detail::onHost(masks[i], stream)});
    outputs.push_back(frameWriting(features[i],
                                   std::clamp(std::accumulate(quotas.begin(), quotas.end(), 0), 1,
                                              16 * static_cast<int>(images[i].total() / 4 + 1)),
                                   stream));
  }
  detail::parallelFor(static_cast<int>(images.size()), [&](int i) {
    std::vector<cv::KeyPoint> points;
    cv::Mat rows;
    runOpenCv(inputs[2 * i], inputs[2 * i + 1], points, rows, false);
    int count = 0;
    for (const int row : rowsWithinQuotas(points, quotas)) {
      if (count == outputs[i].keypoints.capacity) break;
      std::memcpy(&outputs[i].keypoints.items[count], &points[row], sizeof(cv::KeyPoint));
      std::copy_n(rows.ptr(row), kOrbBytes, outputs[i].descriptors.row(count++));
    }
    *outputs[i].keypoints.counts = {count, count, 0};
  });
}

void OrbExtractor::detectAsync(const std::vector<cv::_InputArray>& images,
                               const std::vector<cv::_InputArray>& masks, GpuFeatures* features,
                               Stream& stream) {
  for (size_t i = 0; i < images.size(); ++i) {
    detail::require(!images[i].empty(), "ORB: image ", i, " is empty");
    check(images[i], masks[i]);
  }
  if (!detail::goesToGpu(cv::noArray(), 0, stream))
    return detectAsyncOnCpu(images, masks, features, stream);
  for (size_t next = 0; next < images.size();) {
    const OrbPlan& plan = planFor(images[next].size(), settings_.levels, stream);
    std::vector<GpuMat> inputs;
    std::vector<OrbFrame> frames;
    for (; next < images.size() && frames.size() < kFramesPerLaunch &&
           images[next].size() == plannedSize_;
         ++next) {
      OrbFrame& frame =
          frames.emplace_back(frameWriting(features[next], std::max(plan.quota, 1), stream));
      const Frame grey = Frame::grey(images[next], margin(), stream, "ORB: image");
      inputs.insert(inputs.end(),
                    {grey.memory, detail::acquireInput(masks[next], stream, "ORB: mask")});
      frame.image = grey.plane;
      frame.mask = detail::viewOf<const uint8_t>(inputs.back());
    }
    runKernels(detail::contextOf(stream), plan, frames.data(), static_cast<int>(frames.size()),
               OrbWork::Detect);
  }
}

}  // namespace annex::corners
