#include "kernels/sampling.h"

#include "kernels/vec.h"

namespace convkit::detail {
namespace {

template <class V>
using Ints = Vec<std::int32_t, kWidth<V>>;

/// For magnitudes up to 2^30.
template <class V>
CONVKIT_INLINE Ints<V> floor_to_int(V v) {
  const auto whole = convert<Ints<V>>(v);
  return convert<V>(whole) > v ? whole - 1 : whole;
}

/// The taps of a vector of points along one axis.
template <class V>
struct AxisTaps {
  Ints<V> pixels[4];
  V weights[4];
  int count;
};

/// Sets the weights, or their derivatives, and returns the first pixel.
template <class V>
CONVKIT_INLINE Ints<V> weigh(AxisTaps<V>& taps, V at, SampleFilter filter, bool derivative) {
  using T = Lane<V>;
  const Ints<V> below = floor_to_int(at);
  const V t = at - convert<V>(below);
  const V one = splat<V>(1);
  if (filter == SampleFilter::linear) {
    taps.count = 2;
    taps.weights[0] = derivative ? -one : one - t;
    taps.weights[1] = derivative ? one : t;
    return below;
  }
  if (filter == SampleFilter::nearest) {
    taps.count = 1;
    taps.weights[0] = derivative ? V{} : one;
    return t > T{0.5} ? below + 1 : t < T{0.5} ? below : below + (below & 1);
  }
  taps.count = 4;
  // The cubic is symmetric: taps 2 and 3 are taps 1 and 0 of the mirrored point.
  for (int side = 0; side < 2; ++side) {
    const V u = side == 0 ? t : one - t;
    const V rest = one - u;
    const T sign = side == 0 ? 1 : -1;
    taps.weights[3 * side] =
        derivative ? sign * T{-0.75} * rest * (one - T{3} * u) : T{-0.75} * u * rest * rest;
    taps.weights[1 + side] =
        derivative ? sign * (T{3.75} * u - T{4.5}) * u : (T{1.25} * u - T{2.25}) * u * u + one;
  }
  return below - 1;
}

/// Sets the pixels from `first` on, each brought into the image or made -1.
template <class V>
CONVKIT_INLINE void place(AxisTaps<V>& taps, Ints<V> first, V at, std::int32_t size,
                          SampleEdge edge) {
  using T = Lane<V>;
  using I = Ints<V>;
  const I outside = splat<I>(-1);
  const bool mirrors = edge == SampleEdge::reflect || edge == SampleEdge::symmetric;
  const std::int32_t period = edge == SampleEdge::reflect ? max(2 * size - 2, 1) : 2 * size;
  if (mirrors) first -= period * floor_to_int(convert<V>(first) / static_cast<T>(period));
  for (int k = 0; k < taps.count; ++k, first += 1) {
    I pixel = first;
    if (mirrors) {
      first = first == period ? I{} : first;
      pixel = first < size ? first : period - (edge == SampleEdge::symmetric ? 1 : 0) - first;
    }
    I held = min(max(pixel, I{}), splat<I>(size - 1));
    if (edge == SampleEdge::zeros) held = held == pixel ? held : outside;
    if (edge == SampleEdge::near_border) {
      held = at < T{-1} ? outside : at > static_cast<T>(size) ? outside : held;
    }
    taps.pixels[k] = held;
  }
}

template <class V>
CONVKIT_INLINE AxisTaps<V> axis_taps(const SamplePoints& points, int index, Offset first) {
  using T = Lane<V>;
  const SampleAxis& axis = points.axes[index];
  const auto coordinate = [&](int lane) {
    const Offset point = lesser(first + lane, points.count - 1);
    return reinterpret_cast<const T*>(axis.coordinates)[point * axis.step];
  };
  V at = splat<V>(coordinate(0));
  if constexpr (kWidth<V> > 1) {
    CONVKIT_UNROLL
    for (int lane = 1; lane < kWidth<V>; ++lane) at[lane] = coordinate(lane);
  }
  const auto scale = static_cast<T>(axis.scale);
  at = (at + static_cast<T>(axis.offset)) * scale + static_cast<T>(axis.shift);
  at = min(max(splat<V>(-0x1p30), at), splat<V>(0x1p30));

  AxisTaps<V> taps;
  const bool derivative = index == points.derivative_axis;
  // The largest weighted pixel depends on how a border pixel's weight is split, so RoiAlign moves
  // the point itself into the image.
  const V held = points.edge == SampleEdge::near_border
                     ? min(max(at, V{}), splat<V>(static_cast<T>(axis.size - 1)))
                     : at;
  place(taps, weigh(taps, held, points.filter, derivative), at, axis.size, points.edge);
  if (derivative) {
    V factor = splat<V>(scale);
    // As in PyTorch, the kink that padding makes at an outermost pixel has the derivative 0.
    if (points.filter == SampleFilter::linear && points.edge != SampleEdge::zeros) {
      factor = at * (at - static_cast<T>(axis.size - 1)) == T{0} ? V{} : factor;
    }
    for (int k = 0; k < taps.count; ++k) taps.weights[k] *= factor;
  }
  return taps;
}

/// Each axis multiplies the taps so far by its own, in place from the back.
template <class V>
void make_taps(const SamplePoints& points, SampleTaps& taps) {
  using T = Lane<V>;
  using I = Ints<V>;
  auto* weights = reinterpret_cast<T(*)[kSamplePoints]>(taps.weights);
  taps.points = points.count;
  for (Offset first = 0; first < points.count; first += kWidth<V>) {
    Offset count = 1;
    store(taps.pixels[0] + first, I{});
    store(weights[0] + first, splat<V>(static_cast<T>(points.factor)));
    for (int axis = 0; axis < points.rank; ++axis) {
      const AxisTaps<V> own = axis_taps<V>(points, axis, first);
      for (Offset tap = count; tap-- > 0;) {
        const I row = load<I>(taps.pixels[tap] + first) * points.axes[axis].size;
        const V weight = load<V>(weights[tap] + first);
        for (int k = 0; k < own.count; ++k) {
          const Offset to = tap * own.count + k;
          store(taps.pixels[to] + first, (row + own.pixels[k]) | ((row | own.pixels[k]) >> 31));
          store(weights[to] + first, weight * own.weights[k]);
        }
      }
      count *= own.count;
    }
    for (; count < 4; ++count) {
      store(taps.pixels[count] + first, splat<I>(-1));
      store(weights[count] + first, V{});
    }
    taps.count = count;
  }
}

/// Calls `visit(V{}, channel)` over adjacent channels, in vectors of up to `N` lanes.
template <class T, int N = kLanes<T>, class Visit>
CONVKIT_INLINE void for_channels(Offset channels, Visit visit, Offset channel = 0) {
  for (; channel + N <= channels; channel += N) visit(Vec<T, N>{}, channel);
  if constexpr (N > 1) {
    constexpr int kNarrower = N * sizeof(T) > 16 ? 16 / sizeof(T) : 1;
    for_channels<T, kNarrower>(channels, visit, channel);
  }
}

template <class T>
CONVKIT_INLINE T* row_of(const SampleRows& rows, Offset row) {
  return reinterpret_cast<T*>(rows.data) + row * rows.row_step;
}

/// Four taps of one point, whose pixels have adjacent channels.
template <class T>
struct Quad {
  CONVKIT_INLINE Quad(const SampleTaps& taps, Offset first, Offset point, const SampleRows& image,
                      const std::byte* zeros) {
    CONVKIT_UNROLL
    for (int k = 0; k < 4; ++k) {
      const std::int32_t pixel = taps.pixels[first + k][point];
      rows[k] = pixel < 0 ? reinterpret_cast<const T*>(zeros) : row_of<T>(image, pixel);
      weights[k] = reinterpret_cast<const T*>(taps.weights)[(first + k) * kSamplePoints + point];
    }
  }

