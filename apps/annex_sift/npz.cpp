#include "annex_sift/npz.hpp"

#include <zlib.h>

#include <stdexcept>

namespace annex::apps {
namespace {

std::string littleEndian(size_t value, int bytes) {
  std::string text;
  for (int i = 0; i < bytes; ++i) text += static_cast<char>(value >> 8 * i);
  return text;
}

std::string npyHeader(int depth, const std::vector<int>& shape) {
  const char* type = depth == CV_8U ? "|u1" : depth == CV_32S ? "<i4" : "<f4";
  std::string fields = cv::format("{'descr': '%s', 'fortran_order': False, 'shape': (", type);
  for (const int size : shape) fields += std::to_string(size) + ", ";
  fields += ")}";
  constexpr size_t kPrefixBytes = 10;
  constexpr int kAlignment = 64;
  fields.resize(cv::alignSize(kPrefixBytes + fields.size() + 1, kAlignment) - kPrefixBytes - 1,
                ' ');
  return "\x93NUMPY" + littleEndian(1, 2) + littleEndian(fields.size() + 1, 2) + fields + '\n';
}

}  // namespace

void Npz::add(const std::string& name, const cv::Mat& values, const std::vector<int>& shape) {
  constexpr size_t kMostBytes = UINT32_MAX - 4096;
  const std::string header = npyHeader(values.depth(), shape);
  const std::string file = name + ".npy";
  const size_t valueBytes = values.empty() ? 0 : values.total() * values.elemSize();
  if (bytes_.size() + valueBytes > kMostBytes)
    throw std::runtime_error("an npz file may have up to 4 GiB; use --bytes or --max-features");
  uLong checksum = crc32_z(0, reinterpret_cast<const Bytef*>(header.data()), header.size());
  if (valueBytes > 0) checksum = crc32_z(checksum, values.data, valueBytes);

  // Version 2.0, no flags, stored, and the format's first day, so that equal arrays give equal
  // files.
  const std::string version = littleEndian(20, 2);
  const std::string size = littleEndian(header.size() + valueBytes, 4);
  const std::string entry = version + littleEndian(0, 6) + littleEndian(0x21, 2) +
                            littleEndian(checksum, 4) + size + size + littleEndian(file.size(), 4);
  directory_ +=
      "PK\1\2" + version + entry + std::string(10, 0) + littleEndian(bytes_.size(), 4) + file;
  bytes_ += "PK\3\4" + entry + file + header;
  bytes_.reserve(bytes_.size() + valueBytes + 2 * directory_.size());
  bytes_.append(reinterpret_cast<const char*>(values.data), valueBytes);
  ++count_;
}

std::string Npz::finish() {
  const std::string count = littleEndian(count_, 2);
  bytes_ += directory_ + "PK\5\6" + littleEndian(0, 4) + count + count +
            littleEndian(directory_.size(), 4) + littleEndian(bytes_.size(), 6);
  return std::move(bytes_);
}

}  // namespace annex::apps
