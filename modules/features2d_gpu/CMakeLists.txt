# These round as OpenCV does, and so fuse a multiplication and an addition only where they say so.
set(corner_kernels corner_search.cu fast.cu orb_describe.cu orb_detect.cu)
list(TRANSFORM corner_kernels PREPEND src/corners/cuda/)
set_source_files_properties(${corner_kernels} PROPERTIES COMPILE_OPTIONS --fmad=false)

annex_add_module(features2d_gpu
  SOURCES
    src/gpu_features.cpp
    src/corners/fast.cpp
    src/corners/frames.cpp
    src/corners/good_features.cpp
    src/corners/orb.cpp
    src/corners/orb_extractor.cpp
    src/corners/orb_plan.cpp
    src/matcher/bf_matcher.cpp
    src/matcher/flann_matcher.cpp
    src/matcher/pairs.cpp
    src/matcher/ratio_match.cpp
    src/matcher/search.cpp
    src/matcher/train_set.cpp
    src/matcher/cpu/engine.cpp
    src/matcher/cpu/links.cpp
    src/matcher/cpu/scan.cpp
    src/sift/extractor.cpp
    src/sift/pipeline.cpp
    src/sift/plan.cpp
    src/sift/sift.cpp
    src/sift/cpu/describe.cpp
    src/sift/cpu/engine.cpp
    src/sift/cpu/extrema.cpp
    src/sift/cpu/gradients.cpp
    src/sift/cpu/orient.cpp
    src/sift/cpu/scale_space.cpp
    src/sift/cpu/select.cpp
  SEPARATE_SOURCES
    src/corners/cpu/corner_search.cpp
    src/matcher/cpu/tile_baseline.cpp
  CUDA_SOURCES
    ${corner_kernels}
    src/matcher/cuda/distances.cu
    src/matcher/cuda/engine.cpp
    src/matcher/cuda/finish_groups.cu
    src/matcher/cuda/finish_two.cu
    src/matcher/cuda/gather.cu
    src/matcher/cuda/guided.cu
    src/matcher/cuda/measure_unclear.cu
    src/matcher/cuda/pack.cu
    src/matcher/cuda/pair_lists.cu
    src/matcher/cuda/products_mma.cu
    src/matcher/cuda/select.cu
    src/matcher/cuda/tensor_search.cpp
    src/matcher/cuda/within_radius.cu
    src/sift/cuda/blur.cu
    src/sift/cuda/describe.cu
    src/sift/cuda/engine.cpp
    src/sift/cuda/extrema.cu
    src/sift/cuda/input.cu
    src/sift/cuda/orient.cu
    src/sift/cuda/select.cu)
set_source_files_properties(src/matcher/cuda/within_radius.cu PROPERTIES COMPILE_OPTIONS --extended-lambda)
target_include_directories(annex_features2d_gpu PRIVATE internal)
target_link_libraries(annex_features2d_gpu
  PUBLIC annex::core opencv_flann ${ANNEX_OPENCV_FEATURES}
  PRIVATE opencv_imgproc)

# The matcher chooses among these at run time.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  target_sources(annex_features2d_gpu PRIVATE src/matcher/cpu/tile_avx2.cpp src/matcher/cpu/tile_avx512.cpp)
  set_source_files_properties(src/matcher/cpu/tile_avx2.cpp PROPERTIES
    COMPILE_OPTIONS -mavx2)
  set_source_files_properties(src/matcher/cpu/tile_avx512.cpp PROPERTIES
    COMPILE_OPTIONS "-mavx512f;-mavx512bw;-mavx512vnni")
endif()

# wgmma exists only for the target sm_90a, so its file is compiled for that and nothing else.
if(ANNEX_WITH_CUDA AND CMAKE_CUDA_ARCHITECTURES MATCHES "90|all|native")
  add_library(annex_matcher_wgmma OBJECT src/matcher/cuda/products_wgmma.cu)
  target_include_directories(annex_matcher_wgmma PRIVATE src ../core/include ../core/internal)
  target_compile_options(annex_matcher_wgmma PRIVATE -gencode=arch=compute_90a,code=sm_90a)
  set_target_properties(annex_matcher_wgmma PROPERTIES
    CUDA_ARCHITECTURES OFF CUDA_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
  annex_set_warnings(annex_matcher_wgmma)
  target_sources(annex_features2d_gpu PRIVATE $<TARGET_OBJECTS:annex_matcher_wgmma>)
  target_compile_definitions(annex_features2d_gpu PRIVATE ANNEX_WITH_WGMMA)
endif()
