# Compiler flags for all of the native library. A host project's flags reach these targets under
# add_subdirectory and FetchContent. Ours come later on the command line, and undo those that would
# change a result or break the build.

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang|IntelLLVM")
  message(FATAL_ERROR "convkit's kernels use the vector extensions of GCC and Clang. In Visual Studio, "
                      "choose Clang with `cmake -T ClangCL`, or use a built copy of the C library.")
endif()

# A universal build for macOS compiles each file for both processors.
if(APPLE AND x86_64 IN_LIST CMAKE_OSX_ARCHITECTURES AND arm64 IN_LIST CMAKE_OSX_ARCHITECTURES)
  set(universal ON)
else()
  set(universal OFF)
  include(CheckCXXSymbolExists)
  check_cxx_symbol_exists(__x86_64__ "" CONVKIT_X86_64)
  check_cxx_symbol_exists(__aarch64__ "" CONVKIT_AARCH64)
endif()

# As convkit_flags, for flags that only x86-64 has.
function(convkit_x86_flags result)
  if(universal)
    list(TRANSFORM ARGN PREPEND "-Xarch_x86_64 ")
  endif()
  convkit_flags(flags ${ARGN})
  set(${result} "${flags}" PARENT_SCOPE)
endfunction()

if(MSVC)
  add_compile_options("SHELL:/fp:precise /EHsc /GR")
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS)
else()
  add_compile_options("SHELL:-fno-fast-math -fexceptions -frtti -fthreadsafe-statics")
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(-fno-allow-store-data-races -fno-single-precision-constant)
  if(CMAKE_EXECUTABLE_FORMAT STREQUAL ELF)
    # glibc never unloads a plug-in that has a GNU-unique symbol.
    add_compile_options(-fno-gnu-unique)
  endif()
endif()
if(CONVKIT_X86_64)
  # Zig's driver has other names for processors, and lets no later flag undo -mno-sse3.
  include(CheckCXXCompilerFlag)
  check_cxx_compiler_flag(-march=x86-64 CONVKIT_TAKES_MARCH)
endif()
if(universal OR CONVKIT_TAKES_MARCH)
  # Each build of the kernels then adds its own instruction set.
  convkit_x86_flags(baseline -march=x86-64 -mno-sse3)
  add_compile_options("${baseline}")
endif()

if(NOT PROJECT_IS_TOP_LEVEL)
  # Without optimisation, the linker could give the engine the host's copy of an inline function
  # such as std::isnan, which -ffast-math makes always false.
  convkit_flags(inlining -O1 -finline-functions)
  add_compile_options("$<$<OR:$<CONFIG:Debug>,$<CONFIG:>>:${inlining}>")
  if(NOT CONVKIT_WARNINGS_AS_ERRORS)
    add_compile_options(-Wno-error)
  endif()
endif()
# Files have local names in common.
set(CMAKE_UNITY_BUILD OFF)

# Hosts link the static library into plug-ins too.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# The linker can then drop what a program does not use. Apple's needs no flag for that.
if(MSVC)
  add_compile_options(/Gy /Gw)
elseif(CMAKE_EXECUTABLE_FORMAT STREQUAL ELF)
  add_compile_options(-ffunction-sections -fdata-sections)
endif()
