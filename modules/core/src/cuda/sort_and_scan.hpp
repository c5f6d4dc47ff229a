#pragma once

#include <cstdint>

#include <annex/detail/context.hpp>

namespace annex::detail {

struct TwoBuffers {
  uint32_t* filled;
  uint32_t* spare;
};

// These two return whether the result is in the spare buffers.
bool sortOnGpu(Context& context, TwoBuffers keys, TwoBuffers values, size_t count, int bits);
bool sortOnGpu(Context& context, uint64_t* keys, uint64_t* spare, size_t count, int bits);
void scanOnGpu(Context& context, uint32_t* values, size_t count);

}  // namespace annex::detail
