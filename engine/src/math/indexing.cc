// Every kind of indexing is one walk over the list's shape, with three sets of strides: the list's,
// the table's, which are 0 along the axes that the indices steer, and those of an array of offsets.
#include "math/indexing.h"

#include <array>
#include <atomic>
#include <cstdlib>

#include "core/axes.h"
#include "core/copy.h"
#include "core/engine.h"
#include "math/staging_buffer.h"

namespace convkit::detail {
namespace {

using Visit = FunctionRef<void(const IndexedPlane&)>;

/// Threads share the innermost axis of a scatter only from this length on, since they would
/// otherwise write to the same cache lines.
constexpr Offset kLongLine = 1024;

/// Turns `indices`, `[positions, coordinates]`, into byte offsets within `table`.
void resolve_offsets(Engine& engine, Offset* offsets, const View& indices, const View& table,
                     std::size_t first_axis) {
  const bool wide = indices.dtype == DType::int64;
  for (Index coordinate = 0; coordinate < indices.shape[1]; ++coordinate) {
    const std::size_t axis = first_axis + static_cast<std::size_t>(coordinate);
    const auto index_at = [&](Index position) {
      return indices.at(position * indices.strides[0] + coordinate * indices.strides[1]);
    };
    const auto resolve = [&](Index begin, Index end) {
      return begin + engine.kernels<IndexingKernels>().resolve(
                         {index_at(begin), wide, static_cast<Offset>(indices.strides[0]),
                          static_cast<Offset>(end - begin), table.shape[axis],
                          static_cast<Offset>(table.strides[axis] * element_size(table.dtype)),
                          offsets + begin, coordinate > 0});
    };
    std::atomic<bool> valid = true;
    engine.parallel_ranges(indices.shape[0], 2, [&](Index begin, Index end) {
      if (resolve(begin, end) < end) valid = false;
    });
    if (valid) continue;
    const std::byte* bad = index_at(resolve(0, indices.shape[0]));
    const Index index =
        wide ? *reinterpret_cast<const Index*>(bad) : *reinterpret_cast<const std::int32_t*>(bad);
    fail("index {} is outside axis {} of {}", {index, axis, table.shape});
  }
}

/// The axes of a gather or scatter, merged where possible, from the innermost to the outermost.
class IndexedWalk {
 public:
  IndexedWalk(const View& list, std::byte* table, const Dims& table_strides, const Offset* offsets,
              const Dims& offset_strides, bool scatters)
      : plane_{list.data, table, offsets, {}, {}, static_cast<Offset>(element_size(list.dtype))},
        scatters_(scatters) {
    for (std::size_t axis = list.rank(); axis-- > 0;) {
      if (list.shape[axis] == 1) continue;
      insert({static_cast<Offset>(list.shape[axis]),
              static_cast<Offset>(list.strides[axis]) * plane_.length,
              static_cast<Offset>(table_strides[axis]) * plane_.length,
              static_cast<Offset>(offset_strides[axis])});
    }
    merge();
  }

  void run(Engine& engine, Index elements, Visit visit) const {
    const std::size_t shared = line_to_share();
    if (shared == rank_) return for_each_plane(visit);
    const Offset count = lines_[shared].count;
    const double cycles =
        (starts_with_run() ? 0.5 : 3) * static_cast<double>(elements) / static_cast<double>(count);
    engine.parallel_ranges(count, cycles, [&](Index begin, Index end) {
      IndexedWalk part = *this;
      advance(part.plane_, lines_[shared], static_cast<Offset>(begin));
      part.lines_[shared].count = static_cast<Offset>(end - begin);
      part.for_each_plane(visit);
    });
  }

 private:
  /// The steered axes of a scatter keep their order, which decides the order of its updates.
  void insert(const IndexedLine& line) {
    std::size_t at = rank_++;
    for (; at > 0 && std::abs(lines_[at - 1].list) > std::abs(line.list); --at) {
      if (scatters_ && line.table == 0 && lines_[at - 1].table == 0) break;
      lines_[at] = lines_[at - 1];
    }
    lines_[at] = line;
  }

  void merge() {
    std::size_t kept = 0;
    for (std::size_t i = 1; i < rank_; ++i) {
      IndexedLine& inner = lines_[kept];
      const IndexedLine& outer = lines_[i];
      const Index count = inner.count;
      if (outer.list == inner.list * count && outer.table == inner.table * count &&
          outer.offsets == inner.offsets * count) {
        inner.count *= outer.count;
      } else {
        lines_[++kept] = outer;
      }
    }
    if (rank_ > 0) rank_ = kept + 1;
    for (std::size_t i = rank_; i < lines_.size(); ++i) lines_[i] = {1, 0, 0, 0};
  }

