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

add_library(bench_convkit_start OBJECT native/convkit_start.cc)
target_link_libraries(bench_convkit_start PUBLIC bench_host convkit::convkit)
add_custom_target(benchmarks)
foreach(name convkit network training fine_tuning)
  add_executable(bench_${name} native/${name}.cc)
  target_link_libraries(bench_${name} PRIVATE bench_convkit_start)
  add_dependencies(benchmarks bench_${name})
endforeach()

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

# The peer is the XNNPACK that the library was configured with.
get_directory_property(api DIRECTORY "${PROJECT_SOURCE_DIR}/native" DEFINITION xnnpack_api)
if(api)
  get_directory_property(includes DIRECTORY "${PROJECT_SOURCE_DIR}/native" DEFINITION xnnpack_includes)
  get_directory_property(libraries DIRECTORY "${PROJECT_SOURCE_DIR}/native" DEFINITION xnnpack_libraries)
  add_executable(bench_xnnpack native/xnnpack.cc)
  target_compile_definitions(bench_xnnpack PRIVATE CONVKIT_XNNPACK_API=${api})
  target_include_directories(bench_xnnpack SYSTEM PRIVATE ${includes})
  target_link_libraries(bench_xnnpack PRIVATE bench_host ${libraries})
  add_dependencies(benchmarks bench_xnnpack)
endif()
