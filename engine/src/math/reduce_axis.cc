#include "math/reduce_axis.h"

#include <algorithm>
#include <cmath>

#include "core/engine.h"
#include "math/staging_buffer.h"

namespace convkit::detail {

const ReduceKernels::ForType& reduce_kernels(const Engine& engine, DType dtype) {
  const auto& kernels = engine.kernels<ReduceKernels>();
  return dtype == DType::float64 ? kernels.float64 : kernels.float32;
}

void reduce_middle_axis(Engine& engine, const View& a, const View& b, const ReduceBlock& block) {
  constexpr Index kMostPieces = 16;
  constexpr Index kLeastElements = 32768;
  const auto& kernels = reduce_kernels(engine, a.dtype);
  const Index outer = a.shape[0];
  const Index length = a.shape[1];
  const Index inner = a.shape[2];
  const bool rows = inner == 1 && a.strides[1] == 1 && b.strides[1] == 1;
  const Index width = std::min<Index>(inner, kReduceColumns);
  const Index blocks = ceil_div(inner, kReduceColumns);
  const Index units = outer * blocks;
  const Index count = outer * inner;
  // Where the results are too few to share among threads, the axis is cut into pieces.
  const Index pieces =
      std::max<Index>(1, std::min(kMostPieces / units, length * width / kLeastElements));
  const Scratch partial(engine, DType::float64, {pieces - 1, 2, count});

  const double cycles = 0.3 * static_cast<double>(length * width) / static_cast<double>(pieces);
  engine.parallel_ranges(pieces * units, cycles + 20, [&](Index begin, Index end) {
    while (begin < end) {
      const Index piece = begin / units;
      const Index item = begin % units / blocks;
      const Index column = begin % blocks * kReduceColumns;
      const Index from = length * piece / pieces;
      const auto span = static_cast<Offset>(length * (piece + 1) / pieces - from);
      const Index items = rows ? std::min(end - begin, outer - item) : 1;
      const Index first = item * inner + column;
      const auto centres = [&](const void* all) -> const void* {
        if (all == nullptr) return nullptr;
        return static_cast<const std::byte*>(all) + first * element_size(a.dtype);
      };
      ReduceBlock part = {block.op,
                          a.at(item * a.strides[0] + from * a.strides[1] + column),
                          b.at(item * b.strides[0] + from * b.strides[1] + column),
                          static_cast<Offset>(a.strides[rows ? 0 : 1]),
                          static_cast<Offset>(b.strides[rows ? 0 : 1]),
                          rows ? static_cast<Offset>(items) : span,
                          rows ? span : static_cast<Offset>(std::min(width, inner - column)),
                          centres(block.a_centres),
                          centres(block.b_centres),
                          {}};
      for (Index t = 0; t < (block.op == ReduceOp::products ? 2 : 1); ++t) {
        double* all =
            piece == 0 ? block.results[t] : partial.as<double>() + (2 * piece - 2 + t) * count;
        part.results[t] = all + first;
      }
      (rows ? kernels.each_row : kernels.each_column)(part);
      begin += items;
    }
  });

  for (Index piece = 1; piece < pieces; ++piece) {
    const double* part = partial.as<double>() + (2 * piece - 2) * count;
    for (Index i = 0; i < count; ++i) {
      double& total = block.results[0][i];
      if (block.op == ReduceOp::sum || block.op == ReduceOp::products) {
        total += part[i];
      } else if (std::isnan(part[i]) ||
                 (block.op == ReduceOp::max ? part[i] > total : part[i] < total)) {
        total = part[i];
      }
      if (block.op == ReduceOp::products) block.results[1][i] += part[count + i];
    }
  }
}

}  // namespace convkit::detail
