#include "photos/exif.hpp"

#include <algorithm>
#include <memory>

#include <libexif/exif-data.h>

namespace annex::collection {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kExifHeader = "Exif\0\0"sv;

// The content of a PNG's or a WebP's chunk of that name.
std::string_view chunkOf(std::string_view file, bool isPng, std::string_view name) {
  for (size_t at = isPng ? 8 : 12; at + 8 <= file.size();) {
    const auto* header = reinterpret_cast<const unsigned char*>(&file[at]);
    const size_t bytes = isPng ? exif_get_long(header, EXIF_BYTE_ORDER_MOTOROLA)
                               : exif_get_long(header + 4, EXIF_BYTE_ORDER_INTEL);
    if (file.substr(isPng ? at + 4 : at, 4) == name) return file.substr(at + 8, bytes);
    at += 8 + bytes + (isPng ? 4 : bytes % 2);
  }
  return {};
}

class Tags {
 public:
  explicit Tags(std::string_view file) : data_(exif_data_new(), exif_data_unref) {
    if (!data_) throw std::bad_alloc();
    // Otherwise libexif adds the tags that the standard requires, with values of its own.
    exif_data_unset_option(data_.get(), EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
    if (file.substr(0, 2) == "\xff\xd8") {
      load(file);
      return;
    }
    // libexif finds the tags only in a JPEG, and reads 64 KB of them.
    if (file.substr(0, 4) == "\x89PNG") file = chunkOf(file, true, "eXIf");
    if (file.substr(0, 4) == "RIFF") file = chunkOf(file, false, "EXIF");
    if (file.substr(0, kExifHeader.size()) == kExifHeader) file.remove_prefix(kExifHeader.size());
    load(std::string(kExifHeader).append(file.substr(0, 1 << 16)));
  }

  std::string text(ExifTag tag) const {
    const ExifEntry* entry = find(tag);
    if (entry == nullptr || entry->format != EXIF_FORMAT_ASCII) return {};
    return {entry->data, std::find(entry->data, entry->data + entry->size, 0)};
  }

  // 0 if it is absent.
  double number(ExifTag tag) const {
    const ExifEntry* entry = find(tag);
    if (entry == nullptr || entry->size < exif_format_get_size(entry->format)) return 0;
    const ExifByteOrder order = exif_data_get_byte_order(data_.get());
    if (entry->format == EXIF_FORMAT_SHORT) return exif_get_short(entry->data, order);
    if (entry->format == EXIF_FORMAT_LONG) return exif_get_long(entry->data, order);
    if (entry->format != EXIF_FORMAT_RATIONAL && entry->format != EXIF_FORMAT_SRATIONAL) return 0;
    const ExifRational value = exif_get_rational(entry->data, order);
    return value.denominator == 0 ? 0 : static_cast<double>(value.numerator) / value.denominator;
  }

 private:
  void load(std::string_view bytes) {
    exif_data_load_data(data_.get(), reinterpret_cast<const unsigned char*>(bytes.data()),
                        static_cast<unsigned>(bytes.size()));
  }

  const ExifEntry* find(ExifTag tag) const {
    for (const ExifIfd directory : {EXIF_IFD_EXIF, EXIF_IFD_0}) {
      const ExifEntry* entry = exif_content_get_entry(data_->ifd[directory], tag);
      if (entry != nullptr && entry->data != nullptr) return entry;
    }
    return nullptr;
  }

  std::unique_ptr<ExifData, decltype(&exif_data_unref)> data_;
};

double focalLengthOf(const Tags& tags, cv::Size size) {
  constexpr double kFilmDiagonal = 43.27;  // millimetres
  const double equivalent = tags.number(EXIF_TAG_FOCAL_LENGTH_IN_35MM_FILM);
  if (equivalent > 0) return equivalent / kFilmDiagonal * std::hypot(size.width, size.height);

  // The units are inches, which is the default, centimetres, millimetres and micrometres.
  constexpr double kMillimetres[] = {25.4, 0, 25.4, 10, 1, 0.001};
  const double unit = tags.number(EXIF_TAG_FOCAL_PLANE_RESOLUTION_UNIT);
  if (unit == 1 || unit > 5) return 0;
  const double pixels = tags.number(EXIF_TAG_FOCAL_LENGTH) *
                        tags.number(EXIF_TAG_FOCAL_PLANE_X_RESOLUTION) /
                        kMillimetres[static_cast<int>(std::ceil(unit))];
  // The resolution is that of the picture as taken, which may have been reduced since. A picture of
  // another shape was cropped, and has kept its scale.
  const auto [takenShort, takenLong] = std::minmax(
      {tags.number(EXIF_TAG_PIXEL_X_DIMENSION), tags.number(EXIF_TAG_PIXEL_Y_DIMENSION)});
  const double scale = std::max(size.width, size.height) / takenLong;
  const bool isScaled = std::abs(scale * takenShort - std::min(size.width, size.height)) <= 2;
  return isScaled ? pixels * scale : pixels;
}

}  // namespace

Shot readShot(std::string_view file, cv::Size size) {
  const Tags tags(file);
  Shot shot{size, focalLengthOf(tags, size), {}};
  // COLMAP's mapper drops a camera with a shorter focal length, so such a tag would do harm.
  const double relative = shot.focalLength / std::max(size.width, size.height);
  if (!(relative >= 0.1 && relative < HUGE_VAL)) shot.focalLength = 0;
  const std::string make = tags.text(EXIF_TAG_MAKE);
  const std::string model = tags.text(EXIF_TAG_MODEL);
  const long micrometres = std::lround(1000 * tags.number(EXIF_TAG_FOCAL_LENGTH));
  const long equivalent = std::lround(tags.number(EXIF_TAG_FOCAL_LENGTH_IN_35MM_FILM));
  if (!(make + model).empty() && micrometres + equivalent > 0) {
    shot.cameraKey = make + '|' + model;
    for (const long value : {micrometres, equivalent, long{size.width}, long{size.height}})
      shot.cameraKey += '|' + std::to_string(value);
  }
  return shot;
}

std::string uprightTiff(std::string_view file) {
  const bool isBigEndian = file.substr(0, 2) == "MM";
  if (!isBigEndian && file.substr(0, 2) != "II") return {};
  // 0 past the end of the file.
  const auto number = [&](size_t at, size_t bytes) {
    size_t value = 0;
    for (size_t i = 0; i < bytes && at < file.size() && bytes <= file.size() - at; ++i)
      value = value << 8 | static_cast<uint8_t>(file[at + (isBigEndian ? i : bytes - 1 - i)]);
    return value;
  };
  // BigTIFF, version 43, has offsets and counts of eight bytes.
  const size_t width = number(2, 2) == 43 ? 8 : 4;
  const size_t countBytes = width == 8 ? 8 : 2;
  const size_t directory = number(width, width);
  size_t entry = directory + countBytes;
  for (size_t left = number(directory, countBytes); left > 0 && entry < file.size(); --left) {
    const size_t value = entry + 4 + width;
    if (number(entry, 2) == EXIF_TAG_ORIENTATION && number(value, 2) > 1)
      return std::string(file).replace(value, 2, isBigEndian ? "\0\1"sv : "\1\0"sv);
    entry = value + width;
  }
  return {};
}

}  // namespace annex::collection
