# The engine in WebAssembly. Only the kernels are compiled twice, for SIMD128 and relaxed SIMD.

set(abi_flags -pthread -fwasm-exceptions)
add_compile_options(${abi_flags} -msimd128 -Oz -flto -fno-rtti)
# The linker optimises across files, but inlines nothing more: LLVM does not count the clean-up code
# for exceptions, and large frames compress badly. Inlining there costs 7 KB of the download.
set(lto_flags -Wl,-mllvm,-inline-threshold=-20000 -Wl,-mllvm,-enable-merge-functions)

add_library(convkit_engine OBJECT)
convkit_add_engine(convkit_engine 1)
convkit_precompile(convkit_engine)
# Even at -Oz the compiler inlines calls whose own bytes compress better.
set(cold_flags "SHELL:-mllvm -inline-threshold=-10")
target_compile_options(convkit_engine PRIVATE ${cold_flags})
# The code that runs once for each tile, or on each call however small, is built for speed.
set(engine "${PROJECT_SOURCE_DIR}/engine/src")
set(hot_sources conv/direct.cc conv/product.cc conv/winograd.cc conv/winograd_rows.cc core/copy.cc
    core/engine.cc core/view.cc window/channelwise.cc window/region.cc window/tiling.cc)
list(TRANSFORM hot_sources PREPEND "${engine}/")
set_source_files_properties(${hot_sources} PROPERTIES COMPILE_OPTIONS "-Os;-mllvm;-inline-threshold=50")
# These define the public classes that a program with RTTI may derive from or catch.
set_source_files_properties("${engine}/core/context.cc" "${engine}/core/fail.cc"
                            PROPERTIES COMPILE_OPTIONS -frtti SKIP_PRECOMPILE_HEADERS ON)

file(GLOB binding_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/js/bindings/*.cc" module/*.cc)
add_library(convkit_bindings OBJECT EXCLUDE_FROM_ALL ${binding_sources})
convkit_compile_as_engine(convkit_bindings 1)
target_compile_options(convkit_bindings PRIVATE ${cold_flags})
target_include_directories(convkit_bindings PRIVATE module "${PROJECT_SOURCE_DIR}/js/bindings")
# Embind then tells types apart without RTTI.
target_compile_definitions(convkit_bindings PRIVATE EMSCRIPTEN_HAS_UNBOUND_TYPE_NAMES=0)
set_target_properties(convkit_bindings PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 12)

# Kernels are vectorised and unrolled by hand. V8 allocates registers in the order of the code, so
# that must stay the source's: LLVM's own order spills within a tile, and its strength reduction
# turns constant offsets into additions. Together that costs a quarter of the speed.
set(kernel_flags -O2 -fno-lto -fno-unroll-loops -fno-vectorize -fno-slp-vectorize
                 "SHELL:-mllvm -pre-RA-sched=source" "SHELL:-mllvm -disable-lsr")

# A library for one instruction set; further arguments are its compiler flags.
function(convkit_add_wasm_library target)
  add_library(${target} STATIC src/json.cc src/platform.cc $<TARGET_OBJECTS:convkit_engine>)
  convkit_compile_as_engine(${target} 1)
  convkit_add_kernels(${target} 0 "${CMAKE_CURRENT_SOURCE_DIR}/src" ${kernel_flags} ${ARGN})
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} INTERFACE "${PROJECT_SOURCE_DIR}/engine/include")
  target_compile_options(${target} PRIVATE ${ARGN} INTERFACE ${abi_flags})
  # conda-forge's Emscripten runs with a newer Binaryen than it names.
  target_link_options(${target} INTERFACE ${abi_flags} ${lto_flags} -Wno-version-check -Wno-pthreads-mem-growth
                      "--js-library=${CMAKE_CURRENT_SOURCE_DIR}/glue/json.js"
                      "--js-library=${CMAKE_CURRENT_SOURCE_DIR}/glue/text.js")
endfunction()

convkit_add_wasm_library(convkit)
convkit_add_wasm_library(convkit_relaxed -mrelaxed-simd)
add_library(convkit::convkit ALIAS convkit)

# Links <target>/engine.wasm and its glue. js/src/runtime/loader.ts gives the glue its binary, memory and
# workers, so one glue serves every host and holds nothing that a bundler would trip over.
function(convkit_add_module target library)
  set(glue "${CMAKE_CURRENT_SOURCE_DIR}/glue")
  add_executable(${target} EXCLUDE_FROM_ALL $<TARGET_OBJECTS:convkit_bindings>)
  target_link_libraries(${target} PRIVATE ${library})
  target_link_options(
    ${target} PRIVATE ${ARGN} -fno-rtti --no-entry -sMODULARIZE -sEXPORT_NAME=createEngine
    -sENVIRONMENT=web,worker -sALLOW_MEMORY_GROWTH -sINITIAL_MEMORY=16MB -sMAXIMUM_MEMORY=4GB
    -sMEMORY_GROWTH_GEOMETRIC_CAP=33554432
    -sSTACK_SIZE=1MB -sFILESYSTEM=0 -sDYNAMIC_EXECUTION=0 -sPTHREAD_POOL_SIZE=Module.workers
    -sPTHREAD_POOL_DELAY_LOAD -sINCOMING_MODULE_JS_API=instantiateWasm,wasmMemory
    -lembind -sEMBIND_AOT -sEXPORTED_RUNTIME_METHODS=stackSave,stackRestore "--js-library=${glue}/library.js"
    "--js-library=${glue}/unused.js" "--pre-js=${glue}/host.js" "--extern-post-js=${glue}/export.js")
  file(GLOB glue_files "${glue}/*.js")
  set_target_properties(${target} PROPERTIES OUTPUT_NAME engine RUNTIME_OUTPUT_DIRECTORY ${target}
                        LINK_DEPENDS "${glue_files}")
endfunction()

# Binaryen optimises for size here, without the small but slow C library that a link at -Oz takes.
# Propagating constants would move the kernels' vector constants into their loops, where V8 builds
# them anew each time: a sigmoid then takes 2.5 times as long.
string(JOIN "," passes --one-caller-inline-max-function-size=60 --skip-pass=merge-similar-functions
       --skip-pass=precompute-propagate --generate-global-effects --traps-never-happen -Oz)
convkit_add_module(simd128 convkit -Os -sBINARYEN_EXTRA_PASSES=${passes})
convkit_add_module(relaxed convkit_relaxed -Os -sBINARYEN_EXTRA_PASSES=${passes})
# For development: these skip Binaryen, which is most of a link's time, and keep function names.
convkit_add_module(simd128_quick convkit -O1 -sASSERTIONS=0 --profiling-funcs)
convkit_add_module(relaxed_quick convkit_relaxed -O1 -sASSERTIONS=0 --profiling-funcs)

# The test programs are CommonJS, which the repository's package.json would have Node read as modules.
file(WRITE "${PROJECT_BINARY_DIR}/tests/package.json" [[{ "type": "commonjs" }]])
