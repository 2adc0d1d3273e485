#include "core/copy.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "core/engine.h"
#include "core/tensor_state.h"
#include "kernels/copy.h"

namespace convkit::detail {
namespace {

/// The loop nest of a copy. It merges the axes of two views as far as their strides allow, and
/// orders them so that the two innermost make the best plane for a kernel.
class Walk {
 public:
  Walk(const View& to, const View& from) : plane_{to.data, from.data, to.dtype, from.dtype} {
    for (std::size_t i = 0; i < to.rank(); ++i) {
      if (to.shape[i] == 1) continue;
      const Line line = {static_cast<Offset>(to.shape[i]), static_cast<Offset>(to.strides[i]),
                         static_cast<Offset>(from.strides[i])};
      std::size_t at = rank_++;
      for (; at > 0 && std::abs(lines_[at - 1].to) > std::abs(line.to); --at)
        lines_[at] = lines_[at - 1];
      lines_[at] = line;
    }
    std::size_t kept = 0;
    for (std::size_t i = 1; i < rank_; ++i) {
      Line& inner = lines_[kept];
      if (lines_[i].to == Index{inner.to} * inner.count &&
          lines_[i].from == Index{inner.from} * inner.count) {
        inner.count *= lines_[i].count;
      } else {
        lines_[++kept] = lines_[i];
      }
    }
    if (rank_ == 0) lines_[0] = {1, 1, 1};
    if (kept == 0) lines_[++kept] = {1, 0, 0};
    rank_ = kept + 1;
    // The first line is the one along which the target is densest. Pair it with the source's.
    for (std::size_t i = 2; i < rank_; ++i) {
      if (lines_[i].from == 1 && lines_[0].from != 1) std::swap(lines_[1], lines_[i]);
    }
    // A plane of very few rows does not repay its call.
    for (std::size_t i = 2; i < rank_ && lines_[0].count >= 4 && lines_[1].count < 4; ++i) {
      if (lines_[i].count >= 4) std::swap(lines_[1], lines_[i]);
    }
  }

  /// The line to share among threads: the outermost, unless that is short.
  [[nodiscard]] std::size_t line_to_split() const {
    std::size_t best = rank_ - 1;
    for (std::size_t i = best; i-- > 0;) {
      if (lines_[best].count < 16 && lines_[i].count > lines_[best].count) best = i;
    }
    return best;
  }
  [[nodiscard]] Offset count(std::size_t line) const { return lines_[line].count; }

  [[nodiscard]] Walk part(std::size_t line, Index begin, Index end) const {
    Walk walk = *this;
    advance(walk.plane_, lines_[line], static_cast<Offset>(begin));
    walk.lines_[line].count = static_cast<Offset>(end - begin);
    return walk;
  }

  void for_each_plane(FunctionRef<void(const Plane&)> visit) const {
    Plane plane = plane_;
    plane.columns = lines_[0];
    plane.rows = lines_[1];
    std::array<Offset, Dims::kCapacity> index = {};
    for (std::size_t line = 0; line < rank_;) {
      visit(plane);
      for (line = 2; line < rank_ && ++index[line] == lines_[line].count; ++line) {
        advance(plane, lines_[line], 1 - index[line]);
        index[line] = 0;
      }
      if (line < rank_) advance(plane, lines_[line], 1);
    }
  }

 private:
  static void advance(Plane& plane, const Line& line, Offset steps) {
    plane.to += steps * line.to * static_cast<Offset>(element_size(plane.to_type));
    plane.from += steps * line.from * static_cast<Offset>(element_size(plane.from_type));
  }

