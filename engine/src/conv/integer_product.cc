#include "conv/integer_product.h"

#include <algorithm>
#include <cstring>

namespace convkit::detail {
namespace {

/// The sums of a block are finished in pieces of this many columns, which stay in the L1 cache.
constexpr Index kColumnsAtOnce = 64;
/// A block's rows stay in the L2 cache while all the panels pass.
constexpr Index kBlockBytes = 192 << 10;
constexpr Index kMostRows = 90;
constexpr Index kFewestRows = 60;

struct Scratch {
  Lists lists;
  ResultRows rows;
  alignas(kCacheLine) std::array<std::int32_t, kMostRows * kColumnsAtOnce + 16> sums;
  std::array<std::int32_t, kMostRows * 16> row_sums;
};

/// Collects the windows of one group, and multiplies them when it is full or the phase changes.
class Block {
 public:
  Block(const Engine& engine, const IntegerPanels& panels, const IntegerCall& call, Range outputs,
        Offset row_bytes, Offset capacity, std::byte* scratch)
      : engine_(engine),
        panels_(panels),
        call_(call),
        outputs_(outputs),
        group_(outputs.first / panels.outputs),
        row_bytes_(row_bytes),
        capacity_(capacity),
        scratch_(*reinterpret_cast<Scratch*>(scratch)),
        a_(scratch + sizeof(Scratch)),
        windows_(panels.kernels, call, panels.inputs, group_, scratch_.lists) {
    scratch_.rows.count = 0;
  }

  void add(const Region& region) {
    const auto& [d, h, w] = region.runs;
    const auto* phase = &panels_.phase_of({d.kernel.first, h.kernel.first, w.kernel.first});
    if (phase != phase_) flush();
    phase_ = phase;
    ResultRows& rows = scratch_.rows;
    const auto pixels = static_cast<Offset>(region.batch.count * d.pixels * h.pixels * w.pixels);
    if (const WindowRows::Matrix own = windows_.in_place(region, phase->taps);
        own.data != nullptr) {
      flush();
      for (Offset begin = 0; begin < pixels; begin += capacity_) {
        rows.add(call_, region, begin, std::min(pixels - begin, capacity_));
        finish({own.data + begin * own.stride, own.stride});
      }
      return;
    }
    for (Offset begin = 0; begin < pixels;) {
      const Offset length = std::min(pixels - begin, capacity_ - rows.count);
      windows_.copy(region, begin, length, a_ + rows.count * row_bytes_, row_bytes_, phase->taps,
                    panels_.periods);
      rows.add(call_, region, begin, length);
      begin += length;
      if (rows.count == capacity_) flush();
    }
  }

  void flush() {
    if (scratch_.rows.count > 0) finish({a_, row_bytes_});
  }

 private:
  void finish(WindowRows::Matrix a) {
    const IntegerKernels& kernels = panels_.kernels;
    const Index column_bytes = Index{phase_->steps} * kernels.depth;
    const auto multiply = [&](Index column, Index count, std::int32_t* sums, Offset stride) {
      const Index before = group_ * phase_->group_bytes / column_bytes + column;
      kernels.multiply(
          {a.data, a.stride, scratch_.rows.count, phase_->weights.data() + before * column_bytes,
           phase_->steps, static_cast<Offset>(count), sums, stride,
           phase_->extra_starts.data() + (kernels.adds_pairs ? before / kernels.lanes : 0),
           phase_->extra_offsets.data(), phase_->extra_weights.data()});
    };
    if (!panels_.zero_points.empty())
      multiply(round_up(panels_.outputs, kernels.panel), 1, scratch_.row_sums.data(), 16);

    Requantize job = call_.results;
    job.sums = reinterpret_cast<const std::byte*>(scratch_.sums.data());
    job.stride = kColumnsAtOnce;
    job.input_zero = windows_.zero();
    if (job.input_zero != 0)
      job.column_sums = reinterpret_cast<const std::int32_t*>(phase_->column_sums.data());
    for (Index done = 0; done < outputs_.count; done += kColumnsAtOnce) {
      const Range range = {outputs_.first + done, std::min(kColumnsAtOnce, outputs_.count - done)};
      multiply(range.first - group_ * panels_.outputs, range.count, scratch_.sums.data(),
               kColumnsAtOnce);
      if (!panels_.zero_points.empty()) subtract_zero_points(range);
      write_results(engine_, call_, job, scratch_.rows, range);
    }
    scratch_.rows.count = 0;
  }

  void subtract_zero_points(Range range) {
    panels_.kernels.subtract_products(
        scratch_.sums.data(),
        {scratch_.rows.count, static_cast<Offset>(range.count), 16, kColumnsAtOnce},
        scratch_.row_sums.data(), panels_.zero_points.data() + range.first);
  }

