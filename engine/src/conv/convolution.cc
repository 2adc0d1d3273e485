#include "conv/convolution.h"

#include "conv/blocks.h"
#include "conv/direct.h"
#include "conv/fourier.h"
#include "conv/guard.h"
#include "conv/panels.h"
#include "conv/volumes.h"
#include "conv/weight_budget.h"
#include "conv/winograd.h"
#include "core/copy.h"
#include "core/heartbeat.h"
#include "window/on_backend.h"
#include "window/staging.h"

namespace convkit::detail {

using Variant = Method::Variant;

/// The weights as one method needs them.
struct Convolution::Form {
  static constexpr int kEvicted = -1;

  Method method;
  Form* next;
  /// The number of leases, or `kEvicted`.
  std::atomic<int> users = kEvicted;
  /// The back end packs as it runs, so it needs what `filter_to_pack` has computed.
  Buffer source = {};
  std::unique_ptr<Convolver> convolver = nullptr;
  /// For a guarded transform: whether the weights are finite, and `input_like_bias`.
  bool is_finite = true;
  double least_input = 0;

  bool try_to_use() {
    int count = users.load();
    while (count != kEvicted && !users.compare_exchange_weak(count, count + 1)) {
    }
    return count != kEvicted;
  }
};

void Convolution::Release::operator()(Form* form) const { --form->users; }

namespace {

/// A form that is larger than this, and than twice the weights, has to save a fifth of the time.
constexpr double kLargeForm = 16e6;
/// The limit on the transformed weights where 'fft' is asked for by name.
constexpr double kLargestSpectra = 5e8;

/// Up to this size, weights are packed for the direct algorithm along with a guarded transform, so
/// that no input can make a real-time call allocate. Larger ones wait until an output is in doubt.
constexpr Index kLargestStandby = Index{1} << 20;

Index bytes_of(const Filter& filter) {
  return filter.weight.size() * element_size(compute_type(filter.weight.dtype));
}

Method direct_method(const Engine& engine, const Filter& filter) {
  return {Algorithm::direct, engine.info().simd, {}, bytes_of(filter)};
}

Method method_of(const Engine& engine, Algorithm algorithm, const TransformChoice& choice) {
  return {algorithm, engine.info().simd, choice.sizes, static_cast<Index>(choice.bytes)};
}

/// An algorithm that was asked for by name runs as it is.
bool is_guarded(Algorithm asked, const Method& method, const Window& window) {
  return asked == Algorithm::automatic && window.taps() > 1 &&
         (method.algorithm == Algorithm::winograd || method.algorithm == Algorithm::fft);
}

void refuse_for(const char* reason, const char* algorithm) {
  if (reason == nullptr) return;
  fail(ErrorCode::unsupported, "algorithm '{}' cannot serve this call: {}", {algorithm, reason});
}

}  // namespace

Convolution::Convolution(const Filter& filter, Algorithm algorithm,
                         std::shared_ptr<WeightBudget> budget)
    : filter_(filter), algorithm_(algorithm), budget_(std::move(budget)) {
  if (!budget_) return;
  const std::scoped_lock lock(budget_->mutex_);
  budget_->members_.push_back(this);
}

Convolution::~Convolution() {
  if (budget_) {
    const std::scoped_lock lock(budget_->mutex_);
    std::erase(budget_->members_, this);
  }
  for (const Form* form = forms_; form != nullptr;) delete std::exchange(form, form->next);
}

Method Convolution::choose(const Engine& engine, const Window& window, Index batch) const {
  Method method = direct_method(engine, filter_);
  switch (algorithm_) {
    case Algorithm::automatic:
      return choose_automatically(engine, window, batch);
    case Algorithm::direct:
      break;
    case Algorithm::winograd:
      refuse_for(winograd_declines(filter_, window), "winograd");
      return method_of(engine, algorithm_, best_winograd(engine, filter_, window, batch));
    case Algorithm::xnnpack:
      refuse_for(backend_lacks(engine, filter_.weight.dtype), "xnnpack");
      refuse_for(engine.backend()->declines(filter_, window), "xnnpack");
      method.algorithm = algorithm_;
      break;
    case Algorithm::fft: {
      refuse_for(fft_declines(window), "fft");
      const TransformChoice choice = best_fft(engine, filter_, window, batch, kLargestSpectra,
                                              compute_type(filter_.weight.dtype));
      if (choice.bytes > kLargestSpectra) refuse_for("its weights would take over 500 MB", "fft");
      return method_of(engine, algorithm_, choice);
    }
  }
  return method;
}

FilterKind Convolution::kind(const Engine& engine) const {
  if (kind_ < 0) kind_ = static_cast<int>(kind_of(engine, filter_));
  return static_cast<FilterKind>(kind_.load());
}

// The transforms are less accurate, so they are chosen only for a large call with a clear estimated
// gain. Fourier's spreads its rounding errors over a whole tile, and must promise twice the speed.
// Winograd serves only learnt filters. The FFT keeps a counting filter exact by working in float64.
Method Convolution::choose_automatically(const Engine& engine, const Window& window,
                                         Index batch) const {
  Method method = direct_method(engine, filter_);
  const auto backend_serves = [&] {
    return backend_lacks(engine, filter_.weight.dtype) == nullptr &&
           engine.backend()->declines(filter_, window) == nullptr;
  };
  if (prefers_xnnpack && backend_serves()) {
    method.algorithm = Algorithm::xnnpack;
    return method;
  }
  const double products =
      static_cast<double>(batch * window.out_pixels()) * static_cast<double>(filter_.weight.size());
  if (products > 1e5 && window.taps() > 1 && !wants_blocks(filter_, window) &&
      !(budget_ && budget_->is_short)) {
    const double most = std::min(
        budget_ ? static_cast<double>(budget_->share(method.bytes)) : kMostTransformedBytes,
        kMostTransformedBytes);
    double cycles = direct_cycles(engine, filter_, window, batch);
    if (winograd_declines(filter_, window) == nullptr && reaches_input_everywhere(window)) {
      TransformChoice choice = best_winograd(engine, filter_, window, batch, most);
      const double modest = std::max(kLargeForm, 2 * static_cast<double>(method.bytes));
      if (budget_ && choice.bytes > modest && modest < most) {
        const TransformChoice smaller = best_winograd(engine, filter_, window, batch, modest);
        if (choice.cycles > 0.8 * smaller.cycles) choice = smaller;
      }
      if (choice.cycles < 0.9 * cycles && kind(engine) == FilterKind::learnt) {
        cycles = choice.cycles;
        method = method_of(engine, Algorithm::winograd, choice);
      }
    }
    if (window.taps() >= 64 && fft_declines(window) == nullptr) {
      const DType own = compute_type(filter_.weight.dtype);
      const bool counts = kind(engine) == FilterKind::counting;
      const TransformChoice choice =
          best_fft(engine, filter_, window, batch, most, counts ? DType::float64 : own);
      if (2 * choice.cycles < cycles && (!counts || own != DType::float64)) {
        method = method_of(engine, Algorithm::fft, choice);
        if (counts) method.variant = Variant::in_float64;
      }
    }
  }
  const bool is_prepared_alone = !budget_ && !runs_once;
  if (method.algorithm == Algorithm::direct &&
      backend_is_faster(engine, filter_, window, is_prepared_alone) && backend_serves()) {
    method.algorithm = Algorithm::xnnpack;
  }
  return method;
}

bool Convolution::keeps_planes(const Engine& engine, const Window& window) const {
  return algorithm_ == Algorithm::automatic && wants_planes(filter_, window) &&
         (window.taps() == 1 || kind(engine) == FilterKind::learnt);
}

Filter Convolution::filter_to_pack(Engine& /*engine*/, Buffer& /*memory*/) const { return filter_; }

Convolution::Form* Convolution::find(const Method& method) const {
  Form* form = forms_;
  while (form != nullptr && form->method != method) form = form->next;
  return form;
}

void Convolution::evict_down_to(Index bytes) const {
  for (Form* form = forms_; form != nullptr; form = form->next) {
    if (!form->convolver) continue;
    int idle = 0;
    if (form->method.bytes > bytes && form->users.compare_exchange_strong(idle, Form::kEvicted)) {
      form->convolver.reset();
      form->source = Buffer();
    } else {
      bytes -= form->method.bytes;
    }
  }
}

Convolution::Lease Convolution::lease(Engine& engine, const Method& method,
                                      const Window& window) const {
  Form* form = find(method);
  if (form != nullptr && form->try_to_use()) return Lease(form);

  std::mutex& mutex = budget_ ? budget_->mutex_ : mutex_;
  if (budget_) {
    const std::scoped_lock lock(mutex);
    evict_down_to(budget_->share(bytes_of(filter_)) - method.bytes);
  }
  const Heartbeat silence;  // `run` would take a listener's error for a failure to pack.
  Buffer source;
  Filter filter = filter_to_pack(engine, source);
  if (!runs_once) filter.weight = without_denormals(engine, filter.weight, source);
  std::unique_ptr<Convolver> convolver;
  if (method.algorithm == Algorithm::xnnpack) {
    // The back end multiplies the weights by its padding, and 0 times infinity is NaN.
    convolver = all_finite(engine, filter.weight) ? engine.backend()->pack(filter)
                                                  : pack_direct(engine, filter, window, false);
  } else if (method.variant == Variant::planes) {
    convolver = pack_planes(engine, filter, window, method.sizes);
  } else if (method.algorithm == Algorithm::winograd) {
    convolver = pack_winograd(engine, filter, window, method.sizes);
  } else if (method.algorithm == Algorithm::fft) {
    const bool is_wide = method.variant == Variant::in_float64;
    convolver = pack_fft(engine, filter, window, method.sizes,
                         is_wide ? DType::float64 : compute_type(filter.weight.dtype));
  } else if (method.variant == Variant::blocks) {
    convolver = pack_blocks(engine, filter, window);
  } else {
    convolver = pack_direct(engine, filter, window, method.variant == Variant::rows);
  }

  const bool has_guard = is_guarded(algorithm_, method, window);
  const bool is_finite = !has_guard || all_finite(engine, filter.weight);
  const bool has_floor = has_guard && method.algorithm == Algorithm::winograd;
  const double least_input = has_floor ? input_like_bias(engine, filter) : 0;

  // Another thread may have packed the same meanwhile.
  const std::scoped_lock lock(mutex);
  form = find(method);
  if (form == nullptr) forms_ = form = new Form{method, forms_};
  if (!form->try_to_use()) {
    if (method.algorithm == Algorithm::xnnpack) form->source = std::move(source);
    form->convolver = std::move(convolver);
    form->is_finite = is_finite;
    form->least_input = least_input;
    form->users = 1;
  }
  return Lease(form);
}

void Convolution::run(Engine& engine, const Window& window, const View& x, const View& y,
                      Epilogue epilogue, const Method* chosen) const {
  const bool is_settled =
      chosen != nullptr && chosen->simd == engine.info().simd && !(budget_ && budget_->is_short);
  Method method = is_settled ? *chosen : choose(engine, window, x.shape[0]);
  if (y.size() == 0) return;
  if (!epilogue && is_planar(x) && is_planar(y) && keeps_planes(engine, window)) {
    method = {Algorithm::winograd, method.simd, points_for_planes(window), 0, Variant::planes};
  } else if (method.algorithm == Algorithm::direct) {
    if (wants_blocks(filter_, window)) {
      method.variant = Variant::blocks;
    } else if (wants_rows(engine, filter_, window, x, y)) {
      method.variant = Variant::rows;
    }
  }
  Lease form;
  Lease standby;
  if (engine.pace() != Engine::Pace::usual) {
    // The direct algorithm serves the sizes that the rehearsal has packed nothing for.
    standby = lease(engine, direct_method(engine, filter_), window);
    engine.reserve_scratch(static_cast<const Direct&>(*standby->convolver).scratch_bytes());
    const Form* packed = find(method);
    const bool is_missing = packed == nullptr || packed->users == Form::kEvicted;
    if (is_missing && engine.pace() == Engine::Pace::real_time) method = standby->method;
  }
  try {
    form = lease(engine, method, window);
    if (!form->is_finite) form = lease(engine, method = direct_method(engine, filter_), window);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory || !budget_ || budget_->is_short.exchange(true)) {
      throw;
    }
    budget_->evict_all();
    return run(engine, window, x, y, epilogue);
  }
  engine.last_algorithm = method.algorithm;
  const Convolver& packed = *form->convolver;
  if (method.algorithm == Algorithm::xnnpack) {
    run_on_backend(engine, x, y, epilogue, [&](const View& in, const View& out) {
      packed.run(engine, window, in, out, {});
    });
    return;
  }
  const auto compute = [&](const Window& part, const View& in, const View& out, Epilogue then) {
    if (is_guarded(algorithm_, method, part))
      return run_guarded(engine, *form, part, in, out, then);
    packed.run(engine, part, in, out, then);
  };
  if (method.variant == Variant::planes || (method.algorithm == Algorithm::fft && !epilogue))
    return compute(window, x, y, {});
  run_staged(engine, window, x, y, epilogue, compute);
}

