// The one primitive of attention, against the same steps in float64, which no plan joins.
#include <cmath>

#include "support/onnx.h"

namespace convkit::test {
namespace {

std::string listed(const std::string& name, const std::string& type, const Shape& shape) {
  std::string text = name + type;
  for (std::size_t i = 0; i < shape.size(); ++i)
    text += (i == 0 ? "[" : ",") + std::to_string(shape[i]);
  return text + "] ";
}

/// Runs `nodes` on every context, and returns the number of layers.
std::size_t expect_plain_results(const NamedTensors& inputs, const std::string& nodes) {
  SCOPED_TRACE(nodes);
  const auto load = [&](DType dtype, Context& context) {
    std::string signature;
    for (const auto& [name, x] : inputs)
      signature += listed(name, std::string(":") + to_string(dtype), x.shape());
    return Onnx(signature + "-> y:" + to_string(dtype), nodes, 21, dtype).load(context);
  };
  NamedTensors wide;
  for (const auto& [name, x] : inputs) wide[name] = x.cast(DType::float64);
  const Tensor expected = load(DType::float64, default_context()).run(wide).at("y");
  Tensor alone;
  for (Context& context : contexts()) {
    const Tensor y = load(DType::float32, context).run(inputs).at("y");
    EXPECT_TRUE(matches(y, values(expected))) << describe(context);
    if (context.info().threads == 1) alone = y;
    EXPECT_TRUE(same_bits(y, alone)) << describe(context);
  }
  return load(DType::float32, default_context()).profile(inputs).layers.size();
}

constexpr const char* kScores = "t = Transpose k perm=[0,1,3,2]; p = MatMul q t; s = Mul p 0.7;";

TEST(Attention, IsOneLayerAtAnySize) {
  Random random(5);
  for (int round = 0; round < 12; ++round) {
    const std::int64_t heads = random.between(1, 3);
    const std::int64_t queries = random.between(1, 110);
    const std::int64_t keys = random.one_in(2) ? random.between(1, 40) : random.between(250, 600);
    const std::int64_t depth = random.between(1, 40);
    NamedTensors inputs = {
        {"q", random_tensor(random, {2, heads, queries, depth}, DType::float32, -3, 3)},
        {"k", random_tensor(random, {2, random.pick({heads, std::int64_t{1}}), keys, depth})},
        {"v", random_tensor(random, {2, heads, keys, random.between(1, 40)})}};
    std::string nodes = std::string(kScores) + "w = Softmax s; y = MatMul w v";
    if (round % 2 == 1) {
      inputs["m"] = random_tensor(random, {2, 1, random.pick({queries, std::int64_t{1}}), keys},
                                  DType::float32, -20, 0);
      nodes = std::string(kScores) + "a = Add s m; w = Softmax a; y = MatMul w v";
    }
    EXPECT_EQ(expect_plain_results(inputs, nodes), 1);
  }
}

TEST(Attention, HidesWholeBlocksAndWholeRows) {
  Random random(6);
  std::vector<float> mask(std::size_t{3} * 300, -INFINITY);
  // The first row sees one key of its second block, the second none, and the third all.
  mask[290] = 0;
  std::fill(mask.begin() + 600, mask.end(), 0.0F);
  const NamedTensors inputs = {{"q", random_tensor(random, {1, 1, 3, 8})},
                               {"k", random_tensor(random, {1, 1, 300, 8})},
                               {"v", random_tensor(random, {1, 1, 300, 8})},
                               {"m", Tensor::wrap(mask.data(), {3, 300})}};
  const std::string weights = std::string(kScores) + "a = Add s m; w = Softmax a;";
  EXPECT_EQ(expect_plain_results(inputs, weights + "y = MatMul w v"), 1);
  EXPECT_EQ(
      expect_plain_results(inputs, weights + "n = IsNaN w; z = Where n 0.0 w; y = MatMul z v"), 1);
}

TEST(Attention, HoldsNoMatrixOfScores) {
  const Model model =
      Onnx("q[1,2,2000,8] k[1,2,2000,8] v[1,2,2000,8] -> y", "y = Attention q k v", 23).load();
  EXPECT_LT(model.profile(random_inputs(model)).arena_bytes, 1 << 20);
}

}  // namespace
}  // namespace convkit::test
