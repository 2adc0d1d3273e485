#include "conv/integer_panels.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <utility>

#include "core/copy.h"
#include "core/engine.h"
#include "window/tiling.h"

namespace convkit::detail {
namespace {

int value_at(const View& weight, Index offset) {
  const auto byte = std::to_integer<int>(weight.data[offset]);
  return weight.dtype == DType::int8 ? (byte ^ 0x80) - 0x80 : byte;
}

int zero_of(const IntegerFilter& given, Index group, Index output) {
  const View& zeros = given.zero_points;
  return *reinterpret_cast<const std::int32_t*>(
      zeros.at(group * zeros.strides[0] + output * zeros.strides[1]));
}

/// The offset of each term of a sum in `weight`, in the order of the packed rows.
std::vector<Offset> term_offsets(const View& weight) {
  std::vector<Offset> offsets;
  const Extent size = {weight.shape[0], weight.shape[1], weight.shape[2], weight.shape[4]};
  offsets.reserve(static_cast<std::size_t>(product(size)));
  Extent at = {};
  do {
    offsets.push_back(static_cast<Offset>(at[0] * weight.strides[0] + at[1] * weight.strides[1] +
                                          at[2] * weight.strides[2] + at[3] * weight.strides[4]));
  } while (advance(at, size));
  return offsets;
}

/// Whether every weight less its zero point fits int8.
bool levels_fit(const IntegerFilter& given) {
  const View& weight = given.filter.weight;
  const int centre = weight.dtype == DType::int8 ? 0 : 128;
  const std::vector<Offset> terms = term_offsets(weight);
  for (Index group = 0; group < given.filter.groups(); ++group) {
    for (Index output = 0; output < given.filter.outputs(); ++output) {
      const int zero = zero_of(given, group, output);
      const Index first = group * weight.strides[3] + output * weight.strides[5];
      const auto fits = [&](Offset term) {
        const int level = value_at(weight, first + term) - zero;
        return level >= -128 && level <= 127;
      };
      if (zero != centre && !std::ranges::all_of(terms, fits)) return false;
    }
  }
  return true;
}

/// 255 times such a sum could pass 16 bits.
bool is_too_large(int first, int second) { return std::abs(first + second) > 128; }

/// Moves the second weight of each pair that is too large into an extra step.
void split_pairs(const IntegerKernels& kernels, IntegerPanels::Phase& phase) {
  const Offset size = 4 * kernels.lanes;
  const Offset row = 4 * kernels.panel;
  auto* const all = reinterpret_cast<std::int8_t*>(phase.weights.data());
  phase.extra_starts = {0};
  for (std::int8_t* panel = all; panel < all + phase.weights.size(); panel += phase.steps * row) {
    for (std::int8_t* column = panel; column < panel + row; column += size) {
      for (Offset step = 0; step < phase.steps; ++step) {
        std::int8_t* const vector = column + step * row;
        int count = 0;
        for (Offset i = 0; i < size; i += 32) {
          for (Offset k = 0; k < 32; k += 2)
            count += is_too_large(vector[i + k], vector[i + k + 1]) ? 1 : 0;
        }
        if (count == 0) continue;
        phase.extra_offsets.push_back(4 * step);
        for (Offset i = 0; i < size; ++i) {
          const bool moves = i % 2 == 1 && is_too_large(vector[i - 1], vector[i]);
          phase.extra_weights.push_back(moves ? std::exchange(vector[i], 0) : std::int8_t{0});
        }
      }
      phase.extra_starts.push_back(std::ssize(phase.extra_offsets));
    }
  }
  phase.extra_weights.shrink_to_fit();
}

/// Packs the taps in `weight`, which are those of one phase.
IntegerPanels::Phase pack_phase(Engine& engine, const IntegerPanels& panels,
                                const IntegerFilter& given, const View& weight) {
  const Offset depth = panels.kernels.depth;
  const Offset width = panels.kernels.panel;
  const std::vector<Offset> terms = term_offsets(weight);
  const Offset count = std::ssize(terms);
  const auto steps = static_cast<Offset>(ceil_div(count, depth));
  const Index panel_bytes = Index{steps} * width * depth;
  const Index each = ceil_div(panels.outputs, width);
  const bool keeps_zeros = !panels.zero_points.empty();
  IntegerPanels::Phase phase = {{weight.shape[0], weight.shape[1], weight.shape[2]}, steps};
  phase.group_bytes = checked_mul(each + (keeps_zeros ? 1 : 0), panel_bytes);
  phase.weights = Buffer(checked_mul(phase.group_bytes, panels.groups));
  phase.column_sums = Buffer(4 * panels.groups * panels.outputs);
  std::memset(phase.weights.data(), 0, static_cast<std::size_t>(phase.weights.size()));

  // Term `k` of a column lies at this distance from its first. The depth is a power of 2.
  const auto place = [=](Offset k) { return (k & -depth) * width + (k & (depth - 1)); };
  const int flip = weight.dtype == DType::int8 ? 0x80 : 0;
  const auto pack_panel = [&](Index task, std::byte*) {
    const Index group = task / each;
    const Index first = task % each * width;
    std::byte* const matrix = phase.weights.data() + group * phase.group_bytes;
    for (Index output = first; output < std::min(first + width, panels.outputs); ++output) {
      const auto* const from = reinterpret_cast<const std::uint8_t*>(weight.data) +
                               group * weight.strides[3] + output * weight.strides[5];
      auto* const to = reinterpret_cast<std::int8_t*>(matrix) + task % each * panel_bytes +
                       (output - first) * depth;
      const int zero = zero_of(given, group, output) + flip;
      const int centre = keeps_zeros ? 128 : zero;
      const Offset* const offsets = terms.data();
      std::uint32_t sum = 0;
      for (Offset k = 0; k < count; ++k) {
        const int value = from[offsets[k]] ^ flip;
        to[place(k)] = static_cast<std::int8_t>(value - centre);
        sum += static_cast<std::uint32_t>(value - zero);
      }
      reinterpret_cast<std::uint32_t*>(phase.column_sums.data())[group * panels.outputs + output] =
          sum;
    }
    for (Offset k = 0; keeps_zeros && first == 0 && k < count; ++k)
      matrix[each * panel_bytes + place(k)] = std::byte{1};
  };
  engine.parallel(panels.groups * each, engine.threads_for(static_cast<double>(weight.size())), 0,
                  pack_panel);
  if (panels.kernels.adds_pairs) split_pairs(panels.kernels, phase);
  return phase;
}

}  // namespace

double share_of_extra_steps(const IntegerFilter& given, Index lanes) {
  const View& weight = given.filter.weight;
  const std::vector<Offset> terms = term_offsets(weight);
  const Index outputs = std::min(given.filter.outputs(), 4 * lanes);
  const int centre = weight.dtype == DType::int8 ? 0 : 128;
  double extra = 0;
  for (Index first = 0; first < outputs; first += lanes) {
    for (std::size_t step = 0; step < terms.size(); step += 4) {
      bool is_split = false;
      for (Index output = first; output < std::min(first + lanes, outputs); ++output) {
        const auto level = [&](std::size_t k) {
          return k < terms.size() ? value_at(weight, output * weight.strides[5] + terms[k]) - centre
                                  : 0;
        };
        is_split = is_split || is_too_large(level(step), level(step + 1)) ||
                   is_too_large(level(step + 2), level(step + 3));
      }
      extra += is_split ? 1 : 0;
    }
  }
  return extra / static_cast<double>(ceil_div(outputs, lanes) * ceil_div(std::ssize(terms), 4));
}

void copy_levels(Engine& engine, const View& to, const IntegerFilter& given) {
  const View& weight = given.filter.weight;
  const Temporary memory(engine, 4 * weight.size());
  const View zeros = View::dense(memory.data(), DType::float32, weight.shape);
  copy(engine, zeros, given.zero_points.permuted({0, -1, 1}).broadcast(weight.shape));
  copy(engine, to, weight);
  add_scaled(engine, to, zeros, -1);
}

IntegerPanels::IntegerPanels(Engine& engine, const IntegerKernels& kernels,
                             const IntegerFilter& given, const Window& window)
    : kernels(kernels),
      groups(given.filter.groups()),
      inputs(given.filter.inputs()),
      outputs(given.filter.outputs()) {
  const View& weight = given.filter.weight;
  if (!levels_fit(given)) {
    const int centre = weight.dtype == DType::int8 ? 0 : 128;
    for (Index i = 0; i < groups * outputs; ++i)
      zero_points.push_back(zero_of(given, i / outputs, i % outputs) - centre);
    zero_points.resize(zero_points.size() + static_cast<std::size_t>(kernels.lanes));
  }
  Extent counts = {1, 1, 1, 1};
  for (std::size_t i = 0; window.transposed && i < kAxes; ++i) {
    const Axis& axis = window.axes[i];
    periods[i] = counts[i + 1] =
        std::min(axis.stride / std::gcd(axis.stride, axis.dilation), axis.kernel);
  }
  Extent first = {};
  do {
    View taps = weight;
    for (std::size_t i = 0; i < kAxes; ++i) {
      const Index count = ceil_div(weight.shape[i] - first[i + 1], periods[i]);
      taps = taps.sliced(i, first[i + 1], count, periods[i]);
    }
    phases.push_back(pack_phase(engine, *this, given, taps));
  } while (advance(first, counts));
}

const IntegerPanels::Phase& IntegerPanels::phase_of(const std::array<Index, kAxes>& tap) const {
  Index index = 0;
  for (std::size_t i = 0; phases.size() > 1 && i < kAxes; ++i)
    index = index * periods[i] + tap[i] % periods[i];
  return phases[static_cast<std::size_t>(index)];
}

}  // namespace convkit::detail
