annex_add_module(optim_gpu
  SOURCES
    src/driver.cpp
    src/functions.cpp
    src/options.cpp
    src/search.cpp
    src/session.cpp
    src/session_file.cpp
    src/solvers.cpp
    src/cpu/stepper.cpp
  CUDA_SOURCES
    src/cuda/stepper.cpp
    src/cuda/kernels_double.cu
    src/cuda/kernels_float.cu)
target_link_libraries(annex_optim_gpu PUBLIC annex::core)
