#include <annex/detail/instruction_set.hpp>

#include <opencv2/core/utility.hpp>

namespace annex::detail {

bool cpuHas(InstructionSet wanted) {
  using cv::checkHardwareSupport;
  if (wanted == InstructionSet::Baseline) return true;
  if (!checkHardwareSupport(CV_CPU_AVX2) || !checkHardwareSupport(CV_CPU_FMA3)) return false;
  return wanted == InstructionSet::Avx2 ||
         checkHardwareSupport(wanted == InstructionSet::Avx512 ? CV_CPU_AVX512_SKX
                                                               : CV_CPU_AVX512_CLX);
}

}  // namespace annex::detail