void Convolution::run_guarded(Engine& engine, const Form& form, const Window& window, const View& x,
                              const View& y, Epilogue epilogue) const {
  Lease direct;
  const Index bytes = bytes_of(filter_);
  const bool has_room = !budget_ || form.method.bytes + bytes <= budget_->share(bytes);
  if (!runs_once && bytes <= kLargestStandby && has_room) {
    direct = lease(engine, direct_method(engine, filter_), window);
    engine.reserve_scratch(static_cast<const Direct&>(*direct->convolver).scratch_bytes());
  }
  Guard guard(engine, y, kind(engine), form.least_input);
  static_cast<const Transform&>(*form.convolver)
      .run_guarded(engine, window, x, y, epilogue, &guard);
  guard.take_doubts([&](const Tile& tile) {
    if (!direct) direct = lease(engine, direct_method(engine, filter_), window);
    const Slab slab = slab_for(window, tile);
    const View outputs = crop(y, tile);
    run_staged(engine, slab.window, crop(x, slab.in), outputs, {},
               [&](const Window& part, const View& in, const View& out, Epilogue /*none*/) {
                 direct->convolver->run(engine, part, in, out, {});
               });
    if (epilogue) apply_epilogue(engine, epilogue, outputs, tile, extent_of(y));
  });
}