  /// The outermost line that is not short, or `rank_` if there is none. Parts of a steered line of
  /// a scatter may reach the same element, so such a line is never shared.
  [[nodiscard]] std::size_t line_to_share() const {
    std::size_t best = rank_;
    for (std::size_t i = rank_; i-- > 0;) {
      if (scatters_ && (lines_[i].table == 0 || (i == 0 && lines_[i].count < kLongLine))) continue;
      if (lines_[best].count < 16 && lines_[i].count > lines_[best].count) best = i;
    }
    return best;
  }

  /// Whether the innermost line is adjacent on both sides, and so makes one piece.
  [[nodiscard]] bool starts_with_run() const {
    const IndexedLine& line = lines_[0];
    return line.offsets == 0 && line.list == plane_.length && line.table == plane_.length;
  }

  void for_each_plane(Visit visit) const {
    IndexedPlane plane = plane_;
    const std::size_t first = starts_with_run() ? 1 : 0;
    if (first == 1) plane.length *= lines_[0].count;
    plane.columns = lines_[first];
    plane.rows = lines_[first + 1];
    std::array<Offset, Dims::kCapacity> index = {};
    while (true) {
      visit(plane);
      std::size_t line = first + 2;
      for (; line < rank_ && ++index[line] == lines_[line].count; ++line) {
        advance(plane, lines_[line], 1 - index[line]);
        index[line] = 0;
      }
      if (line >= rank_) return;
      advance(plane, lines_[line], 1);
    }
  }

  static void advance(IndexedPlane& plane, const IndexedLine& line, Offset steps) {
    plane.list += steps * line.list;
    plane.table += steps * line.table;
    plane.offsets += steps * line.offsets;
  }

