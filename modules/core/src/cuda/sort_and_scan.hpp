#pragma once

#include <cstdint>

#include <annex/detail/context.hpp>

namespace annex::detail {

struct TwoBuffers {
  uint32_t* filled;
  uint32_t* spare;
};

// Returns whether the result is in the spare buffers.
bool sortOnGpu(Context& context, TwoBuffers keys, TwoBuffers values, size_t count, int bits);
void scanOnGpu(Context& context, uint32_t* values, size_t count);

}  // namespace annex::detail
