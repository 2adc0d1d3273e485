// Seeded random networks, cut at random places, against one whole run.
#include "core/axes.h"
#include "core/fail.h"
#include "stream/pieces.h"

namespace convkit::test {
namespace {

using detail::Args;
using detail::format;
using Index = std::int64_t;

/// Chains random blocks of 4 channels. It varies what they do along one spatial axis.
class Network {
 public:
  explicit Network(Random& random)
      : rank(random.pick<Index>({1, 1, 2, 2, 3})),
        axis(2 + random.between(0, rank - 1)),
        random_(random) {
    for (Index blocks = random.between(1, 5); blocks > 0; --blocks) add_block();
    nodes += "y = Neg " + last_;
  }

  /// The input's sizes, with `length` along the axis.
  [[nodiscard]] std::string sizes(const std::string& length) const {
    return format("[n,4,{}]", {list(length, "5")});
  }

  Index rank;
  Index axis;
  std::string nodes;

 private:
  /// An entry for each spatial axis.
  [[nodiscard]] std::string list(const Args& own, const char* others) const {
    std::string text;
    for (Index i = 2; i < rank + 2; ++i) {
      text += format("{}{}", {i == 2 ? "" : ",", i == axis ? format("{}", own) : others});
    }
    return text;
  }

  /// Adds a node, and returns its output's name.
  std::string add(const char* pattern, const Args& args) {
    last_ = format("v{}", {count_++});
    nodes += last_ + " = " + format(pattern, args) + ";";
    return last_;
  }

  std::string window(Index stride, Index dilation, Index before, Index after) const {
    return format("strides=[{}] dilations=[{}] pads=[{},{}]",
                  {list(stride, "1"), list(dilation, "1"), list(before, "1"), list(after, "1")});
  }

  std::string conv(const std::string& x, Index kernel, const std::string& attributes) {
    const Index groups = random_.pick({1, 1, 2, 4});
    return add("Conv {} W[4,{},{}] W[4] group={} {}",
               {x, 4 / groups, list(kernel, "3"), groups, attributes});
  }

  /// It keeps the length, and looks ahead by a random amount.
  std::string same_conv(const std::string& x) {
    const Index kernel = random_.between(1, 4);
    const Index dilation = random_.pick({1, 2, 5});
    const Index before = random_.between(0, (kernel - 1) * dilation);
    return conv(x, kernel, window(1, dilation, before, (kernel - 1) * dilation - before));
  }

  std::string length_of(const std::string& x) {
    return add("Shape {} start={} end={}", {x, axis, axis + 1});
  }

  void add_window(const std::string& x) {
    const Index kernel = random_.between(1, 5);
    const Index stride = random_.between(1, 4);
    const Index dilation = random_.pick({1, 1, 2, 3});
    const Index kind = random_.between(0, 3);
    const Index most = kind == 0 ? 7 : kernel - 1;
    const Index before = random_.between(0, most);
    const std::string attributes = window(stride, dilation, before, random_.between(0, most));
    if (kind == 0) {
      conv(x, kernel, attributes);
    } else if (kind == 1) {
      add("ConvTranspose {} W[4,4,{}] W[4] {} output_padding=[{}]",
          {x, list(kernel, "3"), attributes, list(random_.between(0, stride - 1), "0")});
    } else {
      const char* pool = random_.pick(
          {"MaxPool {}", "LpPool {}", "AveragePool {}", "AveragePool {} count_include_pad=1"});
      // A maximum over padding alone is -infinity, so that one is not dilated.
      add("{} kernel_shape=[{}] {} ceil_mode={}",
          {format(pool, {x}), list(kernel, "3"),
           pool[0] == 'M' ? window(stride, 1, before, 0) : attributes, random_.between(0, 1)});
    }
  }

  void add_resize(const std::string& x) {
    const char* scale = random_.pick({"2.0", "3.0", "0.5", "1.5", "0.7", "0.25"});
    const char* mode =
        random_.pick({"linear", "cubic", "linear antialias=1", "cubic antialias=1", "nearest",
                      "nearest nearest_mode=floor", "nearest nearest_mode=ceil",
                      "nearest nearest_mode=round_prefer_ceil"});
    const char* transform = random_.pick({"half_pixel", "asymmetric", "tf_half_pixel_for_nn"});
    add("Resize {} - [1.0,1.0,{}] mode={} coordinate_transformation_mode={}",
        {x, list(scale, "1.0"), mode, transform});
  }

  /// As in a U-Net, whose exporter crops or pads the coarse branch to the size of the fine one.
  void add_level(const std::string& x) {
    const Index stride = random_.between(2, 3);
    const std::string length = length_of(x);
    const bool crops = random_.one_in(2);
    const std::string coarse =
        same_conv(conv(x, stride, window(stride, 1, crops ? stride - 1 : 0, 0)));
    std::string fine = add("ConvTranspose {} W[4,4,{}] strides=[{}]",
                           {coarse, list(stride, "1"), list(stride, "1")});
    if (crops) {
      fine = add("Slice {} [0] {} [{}]", {fine, length, axis});
    } else {
      const std::string missing = add("Sub {} {}", {length, length_of(fine)});
      fine = add("Pad {} {} - [{}]", {fine, add("Concat [0] {} axis=0", {missing}), axis});
    }
    if (random_.one_in(2)) add("Add {} {}", {fine, x});
  }

