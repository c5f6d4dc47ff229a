annex_add_module(collection_gpu
  SOURCES
    src/camera.cpp
    src/catalogue.cpp
    src/collection_matcher.cpp
    src/job.cpp
    src/database/database.cpp
    src/database/sqlite.cpp
    src/database/writer.cpp
    src/pairs/pair_file.cpp
    src/pairs/retrieval.cpp
    src/pairs/schedule.cpp
    src/photos/exif.cpp
    src/photos/listing.cpp
    src/workers/extractor.cpp
    src/workers/local.cpp
    src/workers/pair_matcher.cpp
    src/workers/remote.cpp
    src/workers/watermark.cpp
  CUDA_SOURCES
    src/cuda/reduce.cu)
target_include_directories(annex_collection_gpu PRIVATE internal)
target_include_directories(annex_collection_gpu SYSTEM
  PRIVATE ${SQLite3_INCLUDE_DIRS})
target_link_libraries(annex_collection_gpu
  PUBLIC annex::core
  PRIVATE $<BUILD_INTERFACE:annex_images> annex::matching_gpu annex::geometry_gpu opencv_imgcodecs opencv_imgproc
    ${SQLite3_LIBRARIES} ${JPEG_LIBRARIES} "${ANNEX_EXIF}")
if(TARGET opencv_calib) # where OpenCV 5 has its fisheye functions
  target_link_libraries(annex_collection_gpu PRIVATE opencv_calib)
endif()

# The library is loaded at run time, so only its header is needed here.
if(ANNEX_WITH_CUDA)
  find_path(ANNEX_NVJPEG_HEADERS nvjpeg.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  if(ANNEX_NVJPEG_HEADERS)
    target_sources(annex_collection_gpu PRIVATE src/cuda/hardware_jpeg.cpp)
    target_include_directories(annex_collection_gpu SYSTEM PRIVATE "${ANNEX_NVJPEG_HEADERS}")
    target_compile_definitions(annex_collection_gpu
      PRIVATE ANNEX_WITH_NVJPEG ANNEX_NVJPEG_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
  else()
    message(STATUS "cvannex: nvjpeg.h was not found, so JPEG files are always decoded on the CPU")
  endif()
endif()
