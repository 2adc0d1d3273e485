# Finds the outside sources that the build needs, or else downloads a pinned release.

include(FetchContent)
if(POLICY CMP0135)
  cmake_policy(SET CMP0135 NEW)
endif()

# Only their files are used, so SOURCE_SUBDIR names a folder without a CMakeLists.txt. The names have
# a prefix, so that a host can still fetch the same projects with their targets.
FetchContent_Declare(convkit_protozero SOURCE_SUBDIR none
  GIT_REPOSITORY https://github.com/mapbox/protozero.git
  GIT_TAG 89a55ad2962cca3adbe8383a4b6d9a8411352ef2) # v1.8.1
FetchContent_Declare(convkit_json SOURCE_SUBDIR none
  URL https://github.com/nlohmann/json/releases/download/v3.11.3/json.tar.xz
  URL_HASH SHA256=d6c65aca6b1ed68e7a182f4757257b107ae403032760ed6ef121c9d55e81757d)
FetchContent_Declare(convkit_googletest SOURCE_SUBDIR none
  GIT_REPOSITORY https://github.com/google/googletest.git
  GIT_TAG b514bdc898e2951020cbdca1304b75f5950d1f59) # v1.15.2

# Sets `result` to the sources of the project `name` above, which Debian has as `package`.
function(convkit_fetch result name package)
  message(STATUS "convkit: ${name} (Debian's ${package}) is not installed; fetching it")
  FetchContent_MakeAvailable(convkit_${name})
  FetchContent_GetProperties(convkit_${name} SOURCE_DIR source)
  set(${result} "${source}" PARENT_SCOPE)
endfunction()

# Puts a header-only library on the private include path. The cache variable `variable`, which is
# CONVKIT_<project>_DIR, names the folder that holds `header`.
function(convkit_find_headers variable header package)
  cmake_path(GET header PARENT_PATH name)
  find_path(${variable} ${header} NO_CMAKE_FIND_ROOT_PATH DOC "The folder that holds ${header}"
            PATHS /usr/include /usr/local/include "${PROJECT_SOURCE_DIR}/node_modules/${name}/include")
  set(folder "${${variable}}")
  if(NOT folder)
    string(REGEX REPLACE "^CONVKIT_(.*)_DIR$" "\\1" project ${variable})
    string(TOLOWER ${project} project)
    convkit_fetch(folder ${project} ${package})
    string(APPEND folder /include)
  endif()
  if(NOT EXISTS "${folder}/${header}")
    message(FATAL_ERROR "${folder} lacks ${header}: install ${package} (Debian), or set ${variable}")
  endif()
  # The headers are copied, because a cross compiler must not see the rest of /usr/include. That is
  # done file by file, because file(COPY) would copy Homebrew's relative links as links.
  file(GLOB_RECURSE files FOLLOW_SYMLINKS RELATIVE "${folder}" "${folder}/${name}/*")
  foreach(file IN LISTS files)
    configure_file("${folder}/${file}" "${PROJECT_BINARY_DIR}/engine/outside/${file}" COPYONLY)
  endforeach()
endfunction()
