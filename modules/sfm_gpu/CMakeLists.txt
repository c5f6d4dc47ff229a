annex_add_module(sfm_gpu
  SOURCES
    src/adjustment.cpp
    src/calibration.cpp
    src/capture.cpp
    src/checks.cpp
    src/gps.cpp
    src/lenses.cpp
    src/mapper.cpp
    src/models.cpp
    src/panoramas.cpp
    src/positions.cpp
    src/reconstructor.cpp
    src/relative_poses.cpp
    src/resection.cpp
    src/rotations.cpp
    src/scene.cpp
    src/tracks.cpp
    src/triangulation.cpp
    src/upright.cpp
    src/cpu/pixels.cpp
    src/dataset/images.cpp
    src/dataset/output_folder.cpp
    src/dataset/undistortion.cpp
    src/dataset/report.cpp
    src/dataset/trainer_files.cpp
  CUDA_SOURCES
    src/cuda/pixels.cu)
target_include_directories(annex_sfm_gpu
  PRIVATE ../scene/internal ../collection_gpu/internal "${CMAKE_CURRENT_BINARY_DIR}")
target_include_directories(annex_sfm_gpu SYSTEM PRIVATE "${ANNEX_JSON_HEADERS}")
target_link_libraries(annex_sfm_gpu
  PUBLIC annex::collection_gpu annex::scene
  PRIVATE annex::bundle_gpu annex::geometry_gpu opencv_imgcodecs opencv_imgproc)
target_compile_options(annex_sfm_gpu PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>")
annex_add_nvjpeg_source(annex_sfm_gpu src/cuda/jpeg_encoder.cpp)

file(READ src/dataset/report.html page)
file(CONFIGURE OUTPUT report_page.inc CONTENT "R\"page(@page@)page\"" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/dataset/report.html)
