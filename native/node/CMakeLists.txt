# The Node-API addon: the native engine behind the JavaScript API.

set(node_api "${PROJECT_SOURCE_DIR}/node_modules/node-api-headers")
if(BUILD_SHARED_LIBS)
  message(FATAL_ERROR "The addon needs the static library; switch BUILD_SHARED_LIBS off.")
endif()

# Compiling runtime.cc again, without XNNPACK, keeps that library's users in the archive from being
# linked. So the addon can share its engine's objects with any build, and needs no other library.
file(GLOB sources CONFIGURE_DEPENDS *.cc "${PROJECT_SOURCE_DIR}/js/bindings/*.cc")
add_library(convkit_addon MODULE EXCLUDE_FROM_ALL ${sources} "${PROJECT_SOURCE_DIR}/native/src/runtime.cc")
get_target_property(variants convkit CONVKIT_ISA_VARIANTS)
convkit_compile_as_engine(convkit_addon ${variants})
if(CONVKIT_PRECOMPILE)
  convkit_precompile(convkit_addon)
endif()
target_compile_definitions(convkit_addon PRIVATE NAPI_VERSION=8)
target_include_directories(convkit_addon PRIVATE . "${PROJECT_SOURCE_DIR}/js/bindings")
target_include_directories(convkit_addon SYSTEM PRIVATE "${node_api}/include")
find_package(Threads REQUIRED)
add_dependencies(convkit_addon convkit)
target_link_libraries(convkit_addon PRIVATE $<TARGET_FILE:convkit> Threads::Threads)
set_target_properties(convkit_addon PROPERTIES OUTPUT_NAME convkit PREFIX "" SUFFIX .node)

if(APPLE)
  target_link_options(convkit_addon PRIVATE LINKER:-undefined,dynamic_lookup LINKER:-dead_strip
                      LINKER:-exported_symbol,_napi_register_module_v1)
elseif(WIN32)
  # Windows links against an import library, which is made from the list of node.exe's exports.
  set(imports "${CMAKE_CURRENT_BINARY_DIR}/node_api${CMAKE_IMPORT_LIBRARY_SUFFIX}")
  set(list "${node_api}/def/node_api.def")
  if(MSVC)
    set(make "${CMAKE_AR}" "/def:${list}" "/out:${imports}" "/machine:${CMAKE_CXX_COMPILER_ARCHITECTURE_ID}")
    target_link_options(convkit_addon PRIVATE /DELAYLOAD:node.exe)
  else()
    set(make "${CMAKE_DLLTOOL}" -d "${list}" --output-delaylib "${imports}")
    target_link_options(convkit_addon PRIVATE -static)
  endif()
  add_custom_command(OUTPUT "${imports}" COMMAND ${make} VERBATIM)
  add_custom_target(convkit_node_api DEPENDS "${imports}")
  add_dependencies(convkit_addon convkit_node_api)
  target_link_libraries(convkit_addon PRIVATE "${imports}" delayimp)
  target_sources(convkit_addon PRIVATE windows/delay_load.cc)
else()
  # Node unloads an addon when the last worker that uses it ends, and the C++ library would leak then.
  target_link_options(convkit_addon PRIVATE -static-libstdc++ -static-libgcc -s LINKER:--gc-sections
                      LINKER:-z,nodelete "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
endif()
