# Finds the CUDA toolkit and chooses the architectures to compile for.

include(CheckLanguage)
if(NOT DEFINED ANNEX_WITH_CUDA)
  check_language(CUDA)
endif()
if(CMAKE_CUDA_COMPILER)
  set(annex_has_nvcc ON)
else()
  set(annex_has_nvcc OFF)
endif()
option(ANNEX_WITH_CUDA "Build the CUDA back end (needs CUDA Toolkit 12 or 13)" ${annex_has_nvcc})

if(NOT ANNEX_WITH_CUDA)
  message(STATUS "cvannex: CPU back end only; doc/install.md says how to get CUDA")
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  # The GPUs of this machine; without any, Hopper code plus PTX that every supported GPU can run.
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
    OUTPUT_VARIABLE annex_gpus RESULT_VARIABLE annex_smi_status ERROR_QUIET)
  string(REPLACE "." "" annex_gpus "${annex_gpus}")
  string(REGEX MATCHALL "[0-9]+" annex_gpus "${annex_gpus}")
  list(FILTER annex_gpus INCLUDE REGEX "^(75|[89].|1..)$")
  list(REMOVE_DUPLICATES annex_gpus)
  if(NOT annex_smi_status EQUAL 0 OR NOT annex_gpus)
    set(annex_gpus 75-virtual 90)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES "${annex_gpus}" CACHE STRING "CUDA architectures")
endif()

set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
enable_language(CUDA)
find_package(CUDAToolkit 12 REQUIRED)
message(STATUS "cvannex: CUDA ${CUDAToolkit_VERSION} for ${CMAKE_CUDA_ARCHITECTURES}")
