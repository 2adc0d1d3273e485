# The native contenders, one program each, so that no two libraries share threads or symbols.
# The target `benchmarks` builds them; the default target does not.
set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)
set(ONEDNN_PREFIX "" CACHE PATH "Where oneDNN 3 is installed")
find_package(nlohmann_json 3 REQUIRED)

add_library(bench_host STATIC native/host.cc native/peak.cc)
target_compile_features(bench_host PUBLIC cxx_std_20)
target_link_libraries(bench_host PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(native/host.cc PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(native/peak.cc PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast")

add_executable(bench_convkit native/convkit.cc)
target_link_libraries(bench_convkit PRIVATE bench_host convkit::convkit)
add_executable(bench_network native/network.cc)
target_link_libraries(bench_network PRIVATE bench_host convkit::convkit)
add_executable(bench_training native/training.cc)
target_link_libraries(bench_training PRIVATE bench_host convkit::convkit)
add_custom_target(benchmarks DEPENDS bench_convkit bench_network bench_training)

find_library(BENCH_ONEDNN dnnl HINTS "${ONEDNN_PREFIX}/lib")
if(BENCH_ONEDNN)
  find_library(BENCH_OPENMP NAMES gomp omp HINTS "${ONEDNN_PREFIX}/lib" REQUIRED)
  add_executable(bench_onednn native/onednn.cc)
  target_include_directories(bench_onednn SYSTEM PRIVATE "${ONEDNN_PREFIX}/include")
  target_link_libraries(bench_onednn PRIVATE bench_host "${BENCH_ONEDNN}" "${BENCH_OPENMP}")
  # conda-forge's oneDNN needs the C++ runtime beside it, which may be newer than the compiler's.
  target_link_options(bench_onednn PRIVATE LINKER:--allow-shlib-undefined)
  add_dependencies(benchmarks bench_onednn)
endif()

# native/xnnpack.cc speaks the API that has no reshape step, as Debian 12's does.
include(CheckCXXSymbolExists)
find_library(BENCH_XNNPACK XNNPACK)
find_library(BENCH_PTHREADPOOL pthreadpool)
if(BENCH_XNNPACK AND BENCH_PTHREADPOOL)
  set(CMAKE_REQUIRED_LIBRARIES "${BENCH_XNNPACK}")
  check_cxx_symbol_exists(xnn_reshape_convolution2d_nhwc_f32 xnnpack.h BENCH_XNNPACK_RESHAPES)
  if(NOT BENCH_XNNPACK_RESHAPES)
    add_executable(bench_xnnpack native/xnnpack.cc)
    target_link_libraries(bench_xnnpack PRIVATE bench_host "${BENCH_XNNPACK}" "${BENCH_PTHREADPOOL}")
    add_dependencies(benchmarks bench_xnnpack)
  endif()
endif()
