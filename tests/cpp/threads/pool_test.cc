// The thread pools and the scheduler under load. Tasks write plain memory that the caller then
// reads, so ThreadSanitizer reports any hand-over that is not ordered.
#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <cstring>
#include <thread>
#include <vector>

#include "core/engine.h"
#include "core/worker_pool.h"

namespace convkit::test {
namespace {

using detail::Engine;
using detail::Index;

/// Workers sleep after a millisecond, so these pauses find them spinning, dozing off and asleep.
void pause_sometimes(int round) {
  if (round % 10 == 0) std::this_thread::sleep_for(std::chrono::microseconds(10 * round));
}

/// Each task adds its index to its own total, by way of its thread's scratch memory.
void add_indices(const Context& context, std::vector<Index>& totals, int threads) {
  detail::entry("test", context, [&](Engine& engine) {
    engine.parallel(std::ssize(totals), threads, sizeof(Index), [&](Index i, std::byte* scratch) {
      std::memcpy(scratch, &i, sizeof i);
      std::this_thread::yield();
      Index stored = 0;
      std::memcpy(&stored, scratch, sizeof stored);
      totals[static_cast<std::size_t>(i)] += stored;
    });
  });
}

std::vector<Index> multiples(std::size_t count, Index factor) {
  std::vector<Index> values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = static_cast<Index>(i) * factor;
  return values;
}

TEST(WorkerPool, HandsEachJobOverAndBack) {
  const std::unique_ptr<ThreadPool> pool = detail::make_worker_pool(4);
  for (int round = 0; round < 200; ++round) {
    pause_sometimes(round);
    std::array<int, 4> job = {round, round, round, round};
    const auto add_index = [](void* values, int i) noexcept {
      std::this_thread::yield();
      static_cast<int*>(values)[i] += i;
    };
    pool->run(4, add_index, job.data());
    ASSERT_EQ(job, (std::array{round, round + 1, round + 2, round + 3}));
  }
}

TEST(WorkerPool, EndsWhetherItsWorkersStartSpinOrSleep) {
  for (int round = 0; round < 160; round += 5) {
    const std::unique_ptr<ThreadPool> pool = detail::make_worker_pool(3);
    EXPECT_EQ(pool->threads(), 3);
    pause_sometimes(round);
  }
}

TEST(Scheduler, RunsEachTaskOnceWithScratchOfItsOwn) {
  const Context context({.threads = 4});
  std::vector<Index> totals(13);
  for (int round = 0; round < 150; ++round) {
    pause_sometimes(round);
    add_indices(context, totals, 1 + round % 4);
  }
  EXPECT_EQ(totals, multiples(13, 150));
}

TEST(Scheduler, LetsCallersOnOneContextTakeTurns) {
  const Context context({.threads = 3});
  std::vector<Index> totals(7);
  std::array<std::thread, 3> callers;
  for (std::thread& caller : callers) {
    caller = std::thread([&] {
      for (int round = 0; round < 30; ++round) add_indices(context, totals, 3);
    });
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_EQ(totals, multiples(7, 90));
}

}  // namespace
}  // namespace convkit::test
