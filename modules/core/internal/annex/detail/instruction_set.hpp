// Which vector instructions the CPU back ends may use.
#pragma once

#include <annex/export.hpp>

namespace annex::detail {

// Each level includes those before it. Avx2 includes FMA.
enum class InstructionSet { Baseline, Avx2, Avx512, Avx512Vnni };

// Follows cv::setUseOptimized() and OPENCV_CPU_DISABLE. Only x86-64 has more than the baseline.
ANNEX_API bool cpuHas(InstructionSet wanted);

}  // namespace annex::detail
