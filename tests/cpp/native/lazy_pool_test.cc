// A context's threads start with the first work that needs them, and end with the context.
#include "lazy_pool.h"

#include <algorithm>
#include <filesystem>

#include "convkit/convkit.h"
#include "core/engine.h"
#include "core/worker_pool.h"
#include "support/allocations.h"
#include "support/tensors.h"

namespace convkit::test {
namespace {

int starts = 0;

TEST(LazyPool, StartsOnceForAllItsRunsAndAgainAfterAStop) {
  starts = 0;
  detail::LazyPool pool(3, [](int threads) { return ++starts, detail::make_worker_pool(threads); });
  EXPECT_EQ(pool.threads(), 3);
  std::array<int, 3> runs = {};
  const auto count = [](void* counts, int i) noexcept { ++static_cast<int*>(counts)[i]; };
  EXPECT_EQ(starts, 0);
  pool.run(3, count, runs.data());
  pool.run(2, count, runs.data());
  EXPECT_EQ(starts, 1);
  pool.stop();
  pool.run(3, count, runs.data());
  EXPECT_EQ(starts, 2);
  EXPECT_EQ(runs, (std::array{3, 3, 2}));
}

struct Layer {
  Random random{1};
  Tensor x = random_tensor(random, {1, 40, 40, 16});
  Tensor weight = random_tensor(random, {3, 3, 16, 16});

  Tensor run(Context& context) const {
    return conv(x, weight, {.algorithm = Algorithm::direct}, context);
  }
};

#if defined(__linux__)
/// Threads of earlier tests may still be leaving the list, so this counts the ones that are new.
class NewThreads {
 public:
  [[nodiscard]] std::size_t count() const {
    std::vector<std::filesystem::path> now = list();
    std::erase_if(now, [&](const auto& id) { return std::ranges::count(old_, id) > 0; });
    return now.size();
  }

 private:
  static std::vector<std::filesystem::path> list() {
    return {std::filesystem::directory_iterator("/proc/self/task"), {}};
  }

  std::vector<std::filesystem::path> old_ = list();
};

TEST(LazyPool, IsNotStartedByAContextOrBySmallCalls) {
  const Layer layer;
  const NewThreads threads;
  Context context({.threads = 4});
  EXPECT_EQ(context.info().threads, 4);
  EXPECT_EQ(zeros({8, 8}, DType::float32, context).to_vector<float>(context).size(), 64U);
  EXPECT_EQ(threads.count(), 0U);
  layer.run(context);
  EXPECT_GE(threads.count(), 3U);
}
#endif

TEST(LazyPool, SurvivesEachFailedAllocationAsItStarts) {
  const Layer layer;
  const auto start = [&] {
    Context context({.threads = 3});
    layer.run(context);
  };
  EXPECT_GT(fail_each_allocation(start), 0);
}

TEST(LazyPool, ARetiredEngineHoldsLessAndStillWorks) {
  const Layer layer;
  Context context({.threads = 3});
  const std::int64_t fresh = allocations().live_bytes;
  layer.run(context);
  EXPECT_GT(allocations().live_bytes, fresh);
  detail::Access::engine(context)->retire();
  EXPECT_EQ(allocations().live_bytes, fresh);
  EXPECT_TRUE(same_bits(layer.run(context), layer.run(default_context())));
}

}  // namespace
}  // namespace convkit::test
