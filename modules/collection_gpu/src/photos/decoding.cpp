#include "photos/decoding.hpp"

#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>
#include <annex/detail/files.hpp>

#include "photos/exif.hpp"

namespace annex::collection {
namespace {

using detail::require;

// Integers lose the bits that they do not use, so that 12-bit data in a 16-bit file are not dark.
// Floats run from 0 to 1, or to their largest value.
cv::Mat toBytes(cv::Mat grey) {
  if (grey.depth() == CV_8U) return grey;
  const bool isFloat = grey.depth() == CV_32F || grey.depth() == CV_64F;
  grey.convertTo(grey, CV_32F);
  cv::threshold(grey, grey, FLT_MAX, 0, cv::THRESH_TOZERO_INV);
  cv::patchNaNs(grey);
  double largest = 0;
  cv::minMaxLoc(grey, nullptr, &largest);
  const double white = isFloat ? std::max(largest, 1.0)
                               : std::exp2(std::ceil(std::log2(std::max(largest, 255.0) + 1))) - 1;
  grey.convertTo(grey, CV_8U, 255 / white);
  return grey;
}

// IMREAD_UNCHANGED keeps the alpha channel, and ignores the orientation of all but a TIFF.
Decoded decodeAtAnyDepth(std::string_view file) {
  require(!file.empty(), "is empty");
  const std::string upright = uprightTiff(file);
  if (!upright.empty()) file = upright;
  cv::Mat pixels;
  try {
    pixels = cv::imdecode({file.data(), static_cast<int>(file.size())}, cv::IMREAD_UNCHANGED);
  } catch (const cv::Exception& error) {
    if (error.code == cv::Error::StsNoMem) throw;
    detail::reject("cannot be decoded (", error.err, ")");
  }
  require(!pixels.empty(), "is damaged, or not an image that OpenCV can read");
  Decoded result;
  if (pixels.channels() % 2 == 0) {
    cv::extractChannel(pixels, result.visible, pixels.channels() - 1);
    result.visible = result.visible > 0;
    // An alpha channel of zeros is one that the writer did not use.
    const size_t count = cv::countNonZero(result.visible);
    if (count == 0 || count == pixels.total()) result.visible.release();
  }
  if (pixels.channels() <= 2) {
    cv::extractChannel(pixels, result.grey, 0);
    return result;
  }
  if (pixels.depth() != CV_8U && pixels.depth() != CV_16U) pixels.convertTo(pixels, CV_32F);
  cv::cvtColor(pixels, result.grey, cv::COLOR_BGR2GRAY);
  return result;
}

}  // namespace

Decoded decodeWithOpenCv(std::string_view file) {
  Decoded result = decodeAtAnyDepth(file);
  result.grey = toBytes(result.grey);
  return result;
}

cv::Mat readMask(const std::string& path, cv::Size size) {
  Decoded mask;
  try {
    mask = decodeAtAnyDepth(detail::readFile(path, kMostFileBytes));
  } catch (const cv::Exception& error) {
    if (error.code != cv::Error::StsBadArg) throw;
    detail::reject("its mask ", error.err);
  }
  require(mask.grey.size() == size, "its mask is ", detail::sizeText(mask.grey.size()),
          " but its stored pixels are ", detail::sizeText(size));
  cv::Mat kept = mask.grey > 0;
  if (!mask.visible.empty()) kept &= mask.visible;
  return kept;
}

}  // namespace annex::collection
