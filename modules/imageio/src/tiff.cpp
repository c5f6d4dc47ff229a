#include "tiff.hpp"

#include <array>
#include <cstdarg>

#include <opencv2/imgproc.hpp>

#include <annex/detail/error.hpp>

// OpenCV has types of the names that libtiff deprecates.
#define TIFF_DISABLE_DEPRECATED
#include <tiffio.h>

namespace annex::imageio {
namespace {

constexpr double kMostPixels = 1 << 30;
constexpr double kMostBytes = 16.0 * kMostPixels;

int keepMessage(TIFF* /*tiff*/, void* message, const char* /*module*/, const char* format,
                va_list values) {
  std::array<char, 200> text{};
  std::vsnprintf(text.data(), text.size(), format, values);
  if (message != nullptr) *static_cast<std::string*>(message) = text.data();
  return 1;
}

// -1 for samples that only the RGBA reader takes.
int depthOf(int bits, int format) {
  if (format == SAMPLEFORMAT_IEEEFP)
    return bits == 16 ? CV_16F : bits == 32 ? CV_32F : bits == 64 ? CV_64F : -1;
  const bool isSigned = format == SAMPLEFORMAT_INT;
  if (bits == 8) return isSigned ? CV_8S : CV_8U;
  if (bits > 8 && bits <= 16) return isSigned ? CV_16S : CV_16U;
  return bits == 32 ? CV_32S : -1;
}

// Widens samples of 9 to 15 bits, which are packed from the highest bit.
void unpack(const uint8_t* packed, int bits, int count, uint16_t* samples) {
  uint32_t window = 0;
  for (int i = 0, held = 0; i < count; ++i) {
    for (; held < bits; held += 8) window = window << 8 | *packed++;
    held -= bits;
    samples[i] = static_cast<uint16_t>(window >> held & ((1U << bits) - 1));
  }
}

}  // namespace

struct TiffFile::Layout {
  cv::Size size;
  int bits;
  int type;  // of a pixel in one plane
};

TiffFile::TiffFile(std::string_view file) : file_(file), tiff_(nullptr, TIFFClose) {
  const auto read = [](thandle_t handle, void* data, tmsize_t bytes) {
    auto& self = *static_cast<TiffFile*>(handle);
    const size_t count = self.offset_ > self.file_.size()
                             ? 0
                             : self.file_.copy(static_cast<char*>(data), bytes, self.offset_);
    self.offset_ += count;
    return static_cast<tmsize_t>(count);
  };
  const auto seek = [](thandle_t handle, toff_t offset, int whence) -> toff_t {
    auto& self = *static_cast<TiffFile*>(handle);
    return self.offset_ = offset + (whence == SEEK_SET   ? 0
                                    : whence == SEEK_CUR ? self.offset_
                                                         : self.file_.size());
  };
  const auto size = [](thandle_t handle) -> toff_t {
    return static_cast<TiffFile*>(handle)->file_.size();
  };
  const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                             TIFFOpenOptionsFree);
  if (!options) throw std::bad_alloc();
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keepMessage, &error_);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keepMessage, nullptr);
  tiff_.reset(TIFFClientOpenExt(
      "the file", "rm", this, read, read, seek, [](thandle_t /*handle*/) { return 0; }, size,
      nullptr, nullptr, options.get()));
  check(tiff_ != nullptr);
}

void TiffFile::check(bool succeeded) const {
  detail::require(succeeded, "is damaged or cannot be decoded (", error_, ")");
}

template <typename T>
T TiffFile::field(int tag) const {
  T value = 0;
  TIFFGetFieldDefaulted(tiff_.get(), tag, &value);
  return value;
}

