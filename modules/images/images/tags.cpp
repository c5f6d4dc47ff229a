#include "images/tags.hpp"

#include <algorithm>

#include "images/tiff.hpp"

namespace annex::images {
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

}  // namespace

Tags::Tags(std::string_view file) : data_(exif_data_new(), exif_data_unref) {
  if (!data_) throw std::bad_alloc();
  // Otherwise libexif adds the tags that the standard requires, with values of its own.
  exif_data_unset_option(data_.get(), EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
  if (file.substr(0, 2) == "\xff\xd8") {
    load(file);
    return;
  }
  // libexif finds the tags only in a JPEG, and reads 64 KB of them.
  if (isPng(file)) file = chunkOf(file, "eXIf");
  if (isWebp(file)) file = chunkOf(file, "EXIF");
  if (file.substr(0, kExifHeader.size()) == kExifHeader) file.remove_prefix(kExifHeader.size());
  load(std::string(kExifHeader).append(file.substr(0, 1 << 16)));
}

std::string Tags::text(ExifTag tag) const {
  const ExifEntry* entry = find(tag);
  if (entry == nullptr || entry->format != EXIF_FORMAT_ASCII) return {};
  return {entry->data, std::find(entry->data, entry->data + entry->size, 0)};
}

double Tags::number(ExifTag tag) const {
  const ExifEntry* entry = find(tag);
  if (entry == nullptr || entry->size < exif_format_get_size(entry->format)) return 0;
  const ExifByteOrder order = exif_data_get_byte_order(data_.get());
  if (entry->format == EXIF_FORMAT_SHORT) return exif_get_short(entry->data, order);
  if (entry->format == EXIF_FORMAT_LONG) return exif_get_long(entry->data, order);
  if (entry->format != EXIF_FORMAT_RATIONAL && entry->format != EXIF_FORMAT_SRATIONAL) return 0;
  const ExifRational value = exif_get_rational(entry->data, order);
  return value.denominator == 0 ? 0 : static_cast<double>(value.numerator) / value.denominator;
}

void Tags::load(std::string_view bytes) {
  exif_data_load_data(data_.get(), reinterpret_cast<const unsigned char*>(bytes.data()),
                      static_cast<unsigned>(bytes.size()));
}

const ExifEntry* Tags::find(ExifTag tag) const {
  for (const ExifIfd directory : {EXIF_IFD_EXIF, EXIF_IFD_0}) {
    const ExifEntry* entry = exif_content_get_entry(data_->ifd[directory], tag);
    if (entry != nullptr && entry->data != nullptr) return entry;
  }
  return nullptr;
}

int orientationOf(std::string_view file) {
  if (Tiff::isOne(file)) return Tiff(file).orientation();
  return static_cast<int>(std::min(Tags(file).number(EXIF_TAG_ORIENTATION), 9.0));
}

bool hasMorePictures(std::string_view file) {
  if (Tiff::isOne(file)) return Tiff(file).hasMorePages();
  if (isPng(file)) return chunkOf(file, "acTL").substr(0, 4) > "\0\0\0\1"sv;
  return isWebp(file) && !chunkOf(file, "ANIM").empty();
}

}  // namespace annex::images
