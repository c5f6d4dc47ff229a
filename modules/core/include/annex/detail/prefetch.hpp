#pragma once

#include <annex/detail/view.hpp>

namespace annex::detail {

// Starts loading global memory into the GPU's first cache. On the host it does nothing.
ANNEX_HD void prefetch([[maybe_unused]] const void* address) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L1 [%0];" ::"l"(address));
#endif
}

}  // namespace annex::detail
