annex_add_module(core
  SOURCES
    src/arrays.cpp
    src/backend.cpp
    src/buffer.cpp
    src/error.cpp
    src/gpu_mat.cpp
    src/stream.cpp
    src/cpu/context.cpp
  CUDA_SOURCES
    src/cuda/context.cpp
    src/cuda/devices.cpp
    src/cuda/graph.cpp
    src/cuda/masked_copy.cu
    src/cuda/runtime.cpp
    src/cuda/staging.cpp)
target_link_libraries(annex_core PUBLIC opencv_core)
