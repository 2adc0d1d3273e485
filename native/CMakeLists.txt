# The native library: the engine, its kernels for each instruction set, and the platform's part.

set(CONVKIT_SIMD "" CACHE STRING
    "The x86-64 instruction sets to build kernels for, of sse2;avx2;avx512. Empty means all.")
set(CONVKIT_KERNEL_FLAGS "-O2" CACHE STRING "Flags for the kernels, in every build type")
option(CONVKIT_INSTALL "Add convkit to what `cmake --install` installs" ${PROJECT_IS_TOP_LEVEL})
option(CONVKIT_FETCH_XNNPACK "Download XNNPACK, and link it statically in place of the system's" OFF)

if(CONVKIT_FETCH_XNNPACK)
  include(cmake/fetch_xnnpack.cmake)
endif()
include(cmake/flags.cmake)

set(flags_sse2 -msse2)
set(flags_avx2 -mavx2 -mfma)
if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC for Windows spills wide vectors with aligned moves, but does not align the stack for them.
  list(APPEND flags_avx2 -Wa,-muse-unaligned-vector-move)
endif()
set(flags_avx512 ${flags_avx2} -mavx512f -mavx512dq -mavx512vl -mavx512bw)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # In this pass, GCC 12 turns a scalar choice between two vectors into a mask of one lane.
  list(APPEND flags_avx512 -fno-tree-loop-if-convert)
endif()
# The product of integers is built once more, with the set's dot product of bytes.
set(dot_flags_avx2 -mavxvnni)
set(dot_flags_avx512 -mavx512vnni)
# Compilers for macOS assume it, and of the other systems only Linux is asked whether it has it.
if(CMAKE_SYSTEM_NAME MATCHES "Linux|Android")
  set(dot_flags_neon -march=armv8.2-a+dotprod)
endif()

if(universal OR CONVKIT_X86_64)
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
set(simds ${sets})
list(TRANSFORM simds PREPEND "Simd::")
list(JOIN simds "," simds)
if(universal)
  # On Arm, each build of the kernels is NEON. Only the first is referred to, and so linked.
  add_compile_options("SHELL:-Xarch_arm64 -UCONVKIT_ISA_VARIANTS -Xarch_arm64 -DCONVKIT_ISA_VARIANTS=1")
  set_source_files_properties(src/processor.cc PROPERTIES COMPILE_OPTIONS
                              "-Xarch_x86_64;-DCONVKIT_SETS=${simds};-Xarch_arm64;-DCONVKIT_SETS=Simd::neon")
  message(STATUS "convkit: kernels for ${sets} and neon")
else()
  set_source_files_properties(src/processor.cc PROPERTIES COMPILE_DEFINITIONS "CONVKIT_SETS=${simds}")
  message(STATUS "convkit: kernels for ${sets}")
endif()

convkit_find_headers(CONVKIT_JSON_DIR nlohmann/json.hpp nlohmann-json3-dev)
add_library(convkit src/call_state.cc src/float_mode.cc src/json.cc src/lazy_pool.cc src/model_file.cc
            src/processor.cc src/runtime.cc)
add_library(convkit::convkit ALIAS convkit)
list(LENGTH sets variants)
convkit_add_engine(convkit ${variants})
convkit_flags(kernel_flags ${CONVKIT_KERNEL_FLAGS})
foreach(set IN LISTS sets)
  list(FIND sets ${set} variant)
  convkit_x86_flags(set_flags ${flags_${set}})
  convkit_add_kernels(convkit ${variant} "${CMAKE_CURRENT_SOURCE_DIR}/src" ${kernel_flags} ${set_flags})
  convkit_x86_flags(dot_flags ${flags_${set}} ${dot_flags_${set}})
  convkit_add_kernel_objects(convkit convkit_byte_dot${variant} ${variant} "${CMAKE_CURRENT_SOURCE_DIR}/src"
                             "${PROJECT_SOURCE_DIR}/engine/src/kernels/integer_product.cc"
                             ${kernel_flags} ${dot_flags} -DCONVKIT_BYTE_DOT)
endforeach()

if(CONVKIT_PRECOMPILE)
  convkit_precompile(convkit)
endif()

find_package(Threads REQUIRED)
target_link_libraries(convkit PRIVATE Threads::Threads)

if(NOT CONVKIT_FETCH_XNNPACK)
  include(cmake/xnnpack.cmake)
endif()
set(dependencies "")
if(xnnpack_libraries)
  set(sources src/xnnpack/backend.cc src/xnnpack/operator.cc src/xnnpack/shared_pool.cc)
  target_sources(convkit PRIVATE ${sources})
  set_source_files_properties(${sources} src/runtime.cc PROPERTIES
                              COMPILE_DEFINITIONS CONVKIT_XNNPACK_API=${xnnpack_api}
                              INCLUDE_DIRECTORIES "${CMAKE_CURRENT_SOURCE_DIR}/src;${xnnpack_includes}")
  # The installed package has only the names of these libraries.
  foreach(file IN LISTS xnnpack_libraries)
    cmake_path(GET file STEM name)
    string(REGEX REPLACE "^lib" "" name "${name}")
    list(APPEND dependencies ${name})
    target_link_libraries(convkit PRIVATE "$<BUILD_INTERFACE:${file}>" "$<INSTALL_INTERFACE:convkit::${name}>")
  endforeach()
  set_target_properties(convkit PROPERTIES CONVKIT_HAS_XNNPACK ON)
endif()

if(CMAKE_EXECUTABLE_FORMAT STREQUAL ELF)
  # The standard library's templates in our headers would give a plug-in GNU-unique symbols too.
  target_compile_options(convkit INTERFACE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-gnu-unique>)
endif()

set(soversion ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
if(BUILD_SHARED_LIBS)
  target_compile_definitions(convkit PUBLIC CONVKIT_SHARED)
  set_target_properties(convkit PROPERTIES DEFINE_SYMBOL CONVKIT_BUILDING VERSION ${PROJECT_VERSION}
                        SOVERSION ${soversion})
  if(CMAKE_EXECUTABLE_FORMAT STREQUAL ELF)
    target_link_options(convkit PRIVATE
                        "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/cmake/exports.map")
  endif()
endif()

include(cmake/c_library.cmake)
if(CONVKIT_INSTALL)
  include(cmake/install.cmake)
endif()
