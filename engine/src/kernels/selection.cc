#include "kernels/selection.h"

#include "kernels/vec.h"

namespace convkit::detail {
namespace {

/// Up to this many entries, an insertion sort costs less than a radix sort's 256 counters a pass.
constexpr Offset kFewEntries = 64;

void insertion_sort(SortEntry* entries, Offset count) {
  for (Offset i = 1; i < count; ++i) {
    const SortEntry entry = entries[i];
    Offset at = i;
    for (; at > 0 && entries[at - 1].key > entry.key; --at) entries[at] = entries[at - 1];
    entries[at] = entry;
  }
}

/// A stable sort by key, a byte at a time. It skips the bytes in which all keys agree.
[[gnu::noinline]] void sort_entries(SortEntry* entries, SortEntry* spare, Offset count) {
  if (count <= kFewEntries) return insertion_sort(entries, count);
  std::uint64_t varying = 0;
  for (Offset i = 1; i < count; ++i) varying |= entries[i].key ^ entries[0].key;
  SortEntry* from = entries;
  for (int shift = 0; shift < 64; shift += 8) {
    if ((varying >> shift & 255) == 0) continue;
    SortEntry* to = from == entries ? spare : entries;
    Offset starts[257] = {};
    for (Offset i = 0; i < count; ++i) ++starts[(from[i].key >> shift & 255) + 1];
    for (int digit = 1; digit < 256; ++digit) starts[digit] += starts[digit - 1];
    for (Offset i = 0; i < count; ++i) to[starts[from[i].key >> shift & 255]++] = from[i];
    from = to;
  }
  if (from != entries) {
    __builtin_memcpy(entries, from, static_cast<std::size_t>(count) * sizeof(SortEntry));
  }
}

/// Maps the bits of a `T` to a signed integer of the same order. It uses no float arithmetic, so
/// denormals keep their order where the processor flushes them.
template <class T, class I>
CONVKIT_INLINE I ordered(I bits) {
  if constexpr (std::is_integral_v<T>) {
    return bits;
  } else {
    const auto infinity = bit_cast<Lane<I>>(kInfinity<T>);
    const I magnitude = bits & ~bit_cast<Lane<I>>(static_cast<T>(-0.0));
    return magnitude > infinity ? splat<I>(infinity + 1) : bits < 0 ? -magnitude : magnitude;
  }
}

/// Collects candidates until the buffer is full, then sorts it and keeps the `wanted` first. The
/// last of those bounds all later candidates, so most vectors are dismissed with one comparison.
template <class T>
Offset partial_sort(const PartialSort& given) {
  using I = Bits<T>;
  using Key = std::make_unsigned_t<I>;
  constexpr Key kSign = Key{1} << (8 * sizeof(T) - 1);
  constexpr Offset kN = kLanes<float>;
  const PartialSort sort = given;
  const auto* values = reinterpret_cast<const I*>(sort.values);
  const I flip = sort.descending ? -1 : 0;
  bool bounded = sort.bound != nullptr;
  I bound = bounded ? ordered<T>(load<I>(static_cast<const I*>(sort.bound))) ^ flip : 0;
  Offset count = 0;
  for (Offset first = 0; first < sort.count; first += kN) {
    const Offset end = lesser(first + kN, sort.count);
    if constexpr (sizeof(T) == 4) {
      if (bounded && end - first == kN &&
          !any_lane((ordered<T>(load<Vec<I>>(values + first)) ^ flip) < bound)) {
        continue;
      }
    }
    for (Offset i = first; i < end; ++i) {
      const I rank = ordered<T>(load<I>(values + i)) ^ flip;
      if (bounded && rank >= bound) continue;
      sort.entries[count++] = {static_cast<Key>(rank) ^ kSign, i};
      if (count < sort.capacity || i + 1 == sort.count) continue;
      sort_entries(sort.entries, sort.entries + sort.capacity, count);
      count = sort.wanted;
      bound = static_cast<I>(static_cast<Key>(sort.entries[count - 1].key) ^ kSign);
      bounded = true;
    }
  }
  sort_entries(sort.entries, sort.entries + sort.capacity, count);
  return lesser(count, sort.wanted);
}

/// Kept boxes lie in blocks of five vectors: the low and high ends of each axis, and the areas.
/// Unused lanes hold empty boxes, which overlap nothing.
Offset suppress(const Suppression& given) {
  using V = Vec<float>;
  constexpr Offset kN = kLanes<float>;
  const Suppression job = given;
  Offset count = job.kept_count;
  for (Offset i = 0; i < job.candidate_count && count < job.limit; ++i) {
    const Offset index = job.candidates[i].index;
    if (is_nan(job.scores[index])) continue;
    float box[5];
    CONVKIT_UNROLL
    for (int axis = 0; axis < 2; ++axis) {
      const float a = job.boxes[4 * index + axis];
      const float b = job.boxes[4 * index + axis + 2];
      box[2 * axis] = job.centered ? a - b / 2 : min(a, b);
      box[2 * axis + 1] = job.centered ? a + b / 2 : max(a, b);
    }
    box[4] = (box[1] - box[0]) * (box[3] - box[2]);

    Offset first = 0;
    for (; first < count; first += kN) {
      const float* block = job.kept_boxes + 5 * first;
      const auto overlap = [&](int low) {
        return max(V{}, min(load<V>(block + (low + 1) * kN), splat<V>(box[low + 1])) -
                            max(load<V>(block + low * kN), splat<V>(box[low])));
      };
      const V shared = overlap(0) * overlap(2);
      if (any_lane(shared / (load<V>(block + 4 * kN) + box[4] - shared) > job.iou_threshold)) break;
    }
    if (first < count) continue;

    const Offset lane = count % kN;
    float* block = job.kept_boxes + 5 * (count - lane);
    for (int field = 0; field < 5; ++field) {
      if (lane == 0) store(block + field * kN, V{});
      block[field * kN + lane] = box[field];
    }
    job.kept[count++] = index;
  }
  return count;
}

Offset find_nonzero(const std::uint8_t* flags, Offset count, std::int64_t* positions) {
  using V = Vec<std::uint8_t>;
  constexpr Offset kN = kLanes<std::uint8_t>;
  Offset found = 0;
  for (Offset first = 0; first < count; first += kN) {
    const Offset length = lesser(kN, count - first);
    if (length == kN && !any_lane(load<V>(flags + first))) continue;
    // Every lane is written and only some are kept, which spares a branch that is hard to predict.
    std::uint8_t lanes[kN] = {};
    Offset kept = 0;
    for (Offset i = 0; i < length; ++i) {
      lanes[kept] = static_cast<std::uint8_t>(i);
      kept += flags[first + i] != 0 ? 1 : 0;
    }
    if (positions != nullptr) {
      for (Offset i = 0; i < kept; ++i) positions[found + i] = first + lanes[i];
    }
    found += kept;
  }
  return found;
}

}  // namespace

template <>
const SelectionKernels& kernel_table<SelectionKernels, CONVKIT_ISA_VARIANT>() {
  static constexpr SelectionKernels kTable = {partial_sort<float>, partial_sort<double>,
                                              partial_sort<std::int64_t>, suppress, find_nonzero};
  return kTable;
}

}  // namespace convkit::detail
