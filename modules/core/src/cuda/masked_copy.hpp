#pragma once

#include <annex/detail/context.hpp>
#include <annex/detail/cuda/runtime.hpp>

namespace annex::detail {

// Both write the elements of `dst` at which `mask` is not 0, or all of them if it is null.
void maskedCopy(const Block& src, const Block& dst, View<const uint8_t> mask, cudaStream_t stream);
void maskedFill(const Element& value, const Block& dst, View<const uint8_t> mask,
                cudaStream_t stream);

}  // namespace annex::detail
