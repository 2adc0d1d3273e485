// Contexts: their options, their threads, and a pool that the host lends.
#include <algorithm>
#include <thread>

#include "convkit/conv.h"
#include "core/platform.h"
#include "core/worker_pool.h"
#include "support/allocations.h"
#include "support/tensors.h"

namespace convkit::test {
namespace {

/// Starts a thread for each task, the last first.
class HostPool final : public ThreadPool {
 public:
  [[nodiscard]] int threads() const override { return 3; }
  void run(int count, Task task, void* argument) override {
    most_tasks = std::max(most_tasks, count);
    std::vector<std::thread> started(count);
    for (int i = count; i-- > 0;) started[i] = std::thread(task, argument, i);
    for (std::thread& thread : started) thread.join();
  }

  int most_tasks = 0;
};

TEST(Context, ReportsWhatItUses) {
  EXPECT_NE(info().simd, Simd::automatic);
  EXPECT_EQ(info().simd, contexts().back().info().simd);
  EXPECT_TRUE(info().threads >= 1 && info().threads <= 8);
  EXPECT_EQ(Context({.threads = 3}).info().threads, 3);
}

TEST(Context, RefusesWhatItCannotGive) {
  EXPECT_TRUE(fails([] { Context({.threads = -1}); }, {"threads", "-1"}));
  EXPECT_TRUE(fails([] { Context({.threads = 1025}); }, {"threads", "1024"}));
  const Simd other = info().simd == Simd::neon ? Simd::avx2 : Simd::neon;
  EXPECT_TRUE(fails([&] { Context({.simd = other}); }, {to_string(other)}, ErrorCode::unsupported));
}

TEST(Context, SurvivesEachFailedAllocation) {
  EXPECT_GT(fail_each_allocation([] { Context({.threads = 3}); }), 0);
}

TEST(Context, RunsOnTheHostsPool) {
  Random random(1);
  const Tensor x = random_tensor(random, {1, 40, 40, 32});
  const Tensor weight = random_tensor(random, {3, 3, 32, 32});
  for (const int threads : {0, 2, 8}) {
    HostPool pool;
    Context context({.threads = threads, .pool = &pool});
    EXPECT_EQ(context.info().threads, threads == 2 ? 2 : 3);
    EXPECT_TRUE(same_bits(conv(x, weight, {}, context), conv(x, weight)));
    EXPECT_EQ(pool.most_tasks, context.info().threads);
  }
}

TEST(Pools, RunEachTaskOnceWhetherTheirWorkersSpinOrSleep) {
  const std::array<std::unique_ptr<ThreadPool>, 2> pools = {detail::make_worker_pool(3),
                                                            detail::platform::start(3).pool};
  for (const std::unique_ptr<ThreadPool>& pool : pools) {
    std::array<int, 3> runs = {};
    for (int round = 0; round < 200; ++round) {
      if (round % 20 == 0) std::this_thread::sleep_for(std::chrono::microseconds(25 * round));
      const auto count = [](void* counts, int i) noexcept { ++static_cast<int*>(counts)[i]; };
      pool->run(2 + round % 2, count, runs.data());
    }
    EXPECT_EQ(runs, (std::array{200, 200, 100}));
  }
}

}  // namespace
}  // namespace convkit::test
