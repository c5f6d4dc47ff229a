# Image files, for collection_gpu and the programs. Its objects become part of each, and it is not
# installed.
add_library(annex_images OBJECT images/decoding.cpp images/jpeg.cpp images/tags.cpp images/tiff.cpp)
target_include_directories(annex_images PUBLIC . PRIVATE ../core/internal)
target_include_directories(annex_images SYSTEM PUBLIC ${JPEG_INCLUDE_DIRS} "${ANNEX_EXIF_HEADERS}")
target_link_libraries(annex_images
  PUBLIC annex::core opencv_imgcodecs opencv_imgproc ${JPEG_LIBRARIES} "${ANNEX_EXIF}")
set_target_properties(annex_images PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
annex_set_warnings(annex_images)
