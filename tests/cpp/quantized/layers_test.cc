// Random integer layers against plain loops, to the bit, on every build of the kernels.
#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "convkit/convkit.h"
#include "core/engine.h"
#include "core/fail.h"
#include "kernels/integer_product.h"
#include "quantized/files.h"

namespace convkit::test {
namespace {

using Index = std::int64_t;
using List = std::vector<Index>;

/// The usual contexts, and for each build of the kernels one that makes the other choice: it does
/// without the processor's dot product of bytes, or it emulates one.
std::vector<Context> integer_contexts() {
  std::vector<Context> all = contexts();
#if !defined(__wasm__)
  for (const Context& usual : contexts()) {
    const detail::Engine& engine = *detail::Access::engine(usual);
    const auto& kernels = engine.kernels<detail::ByteDotKernels>();
    if (engine.info().threads != 2 || (engine.byte_dot == nullptr && !kernels.is_emulated))
      continue;
    const Context& added =
        all.emplace_back(ContextOptions{.threads = 2, .simd = engine.info().simd});
    detail::Access::engine(added)->byte_dot = engine.byte_dot == nullptr ? &kernels : nullptr;
  }
#endif
  return all;
}

std::string text(const List& list) {
  std::string result;
  for (const Index number : list) result += (result.empty() ? "[" : ",") + std::to_string(number);
  return result + "]";
}

/// Steps `at` through `size` in row-major order. Returns false after the last.
bool next(List& at, const List& size) {
  for (std::size_t i = at.size(); i-- > 0; at[i] = 0) {
    if (++at[i] < size[i]) return true;
  }
  return false;
}

Index place(Index first, const List& at, const List& size) {
  for (std::size_t i = 0; i < at.size(); ++i) first = first * size[i] + at[i];
  return first;
}

struct Layer {
  explicit Layer(Random& random) {
    const Index axes = random.pick<Index>({1, 2, 2, 2, 3});
    const bool is_usual = random.one_in(3);
    const bool is_depthwise = !is_usual && random.one_in(3);
    // The depthwise layers of mobile networks have kernels of their own.
    const bool is_mobile = is_depthwise && axes < 3 && random.one_in(2);
    transposed = !is_usual && random.one_in(4);
    batch = random.between(1, 2);
    groups = is_mobile      ? random.pick<Index>({16, 24, 70, 144})
             : is_depthwise ? random.pick<Index>({2, 5, 19, 70})
                            : random.pick<Index>({1, 1, 1, 2, 3});
    inputs = is_depthwise ? 1 : is_usual ? 8 * random.between(2, 5) : random.between(1, 21);
    outputs = is_mobile      ? 1
              : is_depthwise ? random.pick<Index>({1, 1, 2})
                             : random.between(1, groups > 1 ? 20 : 140);
    for (Index axis = 0; axis < axes; ++axis) {
      kernel.push_back(is_usual    ? (axes == 2 ? 3 : 1)
                       : is_mobile ? random.pick<Index>({3, 3, 5, 7})
                                   : random.between(1, axes == 3 ? 2 : 4));
      stride.push_back(is_usual ? 1 : random.between(1, is_mobile ? 2 : 3));
      dilation.push_back(is_usual ? 1 : random.pick<Index>({1, 1, 2}));
      const Index span = (kernel.back() - 1) * dilation.back() + 1;
      in.push_back(span + random.between(0, axes == 1 ? 150 : axes == 2 ? 12 : 3));
      before.push_back(random.between(0, transposed ? span / 2 : span));
      after.push_back(random.between(0, transposed ? span / 2 : 2));
      const Index pads = before.back() + after.back();
      out.push_back(transposed ? (in.back() - 1) * stride.back() + span - pads
                               : (in.back() + pads - span) / stride.back() + 1);
    }
  }

  [[nodiscard]] static List shape(Index first, Index second, List rest) {
    rest.insert(rest.begin(), {first, second});
    return rest;
  }
  [[nodiscard]] List weight_shape() const {
    return transposed ? shape(groups * inputs, outputs, kernel)
                      : shape(groups * outputs, inputs, kernel);
  }
  [[nodiscard]] std::string attributes() const {
    List pads = before;
    pads.insert(pads.end(), after.begin(), after.end());
    return " strides=" + text(stride) + " dilations=" + text(dilation) + " pads=" + text(pads) +
           " group=" + std::to_string(groups);
  }
  /// The entry of a weight's scales and zero points that an output channel has.
  [[nodiscard]] std::size_t entry(Index channel) const {
    return static_cast<std::size_t>(transposed ? channel % outputs : channel);
  }

