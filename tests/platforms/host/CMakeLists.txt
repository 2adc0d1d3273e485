# Programs that use convkit as an application would. As a project of its own, it fetches convkit from
# the folder CONVKIT_SOURCE if that is set, and else finds it installed. tests/cpp also includes it.
cmake_minimum_required(VERSION 3.21)
if(NOT TARGET convkit::convkit)
  project(host LANGUAGES C CXX)
  enable_testing()
  add_compile_options(${HOST_OPTIONS})
  if(CONVKIT_SOURCE)
    include(FetchContent)
    FetchContent_Declare(convkit SOURCE_DIR "${CONVKIT_SOURCE}")
    FetchContent_MakeAvailable(convkit)
  else()
    find_package(convkit 0.1 REQUIRED)
  endif()
  add_compile_options(-Wall -Wextra -Wpedantic -Werror)
  add_subdirectory(../../../examples/c example)
endif()

add_executable(host host.cc)
target_link_libraries(host PRIVATE convkit::convkit)
add_test(NAME host COMMAND host)

# A sanitizer's library must be the first in a process, and keeps threads of its own.
if(CMAKE_CXX_FLAGS MATCHES -fsanitize OR CMAKE_CROSSCOMPILING_EMULATOR MATCHES qemu)
  return()
endif()

add_library(plugin MODULE plugin.cc)
target_link_libraries(plugin PRIVATE convkit::convkit)
if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  target_link_options(plugin PRIVATE -static)
endif()
add_executable(plugin_host plugin_host.cc)
target_compile_features(plugin_host PRIVATE cxx_std_17)
target_link_libraries(plugin_host PRIVATE ${CMAKE_DL_LIBS})
add_test(NAME plugin COMMAND plugin_host $<TARGET_FILE:plugin>)
set_tests_properties(plugin PROPERTIES TIMEOUT 600)

find_package(Python3 QUIET COMPONENTS Interpreter)
if(Python3_FOUND AND NOT CMAKE_CROSSCOMPILING)
  add_test(NAME ctypes COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/ffi.py"
           $<TARGET_FILE:convkit::c>)
endif()
