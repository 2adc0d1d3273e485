// The start of each program that races convkit.
#include <convkit/convkit.h>

#include "contender.h"

namespace bench {

std::string start(int threads) {
  convkit::default_context() = convkit::Context({.threads = threads});
  return convkit::to_string(convkit::info().simd);
}

}  // namespace bench