cv::Mat TiffFile::decodeAsRgba(cv::Size size) {
  cv::Mat pixels(size, CV_8UC4);
  // To ask for the file's own orientation leaves the frame as it is stored.
  check(TIFFReadRGBAImageOriented(tiff_.get(), size.width, size.height, pixels.ptr<uint32_t>(),
                                  field<uint16_t>(TIFFTAG_ORIENTATION), 1) != 0);
  cv::cvtColor(pixels, pixels, cv::COLOR_RGBA2BGRA);
  return pixels;
}

cv::Mat TiffFile::decodePlane(const Layout& layout, int plane) {
  TIFF* file = tiff_.get();
  const bool isTiled = TIFFIsTiled(file) != 0;
  const auto side = [&](int tag, uint32_t most) {
    return static_cast<int>(std::clamp(field<uint32_t>(tag), 1U, most));
  };
  const cv::Size step =
      isTiled ? cv::Size(side(TIFFTAG_TILEWIDTH, 1 << 20), side(TIFFTAG_TILELENGTH, 1 << 20))
              : cv::Size(layout.size.width, side(TIFFTAG_ROWSPERSTRIP, layout.size.height));
  const auto rowBytes =
      static_cast<size_t>(isTiled ? TIFFTileRowSize(file) : TIFFScanlineSize(file));
  check(rowBytes > 0 && static_cast<double>(rowBytes) * step.height <= kMostBytes);
  cv::AutoBuffer<uint8_t> buffer(rowBytes * step.height);
  cv::Mat pixels(layout.size, layout.type);
  for (int y = 0; y < pixels.rows; y += step.height) {
    for (int x = 0; x < pixels.cols; x += step.width) {
      cv::Mat part = pixels(cv::Rect({x, y}, step) & cv::Rect({}, layout.size));
      const auto room = static_cast<tmsize_t>(buffer.size());
      const tmsize_t bytes =
          isTiled
              ? TIFFReadEncodedTile(file, TIFFComputeTile(file, x, y, 0, plane), buffer.data(),
                                    room)
              : TIFFReadEncodedStrip(file, TIFFComputeStrip(file, y, plane), buffer.data(), room);
      check(bytes >= static_cast<tmsize_t>(rowBytes * part.rows));
      for (int row = 0; row < part.rows; ++row) {
        const uint8_t* stored = buffer.data() + row * rowBytes;
        if (layout.bits % 8 == 0) {
          std::copy_n(stored, part.cols * part.elemSize(), part.ptr(row));
        } else {
          unpack(stored, layout.bits, part.cols * part.channels(), part.ptr<uint16_t>(row));
        }
      }
    }
  }
  return pixels;
}

cv::Mat TiffFile::decode() {
  constexpr int kMostBands = 128;
  check(enter(Directory::Main));
  const double width = field<uint32_t>(TIFFTAG_IMAGEWIDTH);
  const double height = field<uint32_t>(TIFFTAG_IMAGELENGTH);
  const int bands = field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  const int bits = field<uint16_t>(TIFFTAG_BITSPERSAMPLE);
  detail::require(width * height > 0 && width * height <= kMostPixels && bands <= kMostBands &&
                      width * height * bands * bits / 8 <= kMostBytes,
                  "is ", width, "x", height, " with ", bands,
                  " bands, but the limits are 2^30 pixels, ", kMostBands, " bands and 16 GiB");
  const cv::Size size(static_cast<int>(width), static_cast<int>(height));
  const int kind = field<uint16_t>(TIFFTAG_PHOTOMETRIC);
  const int depth = depthOf(bits, field<uint16_t>(TIFFTAG_SAMPLEFORMAT));
  if (depth < 0 || (kind != PHOTOMETRIC_MINISBLACK && kind != PHOTOMETRIC_RGB))
    return decodeAsRgba(size);

  std::vector<cv::Mat> planes;
  if (field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_CONTIG) {
    cv::split(decodePlane({size, bits, CV_MAKETYPE(depth, bands)}, 0), planes);
  } else {
    for (int band = 0; band < bands; ++band)
      planes.push_back(decodePlane({size, bits, depth}, band));
  }
  const int colours = kind == PHOTOMETRIC_RGB && bands >= 3 ? 3 : 1;
  uint16_t extras = 0;
  const uint16_t* meanings = nullptr;
  TIFFGetFieldDefaulted(tiff_.get(), TIFFTAG_EXTRASAMPLES, &extras, &meanings);
  const bool hasAlpha =
      bands == colours + 1 && extras == 1 && meanings[0] != EXTRASAMPLE_UNSPECIFIED;
  if (colours == 1 && bands > 1 && !hasAlpha) {
    cv::Mat mean = cv::Mat::zeros(size, CV_32F);
    for (const cv::Mat& plane : planes)
      cv::scaleAdd(cv::Mat_<float>(plane), 1.0 / bands, mean, mean);
    mean.convertTo(planes[0], depth);
  }
  planes.resize(colours + (hasAlpha ? 1 : 0));
  std::swap(planes[0], planes[colours - 1]);
  cv::Mat pixels;
  cv::merge(planes, pixels);
  return pixels;
}

