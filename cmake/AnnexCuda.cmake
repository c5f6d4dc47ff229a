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

option(ANNEX_ALL_GPUS "Compile for every GPU from sm_75 on, with PTX for later ones" OFF)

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

if(ANNEX_ALL_GPUS)
  # Code for the first of a generation runs on all of it.
  execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" --list-gpu-code OUTPUT_VARIABLE annex_gpus)
  string(REGEX MATCHALL "[0-9]+" annex_gpus "${annex_gpus}")
  list(FILTER annex_gpus INCLUDE REGEX "^(75|[89]0|[1-9].0)$")
  list(SORT annex_gpus COMPARE NATURAL)
  list(POP_BACK annex_gpus annex_newest)
  list(TRANSFORM annex_gpus APPEND -real)
  set(CMAKE_CUDA_ARCHITECTURES ${annex_gpus} ${annex_newest})
endif()
message(STATUS "cvannex: CUDA ${CUDAToolkit_VERSION} for ${CMAKE_CUDA_ARCHITECTURES}")
