#include "conv/winograd.h"

#include <algorithm>

#include "conv/product.h"
#include "conv/winograd_plan.h"
#include "core/copy.h"
#include "kernels/winograd.h"

namespace convkit::detail {
namespace {

/// Steps `index` on in row-major order; false once it has wrapped round.
bool advance(Extent& index, const Extent& size) {
  for (std::size_t i = 4; i-- > 0;) {
    if (++index[i] < size[i]) return true;
    index[i] = 0;
  }
  return false;
}

/// `elements` rounded up to an odd number of cache lines, so that a tile's points share no cache
/// set.
Index spread(Index elements) { return (ceil_div(elements, 16) | 1) * 16; }

/// The transformed weights: `[points, groups, phases, panels, pieces * inputs, width]`.
class Weights {
 public:
  Weights(Engine& engine, const Filter& filter, const WinogradPlan& plan) {
    const Panels panels(engine, filter);
    const DType type = panels.view.dtype;
    const Index points = plan.all(&WinogradAxis::points);
    const Index pieces = plan.all(&WinogradAxis::pieces);
    const Shape shape = {filter.groups(), plan.all(&WinogradAxis::phases), panels.count(),
                         checked_mul(pieces, filter.inputs()), panels.width()};
    point_step = spread(element_count(shape));
    memory_ = Buffer(checked_mul(point_step, points * element_size(type)));
    view = View::dense(memory_.data(), type, shape);

    // Each point is a sum of a piece's taps: one matrix product, with a panel's elements as
    // columns.
    const Index taps = plan.all(&WinogradAxis::taps);
    const Temporary matrix(engine, 2 * points * taps * Index{sizeof(double)});
    const View exact = View::dense(matrix.data(), DType::float64, {points, taps});
    const View rounded = View::dense(exact.at(points * taps), type, exact.shape);
    fill_matrix(plan, reinterpret_cast<double*>(exact.data));
    copy_here(engine, rounded, exact);
    const Index columns = filter.inputs() * panels.width();
    const Index blocks = shape[0] * shape[1] * shape[2];
    engine.parallel(
        blocks, engine.threads_for(static_cast<double>(point_step * points * taps) / 12),
        kListsBytes, [&](Index block, std::byte* scratch) {
          Lists& lists = lists_in(scratch);
          const Extent phase =
              Tiling(plan.each(&WinogradAxis::phases), {1, 1, 1, 1})[block / shape[2] % shape[1]]
                  .first;
          for (Index point = 0; point < points; ++point) {
            lists.in_rows[static_cast<std::size_t>(point)] = static_cast<Offset>(point * taps);
            lists.out_rows[static_cast<std::size_t>(point)] =
                static_cast<Offset>(point * point_step);
          }
          Gemm gemm = {.a = rounded.data,
                       .b = panels.view.at(block / (shape[1] * shape[2]) * panels.view.strides[0] +
                                           block % shape[2] * panels.view.strides[1]),
                       .c = view.at(block * view.strides[2]),
                       .rows = static_cast<Offset>(points),
                       .a_rows = lists.in_rows.data(),
                       .c_rows = lists.out_rows.data(),
                       .columns = static_cast<Offset>(columns),
                       .a_segments = lists.in_taps.data(),
                       .b_segments = lists.weight_taps.data()};
          Extent piece = {};
          do {
            gemm.segments = list_taps(plan, piece, phase, panels.view, lists);
            gemm_kernels(engine, type).multiply(gemm);
            gemm.c += columns * element_size(type);
          } while (advance(piece, plan.each(&WinogradAxis::pieces)));
        });
  }

  [[nodiscard]] Index bytes() const { return memory_.size(); }

  /// The first point.
  View view;
  Index point_step;

 private:
  static void fill_matrix(const WinogradPlan& plan, double* matrix) {
    std::array<std::array<double, 64>, kAxes> table = {};
    for (std::size_t i = 0; i < kAxes; ++i) {
      const WinogradAxis& axis = plan.axes[i];
      for (Index k = 0; k < axis.points * axis.taps; ++k)
        table[i][static_cast<std::size_t>(k)] = axis.coefficient(k / axis.taps, k % axis.taps);
    }
    Extent point = {};
    do {
      Extent tap = {};
      do {
        double value = 1;
        for (std::size_t i = 0; i < kAxes; ++i)
          value *=
              table[i][static_cast<std::size_t>(point[i + 1] * plan.axes[i].taps + tap[i + 1])];
        *matrix++ = value;
      } while (advance(tap, plan.each(&WinogradAxis::taps)));
    } while (advance(point, plan.each(&WinogradAxis::points)));
  }