bool TiffFile::hasMorePages() {
  // A pyramid has no more levels than this.
  constexpr int kMostDirectories = 64;
  bool hasMore = false;
  enter(Directory::Main);
  for (int i = 0; !hasMore && i < kMostDirectories && TIFFReadDirectory(tiff_.get()) != 0; ++i)
    hasMore = (field<uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) == 0;
  TIFFSetDirectory(tiff_.get(), 0);
  return hasMore;
}

bool TiffFile::enter(Directory directory) {
  if (directory == directory_) return true;
  TIFF* file = tiff_.get();
  if (directory_ != Directory::Main && TIFFSetDirectory(file, 0) == 0) return false;
  directory_ = Directory::Main;
  if (directory == Directory::Main) return true;
  const bool isGps = directory == Directory::Gps;
  toff_t offset = 0;
  if (TIFFGetField(file, isGps ? TIFFTAG_GPSIFD : TIFFTAG_EXIFIFD, &offset) == 0) return false;
  directory_ = directory;
  return (isGps ? TIFFReadGPSDirectory(file, offset) : TIFFReadEXIFDirectory(file, offset)) != 0;
}

std::string TiffFile::text(Directory directory, int tag) {
  const TIFFField* known = enter(directory) ? TIFFFindField(tiff_.get(), tag, TIFF_ASCII) : nullptr;
  const char* value = nullptr;
  if (known != nullptr && TIFFFieldPassCount(known) == 0) TIFFGetField(tiff_.get(), tag, &value);
  return value == nullptr ? "" : value;
}

// libtiff gives a single value in its own type, and several through a pointer.
std::vector<double> TiffFile::numbers(Directory directory, int tag) {
  const TIFFField* known = enter(directory) ? TIFFFindField(tiff_.get(), tag, TIFF_ANY) : nullptr;
  if (known == nullptr || TIFFFieldPassCount(known) != 0 || TIFFFieldReadCount(known) < 1)
    return {};
  std::array<const void*, 2> value{};
  if (TIFFGetField(tiff_.get(), tag, value.data()) == 0) return {};
  const int count = TIFFFieldReadCount(known);
  const int bytes = TIFFFieldSetGetSize(known);
  const bool isReal =
      TIFFFieldDataType(known) == TIFF_RATIONAL || TIFFFieldDataType(known) == TIFF_SRATIONAL;
  const int depth = isReal       ? (bytes == 8 ? CV_64F : CV_32F)
                    : bytes == 1 ? CV_8U
                    : bytes == 2 ? CV_16U
                                 : CV_32S;
  std::vector<double> values;
  cv::Mat(1, count, depth,
          count == 1 ? static_cast<void*>(value.data()) : const_cast<void*>(value[0]))
      .convertTo(values, CV_64F);
  return values;
}

}  // namespace annex::imageio
