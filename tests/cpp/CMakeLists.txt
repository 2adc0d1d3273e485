# Each folder here becomes the program `test_<folder>`, linked with support/ and GoogleTest.

if(BUILD_SHARED_LIBS)
  message(FATAL_ERROR "The tests reach into the engine, so they need BUILD_SHARED_LIBS=OFF")
endif()

convkit_flags(unoptimised -O0)
if(NOT CMAKE_CROSSCOMPILING)
  find_package(GTest QUIET)
endif()
if(GTest_FOUND)
  set(gtest GTest::gtest_main)
else()
  find_path(CONVKIT_GTEST_DIR src/gtest-all.cc PATHS /usr/src/googletest/googletest
            NO_CMAKE_FIND_ROOT_PATH DOC "GoogleTest's sources (Debian's googletest)")
  if(NOT CONVKIT_GTEST_DIR)
    convkit_fetch(googletest googletest libgtest-dev)
    set(CONVKIT_GTEST_DIR "${googletest}/googletest")
  endif()
  add_library(convkit_gtest STATIC "${CONVKIT_GTEST_DIR}/src/gtest-all.cc"
              "${CONVKIT_GTEST_DIR}/src/gtest_main.cc")
  target_include_directories(convkit_gtest SYSTEM PUBLIC "${CONVKIT_GTEST_DIR}/include"
                             PRIVATE "${CONVKIT_GTEST_DIR}")
  target_compile_features(convkit_gtest PUBLIC cxx_std_20)
  target_compile_options(convkit_gtest PRIVATE ${unoptimised})
  target_link_libraries(convkit_gtest PRIVATE convkit)
  set(gtest convkit_gtest)
endif()

add_library(convkit_testing INTERFACE)
get_target_property(variants convkit CONVKIT_ISA_VARIANTS)
target_link_libraries(convkit_testing INTERFACE convkit convkit_internals ${gtest})
target_include_directories(convkit_testing INTERFACE .)
target_compile_definitions(convkit_testing INTERFACE CONVKIT_ISA_VARIANTS=${variants})
# Tests take longer to compile than to run, except for the plain loops that check the engine.
target_compile_options(convkit_testing INTERFACE ${unoptimised})
file(GLOB plain_loops support/tensors.cc support/placed.cc */*reference.cc)
set_source_files_properties(${plain_loops} PROPERTIES COMPILE_OPTIONS "-O1;-fno-sanitize=all"
                            SKIP_PRECOMPILE_HEADERS ON)

convkit_find_headers(CONVKIT_JSON_DIR nlohmann/json.hpp nlohmann-json3-dev)

file(GLOB support CONFIGURE_DEPENDS support/*.cc)
add_library(convkit_test_support STATIC ${support})
target_link_libraries(convkit_test_support PUBLIC convkit_testing)
if(CONVKIT_PRECOMPILE)
  target_precompile_headers(convkit_test_support PRIVATE <gtest/gtest.h> <algorithm> <cmath>
                            <functional> <ranges> <span> <thread>)
endif()

file(GLOB suites CONFIGURE_DEPENDS */*.cc)
list(TRANSFORM suites REPLACE "^.*/([^/]+)/[^/]+$" "\\1")
list(REMOVE_DUPLICATES suites)
list(REMOVE_ITEM suites support)
if(EMSCRIPTEN)
  list(REMOVE_ITEM suites native)
endif()
foreach(suite IN LISTS suites)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cc)
  add_executable(test_${suite} ${sources})
  target_link_libraries(test_${suite} PRIVATE convkit_test_support)
  if(CONVKIT_PRECOMPILE)
    target_precompile_headers(test_${suite} REUSE_FROM convkit_test_support)
  endif()
  if(EMSCRIPTEN)
    target_link_options(test_${suite} PRIVATE -O1 -sPROXY_TO_PTHREAD -sEXIT_RUNTIME -sNODERAWFS
                        -sSTACK_SIZE=1MB -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4GB
                        -Wno-pthreads-mem-growth)
  endif()
  # Tests name their files from the repository's root.
  add_test(NAME ${suite} COMMAND test_${suite} --gtest_brief=1
           WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
endforeach()
if(NOT EMSCRIPTEN)
  target_compile_definitions(test_native PRIVATE
      "CONVKIT_HAS_XNNPACK=$<IF:$<BOOL:$<TARGET_PROPERTY:convkit,CONVKIT_HAS_XNNPACK>>,true,false>")
  # The C API is linked in, so that the tests can count its allocations and make them fail.
  target_sources(test_native PRIVATE $<TARGET_OBJECTS:convkit_c>)
  set_source_files_properties(native/c_api_test.cc native/c_model_test.cc
                              PROPERTIES COMPILE_DEFINITIONS CONVKIT_C_BUILDING)
  target_include_directories(test_native PRIVATE "${PROJECT_SOURCE_DIR}/native/include"
                             "${PROJECT_SOURCE_DIR}/native/src")

  add_subdirectory(../platforms/host host)

  # ThreadSanitizer on the pools and the scheduler alone, which saves building the engine again. The
  # linker takes these instrumented files in place of the library's.
  file(GLOB threaded threads/*.cc "${PROJECT_SOURCE_DIR}/engine/src/core/context.cc"
       "${PROJECT_SOURCE_DIR}/engine/src/core/engine.cc" "${PROJECT_SOURCE_DIR}/engine/src/core/*_pool.cc"
       "${PROJECT_SOURCE_DIR}/native/src/lazy_pool.cc")
  get_target_property(has_xnnpack convkit CONVKIT_HAS_XNNPACK)
  if(has_xnnpack)
    list(APPEND threaded "${PROJECT_SOURCE_DIR}/native/src/xnnpack/shared_pool.cc")
  endif()
  add_executable(test_threads_tsan EXCLUDE_FROM_ALL ${threaded})
  target_link_libraries(test_threads_tsan PRIVATE convkit_testing)
  target_include_directories(test_threads_tsan PRIVATE "${PROJECT_SOURCE_DIR}/native/src")
  target_compile_options(test_threads_tsan PRIVATE -fsanitize=thread -g1)
  target_link_options(test_threads_tsan PRIVATE -fsanitize=thread)
endif()
