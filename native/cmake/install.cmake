# Installs the libraries, their headers, a CMake package and pkg-config files. The installed tree
# holds no absolute path, and so can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/convkit")
if(BUILD_SHARED_LIBS)
  # The C library finds the C++ one beside it.
  set_property(TARGET convkit_c APPEND PROPERTY INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>")
  set(dependencies "")
endif()
install(TARGETS convkit convkit_c EXPORT convkit-targets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
if(CONVKIT_FETCH_XNNPACK)
  foreach(library IN LISTS dependencies)
    install(FILES $<TARGET_FILE:${library}> TYPE LIB)
  endforeach()
endif()
install(DIRECTORY "${PROJECT_SOURCE_DIR}/engine/include/convkit" include/convkit TYPE INCLUDE)
install(FILES "${PROJECT_SOURCE_DIR}/LICENSE" TYPE DOC)
install(EXPORT convkit-targets NAMESPACE convkit:: DESTINATION "${package_dir}")
# A program written against one release works with every later one.
write_basic_package_version_file(convkit-config-version.cmake COMPATIBILITY AnyNewerVersion)
configure_file(cmake/convkit-config.cmake.in convkit-config.cmake @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/convkit-config.cmake"
              "${CMAKE_CURRENT_BINARY_DIR}/convkit-config-version.cmake" DESTINATION "${package_dir}")

file(RELATIVE_PATH pc_to_prefix "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}")
file(RELATIVE_PATH prefix_to_lib "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_LIBDIR}")
file(RELATIVE_PATH prefix_to_include "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
function(convkit_install_pc pc_name pc_flags)
  list(JOIN ARGN " " pc_libraries)
  configure_file(cmake/convkit.pc.in ${pc_name}.pc @ONLY)
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/${pc_name}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endfunction()

convkit_install_pc(convkit_c "")
if(BUILD_SHARED_LIBS)
  convkit_install_pc(convkit -DCONVKIT_SHARED)
else()
  # There is no shared library beside this one, so its dependencies are not private.
  list(TRANSFORM dependencies PREPEND -l)
  convkit_install_pc(convkit "" ${dependencies} -pthread)
endif()
