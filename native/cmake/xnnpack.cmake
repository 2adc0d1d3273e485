# Looks for XNNPACK and pthreadpool, and tries which API they have. If they are usable, sets
# `xnnpack_libraries`, `xnnpack_includes` and `xnnpack_reshapes`; else says why not.

option(CONVKIT_XNNPACK "Use XNNPACK and pthreadpool where they are found" ON)

function(convkit_without_xnnpack reason)
  message(STATUS "convkit: ${reason}; using its own kernels and threads alone")
endfunction()

if(NOT CONVKIT_XNNPACK)
  convkit_without_xnnpack("CONVKIT_XNNPACK is off")
  return()
endif()

find_path(CONVKIT_XNNPACK_INCLUDE_DIR xnnpack.h)
find_library(CONVKIT_XNNPACK_LIBRARY XNNPACK)
find_path(CONVKIT_PTHREADPOOL_INCLUDE_DIR pthreadpool.h)
find_library(CONVKIT_PTHREADPOOL_LIBRARY pthreadpool)
if(NOT (CONVKIT_XNNPACK_INCLUDE_DIR AND CONVKIT_XNNPACK_LIBRARY AND
        CONVKIT_PTHREADPOOL_INCLUDE_DIR AND CONVKIT_PTHREADPOOL_LIBRARY))
  convkit_without_xnnpack("XNNPACK or pthreadpool (libxnnpack-dev, libpthreadpool-dev) not found")
  return()
endif()

set(includes "${CONVKIT_XNNPACK_INCLUDE_DIR}" "${CONVKIT_PTHREADPOOL_INCLUDE_DIR}")
set(libraries "${CONVKIT_XNNPACK_LIBRARY}" "${CONVKIT_PTHREADPOOL_LIBRARY}")
foreach(reshapes 0 1)
  # Not cached, so that an upgrade of the packages is noticed.
  try_compile(CONVKIT_XNNPACK_FITS "${CMAKE_CURRENT_BINARY_DIR}/xnnpack_api"
              "${CMAKE_CURRENT_LIST_DIR}/xnnpack_api.cc" CXX_STANDARD 20
              CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${includes}"
              COMPILE_DEFINITIONS -DCONVKIT_XNNPACK_RESHAPES=${reshapes}
              LINK_LIBRARIES ${libraries} ${CMAKE_THREAD_LIBS_INIT})
  if(CONVKIT_XNNPACK_FITS)
    set(years 2022 2024)
    list(GET years ${reshapes} year)
    message(STATUS "convkit: XNNPACK with the API of ${year}, in ${CONVKIT_XNNPACK_LIBRARY}")
    set(xnnpack_libraries ${libraries})
    set(xnnpack_includes ${includes})
    set(xnnpack_reshapes ${reshapes})
    return()
  endif()
endforeach()
convkit_without_xnnpack("${CONVKIT_XNNPACK_LIBRARY} does not link, or has an unknown API")
