find_package(CLI11 2 REQUIRED)

add_library(annex_sample_support STATIC common/files.cpp common/program.cpp)
target_include_directories(annex_sample_support PUBLIC .)
target_link_libraries(annex_sample_support PUBLIC annex::core opencv_imgcodecs CLI11::CLI11)
annex_set_warnings(annex_sample_support)

if(ANNEX_BUILD_features2d_gpu)
  annex_add_program(annex_sift SOURCES annex_sift.cpp
    LIBRARIES annex::features2d_gpu annex_sample_support)
  if(ANNEX_WITH_VIDEO AND TARGET opencv_videoio)
    target_compile_definitions(annex_sift PRIVATE ANNEX_WITH_VIDEO)
    target_link_libraries(annex_sift PRIVATE opencv_videoio)
  endif()

  annex_add_program(annex_match SOURCES annex_match.cpp
    LIBRARIES annex::features2d_gpu annex_sample_support ${ANNEX_OPENCV_GEOMETRY})
endif()
