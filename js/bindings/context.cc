// Binds convkit/context.h.
#include "convkit/context.h"

#include "function.h"

namespace convkit::bindings {

CONVKIT_BINDINGS(context) {
  define<&start_context>("init", "threads");
  define("info", [](Context& context) { return context.info(); }, "");
  define("memory", [] { return memory(); }, "");
}

}  // namespace convkit::bindings
