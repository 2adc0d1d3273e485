// The views' axes are merged as far as all of them allow, and the last two are cut into tiles. A
// tile passes through the whole chain while it is in the first-level cache.
#include "math/map.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "core/copy.h"
#include "core/engine.h"
#include "kernels/map.h"

namespace convkit::detail {
namespace {

constexpr std::size_t kAxes = Dims::kCapacity;
constexpr std::size_t kRow = kAxes - 2;
constexpr std::size_t kColumn = kAxes - 1;

/// A number in the type that a chain computes in.
union Number {
  float float32;
  double float64;
  std::int32_t int32;
  Index int64;

  MapSource hold(double value, DType dtype) {
    if (dtype == DType::float32) {
      float32 = static_cast<float>(value);
    } else if (dtype == DType::float64) {
      float64 = value;
    } else if (dtype == DType::int32) {
      int32 = static_cast<std::int32_t>(value);
    } else if (value >= 0x1p63) {
      int64 = std::numeric_limits<Index>::max();
    } else {
      int64 = static_cast<Index>(std::max(-0x1p63, value));
    }
    return {this, 0, true};
  }
};

/// One of the arrays or numbers that a chain reads or writes.
struct Port {
  /// This is null for a number.
  const View* view;
  Number number;
  std::array<Index, kAxes> strides;
  /// Where in the scratch memory its tile is copied to, or 0 if the kernels reach it in place.
  Index staged_at;
};

MapKernels::Apply kernel_for(const Engine& engine, DType dtype) {
  const auto& kernels = engine.kernels<MapKernels>();
  if (!is_float(dtype)) return dtype == DType::int64 ? kernels.int64 : kernels.int32;
  return dtype == DType::float64 ? kernels.float64 : kernels.float32;
}

void set_sources(MapBlock& block, const Step& step, const MapSource& value, const MapSource& b,
                 const MapSource& c) {
  block.sources[step.swapped ? 1 : 0] = value;
  block.sources[step.swapped ? 0 : 1] = b;
  block.sources[2] = c;
}

class MapLoop {
 public:
  MapLoop(Engine& engine, const View& y, const Term& x, std::span<const Step> steps)
      : engine_(engine), steps_(steps), port_count_(2 + 2 * steps.size()) {
    const auto term = [&](std::size_t port) -> const Term& {
      return port == 1 ? x : port % 2 == 0 ? steps[port / 2 - 1].b : steps[port / 2 - 1].c;
    };
    ports_[0].view = &y;
    for (std::size_t p = 1; p < port_count_; ++p) {
      ports_[p].view = term(p).is_view ? &term(p).view : nullptr;
      ports_[p].number.float64 = term(p).number;
    }
    choose_type();
    for (std::size_t p = 1; p < port_count_; ++p) ports_[p].number.hold(term(p).number, dtype_);
    merge_axes(y);
    lengthen_tiles();
    choose_tiles();
  }

  void run() {
    const Index tiles = product_of_outer_axes() * row_tiles_ * column_tiles_;
    double cycles_each = 0;
    for (const Step& step : steps_) {
      cycles_each += traits_of(step.op).is_transcendental || dtype_ == DType::int64 ? 1.5 : 0.3;
    }
    const double cycles = cycles_each * static_cast<double>(ports_[0].view->size());
    engine_.parallel(tiles, engine_.threads_for(cycles), scratch_bytes_,
                     [this](Index tile, std::byte* scratch) { run_tile(tile, scratch); });
  }

 private:
  std::span<Port> ports() { return {ports_.data(), port_count_}; }

  void choose_type() {
    bool floats = false;
    bool needs_float64 = false;
    bool needs_int64 = false;
    for (const Port& port : ports()) {
      if (port.view == nullptr) continue;
      const DType dtype = port.view->dtype;
      floats = floats || is_float(dtype);
      needs_float64 = needs_float64 || holding_float_type(dtype) == DType::float64;
      needs_int64 = needs_int64 || dtype == DType::int64;
    }
    dtype_ = needs_float64 ? DType::float64 : DType::float32;
    for (const Step& step : steps_) floats = floats || !traits_of(step.op).takes_integers;
    if (floats) return;
    for (const Port& port : ports().subspan(1)) {
      const double number = port.number.float64;
      if (number != std::floor(number)) return;
      needs_int64 = needs_int64 || std::abs(number) >= 0x1p31;
    }
    dtype_ = needs_int64 ? DType::int64 : DType::int32;
  }

