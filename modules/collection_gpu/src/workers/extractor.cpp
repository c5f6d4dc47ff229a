#include "workers/extractor.hpp"

#include <opencv2/imgproc.hpp>

#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>
#include <annex/detail/files.hpp>

#include <annex/imageio/jpeg.hpp>
#include "cuda/hardware_jpeg.hpp"
#include "cuda/reduce.hpp"
#include "photos/exif.hpp"
#include "photos/listing.hpp"
#include "photos/panorama.hpp"
#include "workers/worker.hpp"

namespace annex::collection {
namespace {

using imageio::JpegFile;
using imageio::kMostFileBytes;
using JpegDecoder = CollectionOptions::JpegDecoder;

// A sixth of OpenCV's, so that plain surfaces get keypoints too.
constexpr double kContrastThreshold = 0.007;
constexpr size_t kSiftBytesPerPixel = 190;
// One image uploading or downloading and two computing keep a GPU full.
constexpr int kGpuLanes = 3;

cv::Ptr<SIFT> makeSift() {
  cv::Ptr<SIFT> sift = SIFT::create(0, 3, kContrastThreshold, 10, 1.6, CV_8U);
  sift->setRootSift(true);
  sift->setPreferLarge(true);
  return sift;
}

cv::Size reducedSize(cv::Size size, int longestSide) {
  const double scale = std::min(1.0, 1.0 * longestSide / std::max(size.width, size.height));
  return {std::max(cvRound(size.width * scale), 1), std::max(cvRound(size.height * scale), 1)};
}

GpuMat reduce(GpuMat image, cv::Size size, [[maybe_unused]] Stream& stream) {
#ifdef ANNEX_WITH_CUDA
  if (image.size() != size) {
    GpuMat reduced(size, CV_8U, stream);
    reduceOnGpu(detail::contextOf(stream), detail::viewOf<const uint8_t>(image),
                detail::viewOf<uint8_t>(reduced));
    return reduced;
  }
#endif
  CV_Assert(image.size() == size);
  return image;
}

// OpenCV's keypoints lie a quarter pixel off, since it doubles the image about pixel centres.
cv::Mat toColmap(const std::vector<cv::KeyPoint>& points, cv::Size from, cv::Size to) {
  constexpr float kOffset = 0.25F;
  const float scaleX = static_cast<float>(to.width) / static_cast<float>(from.width);
  const float scaleY = static_cast<float>(to.height) / static_cast<float>(from.height);
  cv::Mat rows(static_cast<int>(points.size()), kKeypointColumns, CV_32F);
  for (int i = 0; i < rows.rows; ++i) {
    const cv::KeyPoint& point = points[i];
    const float angle = point.angle * static_cast<float>(CV_PI / 180);
    const float cosine = point.size / 2 * std::cos(angle);
    const float sine = point.size / 2 * std::sin(angle);
    *rows.ptr<cv::Vec6f>(i) = {(point.pt.x + kOffset) * scaleX,
                               (point.pt.y + kOffset) * scaleY,
                               cosine * scaleX,
                               -sine * scaleY,
                               sine * scaleX,
                               cosine * scaleY};
  }
  return rows;
}

}  // namespace

// One of the two images is set.
struct Extractor::Pixels {
  cv::Size size() const { return onDevice.empty() ? onHost.size() : onDevice.size(); }

