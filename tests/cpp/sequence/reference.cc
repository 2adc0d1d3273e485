#include "sequence/reference.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>

namespace convkit::test {
namespace {

using detail::GateActivation;
using detail::RecurrentCell;
using std::size_t;

double activate(const GateActivation& f, double x) {
  using Kind = GateActivation::Kind;
  switch (f.kind) {
    case Kind::sigmoid:
      return 1 / (1 + std::exp(-x));
    case Kind::tanh:
      return std::tanh(x);
    case Kind::relu:
      return std::max(x, 0.0);
    case Kind::affine:
      return f.alpha * x + f.beta;
    case Kind::leaky_relu:
      return x >= 0 ? x : f.alpha * x;
    case Kind::thresholded_relu:
      return x > f.alpha ? x : 0;
    case Kind::scaled_tanh:
      return f.alpha * std::tanh(f.beta * x);
    case Kind::hard_sigmoid:
      return std::clamp(f.alpha * x + f.beta, 0.0, 1.0);
    case Kind::elu:
      return x >= 0 ? x : f.alpha * std::expm1(x);
    case Kind::softsign:
      return x / (1 + std::abs(x));
    case Kind::softplus:
      return std::log1p(std::exp(x));
  }
  return x;
}

double at(const Values& values, size_t index) { return values.empty() ? 0 : values[index]; }

/// Advances one sequence's `h` and `c` in direction `d` by the input `x`.
void advance(const RecurrentProblem& p, size_t d, const double* x, Values& h, Values& c) {
  const auto gates = static_cast<size_t>(gate_count(p.options.cell));
  const auto from_input = [&](size_t gate, size_t j) {
    double sum = at(p.bias, (2 * d * gates + gate) * p.hidden + j);
    const size_t row = (d * gates + gate) * p.hidden + j;
    for (size_t k = 0; k < p.inputs; ++k) sum += p.w[row * p.inputs + k] * x[k];
    return sum;
  };
  const auto from_state = [&](size_t gate, size_t j, const Values& state) {
    double sum = at(p.bias, ((2 * d + 1) * gates + gate) * p.hidden + j);
    const size_t row = (d * gates + gate) * p.hidden + j;
    for (size_t k = 0; k < p.hidden; ++k) sum += p.r[row * p.hidden + k] * state[k];
    return sum;
  };
  const auto& functions = p.options.activations[d];
  const auto clipped = [&](size_t function, double sum) {
    return activate(functions[function], std::clamp(sum, -p.options.clip, p.options.clip));
  };
  const Values old = h;
  const auto sum = [&](size_t gate, size_t j) {
    return from_input(gate, j) + from_state(gate, j, old);
  };
  Values reset_state = old;
  for (size_t j = 0; p.options.cell == RecurrentCell::gru && j < p.hidden; ++j) {
    reset_state[j] *= clipped(0, sum(1, j));
  }
  for (size_t j = 0; j < p.hidden; ++j) {
    if (p.options.cell == RecurrentCell::rnn) {
      h[j] = clipped(0, sum(0, j));
    } else if (p.options.cell == RecurrentCell::gru) {
      const double update = clipped(0, sum(0, j));
      const double term = p.options.linear_before_reset
                              ? clipped(0, sum(1, j)) * from_state(2, j, old)
                              : from_state(2, j, reset_state);
      h[j] = (1 - update) * clipped(1, from_input(2, j) + term) + update * old[j];
    } else {
      const auto gate = [&](size_t n) {
        return clipped(0, sum(n, j) + at(p.peepholes, (3 * d + n) * p.hidden + j) * c[j]);
      };
      const double forget = p.options.input_forget ? 1 - gate(0) : gate(2);
      c[j] = forget * c[j] + gate(0) * clipped(1, sum(3, j));
      h[j] = gate(1) * activate(functions[2], c[j]);
    }
  }
}

}  // namespace

RecurrentResult reference_recurrent(const RecurrentProblem& p) {
  const auto directions = static_cast<size_t>(p.options.directions());
  RecurrentResult result;
  result.y.resize(p.steps * directions * p.batch * p.hidden);
  for (size_t d = 0; d < directions; ++d) {
    const bool reverse = d == 1 || p.options.direction == detail::RecurrentDirection::reverse;
    for (size_t b = 0; b < p.batch; ++b) {
      const size_t length = p.lengths.empty() ? p.steps : static_cast<size_t>(p.lengths[b]);
      Values h(p.hidden);
      Values c(p.hidden);
      for (size_t j = 0; length > 0 && j < p.hidden; ++j) {
        h[j] = at(p.initial_h, (d * p.batch + b) * p.hidden + j);
        c[j] = at(p.initial_c, (d * p.batch + b) * p.hidden + j);
      }
      for (size_t i = 0; i < length; ++i) {
        const size_t t = reverse ? length - 1 - i : i;
        advance(p, d, p.x.data() + (t * p.batch + b) * p.inputs, h, c);
        std::ranges::copy(h, &result.y[((t * directions + d) * p.batch + b) * p.hidden]);
      }
      result.h.insert(result.h.end(), h.begin(), h.end());
      result.c.insert(result.c.end(), c.begin(), c.end());
    }
  }
  return result;
}

Values reference_dft(const detail::DftOptions& options, const Values& x, const Values& window,
                     size_t signals, size_t bins) {
  const auto n = static_cast<size_t>(options.length);
  const size_t parts = options.real_input ? 1 : 2;
  const size_t samples = x.size() / signals / parts;
  const double turn = (options.inverse ? 2 : -2) * std::numbers::pi / static_cast<double>(n);
  std::vector<std::complex<double>> roots;
  roots.reserve(n);
  for (size_t j = 0; j < n; ++j) roots.push_back(std::polar(1.0, turn * static_cast<double>(j)));
  Values y;
  for (size_t s = 0; s < signals; ++s) {
    std::vector<std::complex<double>> signal(n);
    for (size_t j = 0; j < std::min(n, samples); ++j) {
      const double* sample = &x[(s * samples + j) * parts];
      signal[j] = {sample[0], parts == 2 ? sample[1] : 0};
      if (!window.empty()) signal[j] *= window[j];
    }
    for (size_t j = n / 2 + 1; options.real_output && j < n; ++j) signal[j] = conj(signal[n - j]);
    for (size_t k = 0; k < bins; ++k) {
      std::complex<double> sum = 0;
      for (size_t j = 0; j < n; ++j) sum += signal[j] * roots[std::uint64_t{j} * k % n];
      if (options.inverse) sum /= static_cast<double>(n);
      y.push_back(sum.real());
      if (!options.real_output) y.push_back(sum.imag());
    }
  }
  return y;
}

}  // namespace convkit::test
