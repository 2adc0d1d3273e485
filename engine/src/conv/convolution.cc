#include "conv/convolution.h"

#include "conv/blocks.h"
#include "conv/direct.h"
#include "conv/weight_budget.h"
#include "conv/winograd.h"
#include "core/heartbeat.h"
#include "window/on_backend.h"
#include "window/staging.h"

namespace convkit::detail {

/// An algorithm, with everything else that its packed weights depend on. It is their cache key.
struct Method {
  Algorithm algorithm;
  Simd simd;
  /// Winograd's points on each axis.
  WinogradPoints points = {};
  /// The size of the packed weights, but for the padding of the direct algorithm's.
  Index bytes = 0;
  bool blocks = false;
  bool rows = false;

  bool operator==(const Method&) const = default;
};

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

Index bytes_of(const Filter& filter) {
  return filter.weight.size() * element_size(compute_type(filter.weight.dtype));
}

Method direct_method(const Engine& engine, const Filter& filter) {
  return {Algorithm::direct, engine.info().simd, {}, bytes_of(filter)};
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
  const auto winograd = [&](const WinogradChoice& choice) {
    return Method{Algorithm::winograd, method.simd, choice.points,
                  static_cast<Index>(choice.bytes)};
  };
  if (algorithm_ == Algorithm::xnnpack) {
    const char* reason = backend_lacks(engine, filter_.weight.dtype);
    if (reason == nullptr) reason = engine.backend()->declines(filter_, window);
    if (reason != nullptr)
      fail(ErrorCode::unsupported, "algorithm 'xnnpack' cannot serve this call: {}", {reason});
    method.algorithm = algorithm_;
    return method;
  }
  if (algorithm_ == Algorithm::winograd) {
    if (const char* reason = winograd_declines(filter_, window)) {
      fail(ErrorCode::unsupported, "algorithm 'winograd' cannot serve this call: {}", {reason});
    }
    return winograd(best_winograd(engine, filter_, window, batch));
  }
  if (algorithm_ == Algorithm::direct) return method;
  const bool is_short = budget_ && budget_->is_short;
  // Winograd is less accurate, so it is chosen only for a large call with a clear estimated gain.
  const double products =
      static_cast<double>(batch * window.out_pixels()) * static_cast<double>(filter_.weight.size());
  if (products > 1e5 && !is_short && winograd_declines(filter_, window) == nullptr) {
    const double most =
        budget_ ? static_cast<double>(budget_->share(method.bytes)) : kMostWinogradBytes;
    WinogradChoice choice =
        best_winograd(engine, filter_, window, batch, std::min(most, kMostWinogradBytes));
    const double modest = std::max(kLargeForm, 2 * static_cast<double>(method.bytes));
    if (budget_ && choice.bytes > modest && modest < most) {
      const WinogradChoice smaller = best_winograd(engine, filter_, window, batch, modest);
      if (choice.cycles > 0.8 * smaller.cycles) choice = smaller;
    }
    if (choice.cycles < 0.9 * direct_cycles(engine, filter_, window, batch))
      return winograd(choice);
  }
  if (prefers_backend(engine, filter_.weight.dtype) &&
      engine.backend()->declines(filter_, window) == nullptr) {
    method.algorithm = Algorithm::xnnpack;
  }
  return method;
}

Algorithm Convolution::algorithm_for(const Engine& engine, const Window& window,
                                     Index batch) const {
  return choose(engine, window, batch).algorithm;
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
  const Filter filter = filter_to_pack(engine, source);
  std::unique_ptr<Convolver> convolver;
  if (method.algorithm == Algorithm::xnnpack) {
    convolver = engine.backend()->pack(filter);
  } else if (method.algorithm == Algorithm::winograd) {
    convolver = pack_winograd(engine, filter, window, method.points);
  } else if (method.blocks) {
    convolver = pack_blocks(engine, filter);
  } else {
    convolver = pack_direct(engine, filter, window, method.rows);
  }

  // Another thread may have packed the same meanwhile.
  const std::scoped_lock lock(mutex);
  form = find(method);
  if (form == nullptr) forms_ = form = new Form{method, forms_};
  if (!form->try_to_use()) {
    if (method.algorithm == Algorithm::xnnpack) form->source = std::move(source);
    form->convolver = std::move(convolver);
    form->users = 1;
  }
  return Lease(form);
}

void Convolution::run(Engine& engine, const Window& window, const View& x, const View& y,
                      Epilogue epilogue) const {
  Method method = choose(engine, window, x.shape[0]);
  if (y.size() == 0) return;
  // The block path needs ready images, because a staged slab could start in the middle of a block.
  method.blocks = method.algorithm == Algorithm::direct && wants_blocks(filter_, window) &&
                  is_ready(x) && is_ready(y);
  method.rows = method.algorithm == Algorithm::direct && wants_rows(engine, filter_, window, x, y);
  Lease form;
  try {
    form = lease(engine, method, window);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory || !budget_ || budget_->is_short.exchange(true)) {
      throw;
    }
    budget_->evict_all();
    return run(engine, window, x, y, epilogue);
  }
  const Convolver& packed = *form->convolver;
  if (method.algorithm == Algorithm::xnnpack) {
    run_on_backend(engine, x, y, epilogue, [&](const View& in, const View& out) {
      packed.run(engine, window, in, out, {});
    });
    return;
  }
  run_staged(engine, window, x, y, epilogue,
             [&](const Window& part, const View& in, const View& out, Epilogue then) {
               packed.run(engine, part, in, out, then);
             });
}

void Convolution::run_then(Engine& engine, const Window& window, const Convolution& pointwise,
                           const View& x, const View& y) const {
  const Algorithm algorithm = algorithm_for(engine, window, x.shape[0]);
  if (y.size() == 0) return;
  const Index middle = filter_.groups() * filter_.outputs();
  const Window identity = identity_window(extent_of(y));
  if (algorithm != Algorithm::direct && algorithm_ != Algorithm::automatic) {
    const DType type = compute_type(y.dtype);
    Shape shape = y.shape;
    shape[4] = middle;
    const Temporary memory(engine, checked_mul(element_count(shape), element_size(type)));
    const View between = View::dense(memory.data(), type, shape);
    run(engine, window, x, between);
    pointwise.run(engine, identity, between, y);
    return;
  }
  const Lease first = lease(engine, direct_method(engine, filter_), window);
  const Lease second = pointwise.lease(engine, direct_method(engine, pointwise.filter_), identity);
  run_staged(engine, window, x, y, {},
             [&](const Window& part, const View& in, const View& out, Epilogue) {
               run_fused(engine, part, static_cast<const Direct&>(*first->convolver),
                         static_cast<const Direct&>(*second->convolver), middle, in, out);
             });
}

}  // namespace convkit::detail
