# Looks for XNNPACK and pthreadpool, and tries which API they have. If they are usable, sets
# `xnnpack_libraries`, `xnnpack_includes` and `xnnpack_api`; else says why not.

option(CONVKIT_XNNPACK "Use XNNPACK and pthreadpool where they are found" ON)

function(convkit_without_xnnpack reason)
  message(STATUS "convkit: ${reason}; using its own kernels and threads alone")
endfunction()

if(NOT CONVKIT_XNNPACK)
  convkit_without_xnnpack("CONVKIT_XNNPACK is off")
  return()
endif()

set(CONVKIT_XNNPACK_PREFIX "" CACHE PATH "Where XNNPACK and pthreadpool are, in place of the system's")
if(NOT CONVKIT_XNNPACK_PREFIX STREQUAL "${CONVKIT_XNNPACK_SEARCHED}")
  foreach(found XNNPACK_INCLUDE_DIR XNNPACK_LIBRARY PTHREADPOOL_INCLUDE_DIR PTHREADPOOL_LIBRARY)
    unset(CONVKIT_${found} CACHE)
  endforeach()
  set(CONVKIT_XNNPACK_SEARCHED "${CONVKIT_XNNPACK_PREFIX}" CACHE INTERNAL "")
endif()
set(places "")
if(CONVKIT_XNNPACK_PREFIX)
  set(places PATHS "${CONVKIT_XNNPACK_PREFIX}" PATH_SUFFIXES include lib lib64 NO_DEFAULT_PATH)
endif()
find_path(CONVKIT_XNNPACK_INCLUDE_DIR xnnpack.h ${places})
find_library(CONVKIT_XNNPACK_LIBRARY XNNPACK ${places})
find_path(CONVKIT_PTHREADPOOL_INCLUDE_DIR pthreadpool.h ${places})
find_library(CONVKIT_PTHREADPOOL_LIBRARY pthreadpool ${places})
if(NOT (CONVKIT_XNNPACK_INCLUDE_DIR AND CONVKIT_XNNPACK_LIBRARY AND
        CONVKIT_PTHREADPOOL_INCLUDE_DIR AND CONVKIT_PTHREADPOOL_LIBRARY))
  convkit_without_xnnpack("XNNPACK or pthreadpool (libxnnpack-dev, libpthreadpool-dev) not found")
  return()
endif()

set(includes "${CONVKIT_XNNPACK_INCLUDE_DIR}" "${CONVKIT_PTHREADPOOL_INCLUDE_DIR}")
set(libraries "${CONVKIT_XNNPACK_LIBRARY}")
# A static XNNPACK is installed in several parts.
if(CONVKIT_XNNPACK_LIBRARY MATCHES "\\${CMAKE_STATIC_LIBRARY_SUFFIX}$")
  cmake_path(GET CONVKIT_XNNPACK_LIBRARY PARENT_PATH folder)
  foreach(part xnnpack-microkernels-prod microkernels-prod kleidiai cpuinfo)
    unset(part_file)
    find_library(part_file ${part} PATHS "${folder}" NO_DEFAULT_PATH NO_CACHE)
    if(part_file)
      list(APPEND libraries "${part_file}")
    endif()
  endforeach()
endif()
list(APPEND libraries "${CONVKIT_PTHREADPOOL_LIBRARY}")

foreach(year 2022 2024 2026)
  # Not cached, so that an upgrade of the packages is noticed.
  try_compile(CONVKIT_XNNPACK_FITS "${CMAKE_CURRENT_BINARY_DIR}/xnnpack_api"
              "${CMAKE_CURRENT_LIST_DIR}/xnnpack_api.cc" CXX_STANDARD 20
              CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${includes}"
              COMPILE_DEFINITIONS -DCONVKIT_XNNPACK_API=${year}
              LINK_LIBRARIES ${libraries} ${CMAKE_THREAD_LIBS_INIT})
  if(CONVKIT_XNNPACK_FITS)
    message(STATUS "convkit: XNNPACK with the API of ${year}, in ${CONVKIT_XNNPACK_LIBRARY}")
    set(xnnpack_libraries ${libraries})
    set(xnnpack_includes ${includes})
    set(xnnpack_api ${year})
    return()
  endif()
endforeach()
convkit_without_xnnpack("${CONVKIT_XNNPACK_LIBRARY} does not link, or has an unknown API")
