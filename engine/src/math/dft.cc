// A task takes a block of signals and transposes it, so that each signal has one lane of a vector.
#include "math/dft.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/copy.h"
#include "core/engine.h"
#include "math/staging_buffer.h"

namespace convkit::detail {
namespace {

/// Short signals are taken in blocks of about this many samples, which fit the first-level cache.
constexpr Index kSmallBlock = 2048;
/// Long signals are taken fewer than a vector at a time, to keep a block within this many samples.
constexpr Index kLargeBlock = Index{1} << 17;

Index complex_length(const DftOptions& options) {
  const bool real = options.inverse ? options.real_output : options.real_input;
  return real && options.length % 2 == 0 ? options.length / 2 : options.length;
}

/// `view` with its leading axes as one, where its strides allow that.
std::optional<View> with_one_batch_axis(const View& view, Index signals) {
  const Shape shape = {signals, view.shape[view.rank() - 2], view.shape.back()};
  return view.reshaped(shape);
}

/// The `[samples, parts, signals]` along `axis`, at place `index` among the other leading axes.
View signals_at(const View& view, std::size_t axis, Index index) {
  const auto rank = static_cast<Index>(view.rank());
  Index offset = 0;
  for (std::size_t i = 0; i + 2 < view.rank(); ++i) {
    if (i == axis) continue;
    offset += index % view.shape[i] * view.strides[i];
    index /= view.shape[i];
  }
  View signals = view.permuted({rank - 2, rank - 1, static_cast<Index>(axis)});
  signals.data = view.at(offset);
  return signals;
}

}  // namespace

Dft::Dft(const Engine& engine, DType dtype, const DftOptions& options)
    : dtype_(compute_type(dtype)),
      options_(options),
      fft_(engine, dtype_, complex_length(options)) {
  const Index length = options.length;
  if (!halved() && !options.real_output) return;
  factors_ = complex_table(dtype_, options.inverse ? fft_.length() : length, [&](Index k) {
    // At an odd length, each bin but the first also stands for its mirror image.
    if (!halved()) return ComplexNumber{k == 0 ? 1.0 : 2.0, 0};
    const Index quarter_turn_further = 4 * k + length;
    return root_of_unity(options.inverse ? -quarter_turn_further : quarter_turn_further,
                         4 * length);
  });
}

/// `x` and `y` are `[samples, parts, signals]`.
void Dft::run_block(const Engine& engine, const View& y, const View& x, const std::byte* window,
                    std::byte* scratch) const {
  FftWorkspace space = fft_.workspace(scratch, x.shape[2]);
  const Offset width = space.width;
  const auto length = static_cast<Offset>(fft_.length());
  const Index row_bytes = width * element_size(dtype_);
  const bool packed_input = halved() && !options_.inverse;
  const bool packed_output = halved() && options_.inverse;
  // Between a view and the workspace, rows of real and imaginary parts alternate in `spare`. The
  // even and odd samples of a halved real signal take the places of those parts.
  const auto alternating = [&] {
    return SplitComplex{space.spare.real, space.spare.real + row_bytes};
  };
  const auto staged = [&](const View& like, bool packed) {
    return View{space.spare.real, dtype_, like.shape, {packed ? width : 2 * width, width, 1}};
  };
  const auto clear_rows = [&](Index first, Index count) {
    std::memset(space.spare.real + first * row_bytes, 0,
                static_cast<std::size_t>(count * row_bytes));
  };

  const Index wanted = options_.real_output ? options_.length / 2 + 1 : options_.length;
  const View source = x.sliced(0, 0, std::min(wanted, x.shape[0]));
  const Index rows = 2 * Index{packed_output ? length + 1 : length};
  if (source.shape[0] * source.shape[1] < rows) clear_rows(0, rows);
  copy_here(engine, staged(source, packed_input), source);
  if (options_.real_output) {
    // The bins at frequency 0 and at half the sampling rate have no imaginary part.
    clear_rows(1, 1);
    if (packed_output) clear_rows(rows - 1, 1);
  }
  fft_.kernels().twiddle({.y = space.data,
                          .x = alternating(),
                          .y_step = width,
                          .x_step = 2 * width,
                          .count = length,
                          .width = width,
                          .factors = options_.real_output ? factors_.data() : nullptr,
                          .window = window,
                          .window_step = packed_input ? 2 : 1,
                          .mirror = packed_output ? length : 0,
                          .period = length + 1});
  fft_.transform(space, options_.inverse);

  // A halved signal's whole spectrum has twice the rows of the workspace, so it leaves in two
  // parts.
  const double scale = options_.inverse ? 1 / static_cast<double>(options_.length) : 1;
  const Index bins = y.shape[0];
  const Index step = packed_input && bins > length + 1 ? length : bins;
  for (Index first = 0; first < bins; first += step) {
    const View target = y.sliced(0, first, std::min(step, bins - first));
    fft_.kernels().twiddle(
        {.y = alternating(),
         .x = space.data,
         .y_step = 2 * width,
         .x_step = width,
         .count = packed_output ? length : static_cast<Offset>(target.shape[0]),
         .width = width,
         .factors = packed_input ? factors_.data() + 2 * first * element_size(dtype_) : nullptr,
         .scale = packed_input ? 0.5 : scale,
         .mirror = packed_input ? length : 0,
         .period = length});
    copy_here(engine, target, staged(target, packed_output));
  }
}

void Dft::run(Engine& engine, const View& y, const View& x, const View& window) const {
  if (y.size() == 0) return;
  if (x.size() == 0) return fill(engine, y, 0);
  std::optional<StagingBuffer> weights;
  if (window.data != nullptr) {
    weights.emplace(engine, StagingBuffer::Use::read, window, dtype_, window.shape,
                    StagingBuffer::Strides::adjacent_last);
  }
  const Index signals = y.size() / y.shape[y.rank() - 2] / y.shape.back();
  const std::optional<View> flat_y = with_one_batch_axis(y, signals);
  const std::optional<View> flat_x = with_one_batch_axis(x, signals);
  const View& to = flat_x && flat_y ? *flat_y : y;
  const View& from = flat_x && flat_y ? *flat_x : x;
  const auto axis = static_cast<std::size_t>(
      std::max_element(to.shape.begin(), to.shape.end() - 2) - to.shape.begin());
  const Index count = to.shape[axis];

  const Index padded = fft_.padded_length();
  const Index width = std::min({round_up(ceil_div(kSmallBlock, padded), fft_.kernels().lanes),
                                ceil_div(kLargeBlock, padded), count});
  const Index blocks = ceil_div(count, width);
  const double cycles = static_cast<double>(signals) * static_cast<double>(padded) *
                        static_cast<double>(std::bit_width(static_cast<std::uint64_t>(padded)));
  engine.parallel(signals / count * blocks, engine.threads_for(cycles), fft_.workspace_bytes(width),
                  [&](Index task, std::byte* scratch) {
                    const Index first = task % blocks * width;
                    const auto block = [&](const View& view) {
                      return signals_at(view, axis, task / blocks)
                          .sliced(2, first, std::min(width, count - first));
                    };
                    run_block(engine, block(to), block(from),
                              weights ? weights->view().data : nullptr, scratch);
                  });
}

}  // namespace convkit::detail
