// Runs a test once on each back end.
#pragma once

#include <cstdlib>
#include <string>

#include <gtest/gtest.h>

#include <annex/core.hpp>

#include "support/folders.hpp"

namespace annex {

inline void PrintTo(Backend backend, std::ostream* out) {
  *out << (backend == Backend::CUDA ? "cuda" : "cpu");
}

namespace test {

inline bool isSwitchedOn(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && std::string(value) == "1";
}

class BackendTest : public testing::TestWithParam<Backend> {
 protected:
  void SetUp() override {
    if (onGpu() && getCudaEnabledDeviceCount() == 0) {
      if (isSwitchedOn("ANNEX_REQUIRE_GPU")) FAIL() << getCudaUnavailableReason();
      GTEST_SKIP() << getCudaUnavailableReason();
    }
    setDefaultBackend(GetParam());
    setenv("ANNEX_TEST_ALWAYS_GPU", "1", 1);
  }

  static bool onGpu() { return GetParam() == Backend::CUDA; }
  // The cases that would take minutes on a small CPU run there only under ANNEX_TEST_FULL=1.
  static bool isFullScale() { return onGpu() || isSwitchedOn("ANNEX_TEST_FULL"); }
};

// Whether `call` throws a cv::Exception whose message has `words` in it.
template <typename Call>
testing::AssertionResult failsWith(const std::string& words, const Call& call) {
  try {
    call();
  } catch (const cv::Exception& error) {
    if (error.err.find(words) != std::string::npos) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "the message is: " << error.err;
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace test
}  // namespace annex

// Skips the test if a public data set is missing, or fails it under ANNEX_REQUIRE_DATA=1.
#define ANNEX_NEEDS_DATA(name)                                                       \
  do {                                                                               \
    if (std::filesystem::exists(annex::test::dataFolder() / (name))) break;          \
    const std::string missing = std::string("no ") + (name) + " in ANNEX_TEST_DATA"; \
    if (annex::test::isSwitchedOn("ANNEX_REQUIRE_DATA")) FAIL() << missing;          \
    GTEST_SKIP() << missing;                                                         \
  } while (false)

#define ANNEX_SUITE_ON(suite, ...)                  \
  class suite : public annex::test::BackendTest {}; \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(__VA_ARGS__), testing::PrintToStringParamName())

#define ANNEX_SUITE(suite) ANNEX_SUITE_ON(suite, annex::Backend::CPU, annex::Backend::CUDA)
#define ANNEX_GPU_SUITE(suite) ANNEX_SUITE_ON(suite, annex::Backend::CUDA)