void Convolution::run_then(Engine& engine, const Window& window, const Convolution& pointwise,
                           const View& x, const View& y) const {
  const Algorithm algorithm = choose(engine, window, x.shape[0]).algorithm;
  if (y.size() == 0) return;
  const Index middle = filter_.groups() * filter_.outputs();
  const bool is_direct = algorithm == Algorithm::direct || algorithm_ == Algorithm::automatic;
  const bool is_chain = is_direct && is_tileable(engine, filter_, window) &&
                        is_tileable(engine, pointwise.filter_, {});
  const Index between_bytes = is_chain ? 0 : middle * element_size(compute_type(y.dtype));
  for_each_slab(
      window, x.shape[0], staged_bytes(x), staged_bytes(y) + between_bytes, [&](const Slab& slab) {
        const View x_part = crop(x, slab.in);
        const View y_part = crop(y, slab.out);
        const Window identity = identity_window(slab.out.count);
        const Staged input(engine, x_part);
        const Staged output(engine, y_part);
        if (is_chain) {
          const std::array convolutions = {this, &pointwise};
          const std::array<Link, 2> links = {{{slab.window, middle}, {identity, y.shape[4]}}};
          run_linked(engine, convolutions.data(), links, input.load(), output.view());
        } else {
          const auto [n, d, h, w] = slab.out.count;
          const Temporary memory(engine, checked_mul(product(slab.out.count), between_bytes));
          const View between =
              View::dense(memory.data(), output.view().dtype, {n, d, h, w, middle});
          run(engine, slab.window, input.load(), between);
          pointwise.run(engine, identity, between, output.view());
        }
        output.store();
      });
}

void Convolution::run_linked(Engine& engine, const Convolution* const* convolutions,
                             std::span<const Link> links, const View& x, const View& y) {
  std::array<Lease, kMostLinks> forms;
  double cycles = 0;
  for (std::size_t i = 0; i < links.size(); ++i) {
    const Convolution& each = *convolutions[i];
    forms[i] = each.lease(engine, direct_method(engine, each.filter_), links[i].window);
    cycles += static_cast<double>(y.shape[0] * links[i].window.out_pixels()) *
              static_cast<double>(each.filter_.weight.size() + 8 * links[i].channels) / 12;
  }
  run_chain(
      engine, links, x, y, cycles, kListsBytes,
      [&](std::size_t i, const Image& in, const Image& out, const Tile& tile, std::byte* scratch) {
        static_cast<const Direct&>(*forms[i]->convolver)
            .run_tile(engine, links[i].window, in, out, tile, {0, links[i].channels}, scratch);
      });
}

}  // namespace convkit::detail