  std::shared_ptr<void> allowance;
  cv::Mat onHost;
  GpuMat onDevice;
  cv::Mat mask;  // may be empty
  bool hasMorePictures = false;
};

Extractor::Extractor(const CollectionOptions& options, int device, const Budget& budget, int cores,
                     FeatureCache& cache)
    : options_(options),
      device_(device),
      budget_(budget),
      cores_(cores),
      cache_(cache),
      // On the CPU, decoded images come out of the same memory as SIFT's.
      decoding_(device < 0 ? budget.decoding() : budget.total / 2),
      lanes_(device < 0 ? cv::getNumThreads() : kGpuLanes,
             [device] { return std::make_unique<Lane>(Lane{streamOn(device), makeSift()}); }) {
  if (options.jpegDecoder != JpegDecoder::Nvjpeg) return;
  detail::require(device >= 0, "nvJPEG was asked for, but it needs the CUDA back end");
#ifdef ANNEX_WITH_NVJPEG
  hardware_ = std::make_shared<HardwareJpeg>(device, budget.decoding());
  hardware_->requireStarted();
#else
  detail::reject("nvJPEG was asked for, but this build was made without nvjpeg.h");
#endif
}

void Extractor::chooseDecoder([[maybe_unused]] uint64_t jpegBytes) {
#ifdef ANNEX_WITH_NVJPEG
  // What a core decodes in one and a half seconds. Starting and ending nvJPEG takes one.
  constexpr uint64_t kLeastBytesPerCore = 75 << 20;
  if (options_.jpegDecoder == JpegDecoder::Auto && device_ >= 0 &&
      jpegBytes / cores_ >= kLeastBytesPerCore)
    hardware_ = std::make_shared<HardwareJpeg>(device_, budget_.decoding());
#endif
}

GpuMat Extractor::decodeOnGpu([[maybe_unused]] std::string_view file,
                              [[maybe_unused]] cv::Size size) const {
#ifdef ANNEX_WITH_NVJPEG
  return hardware_->decode(file, size);
#else
  return {};
#endif
}

void Extractor::release() {
  lanes_.freeIdle([](const Lane& /*lane*/) { return true; });
#ifdef ANNEX_WITH_NVJPEG
  if (hardware_) hardware_->stop();
#endif
}

Extractor::Pixels Extractor::decode(const std::string& file) {
  Pixels pixels;
  if (!JpegFile::isOne(file)) {
    constexpr size_t kUsualCompression = 8;
    pixels.allowance = decoding_.hold(kUsualCompression * file.size());
    const imageio::Decoded decoded =
        imageio::decode(file, imageio::Colours::Grey, imageio::Frame::Stored);
    pixels.hasMorePictures = decoded.hasMorePictures;
    pixels.onHost = decoded.pixels;
    pixels.mask = decoded.visible;
    return pixels;
  }
  JpegFile jpeg(file);
  pixels.allowance = decoding_.hold(file.size() + jpeg.bytesToDecode());
  if (hardware_ && !hasShapeOfPanorama(jpeg.size()) && jpeg.suitsHardware())
    pixels.onDevice = decodeOnGpu(file, jpeg.size());
  if (pixels.onDevice.empty()) pixels.onHost = jpeg.decode(imageio::Colours::Grey);
  detail::require(!pixels.size().empty(), "cannot be decoded");
  return pixels;
}

Features Extractor::describe(const Photo& photo, Pixels& pixels) {
  const cv::Size fullSize = pixels.size();
  const cv::Size size = reducedSize(fullSize, options_.maxImageSize);
  if (size != fullSize && !pixels.mask.empty())
    cv::resize(pixels.mask, pixels.mask, size, 0, 0, cv::INTER_NEAREST_EXACT);
  if (size != fullSize && device_ < 0)
    cv::resize(pixels.onHost, pixels.onHost, size, 0, 0, cv::INTER_AREA);

  std::vector<cv::KeyPoint> points;
  Features features;
  GpuFeatures found;
  {
    // A lane keeps the memory of the largest image that it has had.
    lanes_.lowerLimit(budget_.sift() / (kSiftBytesPerPixel * size.area()));
    const detail::Pool<Lane>::Loan lane = lanes_.borrow();
    Stream& stream = lane->stream;
    const GpuMat image = detail::acquireInput(
        pixels.onDevice.empty() ? cv::_InputArray(pixels.onHost) : pixels.onDevice, stream,
        "the photograph");
    lane->sift->detectAndComputeAsync(reduce(image, size, stream), pixels.mask, found,
                                      options_.maxFeatures, stream);
    found.download(points, features.descriptors, stream);
  }
  features.keypoints = toColmap(points, size, fullSize);
  const std::shared_ptr<CachedImage> cached = cache_.entryOf(photo.name);
  cached->keypoints = features.keypoints;
  cached->onDevice.descriptors = found.descriptors.rowRange(0, features.keypoints.rows);
  return features;
}

Extraction Extractor::extract(const Photo& photo, uint64_t jpegBytes) {
  std::call_once(decoderChosen_, [&] { chooseDecoder(jpegBytes); });
  Extraction result;
  try {
    std::string file = detail::readFile(photo.path, kMostFileBytes);
    Pixels pixels = decode(file);
    detail::require(!isPanorama(file, pixels.onHost),
                    "is a 360-degree panorama, which no camera model here describes; cut it into "
                    "perspective views first");
    result.shot = readShot(std::exchange(file, {}), pixels.size());
    result.hasMorePictures = pixels.hasMorePictures;
    pixels.mask = withMask(pixels.mask, photo.maskPath, pixels.size());
    result.features = describe(photo, pixels);
  } catch (const cv::Exception& error) {
    // Any other failure is the machine's, and ends the run.
    if (error.code != cv::Error::StsBadArg) throw;
    const bool namesPath = error.err.rfind(photo.path + ": ", 0) == 0;
    result.damage = error.err.substr(namesPath ? photo.path.size() + 2 : 0);
  }
  return result;
}

}  // namespace annex::collection
