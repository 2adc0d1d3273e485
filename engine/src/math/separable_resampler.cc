#include "math/separable_resampler.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <limits>

#include "core/axes.h"
#include "core/copy.h"
#include "core/engine.h"
#include "kernels/resample.h"
#include "math/map.h"
#include "math/pixel_resampler.h"
#include "math/staging_buffer.h"

namespace convkit::detail {
namespace {

std::int32_t table_entry(Index value) {
  if (value > std::numeric_limits<std::int32_t>::max()) {
    fail(ErrorCode::unsupported, "an axis may have at most 2147483647 elements or taps, got {}",
         {value});
  }
  return static_cast<std::int32_t>(value);
}

/// Runs `body(line, first, count, follows)` over the pieces of `lines` lines, on all threads.
/// `follows` says that this thread has just done all of the line before.
void for_each_run(Engine& engine, Index lines, Index pieces, double cycles_each,
                  FunctionRef<void(Index, Index, Index, bool)> body) {
  engine.parallel_ranges(lines * pieces, cycles_each, [&](Index begin, Index end) {
    for (bool follows = false; begin < end;) {
      const Index first = begin % pieces;
      const Index count = std::min(end - begin, pieces - first);
      body(begin / pieces, first, count, follows);
      follows = count == pieces;
      begin += count;
    }
  });
}

/// Runs one pass between two `[outer, size, inner]` views, along the rule's `axis`.
void blend_axis(Engine& engine, const ResamplingRule& rule, std::size_t axis, const View& y,
                const View& x, bool adjoint) {
  const Index pieces = y.shape[1];
  const auto for_each_tap = [&](FunctionRef<void(Index, Index, double)> visit) {
    for (Index j = 0; j < (adjoint ? x : y).shape[1]; ++j) {
      rule.taps(axis, j, [&](Index source, double weight) {
        if (weight != 0) visit(adjoint ? source : j, adjoint ? j : source, weight);
      });
    }
  };
  // A counting sort by piece. The counts stand two places on, so that filling leaves the starts.
  const Scratch bounds(engine, DType::int32, {pieces + 2});
  auto* starts = bounds.as<std::int32_t>();
  std::fill_n(starts, pieces + 2, 0);
  Index taps = 0;
  for_each_tap([&](Index piece, Index, double) {
    table_entry(++taps);
    ++starts[piece + 2];
  });
  for (Index j = 2; j < pieces + 2; ++j) starts[j] += starts[j - 1];
  const Scratch sources(engine, DType::int32, {taps});
  const Scratch weights(engine, y.dtype, {taps});
  const bool wide = y.dtype == DType::float64;
  for_each_tap([&](Index piece, Index source, double weight) {
    const std::int32_t tap = starts[piece + 1]++;
    sources.as<std::int32_t>()[tap] = table_entry(source);
    if (wide) {
      weights.as<double>()[tap] = weight;
    } else {
      weights.as<float>()[tap] = static_cast<float>(weight);
    }
  });

  const auto& kernels = engine.kernels<ResampleKernels>();
  const double cycles = (3 + 0.35 * static_cast<double>(y.shape[2])) * static_cast<double>(taps) /
                        static_cast<double>(pieces);
  for_each_run(engine, y.shape[0], pieces, cycles, [&](Index line, Index first, Index count, bool) {
    (wide ? kernels.blend_float64 : kernels.blend_float32)(
        {y.at(line * y.strides[0] + first * y.strides[1]), x.at(line * x.strides[0]),
         static_cast<Offset>(y.strides[1]), static_cast<Offset>(x.strides[1]),
         static_cast<Offset>(count), static_cast<Offset>(y.shape[2]), starts + first,
         sources.as<std::int32_t>(), weights.view().data});
  });
}

/// Resizes uint8 views in one pass, if they are pictures: at most two axes change, and at most four
/// channels lie inside those. Axis `i` of both is the rule's `order[i]`.
bool resample_as_pixels(Engine& engine, const ResamplingRule& rule, const Dims& order,
                        const View& y, const View& x) {
  const auto changes = [&](std::size_t i) { return rule.axes[static_cast<std::size_t>(order[i])]; };
  std::size_t rank = order.size();
  PixelMapping mapping = {.channel_count = 1};
  if (!changes(rank - 1) && y.shape[rank - 1] <= 4) mapping.channel_count = y.shape[--rank];
  for (std::size_t c = 0; c < 4; ++c) mapping.channels[c].gains[c] = 1;
  Shape from = {1, 1, 1, mapping.channel_count};
  Shape to = from;
  for (std::size_t axis = 2; axis > 0; --axis) {
    PixelAxis& mapped = axis == 2 ? mapping.columns : mapping.rows;
    if (rank > 0) {
      from[axis] = x.shape[--rank];
      to[axis] = y.shape[rank];
      if (changes(rank)) mapped.rule_axis = static_cast<int>(order[rank]);
    }
    mapped.size = to[axis];
  }
  for (; rank > 0; from[0] = to[0] *= y.shape[rank]) {
    if (changes(--rank)) return false;
  }
  const std::optional<View> target = y.reshaped(to);
  const std::optional<View> source = x.reshaped(from);
  if (target && source) PixelResampler(engine, rule, mapping, *target, *source).run(engine);
  return target && source;
}

}  // namespace

void resample_nearest(Engine& engine, const ResamplingRule& rule, const View& y, const View& x) {
  if (y.size() == 0) return;
  // The axes fall into three groups. From the inside out, they are a piece of adjacent elements,
  // the axis of a line, and the rest.
  const Dims order = memory_order(y);
  const auto axis_at = [&](std::size_t i) { return static_cast<std::size_t>(order[i]); };
  std::size_t rank = order.size();
  Index length = 1;
  for (; rank > 0; length *= y.shape[axis_at(--rank)]) {
    const std::size_t axis = axis_at(rank - 1);
    if (rule.axes[axis] || y.strides[axis] != length || x.strides[axis] != length) break;
  }

  View from = x;
  for (std::size_t axis = 0; axis < y.rank(); ++axis) {
    if (y.shape[axis] > 1 || !rule.axes[axis]) continue;
    rule.taps(axis, 0, [&](Index source, double) { from = from.sliced(axis, source, 1); });
  }
  if (rank == 0) return copy(engine, y, from);

  Index entries = 0;
  for (std::size_t i = 0; i < rank; ++i) entries += y.shape[axis_at(i)];
  const Scratch memory(engine, DType::int32, {entries});
  std::array<const std::int32_t*, Dims::kCapacity> sources = {};
  auto* entry = memory.as<std::int32_t>();
  for (std::size_t i = 0; i < rank; ++i) {
    sources[i] = entry;
    for (Index j = 0; j < y.shape[axis_at(i)]; ++j, ++entry) {
      *entry = table_entry(j);
      if (!rule.axes[axis_at(i)]) continue;
      rule.taps(axis_at(i), j, [&](Index source, double) { *entry = table_entry(source); });
    }
  }

  const std::size_t along = axis_at(rank - 1);
  const Index pieces = y.shape[along];
  const Index size = element_size(y.dtype);
  const auto pick = engine.kernels<ResampleKernels>().pick;
  for_each_run(
      engine, y.size() / length / pieces, pieces, 2 + static_cast<double>(length * size) / 16,
      [&](Index line, Index first, Index count, bool follows) {
        Index to = first * y.strides[along];
        Index source = 0;
        // If this line repeats the one before it, this is the distance back to that line.
        Index back = 0;
        for (std::size_t i = rank - 1; i-- > 0;) {
          const Index j = line % y.shape[axis_at(i)];
          line /= y.shape[axis_at(i)];
          to += j * y.strides[axis_at(i)];
          source += sources[i][j] * x.strides[axis_at(i)];
          if (i + 2 == rank && j > 0 && sources[i][j] == sources[i][j - 1])
            back = y.strides[axis_at(i)];
        }
        if (follows && back != 0 && y.strides[along] == length) {
          std::memcpy(y.at(to), y.at(to - back), static_cast<std::size_t>(count * length * size));
          return;
        }
        pick({y.at(to), from.at(source), static_cast<Offset>(y.strides[along] * size),
              static_cast<Offset>(x.strides[along] * size), static_cast<Offset>(count),
              static_cast<Offset>(length * size), nullptr, sources[rank - 1] + first, nullptr});
      });
}

void resample_weighted(Engine& engine, const ResamplingRule& rule, const View& y, const View& x,
                       bool adjoint) {
  if (y.size() == 0) return;
  if (x.size() == 0) return fill(engine, y, 0);
  View extent = y;
  for (std::size_t axis = 0; axis < y.rank(); ++axis) {
    if (rule.axes[axis]) extent.shape[axis] = 2;
  }
  const Dims order = memory_order(extent);
  const View target = y.permuted(order);
  View current = x.permuted(order);

  // Shrinking comes first and growing last, so that the passes along inner axes, which have the
  // shortest pieces, see the least data.
  Dims passes;
  const std::size_t rank = order.size();
  for (std::size_t turn = 0; turn < 2 * rank; ++turn) {
    const std::size_t i = turn < rank ? turn : 2 * rank - 1 - turn;
    if (rule.axes[static_cast<std::size_t>(order[i])] &&
        (target.shape[i] < current.shape[i]) == (turn < rank)) {
      passes.push_back(static_cast<Index>(i));
    }
  }
  if (passes.empty()) return copy(engine, y, x);
  if (y.dtype == DType::uint8 && resample_as_pixels(engine, rule, order, target, current)) return;

  const DType dtype = holding_float_type(y.dtype);
  // Integers take one more step after the last pass, which rounds them to nearest.
  const bool rounds = !is_float(y.dtype);
  std::array<std::optional<Scratch>, Dims::kCapacity> between;
  for (std::size_t pass = 0; pass < passes.size(); ++pass) {
    const auto i = static_cast<std::size_t>(passes[pass]);
    Shape shape = current.shape;
    shape[i] = target.shape[i];
    const View next = pass + 1 == passes.size() && !rounds
                          ? target
                          : between[pass].emplace(engine, dtype, shape).view();
    const StagingBuffer input(engine, StagingBuffer::Use::read, current, dtype,
                              around(current.shape, i), StagingBuffer::Strides::adjacent_last);
    const StagingBuffer output(engine, StagingBuffer::Use::write, next, dtype, around(shape, i),
                               StagingBuffer::Strides::adjacent_last);
    blend_axis(engine, rule, static_cast<std::size_t>(order[i]), output.view(), input.view(),
               adjoint);
    output.commit();
    current = next;
  }
  if (rounds) map(engine, target, ElementOp::round, current);
}

}  // namespace convkit::detail
