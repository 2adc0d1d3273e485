// A thread that cannot start calls `std::__throw_system_error`, which would bring the messages of
// errno into the download. The linker's `--wrap` sends that call here.
#include <stdexcept>

extern "C" [[noreturn]] void __wrap__ZNSt3__220__throw_system_errorEiPKc(int /*code*/,
                                                                         const char* what) {
  throw std::runtime_error(what);
}
