#include "sift/extractor.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>

#include "gpu_features.hpp"

namespace annex::sift {
namespace {

using detail::reject;
using detail::require;

constexpr int kMaxSide = 1 << 16;
constexpr int64_t kMaxPixels = int64_t{1} << 28;
constexpr int kMaxKeypoints = 1 << 30;

void validateImage(cv::InputArray image) {
  require(!image.empty(), "SIFT: image is empty");
  const int channels = image.channels();
  if (image.depth() != CV_8U || channels == 2 || channels > 4) {
    reject("SIFT: image is ", cv::typeToString(image.type()),
           " but must be 8-bit with 1, 3 or 4 channels; scale it with convertTo(CV_8U)");
  }
  require(image.dims() <= 2, "SIFT: image has ", image.dims(), " dimensions but must have 2");
  const cv::Size size = image.size();
  require(std::max(size.width, size.height) <= kMaxSide &&
              int64_t{size.width} * size.height <= kMaxPixels,
          "SIFT: image is ", size.width, "x", size.height, " but may have at most ", kMaxSide,
          " pixels a side and ", kMaxPixels, " in all");
}

GpuMat acquireMask(cv::InputArray mask, cv::Size size, Stream& stream) {
  if (!mask.empty() && mask.size() != size) {
    reject("SIFT: mask is ", detail::sizeText(mask.size()), " but image is ",
           detail::sizeText(size));
  }
  return detail::acquireMask(mask, size, stream, "SIFT: mask");
}

Image imageOf(const GpuMat& mat) { return {detail::viewOf<const uint8_t>(mat), mat.channels()}; }

int descriptorTypeOf(const Params& params) { return params.byteDescriptors ? CV_8U : CV_32F; }

DescriptorRows rowsOf(const GpuMat& mat, const Params& params) {
  return {detail::viewOf<uint8_t>(mat), mat.depth() == CV_32F, params.root};
}

// Descriptors are downloaded as bytes, a quarter the size of floats, and are converted as they are
// copied out of pinned memory.
void deliverToHost(const GpuMat& bytes, int count, const Params& params,
                   cv::OutputArray descriptors, Stream& stream) {
  if (!descriptors.needed() || detail::onDevice(descriptors)) return;
  descriptors.create(count, kDescriptorSize, descriptorTypeOf(params));
  cv::Mat host = descriptors.getMat();
  detail::downloadInto(bytes, host, stream);
}

Plan planDetection(Planner& planner, const Params& params, cv::Size size) {
  return planner.plan(params, size.width, size.height, params.imageScale, kAllOctaves);
}

int listSizeFor(const Plan& plan, double entriesPerPixel) {
  constexpr double kSmallest = 1024;
  const ScaleSpace::Octave& first = plan.space.octaves[0];
  const double entries = entriesPerPixel * first.width * first.height;
  return static_cast<int>(std::clamp<double>(entries, kSmallest, kMaxKeypoints));
}

// The asynchronous form cannot grow its lists, so they are sized for the densest pattern that
// survives the blur: at sigma 1.6, a lattice with one blob per 32 pixels and four angles each.
double densestEntriesPerPixel(const Params& params) {
  const double finer = 1.6 / (params.sigma * params.filterScale);
  return std::min(1.0, finer * finer / 8) * std::max(1.0, params.layers / 3.0);
}

// As OpenCV does, builds only the octaves that the keypoints name, and doubles the image only if
// one of them is -1.
Plan planDescription(Planner& planner, const Params& params, cv::Size size,
                     const std::vector<cv::KeyPoint>& points) {
  require(points.size() <= kMaxKeypoints, "SIFT: there are ", points.size(),
          " keypoints but the limit is ", kMaxKeypoints);
  int lowest = 0;
  int highest = -1;
  for (size_t i = 0; i < points.size(); ++i) {
    const cv::KeyPoint& point = points[i];
    const int octave = ScaleSpace{}.octaveOf(point.octave);
    const int layer = (point.octave >> 8) & 255;
    require(octave >= -1 && layer <= params.layers + 2, "SIFT: keypoint ", i, " has octave ",
            octave, " and layer ", layer,
            " but the octave must be at least -1 and the layer at most ", params.layers + 2);
    require(std::isfinite(point.pt.x) && std::isfinite(point.pt.y) && std::isfinite(point.size) &&
                std::abs(point.angle) < 1e6F,
            "SIFT: keypoint ", i, " has position ", point.pt, ", size ", point.size, " and angle ",
            point.angle, " but all must be finite and the angle within a million degrees");
    lowest = std::min(lowest, octave);
    highest = std::max(highest, octave);
  }
  const double undoubled = params.imageScale == 2 ? 1 : params.imageScale;
  return planner.plan(params, size.width, size.height, lowest < 0 ? 2 : undoubled,
                      highest - lowest + 1);
}

}  // namespace

void Extractor::prepare(const Plan& plan, int listSize, Stream& stream) {
  if (!engine_ || device_ != stream.device()) {
#ifdef ANNEX_WITH_CUDA
    engine_ = stream.backend() == Backend::CUDA ? makeCudaEngine() : makeCpuEngine();
#else
    engine_ = makeCpuEngine();
#endif
    device_ = stream.device();
  }
  engine_->prepare(detail::contextOf(stream), plan, listSize);
}

void Extractor::growLists(int listSize, int needed) {
  require(listSize < kMaxKeypoints, "SIFT: the image has over ", kMaxKeypoints, " keypoints");
  listEntriesPerPixel_ *= 1.5 * needed / listSize;
}

void Extractor::findKeypoints(const Params& params, const GpuMat& image, const GpuMat& mask,
                              const KeypointList& out) {
  engine_->buildScaleSpace(imageOf(image), params.upright ? Search::Upright : Search::Oriented);
  engine_->select(params.maxFeatures, detail::viewOf<const uint8_t>(mask), out);
}

GpuMat Extractor::describe(const Params& params, const KeypointList& keypoints, int count,
                           cv::OutputArray descriptors, Stream& stream) {
  if (!detail::onDevice(descriptors)) {
    GpuMat bytes(count, kDescriptorSize, CV_8U, stream);
    if (count > 0) engine_->describe(keypoints, rowsOf(bytes, params));
    return bytes;
  }
  if (count == 0) {
    detail::releaseOutput(descriptors);
  } else {
    detail::Output output(descriptors, {kDescriptorSize, count}, descriptorTypeOf(params), stream,
                          "SIFT: descriptors");
    engine_->describe(keypoints, rowsOf(output.mat(), params));
  }
  return {};
}

void Extractor::detectAndCompute(const Params& params, cv::InputArray image, cv::InputArray mask,
                                 std::vector<cv::KeyPoint>& keypoints, cv::OutputArray descriptors,
                                 Stream& stream) {
  validateImage(image);
  const GpuMat allowed = acquireMask(mask, image.size(), stream);
  const GpuMat pixels = detail::acquireInput(image, stream, "SIFT: image");
  const Plan plan = planDetection(planner_, params, pixels.size());

  GpuFeatures features;
  KeypointList list{};
  Counts counts{};
  for (;;) {
    const int listSize = listSizeFor(plan, listEntriesPerPixel_);
    prepare(plan, listSize, stream);
    list = allocateKeypoints(features, listSize, stream);
    findKeypoints(params, pixels, allowed, list);
    counts = downloadCounts(features, stream);
    const int needed = std::max(counts.neededListSize, counts.found);
    if (needed <= listSize) break;
    growLists(listSize, needed);
  }
  GpuMat bytes;
  downloadKeypoints(features, counts.stored, keypoints, stream, [&] {
    if (descriptors.needed()) bytes = describe(params, list, counts.stored, descriptors, stream);
  });
  deliverToHost(bytes, counts.stored, params, descriptors, stream);
}

void Extractor::detectAndComputeAsync(const Params& params, cv::InputArray image,
                                      cv::InputArray mask, GpuFeatures& features, int capacity,
                                      Stream& stream) {
  validateImage(image);
  require(capacity >= 1 && capacity <= kMaxKeypoints, "SIFT: capacity is ", capacity,
          " but must be from 1 to ", kMaxKeypoints);
  const GpuMat allowed = acquireMask(mask, image.size(), stream);
  const GpuMat pixels = detail::acquireInput(image, stream, "SIFT: image");
  const Plan plan = planDetection(planner_, params, pixels.size());

  prepare(plan, listSizeFor(plan, densestEntriesPerPixel(params)), stream);
  const KeypointList list = allocateKeypoints(features, capacity, stream);
  findKeypoints(params, pixels, allowed, list);
  describe(params, list, capacity, features.descriptors, stream);
}

// The descriptors are enqueued for a guessed capacity, so that the GPU does not wait for the host.
GpuFeatures Extractor::detectAndComputeOnDevice(const Params& params, cv::InputArray image,
                                                cv::InputArray mask, Stream& stream) {
  constexpr int kLeastCapacity = 256;
  constexpr int kPixelsPerKeypoint = 64;
  validateImage(image);
  const GpuMat allowed = acquireMask(mask, image.size(), stream);
  const GpuMat pixels = detail::acquireInput(image, stream, "SIFT: image");
  const Plan plan = planDetection(planner_, params, pixels.size());
  if (nextCapacity_ == 0)
    nextCapacity_ = kLeastCapacity + pixels.size().area() / kPixelsPerKeypoint;
  for (;;) {
    const int capacity = nextCapacity_;
    const int listSize = listSizeFor(plan, listEntriesPerPixel_);
    prepare(plan, listSize, stream);
    GpuFeatures features;
    const KeypointList list = allocateKeypoints(features, capacity, stream);
    findKeypoints(params, pixels, allowed, list);
    const Counts counts = downloadCounts(
        features, stream, [&] { describe(params, list, capacity, features.descriptors, stream); });
    if (counts.neededListSize > listSize) {
      growLists(listSize, counts.neededListSize);
      continue;
    }
    nextCapacity_ =
        std::max(kLeastCapacity + counts.found + counts.found / 4, capacity - capacity / 8);
    if (counts.found > capacity) continue;
    for (GpuMat* rows : {&features.keypoints, &features.descriptors}) {
      *rows = rows->rowRange(0, counts.stored);
      // The caller may keep the features of many images.
      if (counts.stored < capacity / 2) *rows = rows->clone(stream);
    }
    return features;
  }
}

void Extractor::compute(const Params& params, cv::InputArray image,
                        const std::vector<cv::KeyPoint>& keypoints, cv::OutputArray descriptors,
                        Stream& stream) {
  validateImage(image);
  if (!descriptors.needed()) return;
  GpuFeatures features;
  KeypointList list{};
  if (!keypoints.empty()) {
    const Plan plan = planDescription(planner_, params, image.size(), keypoints);
    const GpuMat pixels = detail::acquireInput(image, stream, "SIFT: image");
    list = uploadKeypoints(keypoints, features, stream);
    prepare(plan, 0, stream);
    engine_->buildScaleSpace(imageOf(pixels), Search::None);
  }
  const GpuMat bytes = describe(params, list, list.capacity, descriptors, stream);
  deliverToHost(bytes, list.capacity, params, descriptors, stream);
}

}  // namespace annex::sift
