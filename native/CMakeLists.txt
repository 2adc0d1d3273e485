# The native library: the engine, its kernels for each instruction set, and the platform's part.

if(MSVC)
  message(FATAL_ERROR "convkit's kernels use the vector extensions of GCC and Clang. "
                      "On Windows, build with MinGW or with clang++.")
endif()

set(CONVKIT_SIMD "" CACHE STRING
    "The x86-64 instruction sets to build kernels for, of sse2;avx2;avx512. Empty means all.")
set(CONVKIT_KERNEL_FLAGS "-O2" CACHE STRING "Flags for the kernels, in every build type")

set(flags_sse2 -msse2)
set(flags_avx2 -mavx2 -mfma)
if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC for Windows spills wide vectors with aligned moves, but does not align the stack for them.
  list(APPEND flags_avx2 -Wa,-muse-unaligned-vector-move)
endif()
set(flags_avx512 ${flags_avx2} -mavx512f -mavx512dq -mavx512vl -mavx512bw)

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" CONVKIT_X86_64)
check_cxx_symbol_exists(__aarch64__ "" CONVKIT_AARCH64)
if(CONVKIT_X86_64)
  set(sets sse2 avx2 avx512)
  if(CONVKIT_SIMD)
    list(JOIN CONVKIT_SIMD "|" wanted)
    list(FILTER sets INCLUDE REGEX "^(${wanted})$")
    set(unknown ${CONVKIT_SIMD})
    list(FILTER unknown EXCLUDE REGEX "^(sse2|avx2|avx512)$")
    if(unknown)
      message(FATAL_ERROR "CONVKIT_SIMD may list sse2, avx2 and avx512, but has ${unknown}")
    endif()
  endif()
elseif(CONVKIT_AARCH64)
  set(sets neon)
else()
  set(sets portable)
endif()
message(STATUS "convkit: kernels for ${sets}")

# Hosts link the static library into plug-ins too.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

convkit_find_headers(CONVKIT_JSON_DIR nlohmann/json.hpp nlohmann-json3-dev)
add_library(convkit src/float_mode.cc src/json.cc src/model_file.cc src/processor.cc src/runtime.cc)
add_library(convkit::convkit ALIAS convkit)
list(LENGTH sets variants)
convkit_add_engine(convkit ${variants})
foreach(set IN LISTS sets)
  list(FIND sets ${set} variant)
  convkit_add_kernels(convkit ${variant} "${CMAKE_CURRENT_SOURCE_DIR}/src" ${CONVKIT_KERNEL_FLAGS}
                      ${flags_${set}})
endforeach()
list(TRANSFORM sets PREPEND "Simd::")
list(JOIN sets "," sets)
set_source_files_properties(src/processor.cc PROPERTIES COMPILE_DEFINITIONS "CONVKIT_SETS=${sets}")

if(CONVKIT_PRECOMPILE)
  convkit_precompile(convkit)
endif()

find_package(Threads REQUIRED)
target_link_libraries(convkit PRIVATE Threads::Threads)

include(cmake/xnnpack.cmake)
if(xnnpack_libraries)
  set(sources src/xnnpack/backend.cc src/xnnpack/operator.cc src/xnnpack/shared_pool.cc)
  target_sources(convkit PRIVATE ${sources})
  set_source_files_properties(${sources} src/runtime.cc PROPERTIES
                              COMPILE_DEFINITIONS CONVKIT_XNNPACK_RESHAPES=${xnnpack_reshapes}
                              INCLUDE_DIRECTORIES "${CMAKE_CURRENT_SOURCE_DIR}/src;${xnnpack_includes}")
  target_link_libraries(convkit PRIVATE ${xnnpack_libraries})
  set_target_properties(convkit PROPERTIES CONVKIT_HAS_XNNPACK ON)
endif()

if(BUILD_SHARED_LIBS)
  target_compile_definitions(convkit PUBLIC CONVKIT_SHARED)
  set_target_properties(convkit PROPERTIES DEFINE_SYMBOL CONVKIT_BUILDING VERSION ${PROJECT_VERSION}
                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  if(CMAKE_EXECUTABLE_FORMAT STREQUAL ELF)
    target_link_options(convkit PRIVATE
                        "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/cmake/exports.map")
  endif()
endif()

option(CONVKIT_INSTALL "Add convkit to what `cmake --install` installs" ${PROJECT_IS_TOP_LEVEL})
if(CONVKIT_INSTALL)
  include(cmake/install.cmake)
endif()
