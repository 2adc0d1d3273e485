#include "conv/integer_convolution.h"

#include <cmath>

#include "conv/integer_backend.h"
#include "conv/integer_product.h"
#include "core/heartbeat.h"
#include "window/on_backend.h"

namespace convkit::detail {
namespace {

void run_in_floats(Engine& engine, const Direct& direct, const Filter& filter,
                   const IntegerCall& call) {
  const Channelwise* const depthwise = direct.channelwise();
  const auto rows =
      depthwise != nullptr ? row_kernel_for(engine, call.window, filter.groups(), true) : nullptr;
  const Reads reads = rows != nullptr        ? Reads::own_bytes
                      : depthwise != nullptr ? Reads::own_levels
                                             : Reads::all_levels;
  const double terms = mean_taps(call.window) * static_cast<double>(filter.inputs());
  run_on_levels(
      engine, call, reads, static_cast<double>(call.y.size()) * (terms + 8) / 12,
      direct.scratch_bytes(),
      [&](const Image& x, const Image& y, const Tile& tile, Range channels, std::byte* scratch) {
        if (rows == nullptr)
          return direct.run_tile(engine, call.window, x, y, tile, channels, scratch);
        depthwise->convolve_rows(rows, call.window, x, &call.code, y, tile, channels,
                                 lists_in(scratch));
      });
}

}  // namespace

// Float32 holds every whole number up to 2^24, and an input's level is at most 255.
std::unique_ptr<Direct> IntegerConvolution::pack_in_floats(Engine& engine,
                                                           const Window& window) const {
  constexpr float kLargestWeightSum = 0x1p24F / 255;
  const Filter& filter = filter_.filter;
  const bool is_narrow = 2 * filter.outputs() <= gemm_kernels(engine, DType::float32).lanes &&
                         (filter.groups() > 1 || window.taps() > 1);
  if (!is_narrow || settings_.needs_totals) return nullptr;
  const Buffer memory(checked_mul(filter.weight.size(), 4));
  const View levels = View::dense(memory.data(), DType::float32, filter.weight.shape);
  copy_levels(engine, levels, filter_);
  std::vector<float> sums(static_cast<std::size_t>(filter.groups() * filter.outputs()));
  const auto* level = reinterpret_cast<const float*>(memory.data());
  for (Index row = 0; row < levels.size() / filter.outputs(); ++row) {
    float* const own = sums.data() + row / filter.inputs() % filter.groups() * filter.outputs();
    for (Index output = 0; output < filter.outputs(); ++output) {
      own[output] += std::abs(*level++);
      if (own[output] > kLargestWeightSum) return nullptr;
    }
  }
  return pack_direct(engine, {levels}, window);
}

// On a Zen 3, adding pairs reaches 189 Gop/s, int16 148, and int16 with Winograd about 250.
const IntegerKernels& IntegerConvolution::kernels_for(const Engine& engine,
                                                      const Window& window) const {
  if (engine.byte_dot != nullptr) return *engine.byte_dot;
  const auto& words = engine.kernels<IntegerKernels>();
  const Filter& filter = filter_.filter;
  const bool transforms = settings_.algorithm == Algorithm::automatic &&
                          suits_integer_winograd(window, filter.inputs(), filter.outputs());
  const bool adds_pairs =
      words.pairs != nullptr && !transforms && share_of_extra_steps(filter_, words.lanes) < 0.28;
  return adds_pairs ? *words.pairs : words;
}

const IntegerConvolution::Form& IntegerConvolution::form_for(Engine& engine,
                                                             const Window& window) const {
  Form& form = forms_[static_cast<std::size_t>(engine.isa_variant())];
  if (form.is_packed) return form;
  const Heartbeat silence;
  const std::scoped_lock lock(mutex_);
  if (form.is_packed) return form;
  form.direct = pack_in_floats(engine, window);
  if (!form.direct)
    form.panels =
        std::make_unique<IntegerPanels>(engine, kernels_for(engine, window), filter_, window);
  form.is_packed = true;
  return form;
}

const Convolver* IntegerConvolution::backend_for(Engine& engine, const IntegerCall& call) const {
  const Filter& filter = filter_.filter;
  if (engine.backend() == nullptr || !settings_.has_fixed_scales || call.window.transposed ||
      settings_.algorithm != Algorithm::automatic ||
      !(settings_.prefers_xnnpack || backend_is_faster(engine, filter, call.window, false)) ||
      engine.backend()->declines(filter, call.window) != nullptr) {
    return nullptr;
  }
  if (!has_asked_backend_) {
    const Heartbeat silence;
    const std::scoped_lock lock(mutex_);
    if (!has_asked_backend_) on_backend_ = pack_for_backend(engine, filter_, call);
    has_asked_backend_ = true;
  }
  return on_backend_.get();
}

void IntegerConvolution::run(Engine& engine, const IntegerCall& call) const {
  engine.last_was_integer = true;
  if (const Convolver* packed = backend_for(engine, call)) {
    engine.last_algorithm = Algorithm::xnnpack;
    return run_on_backend(engine, *packed, call);
  }
  const Form& form = form_for(engine, call.window);
  engine.last_algorithm = Algorithm::direct;
  if (form.direct) {
    run_in_floats(engine, *form.direct, filter_.filter, call);
  } else if (settings_.algorithm == Algorithm::automatic &&
             wants_integer_winograd(*form.panels, call)) {
    engine.last_algorithm = Algorithm::winograd;
    run_integer_winograd(engine, *form.panels, call);
  } else {
    multiply_integers(engine, *form.panels, call);
  }
}

}  // namespace convkit::detail
