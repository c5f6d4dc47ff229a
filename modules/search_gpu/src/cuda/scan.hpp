#pragma once

#include <cuda_runtime_api.h>

#include "matching.hpp"

namespace annex::search::cuda {

// The output of a scan. Every match is counted, and the keys of up to `capacity` matches are
// stored, in no particular order.
struct Found {
  uint64_t* count;
  uint64_t* keys;
  size_t capacity;
  KeyFormat format;
};

// The largest filter that the current device's shared memory holds.
size_t mostFilterWords();

// `overlap` is the length of the longest match minus one.
void scan(const Group& group, const Span& span, uint32_t overlap, const Found& found,
          cudaStream_t stream);

// Writes 1 for each sorted key that differs from the one before, else 0, and a last 0.
void markFirsts(const uint64_t* keys, size_t count, uint32_t* marks, cudaStream_t stream);
// Moves the marked keys to their `places`, which are the exclusive sums of the marks.
void moveFirsts(const uint64_t* keys, size_t count, const uint32_t* places, uint64_t* firsts,
                cudaStream_t stream);

// Writes a SignatureMatch per key.
void expandKeys(const uint64_t* keys, size_t count, KeyFormat format, uint64_t base, void* matches,
                cudaStream_t stream);

}  // namespace annex::search::cuda
