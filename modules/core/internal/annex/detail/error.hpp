// Throws cv::Exception without needing OpenCV's headers, so that .cu files can use it.
#pragma once

#include <cmath>
#include <sstream>
#include <string>

#include <annex/export.hpp>

namespace annex::detail {

enum class Failure { BadArgument, NoSolution, OutOfMemory, NoGpu, Gpu };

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
  if (value >= low && value <= high) return;
  const auto shown = [](double number) {
    const bool whole = std::abs(number) < 1e15 && number == std::floor(number);
    return whole ? concat(static_cast<long long>(number)) : concat(number);
  };
  reject(owner, ": ", name, " is ", shown(value), " but must be from ", shown(low), " to ",
         shown(high));
}

}  // namespace annex::detail
