annex_add_module(bundle_gpu
  SOURCES
    src/adjuster.cpp
    src/model.cpp
    src/unknowns.cpp
  SEPARATE_SOURCES
    src/cpu/engine.cpp
  CUDA_SOURCES
    src/cuda/engine.cu)
target_include_directories(annex_bundle_gpu PRIVATE ../scene/internal)
target_link_libraries(annex_bundle_gpu PUBLIC annex::scene PRIVATE annex::linalg_gpu)
target_compile_options(annex_bundle_gpu PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>")