  template <class V>
  [[nodiscard]] CONVKIT_INLINE V sum(Offset channel) const {
    V total = load<V>(rows[0] + channel) * weights[0];
    CONVKIT_UNROLL
    for (int k = 1; k < 4; ++k) {
      total = mul_add(load<V>(rows[k] + channel), splat<V>(weights[k]), total);
    }
    return total;
  }

  template <class V>
  [[nodiscard]] CONVKIT_INLINE V largest(Offset channel) const {
    V most = load<V>(rows[0] + channel) * weights[0];
    CONVKIT_UNROLL
    for (int k = 1; k < 4; ++k) most = max(most, load<V>(rows[k] + channel) * weights[k]);
    return most;
  }

  const T* rows[4];
  T weights[4];
};

/// Calls `visit(first_tap, point, image, sample, channels)` for each point and each `Taps` of its
/// taps. The channels come all at once where they are adjacent, and else one at a time.
template <class T, int Taps, class Visit>
CONVKIT_INLINE void for_taps(const SampleTaps& taps, const SampleOperands& given, Visit visit) {
  const SampleOperands job = given;
  const bool adjacent = job.image.channel_step == 1 && job.samples.channel_step == 1;
  const Offset run = adjacent ? job.channels : 1;
  const Offset points = taps.points;
  const Offset count = taps.count;
  for (Offset channel = 0; channel < job.channels; channel += run) {
    SampleRows image = job.image;
    image.data += channel * image.channel_step * Offset{sizeof(T)};
    for (Offset point = 0; point < points; ++point) {
      T* sample = row_of<T>(job.samples, point) + channel * job.samples.channel_step;
      for (Offset first = 0; first < count; first += Taps) visit(first, point, image, sample, run);
    }
  }
}

template <class T>
void blend(const SampleTaps& taps, const SampleOperands& operands, SampleCombine combine) {
  const std::byte* zeros = operands.zeros;
  const auto visit = [&](Offset first, Offset point, const SampleRows& image, T* sample,
                         Offset channels) {
    const Quad<T> quad(taps, first, point, image, zeros);
    if (combine >= SampleCombine::assign_max) {
      for_channels<T>(channels, [&]<class V>(V, Offset c) {
        const V most = quad.template largest<V>(c);
        store(sample + c, combine == SampleCombine::max ? max(load<V>(sample + c), most) : most);
      });
    } else {
      const bool adds = first > 0 || combine == SampleCombine::add;
      for_channels<T>(channels, [&]<class V>(V, Offset c) {
        V sum = quad.template sum<V>(c);
        if (adds) sum += load<V>(sample + c);
        store(sample + c, sum);
      });
    }
  };
  for_taps<T, 4>(taps, operands, visit);
}

template <class T>
void spread(const SampleTaps& taps, const SampleOperands& operands) {
  const auto visit = [&](Offset tap, Offset point, const SampleRows& image, const T* sample,
                         Offset channels) {
    if (taps.pixels[tap][point] < 0) return;
    T* pixel = row_of<T>(image, taps.pixels[tap][point]);
    const T weight = reinterpret_cast<const T*>(taps.weights)[tap * kSamplePoints + point];
    for_channels<T>(channels, [&]<class V>(V, Offset c) {
      store(pixel + c, load<V>(pixel + c) + load<V>(sample + c) * weight);
    });
  };
  for_taps<T, 1>(taps, operands, visit);
}

template <class T>
void correlate(const SampleTaps& taps, const SampleOperands& operands, std::byte* sums_data,
               Offset step) {
  using V = Vec<T>;
  T* sums = reinterpret_cast<T*>(sums_data);
  for (Offset point = 0; point < taps.points; ++point) sums[point * step] = 0;
  const auto visit = [&](Offset first, Offset point, const SampleRows& image, const T* sample,
                         Offset channels) {
    const Quad<T> quad(taps, first, point, image, operands.zeros);
    V lanes = {};
    Offset c = 0;
    for (; c + kWidth<V> <= channels; c += kWidth<V>) {
      lanes = mul_add(quad.template sum<V>(c), load<V>(sample + c), lanes);
    }
    T sum = 0;
    if (c > 0) {
      CONVKIT_UNROLL
      for (int lane = 0; lane < kWidth<V>; ++lane) sum += lanes[lane];
    }
    for (; c < channels; ++c) sum += quad.template sum<T>(c) * sample[c];
    sums[point * step] += sum;
  };
  for_taps<T, 4>(taps, operands, visit);
}

}  // namespace

template <>
const SamplingTable& kernel_table<SamplingTable, CONVKIT_ISA_VARIANT>() {
  static constexpr SamplingTable kTable = {
      {{make_taps<Vec<float>>, blend<float>, spread<float>, correlate<float>},
       {make_taps<double>, blend<double>, spread<double>, correlate<double>}}};
  return kTable;
}

}  // namespace convkit::detail
