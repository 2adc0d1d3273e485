// Marks what a shared build of the library exports.
#pragma once

#if defined(_WIN32) && defined(CONVKIT_SHARED) && defined(CONVKIT_BUILDING)
#define CONVKIT_API __declspec(dllexport)
#elif defined(_WIN32) && defined(CONVKIT_SHARED)
#define CONVKIT_API __declspec(dllimport)
#elif defined(CONVKIT_SHARED)
#define CONVKIT_API __attribute__((visibility("default")))
#else
#define CONVKIT_API
#endif