  [[nodiscard]] Values sums(const Values& x, double x_zero, const Values& w,
                            const Values& w_zeros) const {
    Values result = values(zeros(shape(batch, groups * outputs, out)));
    List pixel(in.size());
    List tap(in.size());
    List other(in.size());
    const auto add = [&](const List& from, const List& to) {
      for (Index n = 0; n < batch; ++n) {
        for (Index o = 0; o < groups * outputs; ++o) {
          double& sum = result[static_cast<std::size_t>(place(n * groups * outputs + o, to, out))];
          for (Index i = 0; i < inputs; ++i) {
            const Index channel = o / outputs * inputs + i;
            const Index row = transposed ? channel * outputs + o % outputs : o * inputs + i;
            sum += (x[static_cast<std::size_t>(place(n * groups * inputs + channel, from, in))] -
                    x_zero) *
                   (w[static_cast<std::size_t>(place(row, tap, kernel))] - w_zeros[entry(o)]);
          }
        }
      }
    };
    do {
      do {
        bool is_inside = true;
        for (std::size_t i = 0; i < in.size(); ++i) {
          other[i] = pixel[i] * stride[i] + tap[i] * dilation[i] - before[i];
          is_inside = is_inside && other[i] >= 0 && other[i] < (transposed ? out : in)[i];
        }
        if (is_inside) add(transposed ? pixel : other, transposed ? other : pixel);
      } while (next(tap, kernel));
    } while (next(pixel, transposed ? in : out));
    return result;
  }

  bool transposed;
  Index batch, groups, inputs, outputs;
  List in, out, kernel, stride, dilation, before, after;
};

/// A type of 8 bits, with a zero point.
struct Code {
  explicit Code(Random& random)
      : dtype(random.pick({DType::uint8, DType::int8})),
        low(dtype == DType::int8 ? -128 : 0),
        zero(low + static_cast<int>(random.pick<Index>({0, 128, random.between(0, 255)}))) {}

  [[nodiscard]] Tensor zero_point() const { return tensor(Values{1.0 * zero}, {}, dtype); }
  [[nodiscard]] Tensor draw(Random& random, const List& shape) const {
    return random_levels(random, shape, dtype, low, low + 255);
  }
  [[nodiscard]] double rounded(float steps) const {
    return std::clamp(std::nearbyint(double{steps}) + zero, 1.0 * low, low + 255.0);
  }

  DType dtype;
  int low;
  int zero;
};

/// Weights of the whole range, of 7 bits, or small ones among which a few are large.
Tensor draw_weight(Random& random, const List& shape, const Code& code) {
  const Index spread = random.pick<Index>({128, 127, 63, 20});
  Values levels = values(zeros(shape));
  for (double& level : levels) {
    const Index most = spread == 20 && random.one_in(30) ? 127 : spread;
    level = static_cast<double>(code.low + 128 + random.between(-most, std::min<Index>(most, 127)));
  }
  return tensor(levels, shape, code.dtype);
}

void check_layer(Random& random, const std::vector<Context>& all) {
  const Layer layer(random);
  const Code x(random);
  const Code w(random);
  const Code first(random);
  const Code second(random);
  const Index channels = layer.groups * layer.outputs;
  const List lists = {layer.transposed ? layer.outputs : channels};
  const List result = Layer::shape(layer.batch, channels, layer.out);
  const int zeros_spread = random.one_in(3) ? 30 : 0;
  const NamedTensors inputs = {
      {"x", x.draw(random, Layer::shape(layer.batch, layer.groups * layer.inputs, layer.in))},
      {"r", x.draw(random, result)}};
  NamedTensors named = {{"w", draw_weight(random, layer.weight_shape(), w)},
                        {"wz", random_levels(random, lists, w.dtype, w.low + 128 - zeros_spread,
                                             w.low + 128 + zeros_spread)},
                        {"ws", random_tensor(random, lists, DType::float32, 0.001, 0.004)},
                        {"b", random_levels(random, {channels}, DType::int32, -9000, 9000)},
                        {"xz", x.zero_point()},
                        {"z1", first.zero_point()},
                        {"z2", second.zero_point()}};
  Values expected =
      layer.sums(values(inputs.at("x")), x.zero, values(named.at("w")), values(named.at("wz")));
  const Values scales = values(named.at("ws"));
  Values units;
  for (Index o = 0; o < channels; ++o)
    units.push_back(0.3F * static_cast<float>(scales[layer.entry(o)]));
  named["bs"] = tensor(units, {channels}, DType::float32);

  enum Ending : std::uint8_t { kSums, kRounded, kAdded, kTable };
  const auto ending =
      static_cast<Ending>(random.between(layer.transposed ? kRounded : kSums, kTable));
  std::string nodes = "y = ConvInteger x w xz wz" + layer.attributes();
  if (ending != kSums) {
    nodes = std::string("d = DequantizeLinear x 0.3 xz; e = DequantizeLinear b bs axis=0;") +
            (layer.transposed ? "f = DequantizeLinear w ws wz axis=1; c = ConvTranspose d f e"
                              : "f = DequantizeLinear w ws wz axis=0; c = Conv d f e") +
            layer.attributes() + (ending == kRounded ? "; y" : "; q") +
            " = QuantizeLinear c 0.7 z1";
    if (ending != kRounded) nodes += "; g = DequantizeLinear q 0.7 z1;";
    // With these scales, the reference's order of the operations rounds as any other does.
    if (ending == kAdded)
      nodes +=
          "h = DequantizeLinear r 0.35 xz; s = Add h g; t = Relu s; y = QuantizeLinear t 1.4 z2";
    if (ending == kTable) nodes += "t = LeakyRelu g alpha=0.25; y = QuantizeLinear t 0.3 z2";
    const Values bias = values(named.at("b"));
    const Values other = values(inputs.at("r"));
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const std::size_t o =
          i / (expected.size() / static_cast<std::size_t>(layer.batch * channels)) % units.size();
      const double q = first.rounded(static_cast<float>(expected[i] + bias[o]) *
                                     (static_cast<float>(units[o]) / 0.7F));
      const auto level = static_cast<float>(q - first.zero);
      const float sum = level / 2 + static_cast<float>(other[i] - x.zero) / 4;
      expected[i] = ending == kRounded ? q
                    : ending == kAdded
                        ? second.rounded(std::max(sum, 0.0F))
                        : second.rounded(level * 0.7F * (level > 0 ? 1 : 0.25F) / 0.3F);
    }
  }