  /// Lists the taps of a piece that lie in the kernel, and returns their number.
  static Offset list_taps(const WinogradPlan& plan, const Extent& piece, const Extent& phase,
                          const View& panels, Lists& lists) {
    std::size_t count = 0;
    Offset column = 0;
    Extent tap = {};
    do {
      Index offset = 0;
      bool exists = true;
      for (std::size_t i = 1; i < 4; ++i) {
        const Index index = plan.axes[i - 1].kernel_index(piece[i], phase[i], tap[i]);
        exists = exists && index >= 0;
        offset += index * panels.strides[i + 1];
      }
      lists.in_taps[count] = column++;
      lists.weight_taps[count] = static_cast<Offset>(offset);
      count += exists ? 1 : 0;
    } while (advance(tap, plan.each(&WinogradAxis::taps)));
    return static_cast<Offset>(count);
  }

  Buffer memory_;
};

/// Aims a `Tile` at one place after another in an image.
class TileCursor {
 public:
  TileCursor(const WinogradPlan& plan, const View& image, bool input) : image_(image) {
    tile.rank = plan.rank();
    tile.image = image.data;
    Index last = image.shape[4];
    for (std::size_t i = 0; i < 4; ++i)
      last += std::max<Index>(image.strides[i], 0) * (image.shape[i] - 1);
    tile.readable = static_cast<Offset>(last);
    std::size_t spare = 0;
    std::size_t next = kAxes - static_cast<std::size_t>(tile.rank);
    for (std::size_t i = 0; i < kAxes; ++i) {
      const WinogradAxis& axis = plan.axes[i];
      slots_[i] = axis.points > 1 ? next++ : spare++;
      steps_[i] = input ? axis.in_step : axis.out_step;
      // A step past the image is never taken, and might not fit an offset.
      const Index step = steps_[i] < image.shape[i + 1] ? steps_[i] * image.strides[i + 1] : 0;
      tile.axes[slots_[i]] = {static_cast<Offset>(input ? axis.points : axis.outputs), 0, 0,
                              static_cast<Offset>(step)};
    }
  }

  /// `first` is the tile's first pixel, which may lie outside. False if none of it lies inside.
  bool aim(const Extent& first, Index channel) {
    Index origin = first[0] * image_.strides[0] + channel;
    bool any = true;
    for (std::size_t i = 0; i < kAxes; ++i) {
      TileAxis& axis = tile.axes[slots_[i]];
      const Index at = first[i + 1];
      const Index room = image_.shape[i + 1] - at;
      const Index begin = at >= 0 ? 0 : ceil_div(-at, steps_[i]);
      const Index end = room > (axis.size - 1) * steps_[i] ? axis.size : ceil_div(room, steps_[i]);
      any = any && begin < end;
      axis.begin = static_cast<Offset>(begin);
      axis.end = static_cast<Offset>(end);
      origin += (at + begin * steps_[i]) * image_.strides[i + 1] - begin * axis.step;
    }
    tile.origin = any ? static_cast<Offset>(origin) : 0;
    if (!any) {
      for (TileAxis& axis : tile.axes) axis.begin = axis.end = 0;
    }
    return any;
  }

  Tile tile = {};

 private:
  const View& image_;
  std::array<std::size_t, kAxes> slots_ = {};
  std::array<Index, kAxes> steps_ = {};
};

/// One run. A task takes a block of consecutive tiles through all three stages, in its scratch: a
/// slot for each point, and one more, so that a point's products replace the inputs of the one
/// before.
struct Pass {
  const Engine& engine;
  const WinogradPlan plan;
  const Weights& weights;
  const View& x;
  const View& y;
  const Index groups = weights.view.shape[0];
  const Index inputs = x.shape[4] / groups;
  const Index outputs = y.shape[4] / groups;
  const Index size = element_size(x.dtype);
  const GemmKernels& gemm = gemm_kernels(engine, x.dtype);
  const Index points = plan.all(&WinogradAxis::points);
  const Extent grid = plan.each(&WinogradAxis::tiles, x.shape[0]);
  const Extent pieces = plan.each(&WinogradAxis::pieces);
  const Extent phases = plan.each(&WinogradAxis::phases);

  /// A task's share: tiles, channels, and the layout of its slots in elements.
  struct Block {
    Extent first_tile;
    Index tiles;
    Range in;
    Range out;
    Index in_row;
    Index phase_step;
    Index out_row;
    Index slot;
    std::byte* slots;
  };

  [[nodiscard]] Block layout(Range out, Index tiles) const {
    Block block = {{},
                   tiles,
                   groups == 1 ? Range{0, inputs}
                               : Range{out.first / outputs * inputs, out.count / outputs * inputs},
                   out,
                   0,
                   0,
                   0,
                   0,
                   nullptr};
    // The last piece's last vector may reach past its channels.
    block.in_row = round_up(
        (product(pieces) - 1) * block.in.count + round_up(block.in.count, gemm.lanes), gemm.lanes);
    block.phase_step = round_up(out.count, gemm.lanes);
    block.out_row = product(phases) * block.phase_step;
    block.slot = spread(tiles * std::max(block.in_row, block.out_row));
    return block;
  }

