// The CPU's inner loop: which positions of a block of data may hold one of a group's windows.
#pragma once

#include <vector>

#include "matching.hpp"

namespace annex::search {

class Sieve {
 public:
  static constexpr int kBytes = 512;
  static constexpr int kBytesRead = kBytes + 8;

  Sieve(const Group& own, const std::vector<Entry>& entries);

  // Writes the positions that pass, in order, and returns their number.
  int operator()(const uint8_t* block, uint16_t* passed) const {
    return sift_(*this, block, passed);
  }

  // So few hashes are compared one by one, which is faster than the filter.
  static constexpr int kFew = 4;

  const Group& group;
  bool hasFew;
  uint32_t few[kFew]{};

 private:
  int (*sift_)(const Sieve&, const uint8_t*, uint16_t*);
};

}  // namespace annex::search
