#include "window/on_backend.h"

#include "window/staging.h"

namespace convkit::detail {

const char* backend_lacks(const Engine& engine, DType dtype) {
  if (engine.backend() == nullptr) return "this build has no XNNPACK";
  return dtype == DType::float32 ? nullptr : "it serves float32 alone";
}

// Other processors than x86-64 have not been measured, so they use the back end.
bool backend_is_faster(const Engine& engine, const Filter& /*filter*/, const Window& /*window*/) {
  const Simd simd = engine.info().simd;
  return simd == Simd::neon || simd == Simd::portable;
}

bool backend_is_faster(const Engine& engine, const Pooling& /*pooling*/, const Window& /*window*/) {
  const Simd simd = engine.info().simd;
  return simd == Simd::neon || simd == Simd::portable;
}

void run_on_backend(Engine& engine, const View& x, const View& y, Epilogue epilogue,
                    FunctionRef<void(const View&, const View&)> compute) {
  if (y.size() == 0) return;
  const Staged input(engine, x, x.foreign || !x.is_dense());
  const Staged output(engine, y, y.foreign || !y.is_dense());
  compute(input.load(), output.view());
  if (epilogue) apply_epilogue(engine, epilogue, output.view(), {{}, extent_of(y)}, extent_of(y));
  output.store();
}

}  // namespace convkit::detail
