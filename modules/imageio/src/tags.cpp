#include <annex/imageio/tags.hpp>

#include <algorithm>

#include <libexif/exif-data.h>

#include <annex/imageio/jpeg.hpp>

#include "heif.hpp"
#include "tiff.hpp"

namespace annex::imageio {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kExifHeader = "Exif\0\0"sv;

bool isPng(std::string_view file) { return file.substr(0, 4) == "\x89PNG"; }
bool isWebp(std::string_view file) { return file.substr(0, 4) == "RIFF"; }

// The content of a PNG's or a WebP's chunk of that name.
std::string_view chunkOf(std::string_view file, std::string_view name) {
  const bool png = isPng(file);
  for (size_t at = png ? 8 : 12; at + 8 <= file.size();) {
    const auto* header = reinterpret_cast<const unsigned char*>(&file[at]);
    const size_t bytes = png ? exif_get_long(header, EXIF_BYTE_ORDER_MOTOROLA)
                             : exif_get_long(header + 4, EXIF_BYTE_ORDER_INTEL);
    if (file.substr(png ? at + 4 : at, 4) == name) return file.substr(at + 8, bytes);
    at += 8 + bytes + (png ? 4 : bytes % 2);
  }
  return {};
}

// The content of a JPEG's first APP1 segment that starts with `header`.
std::string_view segmentOf(std::string_view file, std::string_view header) {
  constexpr uint8_t kApp1 = 0xe1;
  constexpr uint8_t kStartOfScan = 0xda;
  for (size_t at = 2; at + 4 <= file.size();) {
    const auto* marker = reinterpret_cast<const unsigned char*>(&file[at]);
    if (marker[0] != 0xff || marker[1] == 0xff || marker[1] == 0) {
      ++at;
      continue;
    }
    if (marker[1] == kStartOfScan) break;
    const size_t bytes = std::max<size_t>(exif_get_short(marker + 2, EXIF_BYTE_ORDER_MOTOROLA), 2);
    const std::string_view content = file.substr(at + 4, bytes - 2);
    if (marker[1] == kApp1 && content.substr(0, header.size()) == header) return content;
    at += 2 + bytes;
  }
  return {};
}

// The block of EXIF in a file that is not a TIFF.
class ExifBlock final : public TagSource {
 public:
  explicit ExifBlock(std::string_view block) : data_(exif_data_new(), exif_data_unref) {
    if (!data_) throw std::bad_alloc();
    // Otherwise libexif adds the tags that the standard requires, with values of its own.
    exif_data_unset_option(data_.get(), EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
    if (block.substr(0, kExifHeader.size()) == kExifHeader) block.remove_prefix(kExifHeader.size());
    const std::string bytes = std::string(kExifHeader).append(block.substr(0, 1 << 16));
    exif_data_load_data(data_.get(), reinterpret_cast<const unsigned char*>(bytes.data()),
                        static_cast<unsigned>(bytes.size()));
  }

  std::string text(Directory directory, int tag) override {
    const ExifEntry* entry = find(directory, tag);
    if (entry == nullptr || entry->format != EXIF_FORMAT_ASCII) return {};
    return {entry->data, std::find(entry->data, entry->data + entry->size, 0)};
  }

  std::vector<double> numbers(Directory directory, int tag) override {
    const ExifEntry* entry = find(directory, tag);
    const size_t size = entry == nullptr ? 0 : exif_format_get_size(entry->format);
    const ExifByteOrder order = exif_data_get_byte_order(data_.get());
    std::vector<double> values;
    for (size_t at = 0; size > 0 && at + size <= entry->size; at += size) {
      const unsigned char* data = entry->data + at;
      if (entry->format == EXIF_FORMAT_BYTE) values.push_back(*data);
      if (entry->format == EXIF_FORMAT_SHORT) values.push_back(exif_get_short(data, order));
      if (entry->format == EXIF_FORMAT_LONG) values.push_back(exif_get_long(data, order));
      if (entry->format != EXIF_FORMAT_RATIONAL && entry->format != EXIF_FORMAT_SRATIONAL) continue;
      const ExifRational value = exif_get_rational(data, order);
      values.push_back(value.denominator == 0 ? 0 : 1.0 * value.numerator / value.denominator);
    }
    return values;
  }

 private:
  // Some writers put a tag in the wrong one of the first two directories.
  const ExifEntry* find(Directory directory, int tag) const {
    const bool isGps = directory == Directory::Gps;
    for (const ExifIfd ifd :
         {isGps ? EXIF_IFD_GPS : EXIF_IFD_EXIF, isGps ? EXIF_IFD_GPS : EXIF_IFD_0}) {
      const ExifEntry* entry = exif_content_get_entry(data_->ifd[ifd], static_cast<ExifTag>(tag));
      if (entry != nullptr && entry->data != nullptr) return entry;
    }
    return nullptr;
  }

  std::unique_ptr<ExifData, decltype(&exif_data_unref)> data_;
};

double firstNumber(TagSource& source, Directory directory, int tag) {
  const std::vector<double> values = source.numbers(directory, tag);
  return values.empty() ? 0 : values[0];
}

std::optional<cv::Vec3d> gpsIn(TagSource& source) {
  const auto degrees = [&](int tag, int referenceTag, const char* negative) -> double {
    std::vector<double> parts = source.numbers(Directory::Gps, tag);
    if (parts.empty()) return NAN;
    parts.resize(3);
    const double sign = source.text(Directory::Gps, referenceTag) == negative ? -1 : 1;
    return sign * (parts[0] + parts[1] / 60 + parts[2] / 3600);
  };
  const bool isBelowSea = firstNumber(source, Directory::Gps, EXIF_TAG_GPS_ALTITUDE_REF) == 1;
  const cv::Vec3d place(
      degrees(EXIF_TAG_GPS_LATITUDE, EXIF_TAG_GPS_LATITUDE_REF, "S"),
      degrees(EXIF_TAG_GPS_LONGITUDE, EXIF_TAG_GPS_LONGITUDE_REF, "W"),
      firstNumber(source, Directory::Gps, EXIF_TAG_GPS_ALTITUDE) * (isBelowSea ? -1 : 1));
  // A receiver that has no fix yet writes zeros.
  const bool isFix =
      std::abs(place[0]) <= 90 && std::abs(place[1]) <= 180 && (place[0] != 0 || place[1] != 0);
  return isFix ? std::optional(place) : std::nullopt;
}

Tags tagsIn(TagSource&& source) {
  const auto detail = [&](ExifTag tag) { return firstNumber(source, Directory::Exif, tag); };
  return {
      source.text(Directory::Main, EXIF_TAG_MAKE),
      source.text(Directory::Main, EXIF_TAG_MODEL),
      static_cast<int>(std::min(firstNumber(source, Directory::Main, EXIF_TAG_ORIENTATION), 9.0)),
      detail(EXIF_TAG_FOCAL_LENGTH),
      detail(EXIF_TAG_FOCAL_LENGTH_IN_35MM_FILM),
      detail(EXIF_TAG_FOCAL_PLANE_X_RESOLUTION),
      detail(EXIF_TAG_FOCAL_PLANE_RESOLUTION_UNIT),
      detail(EXIF_TAG_DIGITAL_ZOOM_RATIO),
      {detail(EXIF_TAG_PIXEL_X_DIMENSION), detail(EXIF_TAG_PIXEL_Y_DIMENSION)},
      gpsIn(source)};
}

}  // namespace

Tags tagsOf(std::string_view file) {
  if (TiffFile::isOne(file)) return tagsIn(TiffFile(file));
  if (isHeif(file)) {
    Tags tags = tagsIn(ExifBlock(exifOfHeif(file)));
    tags.orientation = 1;
    return tags;
  }
  if (isPng(file)) return tagsIn(ExifBlock(chunkOf(file, "eXIf")));
  if (isWebp(file)) return tagsIn(ExifBlock(chunkOf(file, "EXIF")));
  return JpegFile::isOne(file) ? tagsIn(ExifBlock(segmentOf(file, kExifHeader))) : Tags();
}

bool hasMorePictures(std::string_view file) {
  if (TiffFile::isOne(file)) return TiffFile(file).hasMorePages();
  if (isPng(file)) return chunkOf(file, "acTL").substr(0, 4) > "\0\0\0\1"sv;
  return isWebp(file) && !chunkOf(file, "ANIM").empty();
}

}  // namespace annex::imageio
