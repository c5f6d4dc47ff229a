annex_add_module(video_gpu
  SOURCES
    src/optical_flow.cpp
    src/point_tracker.cpp
  CUDA_SOURCES
    src/pyramid.cpp
    src/cuda/lucas_kanade.cu
    src/cuda/pyramid.cu
    src/cuda/tracks.cu)
target_include_directories(annex_video_gpu PRIVATE ../features2d_gpu/internal)
target_link_libraries(annex_video_gpu PUBLIC annex::features2d_gpu opencv_video PRIVATE opencv_imgproc)