  void transform_inputs(const Block& block, void (*kernel)(const Tile&)) const {
    TileCursor cursor(plan, x, true);
    cursor.tile.point_step = static_cast<Offset>(block.slot);
    cursor.tile.channels = static_cast<Offset>(block.in.count);
    Extent tile = block.first_tile;
    for (Index t = 0; t < block.tiles; ++t, advance(tile, grid)) {
      cursor.tile.points = block.slots + (block.slot + t * block.in_row) * size;
      Extent piece = {};
      do {
        Extent first = tile;
        for (std::size_t i = 1; i < 4; ++i) {
          first[i] = plan.axes[i - 1].start(tile[i]).in +
                     (piece[i] == 0 ? 0 : plan.axes[i - 1].piece_offset(piece[i]));
        }
        cursor.aim(first, block.in.first);
        kernel(cursor.tile);
        cursor.tile.points += block.in.count * size;
      } while (advance(piece, pieces));
    }
  }

  void multiply(const Block& block, Lists& lists) const {
    const Dims& strides = weights.view.strides;
    for (Index t = 0; t < block.tiles; ++t) {
      lists.in_rows[static_cast<std::size_t>(t)] = static_cast<Offset>(t * block.in_row);
      lists.out_rows[static_cast<std::size_t>(t)] = static_cast<Offset>(t * block.out_row);
    }
    const Offset start = 0;
    Gemm job = {.rows = static_cast<Offset>(block.tiles),
                .a_rows = lists.in_rows.data(),
                .c_rows = lists.out_rows.data(),
                .columns = static_cast<Offset>(groups == 1 ? block.phase_step : outputs),
                .b_panel = static_cast<Offset>(strides[2]),
                .segments = 1,
                .a_segments = &start,
                .b_segments = &start,
                .b_step = static_cast<Offset>(strides[3])};
    const Index first = groups == 1 ? block.out.first / strides[3] * strides[2]
                                    : block.out.first / outputs * strides[0];
    const Index own_groups = block.in.count / inputs;
    const Index all_phases = product(phases);
    const Index depth = weights.view.shape[3];
    // The output transform magnifies the rounding error of a long sum, so that is taken in parts.
    const Index depth_at_once = ceil_div(depth, ceil_div(depth, 256));
    for (Index point = 0; point < points; ++point) {
      for (Index group = 0; group < own_groups; ++group) {
        for (Index phase = 0; phase < all_phases; ++phase) {
          job.c = block.slots +
                  (point * block.slot + phase * block.phase_step + group * outputs) * size;
          const Index b =
              point * weights.point_step + first + group * strides[0] + phase * strides[1];
          for (Index k = 0; k < depth; k += depth_at_once) {
            job.a = block.slots + ((point + 1) * block.slot + group * inputs + k) * size;
            job.b = weights.view.data + (b + k * strides[3]) * size;
            job.depth = static_cast<Offset>(std::min(depth - k, depth_at_once));
            job.accumulate = k > 0;
            gemm.multiply(job);
          }
        }
      }
    }
  }

  void transform_outputs(const Block& block, void (*kernel)(const Tile&), const std::byte* bias,
                         const Clamp& clamp) const {
    TileCursor cursor(plan, y, false);
    cursor.tile.point_step = static_cast<Offset>(block.slot);
    cursor.tile.channels = static_cast<Offset>(block.out.count);
    cursor.tile.bias = bias + block.out.first * size;
    cursor.tile.clamp = clamp != Clamp{};
    cursor.tile.low = clamp.low;
    cursor.tile.high = clamp.high;
    Extent tile = block.first_tile;
    for (Index t = 0; t < block.tiles; ++t, advance(tile, grid)) {
      cursor.tile.points = block.slots + t * block.out_row * size;
      Extent phase = {};
      do {
        Extent first = tile;
        for (std::size_t i = 1; i < 4; ++i)
          first[i] = plan.axes[i - 1].start(tile[i]).out + phase[i];
        if (cursor.aim(first, block.out.first)) kernel(cursor.tile);
        cursor.tile.points += block.phase_step * size;
      } while (advance(phase, phases));
    }
  }

