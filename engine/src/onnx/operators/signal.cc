// ONNX's Fourier transforms, and the windows and filter banks that go with them.
#include <algorithm>
#include <cmath>

#include "core/tensor_state.h"
#include "onnx/operators/definition.h"
#include "primitives/fourier.h"

namespace convkit::detail::onnx {
namespace {

using Op = ElementOp;

const Value& scalar(Call& call, std::size_t place) {
  if (call[place].size() != 1) {
    fail("{} must be one number, got {}",
         {call.node.definition->input(place)->name, call.shape(place)});
  }
  return call[place];
}

/// The integer input at `place`, or `otherwise` if it is left out.
Index integer_input(Call& call, std::size_t place, Index otherwise = 0) {
  return call[place] ? call.b.integers(scalar(call, place))[0] : otherwise;
}

/// The same for one that must be from `least` to `most`.
Index size_input(Call& call, std::size_t place, Index least, Index most = kMaxDftLength) {
  const Index size = integer_input(call, place);
  if (size < least || size > most) {
    fail("{} must be from {} to {}, got {}",
         {call.node.definition->input(place)->name, least, most, size});
  }
  return size;
}

Value dft(Call& call) {
  Builder& b = call.b;
  const Index given = integer_input(call, 2, call.integer("axis", call.version() < 20 ? 1 : -2));
  const std::size_t axis = resolve_axis(given, call.rank());
  if (axis + 1 == call.rank()) fail("axis {} holds the parts of a complex number", {given});
  const bool inverse = call.integer("inverse") != 0;
  const bool one_sided = call.integer("onesided") != 0;
  const Index samples = call.shape()[axis];
  const Index whole = inverse && one_sided ? checked_mul(samples, 2) - 2 : samples;
  const Fourier transform(integer_input(call, 1, whole), inverse, one_sided);
  Dims order = identity_axes(call.rank());
  std::swap(order[axis], order[call.rank() - 2]);
  return b.permute(b.apply(transform, {b.permute(call[0], order)}), order);
}

Value stft(Call& call) {
  // PyTorch writes a real signal without its last axis.
  const Value x = call.rank() == 2 ? call.b.reshape(call[0], joined(call.shape(), {1})) : call[0];
  const Index samples = call.rank() >= 2 ? call.shape()[1] : 0;
  Fourier transform(integer_input(call, 3, call[2] ? call[2].size() : samples), false,
                    call.integer("onesided", 1) != 0);
  transform.hop = integer_input(call, 1);
  return call.b.apply(transform, {x, call[2]});
}

/// A float64 constant, whose elements the caller must write.
Tensor new_table(Call& call, const Shape& shape) {
  call.b.spend(element_count(shape));
  return allocate(shape, DType::float64);
}

Value in_output_type(Call& call, const Value& table) {
  const Index dtype = call.integer("output_datatype", static_cast<Index>(DType::float32));
  return call.b.cast(table, held_type(static_cast<DType>(dtype)));
}

/// `a0 - a1 cos(x) + a2 cos(2x)`, as `x` goes once round the circle.
Value cosine_window(Call& call, double a0, double a1, double a2) {
  const Index size = size_input(call, 0, 0);
  const Index period = call.integer("periodic", 1) != 0 ? size : size - 1;
  const Tensor window = new_table(call, {size});
  auto* weights = reinterpret_cast<double*>(view_of(window).data);
  for (Index i = 0; i < size; ++i) {
    // A symmetric window of one sample has no period. It is its middle, as in PyTorch.
    const double cosine = period > 0 ? root_of_unity(i, period).real : -1;
    weights[i] = a0 - a1 * cosine + a2 * (2 * cosine * cosine - 1);
  }
  return in_output_type(call, window);
}

Value hann_window(Call& call) { return cosine_window(call, 0.5, 0.5, 0); }

Value hamming_window(Call& call) { return cosine_window(call, 25.0 / 46, 21.0 / 46, 0); }

Value blackman_window(Call& call) { return cosine_window(call, 0.42, 0.5, 0.08); }

/// Triangular filters, whose corners are evenly spaced in mels and then rounded down to bins.
Value mel_weight_matrix(Call& call) {
  constexpr Index kMostFilters = 1 << 16;
  constexpr double kBreakHertz = 700;
  Builder& b = call.b;
  const Index filters = size_input(call, 0, 0, kMostFilters);
  const Index length = size_input(call, 1, 1);
  const auto rate = static_cast<double>(size_input(call, 2, 1));
  const double low = b.reals(scalar(call, 3))[0];
  const double high = b.reals(scalar(call, 4))[0];
  const Index bins = length / 2 + 1;
  const auto bin_of = [&](double hertz) {
    return std::floor(static_cast<double>(length + 1) * hertz / rate);
  };
  const bool in_range = low >= 0 && low <= high && bin_of(high) < static_cast<double>(bins) + 1;
  if (!in_range) fail("the edges must rise from 0 to {} Hz, got {} and {}", {rate / 2, low, high});

  // Even steps in mels are even ratios of `hertz + 700`.
  const Value steps = b.cast(b.counting(filters + 2), DType::float64);
  const std::vector<double> ratios =
      b.reals(b.map(Op::pow, (kBreakHertz + high) / (kBreakHertz + low),
                    b.map(Op::div, steps, static_cast<double>(filters + 2))));
  const Tensor matrix = new_table(call, {bins, filters});
  auto* weights = reinterpret_cast<double*>(view_of(matrix).data);
  for (Index filter = 0; filter < filters; ++filter) {
    const auto corner = [&](Index i) {
      return bin_of((kBreakHertz + low) * ratios[static_cast<std::size_t>(filter + i)] -
                    kBreakHertz);
    };
    const double peak = corner(1);
    const double rise = std::max(peak - corner(0), 1.0);
    const double fall = std::max(corner(2) - peak, 1.0);
    for (Index bin = 0; bin < bins; ++bin) {
      const double past = static_cast<double>(bin) - peak;
      weights[bin * filters + filter] = std::max(1 - (past < 0 ? -past / rise : past / fall), 0.0);
    }
  }
  return in_output_type(call, matrix);
}

constexpr AttributeRule kOutputType = attr::element_type("output_datatype");
constexpr AttributeRule kOneSided = attr::flag("onesided");
constexpr std::initializer_list<InputRule> kWindowInputs = {in::known("size")};
constexpr std::initializer_list<AttributeRule> kWindowAttributes = {kOutputType,
                                                                    attr::flag("periodic")};

constexpr OperatorDefinition kSignalOperators[] = {
    {"DFT",
     dft,
     {in::floating("input"), in::optional(in::known("dft_length")),
      in::optional(in::known("axis"))},
     {attr::integer("axis"), attr::flag("inverse"), kOneSided}},
    {"STFT",
     stft,
     {in::floating("signal"), in::known("frame_step"), in::optional(in::floating("window")),
      in::optional(in::known("frame_length"))},
     {kOneSided}},
    {"HannWindow", hann_window, kWindowInputs, kWindowAttributes},
    {"HammingWindow", hamming_window, kWindowInputs, kWindowAttributes},
    {"BlackmanWindow", blackman_window, kWindowInputs, kWindowAttributes},
    {"MelWeightMatrix",
     mel_weight_matrix,
     {in::known("num_mel_bins"), in::known("dft_length"), in::known("sample_rate"),
      in::known("lower_edge_hertz"), in::known("upper_edge_hertz")},
     {kOutputType}},
};

}  // namespace

OperatorTable signal_operators() { return kSignalOperators; }

}  // namespace convkit::detail::onnx