  /// Fills `sizes_` and the ports' strides from the back, in the order of the result's memory.
  void merge_axes(const View& y) {
    sizes_.fill(1);
    for (Port& port : ports()) port.strides = {};
    const Dims order = memory_order(y);
    std::size_t slot = kAxes;
    for (std::size_t i = order.size(); i-- > 0;) {
      const auto axis = static_cast<std::size_t>(order[i]);
      const auto stride_of = [&](const Port& port) -> Index {
        if (port.view == nullptr || axis + port.view->rank() < y.rank()) return 0;
        const std::size_t own = axis + port.view->rank() - y.rank();
        return port.view->shape[own] == 1 ? 0 : port.view->strides[own];
      };
      bool merges = slot < kAxes;
      for (const Port& port : ports()) {
        merges = merges && stride_of(port) == port.strides[slot] * sizes_[slot];
      }
      if (!merges) {
        --slot;
        for (Port& port : ports()) port.strides[slot] = stride_of(port);
      }
      sizes_[slot] *= y.shape[axis];
    }
  }

  /// Where the last two axes are short, as those of coordinates are, longer ones take their place.
  void lengthen_tiles() {
    for (const std::size_t slot : {kColumn, kRow}) {
      if (sizes_[kRow] * sizes_[kColumn] >= 128 || (slot == kColumn && sizes_[slot] >= 8)) continue;
      std::size_t longest = slot;
      for (std::size_t axis = 0; axis < kRow; ++axis) {
        if (sizes_[axis] > sizes_[longest]) longest = axis;
      }
      std::swap(sizes_[slot], sizes_[longest]);
      for (Port& port : ports()) std::swap(port.strides[slot], port.strides[longest]);
    }
  }

  void choose_tiles() {
    constexpr Index kTileBytes = 16384;
    bool transposes = false;
    scratch_bytes_ = kTileBytes;  // The first tile of the scratch memory holds the running value.
    for (Port& port : ports()) {
      const Index stride = port.strides[kColumn];
      const bool strided = stride != 0 && stride != 1;
      port.staged_at = 0;
      if (port.view == nullptr || (port.view->dtype == dtype_ && !strided)) continue;
      port.staged_at = scratch_bytes_;
      scratch_bytes_ += kTileBytes;
      transposes = transposes || (strided && port.strides[kRow] == 1);
    }
    Index elements = kTileBytes / element_size(dtype_);
    if (steps_.size() == 1 && scratch_bytes_ == kTileBytes) elements *= 4;
    const Index widest = transposes ? elements / std::min<Index>(sizes_[kRow], 32) : elements;
    tile_columns_ = std::min(sizes_[kColumn], widest);
    tile_rows_ = elements / tile_columns_;
    if (tile_rows_ > 16) tile_rows_ -= tile_rows_ % 16;
    row_tiles_ = ceil_div(sizes_[kRow], tile_rows_);
    column_tiles_ = ceil_div(sizes_[kColumn], tile_columns_);
  }

  [[nodiscard]] Index product_of_outer_axes() const {
    Index count = 1;
    for (std::size_t axis = 0; axis < kRow; ++axis) count *= sizes_[axis];
    return count;
  }

  struct Tile {
    std::array<Index, kAxes> origin;
    Index rows;
    Index columns;
    std::byte* scratch;
  };

  static std::byte* address(const Port& port, const Tile& tile) {
    Index offset = 0;
    for (std::size_t axis = 0; axis < kAxes; ++axis) {
      offset += tile.origin[axis] * port.strides[axis];
    }
    return port.view->at(offset);
  }

  /// Returns a port's part of a tile, with size 1 along an axis that is broadcast.
  static View part(const Port& port, const Tile& tile) {
    const Index down = port.strides[kRow];
    const Index across = port.strides[kColumn];
    return {address(port, tile),
            port.view->dtype,
            {down == 0 ? 1 : tile.rows, across == 0 ? 1 : tile.columns},
            {down, across}};
  }

  [[nodiscard]] MapSource read(const Port& port, const Tile& tile) const {
    if (port.view == nullptr) return {&port.number, 0, true};
    const bool spread = port.strides[kColumn] == 0;
    const Index down = port.strides[kRow];
    if (port.staged_at == 0) return {address(port, tile), static_cast<Offset>(down), spread};
    const View from = part(port, tile);
    copy_here(engine_, View::dense(tile.scratch + port.staged_at, dtype_, from.shape), from);
    return {tile.scratch + port.staged_at, static_cast<Offset>(down == 0 ? 0 : from.shape[1]),
            spread};
  }

