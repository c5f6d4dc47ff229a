// Saves and reads an algorithm's settings. `owner` opens error messages.
#pragma once

#include <type_traits>

#include <opencv2/core.hpp>

#include <annex/detail/error.hpp>

namespace annex::detail {

template <typename T>
void writeSetting(cv::FileStorage& storage, const char* key, T value) {
  using Stored = std::conditional_t<std::is_floating_point_v<T>, double, int>;
  if (storage.isOpened()) storage << key << static_cast<Stored>(value);
}

// A missing key leaves `value` as it is.
template <typename T>
void readSetting(const cv::FileNode& map, const char* owner, const char* key, T& value) {
  const cv::FileNode node = map[key];
  if (node.empty()) return;
  if constexpr (std::is_floating_point_v<T>) {
    require(node.isInt() || node.isReal(), owner, ": the stored ", key, " is not a number");
    value = static_cast<T>(node.real());
  } else {
    require(node.isInt(), owner, ": the stored ", key, " is not an integer");
    value = static_cast<T>(static_cast<int>(node));
  }
}

inline void requireFormatUpTo(const cv::FileNode& map, const char* owner, int newest) {
  int version = newest;
  readSetting(map, owner, "formatVersion", version);
  require(version <= newest, owner, ": the file has format version ", version,
          " but this release reads up to ", newest);
}

}  // namespace annex::detail
