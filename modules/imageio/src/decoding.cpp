#include <annex/imageio/decoding.hpp>

#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include <annex/detail/error.hpp>

#include <annex/imageio/jpeg.hpp>
#include <annex/imageio/tags.hpp>
#include "heif.hpp"
#include "tiff.hpp"

namespace annex::imageio {
namespace {

using detail::require;

// The 1st and the 99th percentile, or zeros. The least value does not count, since rasters use one
// such as 0 or -9999 for their gaps.
cv::Vec2d bulkOf(const cv::Mat_<float>& values, double least) {
  constexpr size_t kSamples = 1 << 16;
  std::vector<float> some;
  const size_t step = values.total() / kSamples | 1;
  for (size_t i = 0; i < values.total(); i += step) {
    if (const float value = values[0][i]; value > least) some.push_back(value);
  }
  if (some.empty()) return {};
  std::sort(some.begin(), some.end());
  return {some[some.size() / 100], some[some.size() - 1 - some.size() / 100]};
}

// Integers lose the bits that they do not use, so that 12-bit data in a 16-bit file are not dark.
// Floats run from 0 to 1, or to their largest value. Where that would leave little contrast, as in
// thermal counts or beside a highlight, the bulk of the values is stretched instead.
void reduceToBytes(Decoded& image, bool isFloat) {
  cv::Mat values;
  image.pixels.reshape(1).convertTo(values, CV_32F);
  constexpr double kNoData = 1e30;  // and beyond, as rasters mark their gaps
  cv::patchNaNs(values, -kNoData);
  values.setTo(-kNoData, cv::abs(values) >= kNoData);
  double least = 0;
  double largest = 0;
  cv::minMaxLoc(values, &least, &largest);
  double black = 0;
  double white = isFloat ? std::max(largest, 1.0)
                         : std::exp2(std::ceil(std::log2(std::max(largest, 255.0) + 1))) - 1;
  const cv::Vec2d bulk = bulkOf(values, least);
  if (const double span = bulk[1] - bulk[0];
      span > 0 && (span < white / 4 || bulk[0] < -span / 20)) {
    black = bulk[0] - span / 20;
    white = bulk[1] + span / 20;
  }
  // Clamping first keeps the conversion to integers from overflowing.
  values = cv::max(cv::min(values - black, white - black), 0);
  values.reshape(image.pixels.channels()).convertTo(image.pixels, CV_8U, 255 / (white - black));
  image.conversion = cv::format("%g to %g", black, white);
}

// IMREAD_UNCHANGED keeps the alpha channel, and ignores the orientation.
cv::Mat storedPixelsOf(std::string_view file, Colours colours) {
  require(!file.empty(), "is empty");
  if (JpegFile::isOne(file)) return JpegFile(file).decode(colours);
  if (isHeif(file)) return decodeHeif(file);
  if (TiffFile::isOne(file)) return TiffFile(file).decode();
  try {
    return cv::imdecode(
        {reinterpret_cast<const uchar*>(file.data()), static_cast<int>(file.size())},
        cv::IMREAD_UNCHANGED);
  } catch (const cv::Exception& error) {
    if (error.code == cv::Error::StsNoMem) throw;
    detail::reject("cannot be decoded (", error.err, ")");
  }
}

// Splits off the alpha channel.
Decoded inColours(cv::Mat stored, Colours colours) {
  require(!stored.empty(), "is damaged, or not an image that OpenCV can read");
  Decoded image;
  if (stored.depth() == CV_16F) stored.convertTo(stored, CV_32F);
  if (stored.channels() % 2 == 0) {
    cv::extractChannel(stored, image.visible, stored.channels() - 1);
    image.visible = image.visible > 0;
    // An alpha channel of zeros is one that the writer did not use.
    const size_t count = cv::countNonZero(image.visible);
    if (count == 0 || count == stored.total()) image.visible.release();
  }
  if (stored.channels() == 2) cv::extractChannel(stored, stored, 0);
  image.pixels = stored;
  const bool isGrey = colours == Colours::Grey;
  if (stored.channels() == (isGrey ? 1 : 3)) return image;
  if (stored.depth() != CV_8U && stored.depth() != CV_16U) stored.convertTo(stored, CV_32F);
  const int fromColour = isGrey ? cv::COLOR_BGR2GRAY : cv::COLOR_BGRA2BGR;
  cv::cvtColor(stored, image.pixels, stored.channels() == 1 ? cv::COLOR_GRAY2BGR : fromColour);
  return image;
}

// Orientations 5 to 8 are 1 to 4 after a transposition.
void turnUpright(cv::Mat& pixels, int orientation) {
  if (pixels.empty() || orientation < 2 || orientation > 8) return;
  if (orientation > 4) pixels = pixels.t();
  constexpr int kFlips[] = {0, 0, 1, -1, 0, 0, 1, -1, 0};
  if (orientation != 5) cv::flip(pixels, pixels, kFlips[orientation]);
}

}  // namespace

Decoded decode(std::string_view file, Colours colours, Frame frame) {
  const cv::Mat stored = storedPixelsOf(file, colours);
  Decoded image = inColours(stored, colours);
  if (stored.depth() != CV_8U)
    reduceToBytes(image,
                  stored.depth() == CV_16F || stored.depth() == CV_32F || stored.depth() == CV_64F);
  image.hasMorePictures = hasMorePictures(file);
  const int orientation = frame == Frame::Shown ? tagsOf(file).orientation : 1;
  turnUpright(image.pixels, orientation);
  turnUpright(image.visible, orientation);
  return image;
}

cv::Mat decodeMask(std::string_view file) {
  const Decoded mask = inColours(storedPixelsOf(file, Colours::Grey), Colours::Grey);
  cv::Mat kept = mask.pixels > 0;
  if (!mask.visible.empty()) kept &= mask.visible;
  return kept;
}

}  // namespace annex::imageio
