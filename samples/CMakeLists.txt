find_package(CLI11 2 REQUIRED)

add_library(annex_sample_support STATIC common/files.cpp common/point_csv.cpp common/program.cpp)
target_include_directories(annex_sample_support PUBLIC .)
target_link_libraries(annex_sample_support PUBLIC annex::core opencv_imgcodecs CLI11::CLI11)
annex_set_warnings(annex_sample_support)

if(ANNEX_BUILD_features2d_gpu)
  annex_add_program(annex_sift SOURCES annex_sift.cpp
    LIBRARIES annex::features2d_gpu annex_sample_support ${CMAKE_DL_LIBS})
  if(ANNEX_WITH_VIDEO AND TARGET opencv_videoio)
    # videoio brings over a hundred libraries, so it is loaded only when the input is a video.
    add_library(annex_video MODULE video/reader.cpp)
    target_include_directories(annex_video PRIVATE .)
    target_link_libraries(annex_video PRIVATE opencv_videoio)
    annex_set_warnings(annex_video)
    set_target_properties(annex_video PROPERTIES
      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec")
    set_target_properties(annex_sift PROPERTIES BUILD_RPATH "$ORIGIN/../libexec")
    add_dependencies(annex_sift annex_video)
  endif()
endif()

if(ANNEX_BUILD_matching_gpu)
  annex_add_program(annex_match SOURCES annex_match.cpp
    LIBRARIES annex::matching_gpu opencv_imgproc annex_sample_support ${ANNEX_OPENCV_GEOMETRY})
endif()
