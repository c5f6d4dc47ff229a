# Image files, for collection_gpu and the programs. Its objects become part of each, and it is not
# installed.
add_library(annex_imageio OBJECT src/decoding.cpp src/heif.cpp src/jpeg.cpp src/tags.cpp src/tiff.cpp)
target_include_directories(annex_imageio PUBLIC internal PRIVATE ../core/internal)
target_include_directories(annex_imageio SYSTEM
  PRIVATE ${JPEG_INCLUDE_DIRS} ${TIFF_INCLUDE_DIRS} "${ANNEX_EXIF_HEADERS}")
target_link_libraries(annex_imageio
  PUBLIC annex::core opencv_imgcodecs opencv_imgproc ${annex_image_libraries})
set_target_properties(annex_imageio PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
# libheif is loaded at run time, so only its header is needed here.
find_path(ANNEX_HEIF_HEADERS libheif/heif.h)
if(ANNEX_HEIF_HEADERS)
  target_compile_definitions(annex_imageio PRIVATE ANNEX_WITH_HEIF)
  target_include_directories(annex_imageio SYSTEM PRIVATE "${ANNEX_HEIF_HEADERS}")
endif()
annex_set_warnings(annex_imageio)