  const Engine& engine_;
  const IntegerPanels& panels_;
  const IntegerCall& call_;
  Range outputs_;
  Index group_;
  Offset row_bytes_;
  Offset capacity_;
  Scratch& scratch_;
  std::byte* a_;
  WindowRows windows_;
  const IntegerPanels::Phase* phase_ = nullptr;
};

}  // namespace

WindowRows::WindowRows(const IntegerKernels& kernels, const IntegerCall& call, Index inputs,
                       Index group, Lists& lists)
    : kernels_(kernels), x_(call.x), code_(call.code), inputs_(inputs), lists_(lists) {
  x_.origin += group * inputs;
  if (kernels.depth == 2) return;
  zero_ = code_.zero - (kernels.takes_signed ? 128 : 0);
  code_.flip ^= kernels.takes_signed ? 0x80 : 0;
}

WindowRows::Matrix WindowRows::in_place(const Region& region,
                                        const std::array<Index, kAxes>& taps) const {
  if (kernels_.depth != 4 || code_.flip != 0 || inputs_ % 4 != 0 || region.taps() != 1 ||
      taps[0] * taps[1] * taps[2] != 1) {
    return {};
  }
  OffsetGrid pixels = region.inputs(x_);
  OffsetGrid same = pixels;
  coalesce(pixels, same);
  if (pixels.size() != pixels.count[3]) return {};
  return {x_.data + pixels.first + region.input_taps(x_).first, pixels.step[3]};
}

void WindowRows::copy(const Region& region, Offset begin, Offset length, std::byte* a,
                      Offset a_stride, const std::array<Index, kAxes>& taps,
                      const std::array<Index, kAxes>& periods) const {
  if (region.taps() < taps[0] * taps[1] * taps[2])
    std::memset(a, zero_, static_cast<std::size_t>(length * a_stride));
  if (region.taps() == 0) return;
  OffsetGrid from = region.input_taps(x_);
  OffsetGrid to = {0, from.count};
  Index stride = inputs_;
  for (std::size_t i = kAxes; i-- > 0; stride *= taps[i]) {
    const Steps& kernel = region.runs[i].kernel;
    to.first +=
        static_cast<Offset>((periods[i] > 1 ? kernel.first / periods[i] : kernel.first) * stride);
    to.step[i] = static_cast<Offset>(kernel.step < 0 ? -stride : stride);
  }
  // The taps of a row are one run where they are adjacent on both sides.
  auto run = static_cast<Offset>(inputs_);
  if (from.step[2] == run && to.step[2] == run) {
    run *= from.count[2];
    from.count[2] = to.count[2] = 1;
  }
  region.inputs(x_).list(begin, length, lists_.in_rows.data());
  from = from.without(3);
  to = to.without(3);
  for (Offset first = 0; first < from.size(); first += kListLength) {
    const Offset runs = std::min(from.size() - first, kListLength);
    from.list(first, runs, lists_.in_taps.data());
    to.list(first, runs, lists_.weight_taps.data());
    kernels_.gather({reinterpret_cast<const std::uint8_t*>(x_.data), code_, a, a_stride, length,
                     lists_.in_rows.data(), runs, lists_.in_taps.data(), lists_.weight_taps.data(),
                     run});
  }
}

void run_integer_tasks(Engine& engine, const IntegerPanels& panels, const IntegerCall& call,
                       Index pixels, const Extent& unit, Index scratch_bytes,
                       FunctionRef<void(const Tile&, Range, std::byte*)> compute) {
  const Extent size = extent_of(call.y);
  const Index channels = call.y.shape[4];
  // One pixel alone waits for its weights, for as long as about eight would take.
  const double vectors = static_cast<double>(product(size) + 8) * static_cast<double>(channels) /
                         static_cast<double>(panels.kernels.lanes);
  const int threads =
      engine.threads_for(vectors * (static_cast<double>(panels.phases[0].steps) / 2 + 4));
  if (threads > 1)
    pixels = std::clamp<Index>(product(size) / (Index{4} * threads), std::min<Index>(pixels, 192),
                               pixels);
  const Tiling tiles = Tiling::of_about(pixels, size, unit);
  // Where there are few tiles, threads also share the output channels. Each part copies the
  // windows again, so the parts are few.
  const Index step = panels.groups > 1 ? panels.outputs : kColumnsAtOnce;
  const Index parts = threads == 1 ? 1
                                   : std::clamp<Index>(ceil_div(Index{2} * threads, tiles.count()),
                                                       1, std::max<Index>(channels / step, 1));
  engine.parallel(
      tiles.count() * parts, threads, scratch_bytes, [&](Index task, std::byte* scratch) {
        const Tile tile = tiles[task / parts];
        const Range range = piece_of(channels, step, parts, task % parts);
        for (Index done = 0; done < range.count; done += panels.outputs)
          compute(tile, {range.first + done, std::min(panels.outputs, range.count)}, scratch);
        if (!call.epilogue) return;
        apply_epilogue_to_tile(call.epilogue,
                               crop(call.y, tile).sliced(4, range.first, range.count), tile, size,
                               range);
      });
}

void multiply_integers(Engine& engine, const IntegerPanels& panels, const IntegerCall& call) {
  // Rows of an odd number of half cache lines do not evict each other.
  const Index row_bytes = (ceil_div(Index{4} * panels.phases[0].steps, 32) | 1) * 32;
  const Index pixels = product(extent_of(call.y));
  const Index most = std::min(std::clamp(kBlockBytes / row_bytes, kFewestRows, kMostRows), pixels);
  const Extent unit = phase_unit(call.window);
  const Index phases = std::min<Index>(product(unit), 256);
  // An epilogue reads a tile's results again, so they must stay in the L2 cache.
  const Index tile = call.epilogue ? std::clamp<Index>(65536 / call.y.shape[4], most, 1024) : 1024;
  const auto compute = [&](const Tile& part, Range outputs, std::byte* scratch) {
    // The blocks of a tile are equally long, so that the last is not tiny.
    const Index rows = ceil_div(product(part.count), phases);
    const Index even = round_up(ceil_div(rows, ceil_div(rows, most)), panels.kernels.tile_rows);
    Block block(engine, panels, call, outputs, static_cast<Offset>(row_bytes),
                static_cast<Offset>(std::min(even, most)), scratch);
    for_each_region(call.window, part, [&](const Region& region) { block.add(region); });
    block.flush();
  };
  run_integer_tasks(engine, panels, call, tile * phases, unit,
                    Index{sizeof(Scratch)} + checked_mul(most, row_bytes), compute);
}

}  // namespace convkit::detail
