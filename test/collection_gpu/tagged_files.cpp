#include "collection_gpu/tagged_files.hpp"

namespace annex::test {
namespace {

using namespace std::string_literals;

std::string entry(int tag, int type, int count, const std::string& value) {
  return bigEndian(tag, 2) + bigEndian(type, 2) + bigEndian(count, 4) + value;
}

}  // namespace

std::string bigEndian(size_t value, int bytes) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(value >> 8 * bytes);
  return text;
}

std::string exifWith(const std::string& model, const std::map<Tag, size_t>& tags) {
  std::string text = "MM\0*\0\0\0\x08\0\x04"s + entry(0x10f, 2, 4, "Foo\0"s) +
                     entry(0x110, 2, 4, model + '\0') + entry(kOrientation, 3, 1, "\0\x06\0\0"s) +
                     entry(0x8769, 4, 1, bigEndian(62, 4)) + bigEndian(0, 4) +
                     bigEndian(tags.size(), 2);
  const size_t end = text.size() + 12 * tags.size() + 4;
  std::string fractions;
  for (const auto& [tag, value] : tags) {
    if (tag == kFocalLength || tag == kResolution || tag == kDigitalZoom) {
      text += entry(tag, 5, 1, bigEndian(end + fractions.size(), 4));
      fractions += bigEndian(10 * value, 4) + bigEndian(10, 4);
    } else {
      text += entry(tag, 3, 1, bigEndian(value << 16, 4));
    }
  }
  return text + bigEndian(0, 4) + fractions;
}

std::string jpegWith(const std::string& exif, const cv::Mat& image) {
  return encoded(".jpg", image)
      .insert(2, "\xff\xe1" + bigEndian(exif.size() + 8, 2) + "Exif\0\0"s + exif);
}

std::string pngWith(const std::string& exif, const cv::Mat& image) {
  uint32_t check = ~0U;
  for (const char byte : "eXIf" + exif) {
    check ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) check = check >> 1 ^ (check % 2) * 0xedb88320U;
  }
  constexpr size_t kEndOfHeader = 33;
  return encoded(".png", image)
      .insert(kEndOfHeader, bigEndian(exif.size(), 4) + "eXIf" + exif + bigEndian(~check, 4));
}

std::string exifWithGps(size_t seconds) {
  constexpr size_t kValues = 26 + 2 + 5 * 12 + 4;
  std::string text = "MM\0*\0\0\0\x08\0\x01"s + entry(0x8825, 4, 1, bigEndian(26, 4)) +
                     bigEndian(0, 4) + bigEndian(5, 2) + entry(1, 2, 2, "S\0\0\0"s) +
                     entry(2, 5, 3, bigEndian(kValues, 4)) + entry(3, 2, 2, "W\0\0\0"s) +
                     entry(4, 5, 3, bigEndian(kValues + 24, 4)) +
                     entry(6, 5, 1, bigEndian(kValues + 48, 4)) + bigEndian(0, 4);
  for (const size_t value : std::vector<size_t>{12, 30, 0, 45, 0, seconds, 120})
    text += bigEndian(value, 4) + bigEndian(1, 4);
  return text;
}

}  // namespace annex::test