  Plane plane_;
  std::array<Line, Dims::kCapacity> lines_ = {};
  std::size_t rank_ = 0;
};

void in_parallel(Engine& engine, const View& to, const View& from,
                 FunctionRef<void(const Plane&)> visit) {
  if (to.size() == 0) return;
  const Walk walk(to, from);
  const std::size_t line = walk.line_to_split();
  const double cycles =
      0.5 * static_cast<double>(to.size()) / static_cast<double>(walk.count(line));
  engine.parallel_ranges(walk.count(line), cycles, [&](Index begin, Index end) {
    const platform::FloatMode keep_denormals(false);
    walk.part(line, begin, end).for_each_plane(visit);
  });
}

/// Calls `copy_from` with `value` in `to`'s type and shape.
void with_constant(const Engine& engine, const View& to, double value,
                   FunctionRef<void(const View&)> copy_from) {
  double converted = 0;
  const View element = View::dense(&converted, to.dtype, {});
  if (value != 0 || __builtin_signbit(value) != 0)
    copy_here(engine, element, View::dense(&value, DType::float64, {}));
  copy_from(element.broadcast(to.shape));
}

}  // namespace

void copy(Engine& engine, const View& to, const View& from) {
  in_parallel(engine, to, from, engine.kernels<CopyKernels>().copy);
}

void copy_here(const Engine& engine, const View& to, const View& from) noexcept {
  if (to.size() > 0) Walk(to, from).for_each_plane(engine.kernels<CopyKernels>().copy);
}

void copy_wrapping(Engine& engine, const View& to, const View& from) {
  in_parallel(engine, to, from, engine.kernels<CopyKernels>().copy_wrapping);
}

void copy_wrapping_here(const Engine& engine, const View& to, const View& from) noexcept {
  if (to.size() > 0) Walk(to, from).for_each_plane(engine.kernels<CopyKernels>().copy_wrapping);
}

void fill(Engine& engine, const View& to, double value) {
  with_constant(engine, to, value, [&](const View& from) { copy(engine, to, from); });
}

void fill_here(const Engine& engine, const View& to, double value) noexcept {
  with_constant(engine, to, value, [&](const View& from) { copy_here(engine, to, from); });
}

void add_scaled(Engine& engine, const View& to, const View& from, double scale) {
  in_parallel(engine, to, from,
              [&](const Plane& plane) { engine.kernels<CopyKernels>().add_scaled(plane, scale); });
}

void add_scaled_here(const Engine& engine, const View& to, const View& from,
                     double scale) noexcept {
  if (to.size() == 0) return;
  Walk(to, from).for_each_plane(
      [&](const Plane& plane) { engine.kernels<CopyKernels>().add_scaled(plane, scale); });
}

Magnitudes merged(const Magnitudes& a, const Magnitudes& b) {
  return {std::fmin(a.smallest, b.smallest),
          std::isnan(b.largest) || a.largest < b.largest ? b.largest : a.largest};
}

Magnitudes magnitudes_of(const Engine& engine, const View& view) noexcept {
  Magnitudes all = {INFINITY, 0};
  if (view.size() == 0) return all;
  const auto size = static_cast<Offset>(element_size(view.dtype));
  Walk(view, view).for_each_plane([&](const Plane& plane) {
    for (Offset row = 0; row < plane.rows.count; ++row) {
      all = merged(all, engine.kernels<MagnitudeKernels>().measure(
                            plane.from + row * plane.rows.from * size, view.dtype,
                            plane.columns.count, plane.columns.from));
    }
  });
  return all;
}

bool all_finite(const Engine& engine, const View& view) noexcept {
  return std::isfinite(magnitudes_of(engine, view).largest);
}

Tensor copy_of(Engine& engine, const View& from, DType dtype) {
  Tensor result = allocate(from.shape, dtype);
  copy(engine, view_of(result), from);
  return result;
}

Tensor from_bytes(Engine& engine, const char* bytes, const Shape& shape, DType dtype) {
  Tensor tensor = allocate(shape, dtype);
  View view = view_of(tensor);
  const auto length = static_cast<std::size_t>(view.size() * element_size(dtype));
  if (length > 0) std::memcpy(view.data, bytes, length);
  if (dtype != DType::boolean) return tensor;
  view.dtype = DType::uint8;
  return copy_of(engine, view, DType::boolean);
}

}  // namespace convkit::detail
