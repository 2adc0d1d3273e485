#include "conv/guard.h"

#include <algorithm>
#include <cmath>

#include "kernels/magnitudes.h"

namespace convkit::detail {
namespace {

constexpr Index kWordBits = 32;
/// Outputs in doubt that lie closer than this along a row are computed in one call.
constexpr Index kLongestGap = 8;

/// Looks for windows in which every input is below a given magnitude.
class QuietSearch {
 public:
  QuietSearch(const Engine& engine, const View& x, const std::array<WindowRow, kAxes>& rows,
              double least)
      : engine_(engine), x_(x), rows_(rows), least_(least) {}

  /// Neighbouring windows share a pixel, so it reads only that one unless it is quiet.
  template <std::size_t kAxis = 0>
  bool finds_any(Index offset = 0) {
    if constexpr (kAxis == kAxes) {
      return is_quiet(offset) && has_quiet_window_in_group();
    } else {
      const WindowRow& row = rows_[kAxis];
      const Index group = row.stride == 1 ? row.length : ceil_div(row.length, row.stride);
      for (Index way = 0; way < row.ways; ++way) {
        for (Index i = 0; i < row.count; i += group) {
          groups_[kAxis] = {row.first + way + i * row.stride * row.step,
                            std::min(group, row.count - i)};
          const Index shared = inside(kAxis, groups_[kAxis].first + (row.length - 1) * row.step);
          if (shared < 0) break;
          if (finds_any<kAxis + 1>(offset + shared * x_.strides[kAxis + 1])) return true;
        }
      }
      return false;
    }
  }

 private:
  /// Returns the nearest pixel inside the image that a row's taps can reach, or a negative number
  /// if they reach none.
  [[nodiscard]] Index inside(std::size_t axis, Index pixel) const {
    while (pixel < 0) pixel += rows_[axis].step;
    while (pixel >= x_.shape[axis + 1]) pixel -= rows_[axis].step;
    return pixel;
  }

  [[nodiscard]] bool is_quiet(Index offset) const {
    const auto channels = static_cast<Offset>(x_.shape[4]);
    const auto step = static_cast<Offset>(x_.strides[4]);
    if (x_.dtype == DType::float32) {
      // A few channels nearly always settle it, and reading those needs no branch.
      const auto* pixel = reinterpret_cast<const float*>(x_.data) + offset;
      float largest = 0;
      for (Offset c = 0; c < std::min<Offset>(channels, 6); ++c)
        largest = std::max(largest, std::abs(pixel[c * step]));
      if (largest >= least_ || channels <= 6) return largest < least_;
    }
    const auto& kernels = engine_.kernels<MagnitudeKernels>();
    return kernels.measure(x_.at(offset), x_.dtype, channels, step).largest < least_;
  }

  [[nodiscard]] bool is_quiet_window(const Extent& window) const {
    Extent tap = {};
    do {
      Index offset = 0;
      for (std::size_t i = 0; i < kAxes; ++i) {
        const Index place = (window[i + 1] * rows_[i].stride + tap[i + 1]) * rows_[i].step;
        offset += inside(i, groups_[i].first + place) * x_.strides[i + 1];
      }
      if (!is_quiet(offset)) return false;
    } while (advance(tap, {1, rows_[0].length, rows_[1].length, rows_[2].length}));
    return true;
  }

  [[nodiscard]] bool has_quiet_window_in_group() const {
    Extent window = {};
    do {
      if (is_quiet_window(window)) return true;
    } while (advance(window, {1, groups_[0].count, groups_[1].count, groups_[2].count}));
    return false;
  }

  const Engine& engine_;
  const View& x_;
  const std::array<WindowRow, kAxes>& rows_;
  double least_;
  /// On each axis, the first pixel and the number of the windows that share the present pixel.
  std::array<Range, kAxes> groups_ = {};
};

}  // namespace

bool reaches_input_everywhere(const Window& window) {
  return std::ranges::all_of(window.axes, [&](const Axis& axis) {
    if (window.transposed) {
      return axis.before >= 0 && axis.out + axis.before <= (axis.in - 1) * axis.stride +
                                                               std::max(axis.span(), axis.stride);
    }
    return axis.before < axis.span() && (axis.out - 1) * axis.stride - axis.before < axis.in;
  });
}

Guard::Guard(Engine& engine, const View& y, FilterKind kind, double least_input)
    : engine_(engine),
      kind_(kind),
      largest_input_(y.dtype == DType::float64 ? 0x1p900 : 0x1p90),
      harmless_(std::min(kMostRatio * least_input, largest_input_)),
      size_(extent_of(y)),
      row_words_(ceil_div(size_[3], kWordBits)),
      bits_(engine, size_[0] * size_[1] * size_[2] * row_words_ * Index{sizeof(Word)}) {
  std::fill(word_of({}), word_of({size_[0]}), 0);
}

bool Guard::accepts(const View& x, const std::array<WindowRow, kAxes>& windows, double peak) const {
  if (is_harmless(peak)) return true;
  return peak <= largest_input_ && !QuietSearch(engine_, x, windows, peak / kMostRatio).finds_any();
}

Guard::Word* Guard::word_of(const Extent& pixel) const {
  const Index row = (pixel[0] * size_[1] + pixel[1]) * size_[2] + pixel[2];
  return reinterpret_cast<Word*>(bits_.data()) + row * row_words_ + pixel[3] / kWordBits;
}

bool Guard::is_in_doubt(const Extent& pixel) const {
  return (*word_of(pixel) >> pixel[3] % kWordBits & 1U) != 0;
}

void Guard::doubt(const Extent& pixel) {
  __atomic_fetch_or(word_of(pixel), Word{1} << pixel[3] % kWordBits, __ATOMIC_RELAXED);
  has_doubts_.store(true, std::memory_order_relaxed);
}

// The tile takes a run of its first row. It then grows along the height and the depth for as long
// as that run's two ends are in doubt there.
Tile Guard::tile_from(const Extent& first) const {
  Tile tile = {first, {1, 1, 1, 1}};
  for (Extent next = first;
       ++next[3] < std::min(size_[3], first[3] + tile.count[3] + kLongestGap);) {
    if (is_in_doubt(next)) tile.count[3] = next[3] - first[3] + 1;
  }
  for (const std::size_t axis : {2U, 1U}) {
    for (Extent next = first; ++next[axis] < size_[axis]; ++tile.count[axis]) {
      Extent last = next;
      last[3] += tile.count[3] - 1;
      if (!is_in_doubt(next) || !is_in_doubt(last)) break;
    }
  }
  return tile;
}

void Guard::take_doubts(FunctionRef<void(const Tile&)> visit) {
  if (!has_doubts_.exchange(false)) return;
  Extent word = {};
  do {
    const Extent start = {word[0], word[1], word[2], word[3] * kWordBits};
    while (*word_of(start) != 0) {
      Extent first = start;
      first[3] += __builtin_ctz(*word_of(start));
      const Tile tile = tile_from(first);
      Extent at = {};
      do {
        const Extent pixel = {first[0], first[1] + at[1], first[2] + at[2], first[3] + at[3]};
        *word_of(pixel) &= ~(Word{1} << pixel[3] % kWordBits);
      } while (advance(at, tile.count));
      visit(tile);
    }
  } while (advance(word, {size_[0], size_[1], size_[2], row_words_}));
}

}  // namespace convkit::detail