  void write_staged(const Tile& tile) const {
    const View to = part(ports_[0], tile);
    copy_wrapping_here(engine_, to, View::dense(tile.scratch, dtype_, to.shape));
  }

  void run_tile(Index index, std::byte* scratch) const {
    Tile tile = {{}, 0, 0, scratch};
    tile.origin[kColumn] = index % column_tiles_ * tile_columns_;
    index /= column_tiles_;
    tile.origin[kRow] = index % row_tiles_ * tile_rows_;
    index /= row_tiles_;
    for (std::size_t axis = kRow; index > 0; index /= sizes_[axis]) {
      --axis;
      tile.origin[axis] = index % sizes_[axis];
    }
    tile.rows = std::min(tile_rows_, sizes_[kRow] - tile.origin[kRow]);
    tile.columns = std::min(tile_columns_, sizes_[kColumn] - tile.origin[kColumn]);

    const Port& y = ports_[0];
    const auto columns = static_cast<Offset>(tile.columns);
    MapBlock block = {scratch, columns, static_cast<Offset>(tile.rows), columns, {}};
    MapSource value = read(ports_[1], tile);
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      set_sources(block, steps_[i], value, read(ports_[2 * i + 2], tile),
                  read(ports_[2 * i + 3], tile));
      if (i + 1 == steps_.size() && y.staged_at == 0) {
        block.y = address(y, tile);
        block.y_stride = static_cast<Offset>(y.strides[kRow]);
      }
      kernel_for(engine_, dtype_)(steps_[i].op, block);
      value = {scratch, columns, false};
    }
    if (y.staged_at != 0) write_staged(tile);
  }

  Engine& engine_;
  std::span<const Step> steps_;
  /// The result, the first value, and then `b` and `c` of each step.
  std::array<Port, 2 + 2 * kMaxSteps> ports_;
  std::size_t port_count_;
  DType dtype_ = DType::float32;
  std::array<Index, kAxes> sizes_ = {};
  Index tile_rows_ = 0;
  Index tile_columns_ = 0;
  Index row_tiles_ = 0;
  Index column_tiles_ = 0;
  Index scratch_bytes_ = 0;
};

}  // namespace

void map(Engine& engine, const View& y, const Term& x, std::span<const Step> steps) {
  if (steps.empty()) return map(engine, y, ElementOp::identity, x);
  if (y.size() > 0) MapLoop(engine, y, x, steps).run();
}

void map(Engine& engine, const View& y, ElementOp op, const Term& a, const Term& b, const Term& c) {
  const Step step = {op, b, c};
  map(engine, y, a, {&step, 1});
}

void map_strip(const Engine& engine, DType dtype, const Strip& strip,
               std::span<const Step> steps) noexcept {
  const MapKernels::Apply apply = kernel_for(engine, dtype);
  const Index size = dtype == DType::float64 ? 8 : 4;
  const auto source = [&](const Term& term, Number& number) -> MapSource {
    if (!term.is_view) return number.hold(term.number, dtype);
    const Index stride = term.view.rank() == 2 ? term.view.strides[0] : 0;
    return {term.view.data + (strip.first_pixel * stride + strip.first_channel) * size,
            static_cast<Offset>(stride), false};
  };
  const auto stride = static_cast<Offset>(strip.stride);
  MapBlock block = {strip.data,
                    stride,
                    static_cast<Offset>(strip.pixels),
                    static_cast<Offset>(strip.channels),
                    {}};
  Number b = {};
  Number c = {};
  for (const Step& step : steps) {
    set_sources(block, step, {strip.data, stride, false}, source(step.b, b), source(step.c, c));
    apply(step.op, block);
  }
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  for (std::size_t i = 0; i < shorter.size(); ++i) {
    Index& size = result[result.size() - shorter.size() + i];
    if (size == 1) size = shorter[i];
    if (shorter[i] != 1 && shorter[i] != size) {
      fail(
          "shapes {} and {} do not broadcast: counted from the last axis, sizes must match or be 1",
          {a, b});
    }
  }
  return result;
}

}  // namespace convkit::detail
