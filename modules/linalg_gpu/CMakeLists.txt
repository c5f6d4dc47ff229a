find_package(Eigen3 REQUIRED)

annex_add_module(linalg_gpu
  SOURCES
    src/arguments.cpp
    src/cholesky.cpp
    src/refinement.cpp
    src/systems.cpp
    src/tuner.cpp
    src/cpu/dense.cpp
    src/cpu/engine.cpp
    src/cpu/strip_baseline.cpp
    src/cpu/systems.cpp
  CUDA_SOURCES
    src/cuda/batched.cu
    src/cuda/columns.cu
    src/cuda/elements.cu
    src/cuda/engine.cpp
    src/cuda/factorization.cpp
    src/cuda/least_squares.cu
    src/cuda/libraries.cpp
    src/cuda/split_update.cu
    src/cuda/structure.cu
    src/cuda/substitution.cu
    src/cuda/systems.cu
    src/cuda/tiled.cu)
target_include_directories(annex_linalg_gpu PRIVATE internal)
target_link_libraries(annex_linalg_gpu PUBLIC annex::core PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen>)

# dense.cpp chooses among these at run time.
set(strip_options -ffp-contract=fast -fno-math-errno)
set_source_files_properties(src/cpu/strip_baseline.cpp PROPERTIES
  COMPILE_OPTIONS "${strip_options}")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  target_sources(annex_linalg_gpu PRIVATE src/cpu/strip_avx2.cpp src/cpu/strip_avx512.cpp)
  set_source_files_properties(src/cpu/strip_avx2.cpp PROPERTIES
    COMPILE_OPTIONS "${strip_options};-mavx2;-mfma")
  set_source_files_properties(src/cpu/strip_avx512.cpp PROPERTIES
    COMPILE_OPTIONS "${strip_options};-mavx512f;-mfma")
endif()

if(ANNEX_WITH_CUDA)
  if(NOT TARGET CUDA::cublas OR NOT TARGET CUDA::cusolver)
    message(FATAL_ERROR
      "linalg_gpu needs cuBLAS and cuSOLVER: install them, or pass -DANNEX_BUILD_linalg_gpu=OFF")
  endif()
  # They are loaded at run time, from this folder if the dynamic linker does not find them.
  set_source_files_properties(src/cuda/libraries.cpp PROPERTIES
    COMPILE_DEFINITIONS ANNEX_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
  target_compile_options(annex_linalg_gpu PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>")
endif()
