# The engine in WebAssembly. Only the kernels are compiled twice, for SIMD128 and relaxed SIMD.

set(abi_flags -pthread -fwasm-exceptions)
add_compile_options(${abi_flags} -msimd128 -Oz -flto -fno-rtti)
# The linker optimises across files, but inlines nothing more: LLVM does not count the clean-up code
# for exceptions, and large frames compress badly. Inlining there costs 7 KB of the download.
# Code that stays in the order of its source compresses better too, by 4 KB.
set(lto_flags -inline-threshold=-20000 -enable-merge-functions -pre-RA-sched=source -disable-machine-licm
              -disable-machine-cse -disable-machine-sink -enable-gvn-sink -enable-gvn-hoist -enable-pre=0
              -enable-load-pre=0)
list(TRANSFORM lto_flags PREPEND -Wl,-mllvm,)

# Most of a file's time goes on headers and on the templates that its neighbours use too, so each
# folder is one translation unit. The default native build has each file alone and no precompiled
# header, and so finds a missing include.
function(convkit_add_objects target)
  add_library(${target} OBJECT ${ARGN})
  convkit_compile_as_engine(${target} 1)
  convkit_precompile(${target})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    string(REGEX REPLACE "^.*/([^/]+)/[^/]+$" "\\1" folder "${source}")
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${folder})
  endforeach()
endfunction()

# Code is built for speed, unless it lies in one of the folders that only check, read and plan.
set(engine "${PROJECT_SOURCE_DIR}/engine/src")
set(cold_folders "/engine/src/(api|autodiff|graph|model|onnx|primitives|train)/")
file(GLOB_RECURSE hot_sources CONFIGURE_DEPENDS "${engine}/*.cc")
set(cold_sources ${hot_sources})
list(FILTER cold_sources INCLUDE REGEX "${cold_folders}")
list(FILTER hot_sources EXCLUDE REGEX "${cold_folders}|/engine/src/kernels/")
convkit_add_objects(convkit_hot ${hot_sources})
convkit_add_objects(convkit_cold ${cold_sources})
target_compile_options(convkit_hot PRIVATE -Os "SHELL:-mllvm -inline-threshold=50")
# Even at -Oz the compiler inlines calls whose own bytes compress better.
set(cold_flags "SHELL:-mllvm -inline-threshold=-10")
target_compile_options(convkit_cold PRIVATE ${cold_flags})
# These define the public classes that a program with RTTI may derive from or catch.
set_source_files_properties("${engine}/core/context.cc" "${engine}/core/fail.cc"
                            PROPERTIES COMPILE_OPTIONS -frtti SKIP_PRECOMPILE_HEADERS ON)

file(GLOB binding_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/js/bindings/*.cc" module/*.cc)
convkit_add_objects(convkit_bindings ${binding_sources})
target_compile_options(convkit_bindings PRIVATE ${cold_flags})
target_include_directories(convkit_bindings PRIVATE module "${PROJECT_SOURCE_DIR}/js/bindings")
# Embind then tells types apart without RTTI.
target_compile_definitions(convkit_bindings PRIVATE EMSCRIPTEN_HAS_UNBOUND_TYPE_NAMES=0)
set_target_properties(convkit_bindings PROPERTIES EXCLUDE_FROM_ALL ON)

# Kernels are vectorised and unrolled by hand. V8 allocates registers in the order of the code, so
# that must stay the source's: LLVM's own order spills within a tile, and its strength reduction
# turns constant offsets into additions. Together that costs a quarter of the speed.
set(kernel_flags -O2 -fno-lto -fno-unroll-loops -fno-vectorize -fno-slp-vectorize
                 "SHELL:-mllvm -pre-RA-sched=source" "SHELL:-mllvm -disable-lsr")

# A library for one instruction set; further arguments are its compiler flags.
function(convkit_add_wasm_library target)
  add_library(${target} STATIC src/json.cc src/platform.cc $<TARGET_OBJECTS:convkit_hot>
              $<TARGET_OBJECTS:convkit_cold>)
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
    -sSTACK_SIZE=1MB -sFILESYSTEM=0 -sAUTO_NATIVE_LIBRARIES=0 -sDYNAMIC_EXECUTION=0 -sPTHREAD_POOL_SIZE=Module.workers
    -sPTHREAD_POOL_DELAY_LOAD -sINCOMING_MODULE_JS_API=instantiateWasm,wasmMemory
    -lembind -sEMBIND_AOT -sEXPORTED_RUNTIME_METHODS=stackSave,stackRestore "--js-library=${glue}/library.js"
    "--js-library=${glue}/unused.js" "--pre-js=${glue}/host.js" "--extern-post-js=${glue}/export.js")
  file(GLOB glue_files "${glue}/*.js")
  set_target_properties(${target} PROPERTIES OUTPUT_NAME engine RUNTIME_OUTPUT_DIRECTORY ${target}
                        LINK_DEPENDS "${glue_files}")
endfunction()

# Binaryen optimises for size here, without the small but slow C library that a link at -Oz takes.
# Functions keep their order, which saves 5 KB of the download; a link at -Os would sort them.
# Propagating constants would move the kernels' vector constants into their loops, where V8 builds
# them anew each time: a sigmoid then takes 2.5 times as long.
string(JOIN "," passes --one-caller-inline-max-function-size=60 --skip-pass=merge-similar-functions
       --skip-pass=precompute-propagate --skip-pass=reorder-functions --generate-global-effects --traps-never-happen -Oz)
convkit_add_module(simd128 convkit -O2 -sBINARYEN_EXTRA_PASSES=${passes})
convkit_add_module(relaxed convkit_relaxed -O2 -sBINARYEN_EXTRA_PASSES=${passes})
# For development: these skip Binaryen, which is most of a link's time, and keep function names.
set(quick -O1 -sASSERTIONS=0 --profiling-funcs -Wl,--lto-O1)
convkit_add_module(simd128_quick convkit ${quick})
convkit_add_module(relaxed_quick convkit_relaxed ${quick})

# The test programs are CommonJS, which the repository's package.json would have Node read as modules.
file(WRITE "${PROJECT_BINARY_DIR}/tests/package.json" [[{ "type": "commonjs" }]])
