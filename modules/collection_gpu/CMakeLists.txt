annex_add_module(collection_gpu
  SOURCES
    src/camera.cpp
    src/catalogue.cpp
    src/collection_matcher.cpp
    src/job.cpp
    src/pair_store.cpp
    src/summary.cpp
    src/types.cpp
    src/checks/focal_lengths.cpp
    src/checks/third_views.cpp
    src/database/database.cpp
    src/database/follow_folder.cpp
    src/database/writer.cpp
    src/pairs/explorer.cpp
    src/pairs/pair_file.cpp
    src/pairs/retrieval.cpp
    src/pairs/schedule.cpp
    src/photos/exif.cpp
    src/photos/listing.cpp
    src/photos/panorama.cpp
    src/photos/photographs.cpp
    src/video/frames.cpp
    src/video/motion.cpp
    src/workers/coherence.cpp
    src/workers/extractor.cpp
    src/workers/local.cpp
    src/workers/pair_matcher.cpp
    src/workers/remote.cpp
    src/workers/watermark.cpp
  CUDA_SOURCES
    src/cuda/reduce.cu)
target_include_directories(annex_collection_gpu PRIVATE internal ../scene/internal)
target_include_directories(annex_collection_gpu SYSTEM
  PRIVATE ${SQLite3_INCLUDE_DIRS})
target_link_libraries(annex_collection_gpu
  PUBLIC annex::core
  PRIVATE $<BUILD_INTERFACE:annex_imageio> annex::scene annex::matching_gpu annex::geometry_gpu opencv_imgcodecs opencv_imgproc
    ${SQLite3_LIBRARIES} ${annex_image_libraries})
annex_add_nvjpeg_source(annex_collection_gpu src/cuda/hardware_jpeg.cpp)
if(ANNEX_WITH_CUDA AND NOT ANNEX_NVJPEG_HEADERS)
  message(STATUS "cvannex: nvjpeg.h was not found, so JPEG files are always left to the CPU")
endif()
