# The CMake package, the pkg-config files and the Debian package.

include(CMakePackageConfigHelpers)
set(annex_package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/cvannex")
install(EXPORT cvannex NAMESPACE annex:: FILE cvannexTargets.cmake DESTINATION "${annex_package_dir}")
configure_file("${CMAKE_CURRENT_LIST_DIR}/cvannexConfig.cmake.in" package/cvannexConfig.cmake @ONLY)
write_basic_package_version_file(package/cvannexConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(DIRECTORY "${PROJECT_BINARY_DIR}/package/" DESTINATION "${annex_package_dir}")

file(RELATIVE_PATH annex_lib_to_include
  "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
function(annex_add_pkgconfig name)
  list(TRANSFORM ARGN PREPEND -lannex_)
  list(REMOVE_DUPLICATES ARGN)
  list(JOIN ARGN " " libraries)
  configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/cvannex.pc.in" pkgconfig/${name}.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/pkgconfig/${name}.pc"
    DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endfunction()
annex_add_pkgconfig(cvannex ${ANNEX_MODULES})
foreach(module IN LISTS ANNEX_MODULES)
  if(module STREQUAL matching_gpu)
    annex_add_pkgconfig(cvannex-${module} ${module} features2d_gpu core)
  else()
    annex_add_pkgconfig(cvannex-${module} ${module} core)
  endif()
endforeach()

# Not TYPE DOC, which in a subproject is the parent's folder.
install(FILES LICENSE README.md DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/cvannex")
install(DIRECTORY doc DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/cvannex")

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The cvannex project")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libs)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libopencv-dev)
  include(CPack)
endif()
