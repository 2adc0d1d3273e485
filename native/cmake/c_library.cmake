# The shared library `convkit_c`, which exports the C API and nothing else.

file(GLOB sources CONFIGURE_DEPENDS src/c/*.cc)
add_library(convkit_c SHARED ${sources})
add_library(convkit::c ALIAS convkit_c)
target_link_libraries(convkit_c PRIVATE convkit "$<BUILD_INTERFACE:convkit_style>")
target_include_directories(convkit_c PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
                           "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/engine/include>")
set_target_properties(convkit_c PROPERTIES EXPORT_NAME c DEFINE_SYMBOL CONVKIT_C_BUILDING
                      CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
                      VERSION ${PROJECT_VERSION} SOVERSION ${soversion})
if(NOT PROJECT_IS_TOP_LEVEL AND NOT CONVKIT_INSTALL)
  set_target_properties(convkit_c PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

if(APPLE)
  target_link_options(convkit_c PRIVATE LINKER:-dead_strip)
elseif(CMAKE_EXECUTABLE_FORMAT STREQUAL ELF)
  target_link_options(convkit_c PRIVATE LINKER:--gc-sections
                      "LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/c_exports.map")
elseif(MINGW)
  # It is convkit_c.dll with every compiler, and needs none of MinGW's own DLLs beside it.
  set_target_properties(convkit_c PROPERTIES PREFIX "")
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND NOT BUILD_SHARED_LIBS)
    target_link_options(convkit_c PRIVATE -static)
  endif()
endif()
