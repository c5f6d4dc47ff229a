# The Python package. In a build tree it is importable from the folder python/.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
  OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(annex_python STABLE_ABI NB_SUPPRESS_WARNINGS NB_DOMAIN cvannex
  src/arrays.cpp
  src/bundle.cpp
  src/collection.cpp
  src/corners.cpp
  src/features.cpp
  src/geometry.cpp
  src/hmm.cpp
  src/linalg.cpp
  src/matchers.cpp
  src/module.cpp
  src/objects.cpp
  src/optim.cpp
  src/pose.cpp
  src/reconstruction.cpp
  src/search.cpp)
list(TRANSFORM ANNEX_MODULES PREPEND annex:: OUTPUT_VARIABLE libraries)
target_link_libraries(annex_python PRIVATE ${libraries} annex_commands)
target_compile_definitions(annex_python PRIVATE ANNEX_PYTHON_VERSION="${PROJECT_VERSION}")
target_link_options(annex_python
  PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/src/exports.map")
annex_set_warnings(annex_python)

set(package "${CMAKE_CURRENT_BINARY_DIR}/cvannex")
# NVIDIA's wheels put the libraries that are loaded on first use in these folders.
set(nvidia_folders cu13 cublas cusolver nvjpeg)
list(TRANSFORM nvidia_folders REPLACE ".+" "$ORIGIN/../nvidia/\\0/lib")
set_target_properties(annex_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY "${package}" INSTALL_RPATH "${nvidia_folders}")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/cvannex" cvannex/*.py)
foreach(source IN LISTS sources ITEMS py.typed)
  get_filename_component(folder "${package}/${source}" DIRECTORY)
  file(MAKE_DIRECTORY "${folder}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/cvannex/${source}" "${package}/${source}" SYMBOLIC)
endforeach()
nanobind_add_stub(annex_python_stub MODULE _core OUTPUT "${package}/_core.pyi"
  PYTHON_PATH "${package}" DEPENDS annex_python)

if(SKBUILD)
  set(ANNEX_BUNDLED_LICENSES "" CACHE PATH "The licences of the libraries that the wheel holds")
  install(TARGETS annex_python LIBRARY DESTINATION cvannex COMPONENT python)
  install(FILES "${package}/_core.pyi" DESTINATION cvannex COMPONENT python)
  file(GLOB license "${NB_DIR}/../nanobind-*.dist-info/licenses/LICENSE")
  install(FILES ${license} DESTINATION cvannex/licenses RENAME nanobind-LICENSE COMPONENT python)
  if(ANNEX_BUNDLED_LICENSES)
    install(DIRECTORY "${ANNEX_BUNDLED_LICENSES}/" DESTINATION cvannex/licenses COMPONENT python)
  endif()
endif()
if(ANNEX_BUILD_TESTS)
  add_test(NAME python COMMAND "${Python_EXECUTABLE}" -B -m pytest -q "${CMAKE_CURRENT_SOURCE_DIR}/test")
  set_tests_properties(python PROPERTIES ENVIRONMENT "PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR}")
endif()