  /// Pads to a multiple of 3, folds triples of rows into the channels, and unfolds them.
  void add_folding(const std::string& x) {
    const std::string missing = add("Mod {} [3]", {add("Neg {}", {length_of(x)})});
    const std::string pads = add("Concat [0,0,0,0,0] {} axis=0", {missing});
    add("Pad {} {} mode={}", {x, pads, random_.pick({"constant", "edge", "reflect"})});
    for (const char* step :
         {"Reshape {} [0,4,-1,3]", "Transpose {} perm=[0,1,3,2]", "Reshape {} [0,12,-1]",
          "Conv {} W[8,12,2] pads=[1,0]", "Reshape {} [0,4,2,-1]", "Transpose {} perm=[0,1,3,2]",
          "Reshape {} [0,4,-1]"}) {
      add(step, {std::string(last_)});
    }
  }

  void add_recurrent(const std::string& x) {
    const std::string steps = add("Transpose {} perm=[2,0,1]", {x});
    add(random_.pick({"LSTM {} W[1,16,4] W[1,16,4] W[1,32]", "GRU {} W[1,12,4] W[1,12,4]",
                      "MatMul {} W[4,4]", "LayerNormalization {} W[4] W[4]"}),
        {steps});
    add("Transpose {} perm=[1,2,0]", {add("Reshape {} [0,-1,4]", {std::string(last_)})});
  }

  void add_block() {
    const std::string x = last_;
    switch (random_.between(0, rank == 1 ? 11 : 9)) {
      case 0:
      case 1:
      case 2:
        return add_window(x);
      case 3:
        return add_resize(x);
      case 4:
        return add_level(x);
      case 5:
        add("Pad {} [{},{}] 0.5 [{}] mode={}",
            {x, random_.between(-2, 6), random_.between(-2, 6), axis,
             random_.pick({"constant", "edge", "reflect"})});
        return;
      case 6:
        add("Slice {} [{}] [{}] [{}] [{}]",
            {x, random_.between(0, 3), random_.pick({-1, -4, 1 << 30}), axis,
             random_.between(1, 3)});
        return;
      case 7:
        add("Add {} {}", {same_conv(add("Tanh {}", {same_conv(x)})), x});
        return;
      case 8:
        add("Conv {} W[4,8,{}]", {add("Concat {} {} axis=1", {x, same_conv(x)}), list(1, "1")});
        return;
      case 9:
        add("Mul {} {}", {x, add(random_.pick({"Softmax {} axis=1", "ReduceMax {} [1]"}), {x})});
        return;
      case 10:
        return add_folding(x);
      default:
        return add_recurrent(x);
    }
  }

  Random& random_;
  std::string last_ = "x";
  int count_ = 0;
};

TEST(RandomStreams, EqualAWholeRun) {
  int compared = 0;
  int banded = 0;
  for (std::uint64_t seed = 0; seed < 400; ++seed) {
    Random random(seed);
    const Network network(random);
    Context& context = contexts()[seed % contexts().size()];
    const Model model = Onnx("x" + network.sizes("t") + " -> y", network.nodes).load(context);
    SCOPED_TRACE(network.nodes);
    Stream stream = model.stream({.axis = network.axis});
    for (const Index longest : {Index{12}, Index{150}}) {
      Shape shape = detail::joined({random.pick({1, 1, 2}), 4}, detail::repeated(network.rank, 5));
      const Index length = shape[network.axis] = random.between(1, longest);
      SCOPED_TRACE(format("seed {} on {}", {seed, shape}));
      const NamedTensors inputs = {{"x", random_tensor(random, shape)}};
      const auto streamed = [&](const Stream& through) {
        return in_pieces(through, inputs, network.axis, random, random.pick({1, 5, 70}));
      };
      stream.reset();
      NamedTensors whole;
      if (error_of([&] { whole = model.run(inputs); })) {
        EXPECT_TRUE(error_of([&] { streamed(stream); }));
        continue;
      }
      // An input that is so short that a value is empty on the way is refused.
      if (length < 40 && error_of([&] { static_cast<void>(model.stream({network.axis, length})); }))
        continue;
      ++compared;
      const auto error = error_of([&] {
        EXPECT_TRUE(all_match(streamed(stream), whole));
        EXPECT_TRUE(all_match(streamed(model.stream({network.axis, length})), whole));
        // A tight bound makes the stages share their buffers.
        const Index tight = std::max<Index>(model.memory_for({{"x", shape}}) / 2, 1);
        const auto short_of_memory = error_of([&] {
          EXPECT_TRUE(all_match(streamed(model.stream({network.axis, {}, tight})), whole));
        });
        EXPECT_TRUE(!short_of_memory || short_of_memory->code() == ErrorCode::out_of_memory);
      });
      ASSERT_FALSE(error) << error->what();

      const Index bound = model.memory_for({{"x", shape}}) / random.between(2, 5);
      const auto refusal = error_of(
          [&] { EXPECT_TRUE(all_match(model.run(inputs, {.max_memory = bound}), whole)); });
      ASSERT_TRUE(!refusal || refusal->code() == ErrorCode::out_of_memory) << refusal->what();
      banded += !refusal && bound > 0 ? 1 : 0;
    }
  }
  EXPECT_GT(compared, 600);
  EXPECT_GT(banded, 150);
}

}  // namespace
}  // namespace convkit::test