  /// Hands over the block's outputs, with the tiles of one row joined into long strips.
  void finish_outputs(const Block& block, Finish finish) const {
    Extent tile = block.first_tile;
    for (Index left = block.tiles; left > 0;) {
      // Along the width, tiles are neighbours until the row ends or, if dilated, a sub-grid does.
      const Index ways = plan.axes[2].out_step / phases[3];
      const Index joined =
          std::min({left, grid[3] - tile[3], ways == 1 ? left : ways - tile[3] % ways});
      Extent parts = {1, 1, 1, 1};
      Box box = {tile, parts};
      for (std::size_t i = 1; i < 4; ++i) {
        const WinogradAxis& axis = plan.axes[i - 1];
        const bool dilated = axis.out_step != axis.phases;
        parts[i] = dilated ? axis.outputs : 1;
        box.first[i] = axis.start(tile[i]).out;
        box.count[i] = (dilated ? 1 : axis.outputs * axis.phases) * (i == 3 ? joined : 1);
      }
      Extent part = {};
      do {
        Box inside = box;
        bool any = true;
        for (std::size_t i = 1; i < 4; ++i) {
          const Index first = box.first[i] + part[i] * plan.axes[i - 1].out_step;
          inside.first[i] = std::max<Index>(first, 0);
          inside.count[i] = std::min(first + box.count[i], y.shape[i]) - inside.first[i];
          any = any && inside.count[i] > 0;
        }
        if (any)
          finish_box(finish, crop(y, inside).sliced(4, block.out.first, block.out.count), inside,
                     extent_of(y), block.out);
      } while (advance(part, parts));
      left -= joined;
      tile[3] += joined - 1;
      advance(tile, grid);
    }
  }
};

class Winograd final : public Convolver {
 public:
  Winograd(Engine& engine, const Filter& filter, const Window& window, int points)
      : points_(points),
        weights_(engine, filter, WinogradPlan(window, points)),
        bias_(pack_bias(engine, filter)),
        clamp_(filter.clamp) {}

  void run(Engine& engine, const Window& window, const View& x, const View& y,
           Finish finish) const override {
    const Pass pass = {engine, WinogradPlan(window, points_), weights_, x, y};
    const WinogradKernels& kernels =
        engine.kernels<WinogradTable>().of[x.dtype == DType::float64 ? 1 : 0];
    const Index tiles = product(pass.grid);
    const Index channels = y.shape[4];
    const int threads =
        engine.threads_for(static_cast<double>(tiles) * static_cast<double>(weights_.bytes()) / 48);

    // Groups are independent, so they go about 64 channels at a time.
    const Index unit = pass.groups > 1 ? pass.outputs : weights_.view.shape[4];
    const Index units = std::max<Index>(channels / unit, 1);
    Index parts =
        pass.groups > 1 ? std::clamp<Index>(std::max(x.shape[4], channels) / 64, 1, units) : 1;
    const auto widest = [&](Index count) {
      return pass.layout({0, std::min(channels, ceil_div(units, parts) * unit + channels % unit)},
                         count);
    };
    const Index most = tiles_at_once(pass.points, widest(16).slot / 16 * pass.size,
                                     weights_.bytes() / parts, pass.gemm.tile_rows);
    Index blocks = ceil_div(tiles, most);
    if (threads > 1 && blocks * parts < Index{4} * threads) {
      // Sharing out tiles reads the weights more often; sharing out channels repeats the
      // transforms.
      blocks =
          std::max(blocks, std::min(round_up(blocks, threads), tiles / (2 * pass.gemm.tile_rows)));
      if (blocks * parts % threads != 0)
        parts = std::min(units, parts * ceil_div(threads, blocks < threads ? blocks : 1));
    }
    const Index scratch_bytes = kListsBytes + checked_mul(widest(ceil_div(tiles, blocks)).slot,
                                                          (pass.points + 1) * pass.size);
    engine.parallel(blocks * parts, threads, scratch_bytes, [&](Index task, std::byte* scratch) {
      const Range own = piece_of(tiles, 1, blocks, task / parts);
      Pass::Block block = pass.layout(piece_of(channels, unit, parts, task % parts), own.count);
      block.first_tile = Tiling(pass.grid, {1, 1, 1, 1})[own.first].first;
      block.slots = scratch + kListsBytes;
      pass.transform_inputs(block, kernels.to_points[points_ / 2 - 2]);
      pass.multiply(block, lists_in(scratch));
      pass.transform_outputs(block, kernels.from_points[points_ / 2 - 2], bias_.data(), clamp_);
      if (finish) pass.finish_outputs(block, finish);
    });
  }

 private:
  int points_;
  Weights weights_;
  Buffer bias_;
  Clamp clamp_;
};

}  // namespace

std::unique_ptr<Convolver> pack_winograd(Engine& engine, const Filter& filter, const Window& window,
                                         int points) {
  return std::make_unique<Winograd>(engine, filter, window, points);
}

}  // namespace convkit::detail
