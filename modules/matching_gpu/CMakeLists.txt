annex_add_module(matching_gpu
  SOURCES
    src/images/matching.cpp
    src/points/ascent.cpp
    src/points/assignment.cpp
    src/points/matching.cpp
    src/images/cpu/engine.cpp
    src/points/cpu/engine.cpp
    src/stitching.cpp
    src/tensor_matcher.cpp
  CUDA_SOURCES
    src/images/cuda/engine.cu
    src/points/cuda/engine.cu)
target_include_directories(annex_matching_gpu PRIVATE internal)
target_link_libraries(annex_matching_gpu PUBLIC annex::features2d_gpu PRIVATE annex::geometry_gpu)
target_compile_options(annex_matching_gpu PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>")
