# The fuzzer of ONNX files: a project of its own, for Clang. `npm test -- fuzz` builds and runs it.
cmake_minimum_required(VERSION 3.21)
project(convkit_fuzz LANGUAGES CXX)

add_compile_options(-gline-tables-only -fsanitize=address,undefined,fuzzer-no-link
                    -fno-sanitize-recover=all
                    "-fsanitize-coverage-allowlist=${CMAKE_CURRENT_SOURCE_DIR}/guided.txt")
add_link_options(-fsanitize=address,undefined,fuzzer)
# Without a build type, convkit would be optimised within another project.
set(CMAKE_BUILD_TYPE None)
set(CONVKIT_SIMD avx2 CACHE STRING "")
set(CONVKIT_KERNEL_FLAGS -O0 CACHE STRING "")
set(CONVKIT_PRECOMPILE ON CACHE BOOL "")
set(CONVKIT_XNNPACK OFF CACHE BOOL "")
add_subdirectory(../.. convkit)

add_executable(fuzz_onnx onnx.cc)
get_target_property(slots convkit CONVKIT_ISA_VARIANTS)
target_compile_definitions(fuzz_onnx PRIVATE CONVKIT_ISA_VARIANTS=${slots})
target_link_libraries(fuzz_onnx PRIVATE convkit convkit_internals)
