annex_add_module(matching_gpu
  SOURCES
    src/assignment.cpp
    src/image_matching.cpp
    src/point_matching.cpp
    src/tensor_matcher.cpp
    src/cpu/engine.cpp
  CUDA_SOURCES
    src/cuda/image_engine.cu
    src/cuda/point_engine.cu)
target_include_directories(annex_matching_gpu PRIVATE internal)
target_link_libraries(annex_matching_gpu PUBLIC annex::features2d_gpu)
# The neighbour search computes each distance several times, and must get the same bits.
target_compile_options(annex_matching_gpu PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>"
  "$<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>")
