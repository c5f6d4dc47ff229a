#include "cpu/strip_kernels.hpp"

const annex::linalg::cpu::InstructionSet annex::linalg::cpu::kAvx2 = kThisSet;
