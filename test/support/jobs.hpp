// A typical call of each module, at any size, for the tests of hard use and the scaling benchmarks.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <annex/core.hpp>

namespace annex::test {

// Returns the bytes of its result, or of enough of it. Throws std::logic_error if that is wrong.
using JobCall = std::function<std::string(Stream&)>;

struct Job {
  std::string name;
  int small;     // a size that takes about a millisecond
  int usual;     // that of the benchmarks
  int exponent;  // of the size, in the memory that a call needs
  // Puts the input into the stream's memory.
  JobCall (*prepare)(int size, Stream& stream);
};

const std::vector<Job>& allJobs();

}  // namespace annex::test
