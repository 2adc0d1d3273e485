// A model whose dense layers are large enough to be kept once, in the form that the kernel reads.
#include "convkit/convkit.h"
#include "support/onnx.h"

namespace convkit::test {
namespace {

TEST(LargeModel, RunsSavesAndTracesLikeASmallOne) {
  Random random(3);
  const Tensor first = random_tensor(random, {1600, 192});
  const Tensor second = random_tensor(random, {1600, 192});
  Onnx onnx("x[n,1600] -> y", "h = MatMul x first; r = Relu h; y = Gemm r second W[1600] transB=1");
  onnx.initializer(tensor_proto("first", first)).initializer(tensor_proto("second", second));
  const Model small = onnx.load();
  // Its size is what counts, and so that of a comment will do.
  constexpr std::uint32_t kComment = 10;
  const Bytes bytes =
      onnx.append(field(kComment, std::string(std::size_t{128} << 20, ' '))).bytes();
  const Model large = load_model(bytes);
  for (const std::int64_t rows : {0, 1, 7, 250}) {
    const NamedTensors inputs = random_inputs(small, rows);
    const Tensor expected = small.run(inputs).at("y");
    for (Context& context : contexts()) {
      EXPECT_TRUE(matches(large.run(inputs, {}, context).at("y"), expected)) << describe(context);
    }
  }
  const NamedTensors inputs = random_inputs(small);
  EXPECT_GT(large.profile(inputs).layers.size(), small.profile(inputs).layers.size());
  EXPECT_TRUE(large.save() == bytes);
  const Tensor expected = small.run(inputs).at("y");
  const Model traced = trace([&](const NamedTensors& x) { return large.run(x); }, inputs);
  EXPECT_TRUE(matches(traced.run(inputs).at("y"), expected));
  const Model halved = load_model(large.save({.weights = DType::float16}));
  EXPECT_TRUE(within(halved.run(inputs).at("y"), values(expected),
                     0.01 * largest_finite(values(expected))));
}

}  // namespace
}  // namespace convkit::test
