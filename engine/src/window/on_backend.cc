#include "window/on_backend.h"

#include "window/staging.h"

namespace convkit::detail {
namespace {

/// Other processors than x86-64 have not been measured, so they use the back end.
bool wins(const Engine& engine, bool wins_with_avx2) {
  const Simd simd = engine.info().simd;
  if (simd == Simd::neon || simd == Simd::portable) return true;
  return wins_with_avx2 && simd == Simd::avx2 && engine.backend() != nullptr &&
         engine.backend()->has_fast_avx2_kernels();
}

}  // namespace

const char* backend_lacks(const Engine& engine, DType dtype) {
  if (engine.backend() == nullptr) return "this build has no XNNPACK";
  return dtype == DType::float32 ? nullptr : "it serves float32 alone";
}

// Upstream takes 0.90 to 0.94 of our time on a 1×1 layer that widens few channels. A network does
// better still, since it chains such a layer to the next.
bool backend_is_faster(const Engine& engine, const Filter& filter, const Window& window,
                       bool stands_alone) {
  const bool is_pointwise = window.taps() == 1 && window.in_pixels() == window.out_pixels() &&
                            !window.transposed && filter.groups() == 1;
  const bool widens =
      filter.inputs() >= 16 && filter.inputs() <= 24 && filter.outputs() >= 4 * filter.inputs();
  return wins(engine, stands_alone && is_pointwise && widens && window.out_pixels() >= 49);
}

// Upstream takes 0.86 to 0.92 of our time on these, and 1.0 to 2.3 on most other averages.
bool backend_is_faster(const Engine& engine, const Pooling& pooling, const Window& window,
                       Index channels) {
  const auto is_three = [](const Axis& axis) { return axis.kernel == 3 && axis.stride == 1; };
  return wins(engine, pooling.kind == Pooling::Kind::average && is_three(window.axes[1]) &&
                          is_three(window.axes[2]) && channels >= 192);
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
