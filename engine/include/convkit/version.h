// The version of these headers, for C and C++. CMake reads it from here.
#pragma once

#define CONVKIT_VERSION_MAJOR 0
#define CONVKIT_VERSION_MINOR 1
#define CONVKIT_VERSION_PATCH 0

// One number to compare with: version 1.2.3 is 10203.
#define CONVKIT_VERSION \
  (CONVKIT_VERSION_MAJOR * 10000 + CONVKIT_VERSION_MINOR * 100 + CONVKIT_VERSION_PATCH)