  IndexedPlane plane_;
  bool scatters_;
  std::array<IndexedLine, Dims::kCapacity + 1> lines_ = {};
  std::size_t rank_ = 0;
};

/// The axis of the list that matches the first axis of the indices.
std::size_t first_position_axis(Indexing indexing) {
  return indexing.kind == Indexing::Kind::slices ? indexing.axis : 0;
}

/// The table's strides along the axes of the list. They are 0 where the indices steer.
Dims unsteered_strides(Indexing indexing, const View& table, std::size_t coordinates,
                       std::size_t list_rank) {
  const Dims after = part(table.strides, indexing.axis + coordinates);
  const Dims steered = repeated(list_rank - indexing.axis - after.size(), 0);
  return joined(joined(part(table.strides, 0, indexing.axis), steered), after);
}

void walk(Engine& engine, Indexing indexing, const View& list, const View& table, View indices,
          bool scatters, Visit visit) {
  const bool tuples = indexing.kind == Indexing::Kind::coordinates;
  const std::size_t index_rank = indices.rank() - (tuples ? 1 : 0);
  const Index coordinates = tuples ? indices.shape.back() : 1;
  // Indices that are broadcast along an axis are resolved once, and can then move whole runs.
  for (std::size_t axis = 0; axis < index_rank; ++axis) {
    if (indices.strides[axis] == 0) indices.shape[axis] = 1;
  }
  const Index positions = indices.size() / coordinates;
  const StagingBuffer flat(engine, StagingBuffer::Use::read, indices,
                           indices.dtype == DType::int32 ? DType::int32 : DType::int64,
                           {positions, coordinates}, StagingBuffer::Strides::any);
  const Temporary memory(engine, checked_mul(positions, sizeof(Offset)));
  auto* offsets = reinterpret_cast<Offset*>(memory.data());
  resolve_offsets(engine, offsets, flat.view(), table, indexing.axis);

  Dims offset_strides = repeated(list.rank(), 0);
  const std::size_t first = first_position_axis(indexing);
  Index stride = 1;
  for (std::size_t axis = index_rank; axis-- > 0; stride *= indices.shape[axis]) {
    if (indices.shape[axis] > 1) offset_strides[first + axis] = stride;
  }
  const Dims table_strides =
      unsteered_strides(indexing, table, static_cast<std::size_t>(coordinates), list.rank());
  IndexedWalk(list, table.data, table_strides, offsets, offset_strides, scatters)
      .run(engine, list.size(), visit);
}

}  // namespace

Shape Indexing::list_shape(const Shape& table, const Shape& indices) const {
  if (kind == Indexing::Kind::slices) {
    return joined(joined(part(table, 0, axis), indices), part(table, axis + 1));
  }
  if (kind == Indexing::Kind::elements) {
    bool fits = indices.size() == table.size();
    for (std::size_t i = 0; fits && i < table.size(); ++i) {
      fits = i == axis || indices[i] <= table[i];
    }
    if (!fits) {
      fail("indices must have the rank of {} and be no larger outside axis {}, got {}",
           {table, axis, indices});
    }
    return indices;
  }
  if (indices.size() <= axis || part(indices, 0, axis) != part(table, 0, axis)) {
    fail("indices must share {} batch axes with {} and have one more, got {}",
         {axis, table, indices});
  }
  const auto most = static_cast<Index>(table.size() - axis);
  if (indices.back() < 1 || indices.back() > most) {
    fail("the last axis of indices must hold 1 to {} coordinates, got {}", {most, indices});
  }
  return joined(part(indices, 0, indices.size() - 1),
                part(table, axis + static_cast<std::size_t>(indices.back())));
}

std::optional<EvenIndices> EvenIndices::find(Engine& engine, Indexing indexing, const Shape& table,
                                             const View& indices) {
  // Indices that are broadcast may be far more than their memory holds.
  if (indices.size() == 0 || overlaps_itself(indices)) return std::nullopt;
  const bool tuples = indexing.kind == Indexing::Kind::coordinates;
  const Index coordinates = tuples ? indices.shape.back() : 1;
  const Shape positions = part(indices.shape, 0, indices.rank() - (tuples ? 1 : 0));
  const Index count = indices.size() / coordinates;
  const Scratch dense(engine, DType::int64, indices.shape);
  copy(engine, dense.view(), indices);
  EvenIndices even;
  even.indexing_ = indexing;
  for (std::size_t c = 0; c < static_cast<std::size_t>(coordinates); ++c) {
    const Index size = table[indexing.axis + c];
    const auto at = [&](Index position) -> Index {
      const Index index = dense.as<Index>()[position * coordinates + static_cast<Index>(c)];
      return index < -size || index >= size ? -1 : index < 0 ? index + size : index;
    };
    if (at(0) < 0) return std::nullopt;
    even.origin_.push_back(at(0));
    Dims& steps = even.steps_[c] = repeated(positions.size(), 0);
    // Each axis, from the last, repeats the block of positions before it, shifted by one step.
    Index block = 1;
    for (std::size_t axis = positions.size(); axis-- > 0 && block < count;
         block *= positions[axis]) {
      if (positions[axis] > 1) steps[axis] = at(block) - at(0);
      for (Index i = block; i < block * positions[axis]; ++i) {
        if (at(i) < 0 || at(i) - at(i - block) != steps[axis]) return std::nullopt;
      }
    }
  }
  return even;
}

View EvenIndices::list_in(const View& table, const Shape& list) const {
  View view = table;
  view.shape = list;
  view.strides = unsteered_strides(indexing_, table, origin_.size(), list.size());
  for (std::size_t c = 0; c < origin_.size(); ++c) {
    const Index stride = table.strides[indexing_.axis + c];
    view.data = view.at(origin_[c] * stride);
    for (std::size_t axis = 0; axis < steps_[c].size(); ++axis) {
      view.strides[first_position_axis(indexing_) + axis] += steps_[c][axis] * stride;
    }
  }
  return view;
}

void gather(Engine& engine, Indexing indexing, const View& y, const View& x, const View& indices) {
  if (y.size() == 0) return;
  walk(engine, indexing, y, x, indices, false,
       [&](const IndexedPlane& plane) { engine.kernels<IndexingKernels>().move(plane, false); });
}

void scatter(Engine& engine, Indexing indexing, ScatterReduction reduction, const View& y,
             const View& indices, const View& updates) {
  if (updates.size() == 0) return;
  const bool reduces = reduction != ScatterReduction::none;
  const DType dtype = !reduces ? y.dtype : is_float(y.dtype) ? compute_type(y.dtype) : DType::int64;
  const StagingBuffer table(engine, StagingBuffer::Use::read, y, dtype, y.shape,
                            StagingBuffer::Strides::any);
  const StagingBuffer list(engine, StagingBuffer::Use::read, updates, dtype, updates.shape,
                           StagingBuffer::Strides::any);
  const auto& kernels = engine.kernels<IndexingKernels>();
  const auto reduce = dtype == DType::float32   ? kernels.reduce_float32
                      : dtype == DType::float64 ? kernels.reduce_float64
                                                : kernels.reduce_int64;
  walk(engine, indexing, list.view(), table.view(), indices, true, [&](const IndexedPlane& plane) {
    if (reduces) return reduce(plane, reduction);
    kernels.move(plane, true);
  });
  table.commit();
}

}  // namespace convkit::detail
