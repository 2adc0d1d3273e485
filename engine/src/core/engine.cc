#include "core/engine.h"

#include <algorithm>
#include <thread>

#include "core/heartbeat.h"
#include "core/small_vector.h"

namespace convkit::detail {
namespace {

constexpr int kMaxThreads = 1024;
constexpr int kDefaultThreads = 8;
// Handing work to another thread, and moving the data to its cache, costs a few microseconds.
constexpr double kCyclesForAThread = 30e3;
// A heartbeat waits for the end of a task, so no range is longer than about 10 ms.
constexpr double kMostCyclesForARange = 30e6;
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
  byte_dot = platform::byte_dot_kernels(isa_variant_);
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
  const auto bound = [&](std::size_t n) {
    return static_cast<std::ptrdiff_t>(count * static_cast<Index>(n) / static_cast<Index>(used));
  };
  const auto assign = [&](std::size_t i, std::ptrdiff_t next) {
    Worker& worker = workers_[i];
    worker.scratch.reserve(scratch_bytes);
    worker.next.store(next, std::memory_order_relaxed);
    worker.end = bound(i + 1);
  };
  for (std::size_t i = 0; i < used; ++i) assign(i, bound(i));
  Heartbeat* const heartbeat = Heartbeat::current();
  auto work = [&](std::size_t own) {
    const platform::FloatMode mode(true);
    for (std::size_t i = 0; i < used; ++i) {
      Worker& range = workers_[(own + i) % used];
      while (true) {
        const std::ptrdiff_t next = range.next.fetch_add(1, std::memory_order_relaxed);
        if (next >= range.end) break;
        task(next, workers_[own].scratch.data());
        if (heartbeat != nullptr && heartbeat->is_due()) return;
      }
    }
  };
  const double start = heartbeat != nullptr ? Heartbeat::now() : 0;
  for (Index left = count; used > 0 && left > 0;) {
    if (used == 1) {
      work(0);
    } else {
      pool_->run(
          static_cast<int>(used),
          [](void* argument, int index) noexcept {
            (*static_cast<decltype(work)*>(argument))(static_cast<std::size_t>(index));
          },
          &work);
    }
    if (heartbeat == nullptr) return;
    // The listener may use this engine, so the ranges are put aside meanwhile.
    SmallVector<std::ptrdiff_t, 32> nexts;
    left = 0;
    for (std::size_t i = 0; i < used; ++i) {
      nexts.push_back(std::min(workers_[i].next.load(), workers_[i].end));
      left += workers_[i].end - nexts[i];
    }
    if (!heartbeat->is_due()) continue;
    heartbeat->beat(start, static_cast<double>(count - left), static_cast<double>(left));
    for (std::size_t i = 0; i < used; ++i) assign(i, nexts[i]);
  }
}

void Engine::reserve_scratch(Index bytes) {
  for (Worker& worker : workers_) worker.scratch.reserve(bytes);
}

void Engine::start_rehearsal() {
  runtime_.backend.reset();
  pace_ = Pace::rehearsing;
}

void Engine::end_rehearsal() {
  const auto enlarge = [](Buffer& buffer) { buffer.reserve_touched(2 * buffer.size() + 4096); };
  enlarge(workers_[0].scratch);
  std::ranges::for_each(spares_, enlarge);
  pace_ = Pace::real_time;
}

std::size_t Engine::thread_of(const std::byte* scratch) const {
  std::size_t thread = 0;
  while (workers_[thread].scratch.data() != scratch) ++thread;
  return thread;
}

void Engine::parallel_ranges(Index count, double cycles_each,
                             FunctionRef<void(Index, Index)> task) {
  if (count <= 0) return;
  const double cycles = static_cast<double>(count) * cycles_each;
  const int threads = threads_for(cycles);
  const auto pieces = static_cast<Index>(std::min(cycles / kMostCyclesForARange, 1e6));
  const Index length = ceil_div(count, std::max<Index>(pieces, threads == 1 ? 1 : 4 * threads));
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
  const bool is_limited = engine_.pace_ == Engine::Pace::usual;
  if (place >= engine_.spares_.size() || (is_limited && buffer_.size() > kSpareBytes)) return;
  // This one stays, so that repeating the call finds it; those of earlier calls give way.
  Index kept = buffer_.size();
  for (Buffer& spare : engine_.spares_) {
    if (is_limited && kept + spare.size() > kSpareBytes) spare = Buffer();
    kept += spare.size();
  }
  engine_.spares_[place] = std::move(buffer_);
}

void run_entry(const char* name, const Context& context, FunctionRef<void(Engine&)> body) {
  Engine& engine = *Access::engine(context);
  std::unique_lock lock(engine.mutex_, std::defer_lock);
  const auto release = [](std::atomic<bool>* is_busy) { *is_busy = false; };
  std::unique_ptr<std::atomic<bool>, decltype(release)> turn;
  if (engine.pace_ != Engine::Pace::usual) {
    while (engine.is_busy_.exchange(true)) std::this_thread::yield();
    turn.reset(&engine.is_busy_);
  } else if (!lock.try_lock()) {
    // Only a context that another thread is using makes a call that could block.
    lock.lock();
  }
  const platform::FloatMode mode(false);
  run_named(name, [&] { body(engine); });
}

}  // namespace convkit::detail
