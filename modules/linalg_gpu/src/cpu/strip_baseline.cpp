#include "cpu/strip_kernels.hpp"

const annex::linalg::cpu::InstructionSet annex::linalg::cpu::kBaseline = kThisSet;
