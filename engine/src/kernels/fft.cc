#include "kernels/fft.h"

#include "kernels/vec.h"

namespace convkit::detail {
namespace {

template <class T>
struct Complex {
  Vec<T> real;
  Vec<T> imaginary;

  CONVKIT_INLINE Complex operator+(Complex b) const {
    return {real + b.real, imaginary + b.imaginary};
  }
  CONVKIT_INLINE Complex operator-(Complex b) const {
    return {real - b.real, imaginary - b.imaginary};
  }
  /// Multiplies by the complex number at `pair`.
  CONVKIT_INLINE Complex times(const T* pair) const {
    const Vec<T> c = splat<Vec<T>>(pair[0]);
    const Vec<T> s = splat<Vec<T>>(pair[1]);
    return {real * c - imaginary * s, mul_add(real, s, imaginary * c)};
  }
  /// `*this + factor * b`.
  CONVKIT_INLINE Complex plus_scaled(T factor, Complex b) const {
    const Vec<T> f = splat<Vec<T>>(factor);
    return {mul_add(f, b.real, real), mul_add(f, b.imaginary, imaginary)};
  }
  CONVKIT_INLINE Complex plus_i(Complex b) const {
    return {real - b.imaginary, imaginary + b.real};
  }
  CONVKIT_INLINE Complex minus_i(Complex b) const {
    return {real + b.imaginary, imaginary - b.real};
  }
};

template <class T>
CONVKIT_INLINE Complex<T> read(SplitComplex from, Offset at) {
  return {load<Vec<T>>(reinterpret_cast<const T*>(from.real) + at),
          load<Vec<T>>(reinterpret_cast<const T*>(from.imaginary) + at)};
}

template <class T>
CONVKIT_INLINE void write(SplitComplex to, Offset at, Complex<T> value) {
  store(reinterpret_cast<T*>(to.real) + at, value.real);
  store(reinterpret_cast<T*>(to.imaginary) + at, value.imaginary);
}

/// Where the last vector of a row starts. It overlaps its neighbour rather than the next row.
template <class T>
CONVKIT_INLINE Offset last_vector(Offset width) {
  return width > kLanes<T> ? width - kLanes<T> : 0;
}

/// Calls `visit(i)` for `1 <= i <= Count`, unrolled. A `Count` of 0 leaves the bound to `count`.
template <int Count, class Visit>
CONVKIT_INLINE void from_one_to(int count, Visit visit) {
  if constexpr (Count > 0) {
    for_tile<Count, 1>([&](int i, int) __attribute__((always_inline)) { visit(i + 1); });
  } else {
    for (int i = 1; i <= count; ++i) visit(i);
  }
}

/// A `Radix` of 0 serves any odd radix.
template <class T, int Radix>
[[gnu::noinline]] void pass_of_radix(const FftPass& given) {
  using C = Complex<T>;
  const FftPass pass = given;
  const int radix = Radix > 0 ? Radix : static_cast<int>(pass.radix);
  const T* roots = reinterpret_cast<const T*>(pass.roots);
  const Offset apart = pass.count * pass.width;
  const Offset last = last_vector<T>(pass.width);
  for (Offset p = 0; p < pass.count; ++p) {
    const Offset root_step = 2 * p * pass.root_step;
    for (Offset column = 0; column < pass.width; column += kLanes<T>) {
      const Offset from = p * pass.width + lesser(column, last);
      const Offset to = from + (radix - 1) * p * pass.width;
      const auto x = [&](int j) __attribute__((always_inline)) {
        return read<T>(pass.x, from + j * apart);
      };
      C y[Radix > 0 ? Radix : kMaxFftRadix];
      if constexpr (Radix == 2) {
        y[0] = x(0) + x(1);
        y[1] = x(0) - x(1);
      } else if constexpr (Radix == 4) {
        y[0] = (x(0) + x(2)) + (x(1) + x(3));
        y[1] = (x(0) - x(2)).minus_i(x(1) - x(3));
        y[2] = (x(0) + x(2)) - (x(1) + x(3));
        y[3] = (x(0) - x(2)).plus_i(x(1) - x(3));
      } else {
        // Outputs k and radix - k share their cosine terms, and their sine terms but for the sign.
        y[0] = x(0);
        from_one_to<Radix / 2>(radix / 2, [&](int k) __attribute__((always_inline)) {
          y[0] = y[0] + (x(k) + x(radix - k));
          C cosines = x(0);
          C sines = {};
          int power = 0;
          from_one_to<Radix / 2>(radix / 2, [&](int j) __attribute__((always_inline)) {
            power += power + k < radix ? k : k - radix;
            const T* root = roots + power * (2 * pass.count * pass.root_step);
            cosines = cosines.plus_scaled(root[0], x(j) + x(radix - j));
            sines = sines.plus_scaled(root[1], x(j) - x(radix - j));
          });
          y[k] = cosines.plus_i(sines);
          y[radix - k] = cosines.minus_i(sines);
        });
      }
      write(pass.y, to, y[0]);
      from_one_to<(Radix > 0 ? Radix - 1 : 0)>(
          radix - 1, [&](int k) __attribute__((always_inline)) {
            write(pass.y, to + k * pass.width, y[k].times(roots + k * root_step));
          });
    }
  }
}

template <class T>
void run_pass(const FftPass& pass) {
  if (pass.radix == 4) return pass_of_radix<T, 4>(pass);
  if (pass.radix == 2) return pass_of_radix<T, 2>(pass);
  if constexpr (sizeof(T) == 4) {
    if (pass.radix == 3) return pass_of_radix<T, 3>(pass);
    if (pass.radix == 5) return pass_of_radix<T, 5>(pass);
  }
  pass_of_radix<T, 0>(pass);
}

template <class T>
void run_twiddle(const FftTwiddle& given) {
  const FftTwiddle job = given;
  const T* factors = reinterpret_cast<const T*>(job.factors);
  const T* window = reinterpret_cast<const T*>(job.window);
  const Vec<T> scale = splat<Vec<T>>(static_cast<T>(job.scale));
  const Offset last = last_vector<T>(job.width);
  for (Offset k = 0, row = 0; k < job.count; ++k, row = row + 1 == job.period ? 0 : row + 1) {
    const Offset mirrored = job.mirror - row == job.period ? 0 : job.mirror - row;
    for (Offset column = 0; column < job.width; column += kLanes<T>) {
      const Offset at = lesser(column, last);
      Complex<T> a = read<T>(job.x, row * job.x_step + at);
      if (window != nullptr) {
        a.real *= window[k * job.window_step];
        a.imaginary *= window[(k + 1) * job.window_step - 1];
      }
      if (job.mirror > 0) {
        Complex<T> b = read<T>(job.x, mirrored * job.x_step + at);
        b.imaginary = -b.imaginary;
        a = (a + b) + (a - b).times(factors + 2 * k);
      } else if (factors != nullptr) {
        a = a.times(factors + 2 * k);
      }
      write<T>(job.y, k * job.y_step + at, {a.real * scale, a.imaginary * scale});
    }
  }
}

template <class T>
void add_product(const FftProduct& given) {
  const FftProduct job = given;
  for (Offset i = 0; i < job.count; i += kLanes<T>) {
    const Complex<T> x = read<T>(job.x, i);
    const Complex<T> w = read<T>(job.w, i);
    write(job.y, i,
          read<T>(job.y, i) + Complex<T>{mul_add(x.real, w.real, x.imaginary * w.imaginary),
                                         x.imaginary * w.real - x.real * w.imaginary});
  }
}

template <class T>
constexpr FftKernels kKernels = {kLanes<T>, run_pass<T>, run_twiddle<T>, add_product<T>};

}  // namespace

template <>
const FftTable& kernel_table<FftTable, CONVKIT_ISA_VARIANT>() {
  static constexpr FftTable kTable = {{kKernels<float>, kKernels<double>}};
  return kTable;
}

}  // namespace convkit::detail