  const std::string type = to_string(x.dtype);
  const DType result_type =
      ending == kSums ? DType::int32 : (ending == kRounded ? first : second).dtype;
  const std::string signature = "x:" + type + " r:" + type + " -> y:" + to_string(result_type);
  SCOPED_TRACE(nodes + " " + text(layer.weight_shape()) + " " + text(layer.in) + " " + signature);
  Onnx file(signature, nodes);
  for (const auto& [name, weight] : named) file.initializer(tensor_proto(name, weight));
  const Bytes bytes = file.bytes();
  for (Context context : all) {
    const bool has_backend = detail::Access::engine(context)->backend() != nullptr;
    for (const Algorithm algorithm :
         {Algorithm::automatic, Algorithm::direct, Algorithm::xnnpack}) {
      if (algorithm == Algorithm::xnnpack && !has_backend) continue;
      const Profile profile = load_model(bytes, {.algorithm = algorithm}, context).profile(inputs);
      ASSERT_EQ(profile.layers.at(0).dtype, DType::int8);
      ASSERT_LE(profile.layers.size(), 2U);  // The second copies the result into the output.
      ASSERT_TRUE(within(profile.outputs.at("y"), expected, 0))
          << describe(context) << ", algorithm " << static_cast<int>(algorithm);
    }
  }
}

TEST(IntegerLayers, EqualPlainLoops) {
  const char* share = std::getenv("CONVKIT_TEST_ROUNDS");  // NOLINT(concurrency-mt-unsafe)
  const double rounds = 200 * (share != nullptr ? std::strtod(share, nullptr) : 1);
  const std::vector<Context> all = integer_contexts();
  for (int seed = 0; seed < rounds && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(static_cast<std::uint64_t>(seed));
    check_layer(random, all);
  }
}

// 255 times two such weights passes 16 bits, and the sums pass 2^24.
TEST(IntegerLayers, DoNotSaturateOnTheLargestOperands) {
  for (const Index side : {1, 3}) {
    for (const double level : {-128.0, 127.0}) {
      // One column in four is at the limit, so that packing keeps the kernels that add pairs.
      const Index channels = 1600;
      Values weights = values(zeros({32, channels, side, side}));
      const auto column = static_cast<std::ptrdiff_t>(channels * side * side);
      std::fill(weights.begin(), weights.begin() + column, level);
      const NamedTensors named = {{"w", tensor(weights, {32, channels, side, side}, DType::int8)}};
      Random random(1);
      const Tensor x =
          random_levels(random, {1, channels, side + 7, side + 7}, DType::uint8, 255, 255);
      Values expected = values(zeros({32, 8, 8}));
      std::fill_n(expected.begin(), 64, level * 255 * static_cast<double>(column));
      for (Context context : integer_contexts()) {
        const Model model =
            quantized_model("x:uint8 -> y:int32", "y = ConvInteger x w", named, context);
        EXPECT_TRUE(within(model.run({{"x", x}}).at("y"), expected, 0)) << describe(context);
      }
    }
  }
}

// The reference is the same file with each dequantised tensor as an input.
TEST(IntegerLayers, StayEightBitThroughPoolsJoinsAndFunctions) {
  const std::pair<const char*, double> cases[] = {
      {"f = MaxPool d kernel_shape=[3,3] strides=[2,2] pads=[1,1,1,1]", 0},
      {"f = MaxPool d kernel_shape=[2,2] dilations=[2,2] ceil_mode=1", 0},
      {"f = AveragePool d kernel_shape=[3,3] pads=[1,1,1,1] count_include_pad=1", 1},
      {"f = GlobalAveragePool d", 1},
      {"f = Concat d e d axis=1", 0},
      {"f = Resize d - [1.0,1.0,2.0,2.0]", 0},
      {"f = Pad d [0,0,1,2,0,0,2,1] 0.5", 0},
      {"t = Transpose d perm=[0,2,3,1]; s = Slice t [1] [5] [1]; f = Flatten s", 0},
      {"s = Sigmoid d; f = Mul s d", 0},
      {"a = Add d 3.0; c = Clip a 0.0 5.0; m = Mul c d; f = Div m 5.0", 0},
      {"s = Sub e d; f = Relu s", 0},
      {"f = Add d e", 0},
      {"s = Slice e [0,0] [1,1] [2,3]; t = Tanh s; f = Mul t d", 0},
      {"t = Transpose e perm=[0,1,3,2]; r = Reshape t [2,-1,7,9]; f = Add r d", 0},
      {"s = Slice e [0] [1] [0]; f = Mul s d", 0},
      {"f = Mul d e", 0}};
  Random random(2);
  for (const Index channels : {3, 37, 70}) {
    const Shape shape = {2, channels, 7, 9};
    const NamedTensors inputs = {{"a8", random_levels(random, shape, DType::uint8, 0, 255)},
                                 {"b8", random_levels(random, shape, DType::int8, -128, 127)}};
    const std::string head = "d = DequantizeLinear a8 0.03 u; e = DequantizeLinear b8 0.02 i";
    const NamedTensors floats = quantized_model("a8:uint8 b8:int8 -> d e", head).run(inputs);
    for (const auto& [nodes, limit] : cases) {
      for (const std::string target : {"0.03 u", "0.023 v", "0.05 i"}) {
        SCOPED_TRACE(nodes + (" " + target));
        const std::string output = target.ends_with("i") ? " -> y:int8" : " -> y:uint8";
        const std::string body = nodes + ("; y = QuantizeLinear f " + target);
        const Tensor real = quantized_model("d e -> f", nodes).run(floats).at("f");
        const Model rounding = quantized_model("f" + output, "y = QuantizeLinear f " + target);
        const Values expected = values(rounding.run({{"f", real}}).at("y"));
        for (Context& context : contexts()) {
          const Profile profile =
              quantized_model("a8:uint8 b8:int8" + output, detail::format("{};{}", {head, body}),
                              {}, context)
                  .profile(inputs);
          EXPECT_TRUE(within(profile.outputs.at("y"), expected, limit)) << describe(context);
          EXPECT_NE(profile.layers.back().dtype, DType::float32);
        }
      }
    }
  }
}

TEST(IntegerLayers, StreamAndGoInBandsWithTheSameBits) {
  const Model floats =
      Onnx("x[1,8,t,12] -> y",
           "a = Conv x W[16,8,3,3] W[16] pads=[2,1,0,1]; r = Relu a;"
           "b = Conv r W[16,1,3,3] W[16] pads=[2,1,0,1] group=16; s = Sigmoid b; m = Mul s b;"
           "c = Conv m W[16,16,3,3] W[16] pads=[1,1,1,1]; e = Add c r;"
           "p = MaxPool e kernel_shape=[2,2] strides=[2,2]; v = AveragePool p kernel_shape=[3,1] "
           "pads=[1,0,1,0];"
           "u = ConvTranspose v W[16,9,4,4] W[9] strides=[2,2] pads=[1,1,1,1]; y = Conv u "
           "W[4,9,1,1]")
          .load();
  const NamedTensors inputs = random_inputs(floats, 400);
  const Model model = floats.quantize({&inputs, 1});
  const Tensor whole = model.run(inputs).at("y");
  const Index most = model.memory_for({{"x", inputs.at("x").shape()}}) / 2;
  EXPECT_TRUE(same_bits(model.run(inputs, {.max_memory = most}).at("y"), whole));

  Stream stream = model.stream({.axis = 2});
  std::vector<Tensor> pieces;
  Random random(3);
  for (Index start = 0; start < 400;) {
    const Index stop = std::min<Index>(start + random.between(1, 30), 400);
    pieces.push_back(stream.push({{"x", inputs.at("x").slice(2, start, stop)}}).at("y"));
    start = stop;
  }
  pieces.push_back(stream.flush().at("y"));
  EXPECT_TRUE(same_bits(concat(pieces, {.axis = 2}), whole));
}

}  // namespace
}  // namespace convkit::test
