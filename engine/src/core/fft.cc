#include "core/fft.h"

#include <cstring>
#include <numbers>
#include <utility>

#include "core/copy.h"
#include "core/engine.h"

namespace convkit::detail {
namespace {

/// The radix of the next pass, or 0 if `length` has no small factor. Passes of 4 come first, since
/// they fill the vectors soonest when the batch is small.
Offset next_radix(Offset length) {
  if (length % 4 == 0) return 4;
  for (Offset radix = 2; radix <= kMaxFftRadix; ++radix) {
    if (length % radix == 0) return radix;
  }
  return 0;
}

Index padded_length_for(Index length) {
  auto rest = static_cast<Offset>(length);
  while (next_radix(rest) > 0) rest /= next_radix(rest);
  if (rest == 1) return length;
  Index best = 4 * length;
  for (Index candidate : {1, 3, 5, 9, 15}) {
    while (candidate < 2 * length - 1) candidate *= 2;
    if (candidate < best) best = candidate;
  }
  return best;
}

/// Exchanging the parts before and after a transform gives the inverse transform.
void exchange_parts(FftWorkspace& space) {
  std::swap(space.data.real, space.data.imaginary);
  std::swap(space.spare.real, space.spare.imaginary);
}

}  // namespace

ComplexNumber root_of_unity(Index k, Index n) {
  // The nearest quarter turn is taken out in whole numbers, and Taylor's series gives the rest.
  const Index quarters = floor_div(8 * k + n, 2 * n);
  const double angle =
      std::numbers::pi / 2 * static_cast<double>(quarters * n - 4 * k) / static_cast<double>(n);
  double cosine = 1;
  double sine = 1;
  for (int i = 16; i > 0; i -= 2) {
    cosine = 1 - cosine * (angle * angle / (i * (i - 1)));
    sine = 1 - sine * (angle * angle / (i * (i + 1)));
  }
  ComplexNumber root = {cosine, sine * angle};
  for (Index i = 0; i < (quarters & 3); ++i) root = {root.imaginary, -root.real};
  return root;
}

Buffer complex_table(DType dtype, Index count, FunctionRef<ComplexNumber(Index)> entry) {
  Buffer table(checked_mul(count, 2 * element_size(dtype)));
  for (Index k = 0; k < count; ++k) {
    const ComplexNumber value = entry(k);
    if (dtype == DType::float64) {
      reinterpret_cast<ComplexNumber*>(table.data())[k] = value;
    } else {
      float* pair = reinterpret_cast<float*>(table.data()) + 2 * k;
      pair[0] = static_cast<float>(value.real);
      pair[1] = static_cast<float>(value.imaginary);
    }
  }
  return table;
}

Fft::Fft(const Engine& engine, DType dtype, Index length)
    : kernels_(&engine.kernels<FftTable>().of[dtype == DType::float64 ? 1 : 0]),
      element_bytes_(element_size(dtype)),
      length_(length),
      padded_length_(padded_length_for(length)),
      roots_(complex_table(dtype, padded_length_,
                           [&](Index k) { return root_of_unity(k, padded_length_); })) {
  const Index padded = padded_length_;
  if (padded == length) return;
  chirp_ = complex_table(dtype, length, [&](Index k) { return root_of_unity(k * k, 2 * length); });
  chirp_spectrum_ = complex_table(dtype, padded, [&](Index k) {
    const Index distance = k < length ? k : padded - k;
    return distance < length ? root_of_unity(-distance * distance, 2 * length) : ComplexNumber{};
  });
  const Buffer memory(workspace_bytes(1));
  FftWorkspace space = workspace(memory.data(), 1);
  const SplitComplex pairs = {chirp_spectrum_.data(), chirp_spectrum_.data() + element_bytes_};
  kernels_->twiddle({.y = space.data,
                     .x = pairs,
                     .y_step = 1,
                     .x_step = 2,
                     .count = static_cast<Offset>(padded),
                     .width = 1,
                     .scale = 1 / static_cast<double>(padded)});
  run_passes(space);
  const Index apart = (space.data.imaginary - space.data.real) / element_bytes_;
  copy_here(engine, View::dense(pairs.real, dtype, {padded, 2}),
            {space.data.real, dtype, {padded, 2}, {1, apart}});
}

Index Fft::workspace_bytes(Index width) const {
  return 4 * (round_up((padded_length_ + 1) * width * element_bytes_, kCacheLine) + kCacheLine);
}

FftWorkspace Fft::workspace(std::byte* memory, Index width) const {
  const Index part = workspace_bytes(width) / 4;
  return {
      {memory, memory + part}, {memory + 2 * part, memory + 3 * part}, static_cast<Offset>(width)};
}

void Fft::run_passes(FftWorkspace& space) const {
  Offset done = 1;
  for (auto left = static_cast<Offset>(padded_length_); left > 1;) {
    const Offset radix = next_radix(left);
    left /= radix;
    kernels_->pass({space.spare, space.data, radix, left, done * space.width, roots_.data(), done});
    std::swap(space.data, space.spare);
    done *= radix;
  }
}

void Fft::multiply(FftWorkspace& space, const Buffer& factors, Index count) const {
  kernels_->twiddle({space.spare, space.data, space.width, space.width, static_cast<Offset>(count),
                     space.width, factors.data()});
  std::swap(space.data, space.spare);
}

void Fft::transform(FftWorkspace& space, bool inverse) const noexcept {
  if (inverse) exchange_parts(space);
  if (padded_length_ == length_) {
    run_passes(space);
  } else {
    multiply(space, chirp_, length_);
    const Index row_bytes = space.width * element_bytes_;
    for (std::byte* part : {space.data.real, space.data.imaginary}) {
      std::memset(part + length_ * row_bytes, 0,
                  static_cast<std::size_t>((padded_length_ - length_) * row_bytes));
    }
    run_passes(space);
    multiply(space, chirp_spectrum_, padded_length_);
    exchange_parts(space);
    run_passes(space);
    exchange_parts(space);
    multiply(space, chirp_, length_);
  }
  if (inverse) exchange_parts(space);
}

}  // namespace convkit::detail
