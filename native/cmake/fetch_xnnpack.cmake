# Builds a pinned upstream XNNPACK and what it needs as static libraries, and sets the same variables as
# xnnpack.cmake. It runs before flags.cmake, since XNNPACK chooses its own instruction sets.

FetchContent_Declare(convkit_xnnpack SOURCE_SUBDIR none
  GIT_REPOSITORY https://github.com/google/XNNPACK.git
  GIT_TAG 75db3c093b6d74fe90b8df82670cd8a01102ba38)
FetchContent_Declare(convkit_cpuinfo SOURCE_SUBDIR none
  GIT_REPOSITORY https://github.com/pytorch/cpuinfo.git
  GIT_TAG d6108819d1d41c749b076e250be454c4559cb771)
FetchContent_Declare(convkit_pthreadpool SOURCE_SUBDIR none
  GIT_REPOSITORY https://github.com/google/pthreadpool.git
  GIT_TAG 0e6ca13779b57d397a5ba6bfdcaa8a275bc8ea2e)
FetchContent_Declare(convkit_fxdiv SOURCE_SUBDIR none
  GIT_REPOSITORY https://github.com/Maratyszcza/FXdiv.git
  GIT_TAG 63058eff77e11aa15bf531df5dd34395ec3017c8)
FetchContent_MakeAvailable(convkit_xnnpack convkit_cpuinfo convkit_pthreadpool convkit_fxdiv)

# The function keeps these settings from the rest of the build.
function(convkit_add_xnnpack)
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  set(CMAKE_POLICY_DEFAULT_CMP0126 NEW)
  # CMake 4 refuses FXdiv without this.
  set(CMAKE_POLICY_VERSION_MINIMUM 3.5)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  foreach(project CPUINFO PTHREADPOOL FXDIV)
    string(TOLOWER ${project} name)
    set(${project}_SOURCE_DIR "${convkit_${name}_SOURCE_DIR}")
  endforeach()
  foreach(project XNNPACK CPUINFO PTHREADPOOL)
    set(${project}_LIBRARY_TYPE static)
  endforeach()
  # On x86-64 convkit has integer kernels of its own, so those for VNNI and other types are left out.
  foreach(option BUILD_TESTS BUILD_BENCHMARKS BUILD_ALL_MICROKERNELS ENABLE_KLEIDIAI ENABLE_SPARSE
          ENABLE_AVXVNNI ENABLE_AVXVNNIINT8 ENABLE_AVX256SKX ENABLE_AVX256VNNI ENABLE_AVX256VNNIGFNI
          ENABLE_AVX512VBMI ENABLE_AVX512VNNI ENABLE_AVX512VNNIGFNI ENABLE_AVX512AMX ENABLE_AVX512FP16
          ENABLE_AVX512BF16)
    set(XNNPACK_${option} OFF)
  endforeach()
  add_subdirectory("${convkit_xnnpack_SOURCE_DIR}" "${convkit_xnnpack_BINARY_DIR}" EXCLUDE_FROM_ALL)
endfunction()
convkit_add_xnnpack()

set(xnnpack_libraries XNNPACK xnnpack-microkernels-prod cpuinfo pthreadpool)
set(xnnpack_includes "${convkit_xnnpack_SOURCE_DIR}/include" "${convkit_pthreadpool_SOURCE_DIR}/include")
set(xnnpack_api 2026)
message(STATUS "convkit: XNNPACK with the API of 2026, built from ${convkit_xnnpack_SOURCE_DIR}")
