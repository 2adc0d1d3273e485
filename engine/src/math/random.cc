#include "math/random.h"

#include <algorithm>
#include <array>

#include "core/copy.h"
#include "core/engine.h"
#include "kernels/training.h"

namespace convkit::detail {
namespace {

/// Calls `fill` for each block of `length` elements of `y`, with the part that the block covers.
void for_each_block(Engine& engine, const View& y, Index length, std::uint64_t seed,
                    RandomStream stream, FunctionRef<void(const RandomBlock&, const View&)> fill) {
  const Index size = y.size();
  const View flat = View::dense(y.data, y.dtype, {size});
  engine.parallel_ranges(ceil_div(size, length), 20 * kRandomBlock, [&](Index begin, Index end) {
    for (Index block = begin; block < end; ++block) {
      const Index counter = block * kRandomBlock + (static_cast<Index>(stream) << 60);
      fill({seed, static_cast<std::uint64_t>(counter)},
           flat.sliced(0, block * length, std::min(length, size - block * length)));
    }
  });
}

}  // namespace

void draw(Engine& engine, const View& y, std::uint64_t seed, const Distribution& how) {
  const auto& kernels = engine.kernels<TrainingKernels>();
  for_each_block(engine, y, kRandomBlock, seed, how.stream,
                 [&](const RandomBlock& block, const View& part) {
                   std::array<double, kRandomBlock> drawn;
                   if (how.stream == RandomStream::normal) {
                     kernels.normal(block, how.offset, how.scale, drawn.data());
                   } else {
                     kernels.uniform(block, how.offset, how.scale, drawn.data());
                     for (double& value : drawn)
                       value = std::min(std::max(value, how.least), how.most);
                   }
                   copy_here(engine, part, View::dense(drawn.data(), DType::float64, part.shape));
                 });
}

void draw_survivors(Engine& engine, const View& mask, std::uint64_t seed, double p) {
  const auto threshold = static_cast<std::uint32_t>(std::min(p * 0x1p32, 0x1p32 - 1));
  const auto& kernels = engine.kernels<TrainingKernels>();
  constexpr int kLength = 2 * kRandomBlock;
  for_each_block(engine, mask, kLength, seed, RandomStream::dropout,
                 [&](const RandomBlock& block, const View& part) {
                   std::array<std::uint8_t, kLength> drawn;
                   kernels.survivors(block, threshold, drawn.data());
                   std::copy_n(drawn.data(), part.shape[0],
                               reinterpret_cast<std::uint8_t*>(part.data));
                 });
}

}  // namespace convkit::detail
