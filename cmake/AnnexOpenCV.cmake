# Finds OpenCV and names the libraries that 5.0 renamed.

# No version is requested, because OpenCV 5 rejects a request for 4.
find_package(OpenCV REQUIRED)
if(OpenCV_VERSION VERSION_LESS 4.5)
  message(FATAL_ERROR "cvannex needs OpenCV 4.5 or later, but found ${OpenCV_VERSION}")
endif()

if(OpenCV_VERSION_MAJOR GREATER_EQUAL 5)
  set(ANNEX_OPENCV_FEATURES opencv_features)
  set(ANNEX_OPENCV_GEOMETRY opencv_geometry)
else()
  set(ANNEX_OPENCV_FEATURES opencv_features2d)
  set(ANNEX_OPENCV_GEOMETRY opencv_calib3d)
endif()
