#include "core/engine.h"

#include <algorithm>

namespace convkit::detail {
namespace {

constexpr int kMaxThreads = 1024;
constexpr int kDefaultThreads = 8;
// Handing work to another thread, and moving the data to its cache, costs a few microseconds.
constexpr double kCyclesForAThread = 30e3;
constexpr Index kSpareBytes = Index{12} << 20;

int variant_for(Simd simd) {
  for (int variant = CONVKIT_ISA_VARIANTS - 1; variant >= 0; --variant) {
    const Simd offered = platform::simd_of_variant(variant);
    if (offered != Simd::automatic && (simd == Simd::automatic || simd == offered)) return variant;
  }
  fail(ErrorCode::unsupported, "simd '{}' is not available in this build on this processor",
       {to_string(simd)});
}

}  // namespace

Engine::Engine(const ContextOptions& options)
    : isa_variant_(variant_for(options.simd)),
      simd_(platform::simd_of_variant(isa_variant_)),
      pool_(options.pool) {
  if (options.threads < 0 || options.threads > kMaxThreads) {
    fail("threads must be from 1 to {}, got {}", {kMaxThreads, options.threads});
  }
  int threads = options.threads;
  if (threads == 0)
    threads = pool_ != nullptr ? kMaxThreads : std::clamp(platform::cores(), 1, kDefaultThreads);
  runtime_ = platform::start(pool_ != nullptr ? 1 : threads);
  if (pool_ == nullptr) pool_ = runtime_.pool.get();
  threads = pool_ != nullptr ? std::clamp(pool_->threads(), 1, threads) : 1;
  workers_ = std::vector<Worker>(static_cast<std::size_t>(threads));
}

int Engine::threads_for(double cycles) const {
  return static_cast<int>(
      std::clamp(cycles / kCyclesForAThread, 1.0, static_cast<double>(workers_.size())));
}

void Engine::parallel(Index count, int threads, Index scratch_bytes,
                      FunctionRef<void(Index, std::byte*)> task) {
  const auto used = static_cast<std::size_t>(std::min<Index>({count, threads, info().threads}));
  // Each thread starts on a range of its own, so that neighbouring tasks, and the same part of
  // consecutive layers, meet in one cache. Then it helps the others.
  for (std::size_t i = 0; i < used; ++i) {
    Worker& worker = workers_[i];
    worker.scratch.reserve(scratch_bytes);
    const auto bound = [&](std::size_t n) {
      return static_cast<std::ptrdiff_t>(count * static_cast<Index>(n) / static_cast<Index>(used));
    };
    worker.next.store(bound(i), std::memory_order_relaxed);
    worker.end = bound(i + 1);
  }
  auto work = [&](std::size_t own) {
    const platform::FloatMode mode(true);
    for (std::size_t i = 0; i < used; ++i) {
      Worker& range = workers_[(own + i) % used];
      while (true) {
        const std::ptrdiff_t next = range.next.fetch_add(1, std::memory_order_relaxed);
        if (next >= range.end) break;
        task(next, workers_[own].scratch.data());
      }
    }
  };
  if (used == 1) work(0);
  if (used <= 1) return;
  pool_->run(
      static_cast<int>(used),
      [](void* argument, int index) noexcept {
        (*static_cast<decltype(work)*>(argument))(static_cast<std::size_t>(index));
      },
      &work);
}

void Engine::parallel_ranges(Index count, double cycles_each,
                             FunctionRef<void(Index, Index)> task) {
  if (count <= 0) return;
  const int threads = threads_for(static_cast<double>(count) * cycles_each);
  const Index length = ceil_div(count, threads == 1 ? 1 : 4 * threads);
  parallel(ceil_div(count, length), threads, 0, [&](Index piece, std::byte*) {
    task(piece * length, std::min(count, (piece + 1) * length));
  });
}

Temporary::Temporary(Engine& engine, Index bytes) : engine_(engine) {
  if (engine.spares_taken_ < engine.spares_.size()) {
    buffer_ = std::move(engine.spares_[engine.spares_taken_]);
  }
  buffer_.reserve(bytes);
  ++engine.spares_taken_;
}

Temporary::~Temporary() {
  const std::size_t place = --engine_.spares_taken_;
  if (place >= engine_.spares_.size() || buffer_.size() > kSpareBytes) return;
  // This one stays, so that repeating the call finds it; those of earlier calls give way.
  Index kept = buffer_.size();
  for (Buffer& spare : engine_.spares_) {
    if (kept + spare.size() > kSpareBytes) spare = Buffer();
    kept += spare.size();
  }
  engine_.spares_[place] = std::move(buffer_);
}

void run_entry(const char* name, const Context& context, FunctionRef<void(Engine&)> body) {
  Engine& engine = *Access::engine(context);
  const std::scoped_lock lock(engine.mutex_);
  const platform::FloatMode mode(false);
  run_named(name, [&] { body(engine); });
}

}  // namespace convkit::detail
