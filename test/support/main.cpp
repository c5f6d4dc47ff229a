// The tests' main function. It ends a run with how many tests were skipped, and why.
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <map>
#include <string>

#include <gtest/gtest.h>

namespace {

class SkipCounter final : public testing::EmptyTestEventListener {
 public:
  void OnTestPartResult(const testing::TestPartResult& result) override {
    const std::string message = result.message();
    if (result.skipped()) ++counts_[message.substr(0, message.find('\n'))];
  }

  // CTest runs each test in a process of its own, so it collects the reasons in a file.
  void OnTestProgramEnd(const testing::UnitTest& /*tests*/) override {
    const char* log = std::getenv("ANNEX_SKIP_LOG");
    for (const auto& [reason, count] : counts_) {
      std::cout << count << " skipped: " << reason << '\n';
      if (log != nullptr) std::ofstream(log, std::ios::app) << reason + '\n';
    }
  }

 private:
  std::map<std::string, int> counts_;
};

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  testing::UnitTest::GetInstance()->listeners().Append(new SkipCounter);
  return RUN_ALL_TESTS();
}
