# A project of your own that uses cvannex: installed, or fetched with -DCVANNEX_URL=<git URL>.
cmake_minimum_required(VERSION 3.22)
set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type, which a fetched cvannex shares")
project(match_images LANGUAGES CXX)

find_package(OpenCV REQUIRED)
if(CVANNEX_URL)
  include(FetchContent)
  FetchContent_Declare(cvannex GIT_REPOSITORY "${CVANNEX_URL}" GIT_TAG origin/HEAD)
  FetchContent_MakeAvailable(cvannex)
else()
  find_package(cvannex REQUIRED COMPONENTS features2d_gpu)
endif()

add_executable(match_images match_images.cpp)
target_link_libraries(match_images PRIVATE annex::features2d_gpu opencv_imgcodecs)
