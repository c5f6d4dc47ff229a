// Throws cv::Exception without needing OpenCV's headers, so that .cu files can use it.
#pragma once

#include <sstream>
#include <string>

#include <annex/export.hpp>

namespace annex::detail {

enum class Failure { BadArgument, OutOfMemory, NoGpu, Gpu };

[[noreturn]] ANNEX_API void raise(Failure kind, const std::string& message);

template <typename... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

template <typename... Parts>
[[noreturn]] void reject(const Parts&... message) {
  raise(Failure::BadArgument, concat(message...));
}

template <typename... Parts>
void require(bool condition, const Parts&... message) {
  if (!condition) reject(message...);
}

// NaN is in no range.
inline void requireRange(const char* owner, const char* name, double value, double low,
                         double high) {
  require(value >= low && value <= high, owner, ": ", name, " is ", value, " but must be from ",
          low, " to ", high);
}

}  // namespace annex::detail
