#!/usr/bin/env bash
# Checks the flags that the build chooses, without compiling. The arguments are BUILD and DATA, then
# options for CMake.
source=$(realpath "$(dirname "$0")/../..")
# shellcheck source=test/apps/common.sh
source "$(dirname "$0")/../apps/common.sh"

# chooses EXPECTED PRESENT OPTION...: the architectures for these GPUs and an nvcc that ends at 120.
chooses() {
  cat >choose.cmake <<SCRIPT
include("$source/cmake/AnnexArchitectures.cmake")
annex_list_architectures(known echo sm_52 sm_100 sm_120 sm_75 sm_80 sm_86 sm_87 sm_89 sm_90)
annex_list_architectures(present echo $2)
annex_default_architectures(chosen "\${known}" "\${present}")
message("\${chosen}")
SCRIPT
  cmake "${@:3}" -P choose.cmake >log 2>&1
  [[ $(<log) == "$1" ]]
}
chooses '75-real;80;90' ''
chooses '75-real;80;90' 6.1
chooses 90 '' -DANNEX_ONE_GPU=ON
chooses '86;90' '9.0 8.6 8.6' -DANNEX_ONE_GPU=ON
chooses 120-virtual 13.1
chooses '75-real;80-real;87-real;90-real;100-real;120' 8.6 -DANNEX_ALL_GPUS=ON

# A parent project keeps its fast-math flags for its own code, and we get none of them.
mkdir parent
touch parent/own.cpp
cat >parent/CMakeLists.txt <<PROJECT
cmake_minimum_required(VERSION 3.22)
project(parent CXX)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(\$<\$<COMPILE_LANGUAGE:CUDA>:--use_fast_math> \$<\$<COMPILE_LANGUAGE:CXX>:-ffast-math>)
add_subdirectory("$source" cvannex)
add_library(own own.cpp)
PROJECT
cmake -S parent -B out -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE=-Ofast \
  -DCMAKE_CUDA_FLAGS='-use_fast_math --ftz true -Xcompiler=-ffast-math,-Wall' "${@:3}" >log 2>&1
grep -E '"command".*(use_fast_math|ffast-math|ftz true|Ofast)' out/compile_commands.json >log
[[ $(wc -l <log) == 1 ]]
grep -q 'Ofast.*ffast-math.*own.cpp' log
