#include "kernels/indexing.h"

#include "kernels/vec.h"

namespace convkit::detail {
namespace {

template <class T>
Offset resolve_as(const IndexRun& given) {
  const IndexRun run = given;
  const auto* indices = reinterpret_cast<const T*>(run.indices);
  const auto size = static_cast<std::uint64_t>(run.size);
  for (Offset i = 0; i < run.count; ++i, indices += run.step) {
    auto index = static_cast<std::uint64_t>(std::int64_t{*indices});
    if (__builtin_expect(index >= size, 0)) {
      index += size;
      if (*indices >= 0 || index >= size) return i;
    }
    const Offset offset = static_cast<Offset>(index) * run.stride;
    run.offsets[i] = __builtin_expect(run.accumulate, 0) ? run.offsets[i] + offset : offset;
  }
  return run.count;
}

Offset resolve(const IndexRun& run) {
  return run.wide ? resolve_as<std::int64_t>(run) : resolve_as<std::int32_t>(run);
}

template <class Visit>
CONVKIT_INLINE void for_each_piece(const IndexedPlane& given, Visit visit) {
  const IndexedPlane plane = given;
  for (Offset row = 0; row < plane.rows.count; ++row) {
    std::byte* list = plane.list + row * plane.rows.list;
    std::byte* table = plane.table + row * plane.rows.table;
    const Offset* offsets = plane.offsets + row * plane.rows.offsets;
    for (Offset i = 0; i < plane.columns.count; ++i) {
      visit(list + i * plane.columns.list,
            table + i * plane.columns.table + offsets[i * plane.columns.offsets]);
    }
  }
}

/// A piece is covered by the widest move that fits it, the last one overlapping its neighbour.
template <int Bytes>
void move(const IndexedPlane& plane, bool scatter) {
  if constexpr (Bytes > 1) {
    if (plane.length < Bytes) return move<Bytes / 2>(plane, scatter);
  }
  const Offset last = plane.length - Bytes;
  if constexpr (Bytes == 4) {
    if (last == 0 && !scatter)
      return for_each_piece(
          plane, [](std::byte* list, std::byte* table) { __builtin_memcpy(list, table, 4); });
  }
  for_each_piece(plane, [=](std::byte* list, std::byte* table) {
    std::byte* to = scatter ? table : list;
    const std::byte* from = scatter ? list : table;
    for (Offset i = 0; i < last; i += Bytes) {
      __builtin_memcpy(to + i, from + i, Bytes);
      if constexpr (Bytes < isa::kVectorBytes) break;
    }
    __builtin_memcpy(to + last, from + last, Bytes);
  });
}

template <class V>
CONVKIT_INLINE V combine(ScatterReduction reduction, V a, V b) {
  if constexpr (std::is_integral_v<V>) {
    const auto x = static_cast<std::uint64_t>(a);
    const auto y = static_cast<std::uint64_t>(b);
    if (reduction == ScatterReduction::add) return static_cast<V>(x + y);
    if (reduction == ScatterReduction::mul) return static_cast<V>(x * y);
    return reduction == ScatterReduction::max ? max(a, b) : min(a, b);
  } else {
    if (reduction == ScatterReduction::add) return a + b;
    if (reduction == ScatterReduction::mul) return a * b;
    return reduction == ScatterReduction::max ? max_or_nan(a, b) : -max_or_nan(-a, -b);
  }
}

template <class T, int N>
void reduce(const IndexedPlane& plane, ScatterReduction reduction) {
  const Offset length = plane.length / static_cast<Offset>(sizeof(T));
  for_each_piece(plane, [=](std::byte* list, std::byte* table) {
    T* to = reinterpret_cast<T*>(table);
    const T* from = reinterpret_cast<const T*>(list);
    Offset i = 0;
    if constexpr (N > 1) {
      using V = Vec<T, N>;
      for (; i + N <= length; i += N) {
        store(to + i, combine(reduction, load<V>(to + i), load<V>(from + i)));
      }
    }
    for (; i < length; ++i) to[i] = combine(reduction, to[i], from[i]);
  });
}

}  // namespace

template <>
const IndexingKernels& kernel_table<IndexingKernels, CONVKIT_ISA_VARIANT>() {
  static constexpr IndexingKernels kTable = {
      resolve, move<isa::kVectorBytes>, reduce<float, kLanes<float>>,
      reduce<double, kLanes<double>>, reduce<std::int64_t, 1>};
  return kTable;
}

}  // namespace convkit::detail
