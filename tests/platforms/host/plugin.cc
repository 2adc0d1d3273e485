// A plug-in that exports only its entry point.
#include <convkit/convkit.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

namespace ck = convkit;

namespace {

/// The work is large enough for threads.
bool convolves(ck::Context& context) {
  const ck::Tensor x = ck::ones({40, 40, 16}, ck::DType::float32, context);
  const ck::Tensor weight = ck::ones({3, 3, 16, 16}, ck::DType::float32, context);
  const std::vector<float> sums =
      ck::conv(x, weight, {.algorithm = ck::Algorithm::direct}, context).to_vector<float>();
  return std::ranges::count(sums, 3 * 3 * 16) == 38 * 38 * 16;
}

/// It is made before a static convkit's own objects, and so is destroyed after them.
struct LastCall {
  bool is_wanted = false;
  ~LastCall() {
    if (is_wanted && !convolves(ck::default_context())) std::abort();
  }
} last_call;

}  // namespace

#if defined(_WIN32)
#define PLUGIN_EXPORT __declspec(dllexport)
#else
#define PLUGIN_EXPORT __attribute__((visibility("default")))
#endif

extern "C" PLUGIN_EXPORT bool plugin_run(bool on_default_context) {
  ck::Context context({.threads = 3});
  if (!on_default_context) return convolves(context);
  ck::default_context() = context;
  last_call.is_wanted = true;
  return convolves(ck::default_context());
}
