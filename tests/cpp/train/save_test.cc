// The types in which `save` stores weights.
#include "convkit/convkit.h"
#include "core/fail.h"
#include "support/onnx.h"

namespace convkit::test {
namespace {

Model trainable(const Bytes& bytes) { return load_model(bytes, {.trainable = true}); }

/// Changes each parameter by far less than 16 bits can hold.
void train_a_little(const Model& model) {
  for (const auto& [name, weight] : model.parameters()) weight.add_scaled(weight.clone(), 1e-5);
}

void expect_same(const NamedTensors& actual, const NamedTensors& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (const auto& [name, tensor] : expected) {
    ASSERT_TRUE(actual.contains(name)) << name;
    EXPECT_TRUE(same_bits(actual.at(name), tensor)) << name;
  }
}

constexpr const char* kLayers =
    "c = Conv x W[8,2,3] W[8]; n = BatchNormalization c W[8] W[8] W[8] P[8]; y = Clip n -2. 2.";

TEST(Save, KeepsWhatTrainingChangedInA16BitFile) {
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    const std::string type = to_string(dtype);
    const std::string to = dtype == DType::float16 ? "10" : "16";
    for (const std::string& nodes : {
             std::string(kLayers),
             "c = Conv x W[8,2,3]; f = Cast c to=1; e = Exp f; h = Cast e to=" + to +
                 "; y = Mul h P[4]",
             "c = Conv x W[8,2,3]; y = Cast c to=" + to,
             std::string(
                 "c = Conv x W[8,2,3]; y = Loop 2 - c body={i go v -> go w | w = Mul v 0.5}"),
         }) {
      SCOPED_TRACE(detail::format("{}: {}", {type, nodes}));
      const Bytes file =
          Onnx(detail::format("x:{}[1,2,6] -> y:{}", {type, type}), nodes, 21, dtype).bytes();
      const Model model = trainable(file);
      EXPECT_EQ(model.save().size(), file.size());
      train_a_little(model);
      const Model saved = trainable(model.save());
      expect_same(saved.parameters(), model.parameters());
      expect_same(saved.buffers(), model.buffers());
      EXPECT_EQ(saved.inputs()[0].dtype, dtype);
      const NamedTensors inputs = random_inputs(model);
      expect_same(saved.run(inputs), model.run(inputs));
      // Saving again adds no further casts.
      train_a_little(saved);
      EXPECT_EQ(saved.save().size(), model.save().size());
    }
  }
}

TEST(Save, StoresWeightsInTheTypeThatIsAskedFor) {
  const Onnx file("x[1,64,6] -> y",
                  "c = Conv x W[64,64,3]; y = BatchNormalization c W[64] W[64] W[64] P[64]");
  const Model model = trainable(file.bytes());
  const Bytes small = model.save({.weights = DType::float16});
  EXPECT_LT(small.size(), file.bytes().size() * 6 / 10);

  const Model saved = trainable(small);
  for (const NamedTensors* weights : {&model.parameters(), &model.buffers()}) {
    for (const auto& [name, weight] : *weights)
      weight.write(weight.cast(DType::float16).cast(DType::float32));
  }
  expect_same(saved.parameters(), model.parameters());
  expect_same(saved.buffers(), model.buffers());
  const NamedTensors inputs = random_inputs(model);
  expect_same(load_model(small).run(inputs), model.run(inputs));
  expect_same(saved.run(inputs, {.training = true}), model.run(inputs, {.training = true}));
  expect_same(saved.buffers(), model.buffers());

  const Bytes large = saved.save({.weights = DType::float32});
  EXPECT_GT(large.size(), file.bytes().size());
  expect_same(trainable(large).run(inputs), model.run(inputs));
}

TEST(Save, NamesWhatItCannotStore) {
  const Model model = trainable(Onnx("x[2] -> y", "y = Mul x [1.,70000.]").bytes());
  const auto as = [&](DType dtype) {
    return [&model, dtype] { static_cast<void>(model.save({dtype})); };
  };
  EXPECT_TRUE(fails(as(DType::float16), {"save: 'constant0'", "too large for float16"}));
  EXPECT_TRUE(fails(as(DType::int8), {"weights must be", "int8"}));
}

}  // namespace
}  // namespace convkit::test
