// Binds convkit/context.h.
#include "convkit/context.h"

#include "function.h"

namespace convkit::bindings {

CONVKIT_BINDINGS(context) {
  define("init", &start_context, "threads");
  define("info", [](Context& context) { return context.info(); }, "");
  define("memory", [] { return memory(); }, "");
}

}  // namespace convkit::bindings
