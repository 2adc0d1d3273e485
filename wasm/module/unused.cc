// Replaces parts of the C and C++ libraries that only word or print a failure, to keep them out of
// the download.
#include <cstddef>
#include <cstdio>
#include <cstdlib>

extern "C" {

/// The default handlers would look up the name of an uncaught exception.
void (*__cxa_terminate_handler)() = std::abort;
void (*__cxa_unexpected_handler)() = std::abort;
void (*__cxa_new_handler)() = nullptr;

/// Nothing is printed, but starting a thread refers to the standard streams.
std::size_t __stdio_write(std::FILE* /*file*/, const unsigned char* /*bytes*/, std::size_t size) {
  return size;
}
}
