// annex::goodFeaturesToTrack.
#include <opencv2/imgproc.hpp>

#include <annex/detail/error.hpp>
#include <annex/detail/frames.hpp>
#include <annex/features2d_gpu.hpp>

namespace annex {
namespace {

using detail::CornerSearch;

#ifdef ANNEX_WITH_CUDA
// A CV_32FC3 row for each corner.
cv::Mat searchOnGpu(const CornerSearch& search, int capacity, Stream& stream) {
  // A short list comes back in one copy with its count, which is in the place of a first corner.
  constexpr int kShortList = 8192;
  GpuMat list(1, capacity + 1, CV_32FC3, stream);
  search.run(detail::contextOf(stream), list.ptr<detail::Corner>() + 1, capacity, list.ptr<int>());
  cv::Mat host = detail::onHost(list.colRange(0, std::min(capacity, kShortList) + 1), stream);
  const int count = *host.ptr<int>();
  if (count > kShortList) host = detail::onHost(list.colRange(0, count + 1), stream);
  return count == 0 ? cv::Mat() : host.colRange(1, count + 1).reshape(3, count);
}
#endif

cv::Mat searchOn([[maybe_unused]] Stream& stream, const CornerSearch& search, int capacity) {
#ifdef ANNEX_WITH_CUDA
  if (stream.backend() == Backend::CUDA) return searchOnGpu(search, capacity, stream);
#endif
  std::vector<detail::Corner> corners = search.runOnCpu(capacity);
  return corners.empty()
             ? cv::Mat()
             : cv::Mat(static_cast<int>(corners.size()), 1, CV_32FC3, corners.data()).clone();
}

void deliverAsAsked(cv::Mat values, cv::OutputArray array, Stream& stream) {
  if (!values.empty() && array.fixedType()) values.convertTo(values, array.depth());
  detail::deliver(values, array, stream, "goodFeaturesToTrack: corners");
}

}  // namespace

// The scale is OpenCV's, which goes into the smoothing filter.
void CornerSearch::setGradient(int size) {
  cv::Mat_<float> along;
  cv::Mat_<float> across;
  cv::getDerivKernels(along, across, 1, 0, size, false, CV_32F);
  across *= 1 / ((size > 0 ? 1 << (size - 1) : 8) * blockSize * (isFloat ? 1.0 : 255.0));
  radius = along.rows / 2;
  std::fill_n(smoothing, kMostTaps, 0);
  std::copy(along.begin(), along.end(), derivative);
  std::copy(across.begin(), across.end(), smoothing + radius - across.rows / 2);
}

void goodFeaturesToTrack(cv::InputArray image, cv::OutputArray corners, int maxCorners,
                         double qualityLevel, double minDistance, cv::InputArray mask,
                         cv::OutputArray cornersQuality, int blockSize, int gradientSize,
                         bool useHarrisDetector, double k, Stream& stream) {
  constexpr const char* kOwner = "goodFeaturesToTrack";
  constexpr size_t kLeastPixels = 15'000;
  detail::require(qualityLevel > 0, kOwner, ": qualityLevel is ", qualityLevel,
                  " but must be above 0");
  detail::requireRange(kOwner, "maxCorners", maxCorners, 0, INT_MAX);
  detail::requireRange(kOwner, "minDistance", minDistance, 0, 1e6);
  detail::requireRange(kOwner, "blockSize", blockSize, 1, 4096);
  detail::require(gradientSize >= -1 && gradientSize <= 31 && gradientSize % 2 != 0, kOwner,
                  ": gradientSize is ", gradientSize, " but must be odd, from -1 to 31");
  cv::Mat places;
  cv::Mat qualities;
  if (!image.empty()) {
    detail::requireFrame(image, "goodFeaturesToTrack: image", true);
    detail::requireMask(mask, image.size(), "goodFeaturesToTrack: mask");
    if (blockSize > CornerSearch::kLargestBlock || gradientSize > CornerSearch::kMostTaps) {
      cv::goodFeaturesToTrack(detail::onHost(image, stream), places, maxCorners, qualityLevel,
                              minDistance, detail::onHost(mask, stream), qualities, blockSize,
                              gradientSize, useHarrisDetector, k);
    } else {
      // A mask that is on the GPU keeps even a small image there.
      const bool movesToHost = stream.backend() == Backend::CUDA && !detail::onDevice(mask) &&
                               !detail::goesToGpu(image, kLeastPixels, stream);
      Stream worker = movesToHost ? Stream(Backend::CPU) : stream;
      const detail::Frame frame(image, cv::Size(1, 1) * (CornerSearch::kMostTaps / 2), worker,
                                "goodFeaturesToTrack: image");
      const GpuMat allowed = detail::acquireInput(mask, worker, "goodFeaturesToTrack: mask");
      CornerSearch search{frame.plane,
                          image.depth() == CV_32F,
                          detail::viewOf<const uint8_t>(allowed),
                          qualityLevel,
                          minDistance,
                          blockSize,
                          useHarrisDetector,
                          static_cast<float>(k),
                          0,
                          {},
                          {}};
      search.setGradient(gradientSize);
      const auto pixels = static_cast<int>(image.total());
      if (const cv::Mat found =
              searchOn(worker, search, maxCorners > 0 ? std::min(maxCorners, pixels) : pixels);
          !found.empty()) {
        places = found.reshape(1).colRange(0, 2).clone().reshape(2);
        qualities = found.reshape(1).col(2).clone();
      }
    }
  }
  deliverAsAsked(places, corners, stream);
  deliverAsAsked(qualities, cornersQuality, stream);
}

void goodFeaturesToTrack(cv::InputArray image, cv::OutputArray corners, int maxCorners,
                         double qualityLevel, double minDistance, cv::InputArray mask,
                         int blockSize, int gradientSize, bool useHarrisDetector, double k,
                         Stream& stream) {
  annex::goodFeaturesToTrack(image, corners, maxCorners, qualityLevel, minDistance, mask,
                             cv::noArray(), blockSize, gradientSize, useHarrisDetector, k, stream);
}

void goodFeaturesToTrack(cv::InputArray image, cv::OutputArray corners, int maxCorners,
                         double qualityLevel, double minDistance, cv::InputArray mask,
                         int blockSize, bool useHarrisDetector, double k, Stream& stream) {
  annex::goodFeaturesToTrack(image, corners, maxCorners, qualityLevel, minDistance, mask,
                             cv::noArray(), blockSize, 3, useHarrisDetector, k, stream);
}

}  // namespace annex
