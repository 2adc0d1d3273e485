# Installs the library, its headers, a CMake package and a pkg-config file. The installed tree can
# be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/convkit")
install(TARGETS convkit EXPORT convkit-targets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY "${PROJECT_SOURCE_DIR}/engine/include/convkit" TYPE INCLUDE)
install(FILES "${PROJECT_SOURCE_DIR}/LICENSE" TYPE DOC)
install(EXPORT convkit-targets NAMESPACE convkit:: DESTINATION "${package_dir}")
# A program written against one release works with every later one.
write_basic_package_version_file(convkit-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/convkit-config.cmake "${CMAKE_CURRENT_BINARY_DIR}/convkit-config-version.cmake"
        DESTINATION "${package_dir}")

file(RELATIVE_PATH pc_to_prefix "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}")
file(RELATIVE_PATH prefix_to_lib "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_LIBDIR}")
file(RELATIVE_PATH prefix_to_include "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
if(BUILD_SHARED_LIBS)
  set(pc_flags -DCONVKIT_SHARED)
else()
  # There is no shared library beside this one, so its dependencies are not private.
  list(JOIN xnnpack_libraries " " pc_libraries)
  string(APPEND pc_libraries " -pthread")
endif()
configure_file(cmake/convkit.pc.in convkit.pc @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/convkit.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
