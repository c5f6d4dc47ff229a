#include "evidence/containers.hpp"

#include <algorithm>
#include <filesystem>

#include <opencv2/core.hpp>

namespace annex::search {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

struct Magic {
  std::string_view bytes;
  const char* format;
};

template <size_t Count>
const char* formatOf(std::string_view start, const Magic (&magics)[Count]) {
  for (const Magic& magic : magics) {
    if (start.substr(0, magic.bytes.size()) == magic.bytes) return magic.format;
  }
  return nullptr;
}

bool endsWith(std::string_view name, std::string_view end) {
  return name.size() >= end.size() &&
         cv::toLowerCase(std::string(name.substr(name.size() - end.size()))) == end;
}

constexpr std::string_view kEwf = "EVF\t\r\n\xff\0"sv;

}  // namespace

const char* diskFormatOf(std::string_view start, std::string_view name) {
  static constexpr Magic kMagics[] = {{kEwf, "E01"},
                                      {"EVF2\r\n\x81", "Ex01"},
                                      {"LVF\t\r\n\xff", "L01"},
                                      {"LEF2\r\n\x81", "Lx01"},
                                      {"AFF10\r\n", "AFF"},
                                      {"ADSEGMENTEDFILE", "AD1"},
                                      {"KDMV", "VMDK"},
                                      {"COWD", "VMDK"},
                                      {"# Disk DescriptorFile", "VMDK"},
                                      {"vhdxfile", "VHDX"},
                                      {"conectix", "VHD"},
                                      {"QFI\xfb", "QCOW"},
                                      {"<<< Oracle VM Virtual", "VDI"},
                                      {"<<< Sun ", "VDI"},
                                      {"<<< QEMU VM", "VDI"}};
  if (const char* format = formatOf(start, kMagics)) return format;
  return endsWith(name, ".aff4") ? "AFF4" : endsWith(name, ".dmg") ? "DMG" : nullptr;
}

const char* archiveFormatOf(std::string_view start) {
  static constexpr Magic kMagics[] = {
      {"\x1f\x8b\x08", "gzip"},     {"PK\3\4", "ZIP"},           {"7z\xbc\xaf\x27\x1c", "7z"},
      {"Rar!\x1a\x07", "RAR"},      {"\xfd\x37zXZ", "xz"},       {"\x28\xb5\x2f\xfd", "Zstandard"},
      {"BZh91AY", "bzip2"},         {"\x04\x22\x4d\x18", "LZ4"}, {"MSCF\0\0\0\0"sv, "CAB"},
      {"\x5d\0\0\x80\0"sv, "LZMA"}, {"LZIP\1", "lzip"}};
  return formatOf(start, kMagics);
}

std::string packingWarning(const std::string& path, std::string_view start) {
  if (const char* format = diskFormatOf(start, path)) {
    return path + ": is a disk image in the " + format +
           " format. Only its bytes are searched, so compressed or scattered content is missed, "
           "and offsets are not the disk's; convert it to a raw image";
  }
  const char* archive = archiveFormatOf(start);
  return archive == nullptr
             ? ""
             : path + ": is compressed by " + archive + ", so its content is missed; unpack it";
}

std::string firstEwfSegmentOf(std::string_view start, const std::string& path) {
  if (start.size() < 13 || start.substr(0, kEwf.size()) != kEwf) return {};
  const bool isFirst = start.substr(9, 2) == "\1\0"sv;
  if (isFirst || path.size() < 4 || path[path.size() - 4] != '.') return path;
  // The extensions run from E01 to E99, and then from EAA to ZZZ; those of SMART from s01.
  const char letter = path[path.size() - 3];
  const bool isSmart = letter == 's' && std::isdigit(static_cast<unsigned char>(path.back())) != 0;
  return path.substr(0, path.size() - 3) + (isSmart ? "s01" : letter >= 'a' ? "e01" : "E01");
}

bool isNumberedPart(std::string_view name) {
  const size_t dot = name.find_last_not_of("0123456789");
  if (dot == std::string_view::npos || name[dot] != '.') return false;
  const size_t digits = name.size() - dot - 1;
  return digits == 3 || (digits > 3 && digits <= 6);
}

SplitImage::SplitImage(const std::string& part) {
  constexpr int kLongestGap = 20;
  const size_t stem = part.rfind('.') + 1;
  // After .999 comes .1000.
  const int digits = part[stem] == '0' ? static_cast<int>(part.size() - stem) : 3;
  const auto nameOf = [&](int number) {
    return part.substr(0, stem) + cv::format("%0*d", digits, number);
  };
  std::error_code error;
  const auto exists = [&](int number) { return fs::is_regular_file(nameOf(number), error); };
  int number = exists(0) ? 0 : 1;
  std::vector<uintmax_t> sizes;
  for (; exists(number); ++number)
    sizes.push_back(fs::file_size(parts.emplace_back(nameOf(number)), error));
  if (sizes.size() >= 2) {
    constexpr uintmax_t kSector = 512;
    constexpr uintmax_t kLargePart = 100'000;
    const auto equal = static_cast<size_t>(std::count(sizes.begin(), sizes.end(), sizes[0]));
    hasSizesOfParts = equal + (sizes.back() < sizes[0] ? 1 : 0) == sizes.size() &&
                      (sizes[0] % kSector == 0 || sizes[0] >= kLargePart || equal >= 3);
  }
  for (int later = number + 1; later < number + kLongestGap && missing.empty(); ++later) {
    if (exists(later)) missing = nameOf(number);
  }
}

}  // namespace annex::search
