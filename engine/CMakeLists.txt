# The portable engine. It makes no target of its own: native/ and wasm/ each build a library with
# the two functions here, and add their platform's sources to it.

include(dependencies.cmake)
convkit_find_headers(CONVKIT_PROTOZERO_DIR protozero/pbf_reader.hpp libprotozero-dev)

# Sets `result` to the further arguments, which are flags of GCC and Clang, in a form that clang-cl
# takes too. They become one option, so that CMake drops none as a repeat of one of the host's.
function(convkit_flags result)
  if(MSVC)
    list(TRANSFORM ARGN PREPEND /clang:)
  endif()
  list(JOIN ARGN " " flags)
  if(flags)
    string(PREPEND flags SHELL:)
  endif()
  set(${result} "${flags}" PARENT_SCOPE)
endfunction()

# The standard and the warnings of all of the project's C++. To clang-cl, -Wall means every warning.
add_library(convkit_style INTERFACE)
target_compile_features(convkit_style INTERFACE cxx_std_20)
target_compile_options(convkit_style INTERFACE $<IF:$<BOOL:${MSVC}>,/W3,-Wall> -Wextra
                       -Wno-missing-field-initializers -Wno-psabi
                       $<$<BOOL:${CONVKIT_WARNINGS_AS_ERRORS}>:-Werror>)

# What code needs to include the engine's private headers.
add_library(convkit_internals INTERFACE)
target_link_libraries(convkit_internals INTERFACE convkit_style)
target_include_directories(convkit_internals INTERFACE include src)
target_include_directories(convkit_internals SYSTEM INTERFACE "${CMAKE_CURRENT_BINARY_DIR}/outside")

function(convkit_compile_as_engine target variants)
  # Copied rather than linked, so that an installed library depends on neither interface.
  foreach(property COMPILE_FEATURES COMPILE_OPTIONS)
    get_target_property(value convkit_style INTERFACE_${property})
    set_property(TARGET ${target} APPEND PROPERTY ${property} ${value})
  endforeach()
  get_target_property(outside convkit_internals INTERFACE_SYSTEM_INCLUDE_DIRECTORIES)
  set(engine "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  target_include_directories(${target} PRIVATE "${engine}/include" "${engine}/src")
  target_include_directories(${target} SYSTEM PRIVATE ${outside})
  target_compile_definitions(${target} PRIVATE CONVKIT_ISA_VARIANTS=${variants})
  convkit_flags(arithmetic -ffp-contract=off -fno-math-errno)
  target_compile_options(${target} PRIVATE ${arithmetic})
  set_target_properties(${target} PROPERTIES CONVKIT_ISA_VARIANTS ${variants} CXX_VISIBILITY_PRESET hidden
                        VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# Adds all but the kernels to the library `target`, which will hold `variants` builds of the kernels.
function(convkit_add_engine target variants)
  set(engine "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${engine}/src/*.cc")
  file(GLOB_RECURSE kernels "${engine}/src/kernels/*.cc")
  list(REMOVE_ITEM sources ${kernels})
  target_sources(${target} PRIVATE ${sources})
  convkit_compile_as_engine(${target} ${variants})
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} INTERFACE "$<BUILD_INTERFACE:${engine}/include>")
endfunction()

# Reading the standard headers is most of the time that an engine file takes to compile.
function(convkit_precompile target)
  target_precompile_headers(${target} PRIVATE <algorithm> <array> <atomic> <cmath> <functional> <map>
                            <memory> <mutex> <optional> <ranges> <span> <string> <vector>)
endfunction()

# Adds one build of the kernels to `target`, through the object library `<target>_kernels<variant>`.
# `vector_dir` holds the platform's vector_isa.h, and further arguments are compiler flags.
function(convkit_add_kernels target variant vector_dir)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/src/kernels/*.cc")
  convkit_add_kernel_objects(${target} ${target}_kernels${variant} ${variant} "${vector_dir}" "${sources}" ${ARGN})
endfunction()

# The same for some of the `sources`, through the object library `kernels`.
function(convkit_add_kernel_objects target kernels variant vector_dir sources)
  add_library(${kernels} OBJECT ${sources})
  get_target_property(variants ${target} CONVKIT_ISA_VARIANTS)
  convkit_compile_as_engine(${kernels} ${variants})
  target_include_directories(${kernels} PRIVATE "${vector_dir}")
  target_compile_definitions(${kernels} PRIVATE CONVKIT_ISA_VARIANT=${variant})
  target_compile_options(${kernels} PRIVATE ${ARGN})
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:${kernels}>)
endfunction()
