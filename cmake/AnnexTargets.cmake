# The settings that all of the project's libraries and programs share.

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Several C++ files are compiled as one, since most of a file's time goes to the headers of OpenCV and
# the standard library. So the private names of one target must differ. clang-tidy sees each file alone.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 10)
if(ANNEX_QUICK_BUILD)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 30)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
# Before version 1 each minor release may change the binary interface, so the soname has both numbers.
set(ANNEX_ABI_VERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
if(DEFINED BUILD_SHARED_LIBS AND NOT BUILD_SHARED_LIBS)
  set(ANNEX_LIBRARY_TYPE STATIC)
else()
  set(ANNEX_LIBRARY_TYPE SHARED)
endif()
configure_file("${CMAKE_CURRENT_LIST_DIR}/exports.map.in" exports.map @ONLY)

function(annex_set_warnings target)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
  if(ANNEX_WERROR)
    target_compile_options(${target} PRIVATE
      "$<$<COMPILE_LANGUAGE:CXX>:-Werror>"
      "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings;-Xcompiler=-Werror>")
  endif()
endfunction()

# ANNEX_QUICK_BUILD is for the sanitizer build, which is only tested. It leaves out what its tests
# do not run, and does not optimise the programs, which spend their time in the libraries.
set(annex_program_options $<$<BOOL:${ANNEX_QUICK_BUILD}>:-O0>)

# annex_add_module(<name> SOURCES ... CUDA_SOURCES ...) makes libannex_<name> and annex::<name>.
# SEPARATE_SOURCES are compiled alone, so that other files do not change how their hot loops are inlined.
function(annex_add_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;CUDA_SOURCES;SEPARATE_SOURCES")
  set(target annex_${name})
  add_library(${target} ${ANNEX_LIBRARY_TYPE} ${arg_SOURCES} ${arg_SEPARATE_SOURCES})
  set_source_files_properties(${arg_SEPARATE_SOURCES} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  add_library(annex::${name} ALIAS ${target})
  target_compile_features(${target} PUBLIC cxx_std_17)
  target_include_directories(${target}
    PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
    PRIVATE src "${PROJECT_SOURCE_DIR}/modules/core/internal")
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name}
    INSTALL_RPATH "$ORIGIN"
    LINK_DEPENDS "${PROJECT_BINARY_DIR}/exports.map"
    VERSION ${PROJECT_VERSION}
    SOVERSION ${ANNEX_ABI_VERSION}
    POSITION_INDEPENDENT_CODE ON
    ARCHIVE_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}"
    CXX_VISIBILITY_PRESET hidden
    CUDA_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON)
  target_link_options(${target} PRIVATE "LINKER:--version-script=${PROJECT_BINARY_DIR}/exports.map")
  # A thread's Stream holds objects of every module, and may outlive a plug-in that used them. So the
  # code that destroys them must never be unloaded.
  if(ANNEX_LIBRARY_TYPE STREQUAL SHARED)
    target_link_options(${target} PRIVATE LINKER:-z,nodelete)
  else()
    target_link_options(${target} INTERFACE $<HOST_LINK:LINKER:-z,nodelete>)
  endif()
  install(TARGETS ${target} EXPORT cvannex INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
  install(DIRECTORY include/ TYPE INCLUDE)
  # Without errno and traps to preserve, the CPU back end's loops vectorise. No value changes.
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-fno-math-errno;-fno-trapping-math>")
  target_link_libraries(${target} PRIVATE Threads::Threads)
  annex_set_warnings(${target})
  if(ANNEX_WITH_CUDA)
    target_sources(${target} PRIVATE ${arg_CUDA_SOURCES})
    list(FILTER arg_CUDA_SOURCES INCLUDE REGEX "[.]cu$")
    set_source_files_properties(${arg_CUDA_SOURCES} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    target_compile_definitions(${target} PRIVATE ANNEX_WITH_CUDA)
    target_link_libraries(${target} PRIVATE CUDA::cudart_static)
  endif()
endfunction()

# annex_add_program(<target> SOURCES ... LIBRARIES ...)
function(annex_add_program target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${target} ${arg_SOURCES})
  target_link_libraries(${target} PRIVATE ${arg_LIBRARIES})
  target_compile_options(${target} PRIVATE ${annex_program_options})
  annex_set_warnings(${target})
endfunction()

# Links an optional library and defines ANNEX_WITH_<name>, if it is installed.
function(annex_use_if_found target name header library)
  find_path(ANNEX_${name}_HEADERS ${header})
  find_library(ANNEX_${name} ${library})
  if(ANNEX_${name}_HEADERS AND ANNEX_${name})
    target_compile_definitions(${target} PRIVATE ANNEX_WITH_${name})
    target_include_directories(${target} SYSTEM PRIVATE "${ANNEX_${name}_HEADERS}")
    target_link_libraries(${target} PRIVATE "${ANNEX_${name}}")
  endif()
endfunction()

# A .cu file with objectives for both back ends is plain C++ in a build without CUDA.
function(annex_allow_without_cuda source)
  if(NOT ANNEX_WITH_CUDA)
    set_source_files_properties(${source} PROPERTIES LANGUAGE CXX)
  endif()
endfunction()

# nvJPEG is loaded at run time, so only its header is needed here. Without that the source is left out.
function(annex_add_nvjpeg_source target source)
  if(ANNEX_WITH_CUDA)
    find_path(ANNEX_NVJPEG_HEADERS nvjpeg.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  endif()
  if(ANNEX_WITH_CUDA AND ANNEX_NVJPEG_HEADERS)
    target_sources(${target} PRIVATE ${source})
    target_include_directories(${target} SYSTEM PRIVATE "${ANNEX_NVJPEG_HEADERS}")
    target_compile_definitions(${target}
      PRIVATE ANNEX_WITH_NVJPEG ANNEX_NVJPEG_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
  endif()
endfunction()
