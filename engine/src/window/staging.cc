#include "window/staging.h"

#include <algorithm>

#include "core/copy.h"

namespace convkit::detail {
namespace {

constexpr Index kSlabBytes = Index{6} << 20;

/// Halves a tile until it fits `kSlabBytes`. Each cut is along the axis where it adds the least
/// overlap between the slabs' inputs.
Extent slab_size(const Window& window, Extent tile, Index in_bytes, Index out_bytes) {
  while (true) {
    Extent in = tile;
    for (std::size_t i = 0; i < kAxes; ++i)
      in[i + 1] = inputs_for(window.axes[i], window.transposed, tile[i + 1]);
    if (product(in) * in_bytes + product(tile) * out_bytes <= kSlabBytes) return tile;
    if (tile[0] > 1) {
      tile[0] = ceil_div(tile[0], 2);
      continue;
    }
    std::size_t best = 0;
    double best_score = 0;
    for (std::size_t i = 1; i < 4; ++i) {
      // Long rows copy faster, so the width is cut last.
      const Index halo = window.axes[i - 1].span() * (i == 3 ? 8 : 1);
      const double score = static_cast<double>(tile[i]) / static_cast<double>(halo);
      if (tile[i] > 1 && score > best_score) {
        best = i;
        best_score = score;
      }
    }
    // Once a tile is much smaller than the window, halving it saves almost no input and only adds
    // slabs.
    if (best == 0 || best_score < 1.0 / 16) return tile;
    const Index half = ceil_div(tile[best], 2);
    const Index unit = 4 * window.axes[best - 1].dilation;
    tile[best] = half > unit ? round_up(half, unit) : half;
  }
}

}  // namespace

Slab slab_for(const Window& window, const Tile& out) {
  Slab slab = {window, out, out, false};
  for (std::size_t i = 0; i < kAxes; ++i) {
    Axis& axis = slab.window.axes[i];
    const Index begin = out.first[i + 1];
    const Index last = begin + out.count[i + 1] - 1;
    Index low = window.transposed ? ceil_div(begin + axis.before - axis.span() + 1, axis.stride)
                                  : begin * axis.stride - axis.before;
    Index high = window.transposed ? floor_div(last + axis.before, axis.stride)
                                   : last * axis.stride - axis.before + axis.span() - 1;
    low = std::clamp<Index>(low, 0, axis.in - 1);
    high = std::clamp(high, low, axis.in - 1);
    axis.before += window.transposed ? begin - low * axis.stride : low - begin * axis.stride;
    axis.after += axis.in - 1 - high;
    slab.in.first[i + 1] = low;
    axis.in = slab.in.count[i + 1] = high - low + 1;
    axis.out = out.count[i + 1];
  }
  return slab;
}

Index inputs_for(const Axis& axis, bool transposed, Index outputs) {
  return std::min(axis.in, transposed ? (outputs + axis.span() - 2) / axis.stride + 1
                                      : (outputs - 1) * axis.stride + axis.span());
}

bool is_ready(const View& image) {
  return image.dtype == compute_type(image.dtype) &&
         (image.shape.back() == 1 || image.strides.back() == 1);
}

Index staged_bytes(const View& image) {
  return is_ready(image) ? 0 : image.shape.back() * element_size(compute_type(image.dtype));
}

Staged::Staged(Engine& engine, const View& image, bool force)
    : engine_(engine), image_(image), view_(image) {
  if (is_ready(image) && !force) return;
  const DType type = compute_type(image.dtype);
  memory_.emplace(engine, checked_mul(image.size(), element_size(type)));
  view_ = View::dense(memory_->data(), type, image.shape);
}

const View& Staged::load() const {
  if (is_copy()) copy(engine_, view_, image_);
  return view_;
}

void Staged::store() const {
  if (is_copy()) copy(engine_, image_, view_);
}

void for_each_slab(const Window& window, Index batch, Index in_bytes, Index out_bytes,
                   FunctionRef<void(const Slab&)> visit) {
  const auto& [d, h, w] = window.axes;
  const Extent size = {batch, d.out, h.out, w.out};
  const Tiling slabs(size, slab_size(window, size, in_bytes, out_bytes));
  if (slabs.count() == 1) {
    visit({window, {{}, {batch, d.in, h.in, w.in}}, {{}, size}, true});
    return;
  }
  for (Index i = 0; i < slabs.count(); ++i) visit(slab_for(window, slabs[i]));
}

void apply_epilogue(Engine& engine, Epilogue epilogue, const View& part, const Tile& tile,
                    const Extent& size) {
  const Index channels = part.shape[4];
  const Tiling pieces = Tiling::of_about(4096 / channels + 1, tile.count);
  engine.parallel(pieces.count(), engine.threads_for(static_cast<double>(part.size())), 0,
                  [&](Index i, std::byte*) {
                    Tile piece = pieces[i];
                    const View pixels = crop(part, piece);
                    for (std::size_t axis = 0; axis < 4; ++axis)
                      piece.first[axis] += tile.first[axis];
                    apply_epilogue_to_tile(epilogue, pixels, piece, size, {0, channels});
                  });
}

void run_staged(Engine& engine, const Window& window, const View& x, const View& y,
                Epilogue epilogue,
                FunctionRef<void(const Window&, const View&, const View&, Epilogue)> compute) {
  if (y.size() == 0) return;
  if (is_ready(x) && is_ready(y)) {
    compute(window, x, y, epilogue);
    return;
  }
  for_each_slab(window, x.shape[0], staged_bytes(x), staged_bytes(y), [&](const Slab& slab) {
    const View x_part = crop(x, slab.in);
    const View y_part = crop(y, slab.out);
    const Staged input(engine, x_part);
    const Staged output(engine, y_part);
    compute(slab.window, input.load(), output.view(), slab.whole ? epilogue : Epilogue());
    if (epilogue && !slab.whole)
      apply_epilogue(engine, epilogue, output.view(), slab.out, extent_of(y));
    output.store();
  });
}

}  // namespace convkit::detail
