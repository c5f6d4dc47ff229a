// annex::FastFeatureDetector and annex::FAST.
#include <annex/detail/device_array.hpp>
#include <annex/detail/error.hpp>
#include <annex/detail/files.hpp>
#include <annex/detail/frames.hpp>
#include <annex/detail/parallel_for.hpp>
#include <annex/detail/storage.hpp>
#include <annex/features2d_gpu.hpp>

#include "corners/types.hpp"

namespace annex {
namespace {

// OpenCV's detector uses one thread, so each thread gives it a band of rows.
std::vector<cv::KeyPoint> detectInBands(cv::FastFeatureDetector& detector, const cv::Mat& image,
                                        const cv::Mat& mask) {
  constexpr int kMargin = 4;  // the circle's radius, and a row of neighbours to compare with
  constexpr int kLeastPixels = 1 << 14;
  const int leastRows = std::max(8 * kMargin, kLeastPixels / image.cols);
  std::vector<std::vector<cv::KeyPoint>> bands(
      std::clamp(image.rows / leastRows, 1, cv::getNumThreads()));
  const auto count = static_cast<int>(bands.size());
  detail::parallelFor(count, [&](int band) {
    const cv::Range own(image.rows * band / count, image.rows * (band + 1) / count);
    const cv::Range read(std::max(own.start - kMargin, 0), std::min(own.end + kMargin, image.rows));
    std::vector<cv::KeyPoint>& found = bands[band];
    detector.detect(image.rowRange(read), found, mask.empty() ? mask : mask.rowRange(read));
    for (cv::KeyPoint& keypoint : found) keypoint.pt.y += static_cast<float>(read.start);
    const auto isOutside = [&](const cv::KeyPoint& keypoint) {
      const auto y = static_cast<int>(keypoint.pt.y);
      return y < own.start || y >= own.end;
    };
    found.erase(std::remove_if(found.begin(), found.end(), isOutside), found.end());
  });
  for (int band = 1; band < count; ++band)
    bands[0].insert(bands[0].end(), bands[band].begin(), bands[band].end());
  return std::move(bands[0]);
}

class FastImpl final : public FastFeatureDetector {
 public:
  FastImpl(int threshold, bool suppresses, DetectorType type)
      : threshold_(threshold), suppresses_(suppresses) {
    setType(type);
  }

  using FastFeatureDetector::detect;
  using FastFeatureDetector::read;
  using FastFeatureDetector::write;

  void detect(cv::InputArray image, std::vector<cv::KeyPoint>& keypoints,
              cv::InputArray mask) override {
    detect(image, keypoints, mask, Stream::Null());
  }

  void detect(cv::InputArray image, std::vector<cv::KeyPoint>& keypoints, cv::InputArray mask,
              Stream& stream) const override {
    constexpr size_t kLeastPixels = 100'000;
    keypoints.clear();
    if (image.empty()) return;
    detail::requireFrame(image, "FAST: image");
    detail::requireMask(mask, image.size(), "FAST: mask");
    const int threshold = std::clamp(threshold_, 0, 255);
    if (!detail::goesToGpu(image, kLeastPixels, stream)) {
      keypoints = detectInBands(*cv::FastFeatureDetector::create(threshold, suppresses_, type_),
                                detail::onHost(image, stream), detail::onHost(mask, stream));
      return;
    }
#ifdef ANNEX_WITH_CUDA
    const detail::Frame grey = detail::Frame::grey(image, {}, stream, "FAST: image");
    const GpuMat allowed = detail::acquireInput(mask, stream, "FAST: mask");
    detail::Context& context = detail::contextOf(stream);
    const detail::Array<corners::FastCorner> found(context, image.total() / (suppresses_ ? 4 : 1));
    const detail::Array<int> count(context, 1);
    corners::findFastCorners(
        context,
        {grey.plane, detail::viewOf<const uint8_t>(allowed), 8 + 4 * type_, threshold, suppresses_},
        found.data(), count.data());
    const std::vector<corners::FastCorner> listed = found.download(0, count.back());
    keypoints.reserve(listed.size());
    for (const corners::FastCorner& corner : listed)
      keypoints.emplace_back(static_cast<float>(corner.place & 0xffff),
                             static_cast<float>(corner.place >> 16), 7, -1,
                             static_cast<float>(corner.score));
#endif
  }

  bool empty() const override { return false; }
  void setThreshold(int threshold) override { threshold_ = threshold; }
  int getThreshold() const override { return threshold_; }
  void setNonmaxSuppression(bool suppresses) override { suppresses_ = suppresses; }
  bool getNonmaxSuppression() const override { return suppresses_; }
  DetectorType getType() const override { return type_; }
  void setType(DetectorType type) override {
    detail::requireRange("FAST", "type", type, TYPE_5_8, TYPE_9_16);
    type_ = type;
  }

  void save(const cv::String& filename) const override {
    detail::saveUnderAnyName(*this, "annex_FAST", filename);
  }

  void write(cv::FileStorage& storage) const override {
    detail::writeSetting(storage, "formatVersion", 1);
    detail::writeSetting(storage, "threshold", threshold_);
    detail::writeSetting(storage, "nonmaxSuppression", suppresses_);
    detail::writeSetting(storage, "type", type_);
  }

  void read(const cv::FileNode& node) override {
    detail::requireFormatUpTo(node, "FAST", 1);
    int type = type_;
    detail::readSetting(node, "FAST", "type", type);
    detail::requireRange("FAST", "type", type, TYPE_5_8, TYPE_9_16);
    detail::readSetting(node, "FAST", "threshold", threshold_);
    detail::readSetting(node, "FAST", "nonmaxSuppression", suppresses_);
    type_ = static_cast<DetectorType>(type);
  }

 private:
  int threshold_;
  bool suppresses_;
  DetectorType type_ = TYPE_9_16;
};

}  // namespace

cv::Ptr<FastFeatureDetector> FastFeatureDetector::create(int threshold, bool nonmaxSuppression,
                                                         DetectorType type) {
  return cv::makePtr<FastImpl>(threshold, nonmaxSuppression, type);
}

void FAST(cv::InputArray image, std::vector<cv::KeyPoint>& keypoints, int threshold,
          bool nonmaxSuppression, cv::FastFeatureDetector::DetectorType type, Stream& stream) {
  FastImpl(threshold, nonmaxSuppression, type).detect(image, keypoints, cv::noArray(), stream);
}

}  // namespace annex
