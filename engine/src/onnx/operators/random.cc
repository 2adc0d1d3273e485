// ONNX's operators that draw random numbers.
#include <bit>

#include "onnx/operators/definition.h"
#include "primitives/dropout.h"
#include "primitives/random.h"

namespace convkit::detail::onnx {
namespace {

/// An odd factor with well-mixed bits keeps the seeds of all nodes and runs apart.
std::uint64_t seed_offset(const Call& call) {
  return 0x9E3779B97F4A7C15U * (call.node.serial + std::uint64_t{1});
}

DType drawn_type(const Call& call) {
  const DType usual = call.inputs() > 0 ? call.dtype() : DType::float32;
  return static_cast<DType>(call.integer("dtype", static_cast<Index>(usual)));
}

/// A node with a `seed` of its own gives the same numbers on every run.
Value draw_numbers(Call& call, const Distribution& how) {
  const Type type = {held_type(drawn_type(call)),
                     call.inputs() > 0 ? call.shape() : Shape(call.integers("shape"))};
  if (!call.has("seed"))
    return call.b.apply(RandomNumbers(type, how, seed_offset(call)), {call.seed()});
  return call.b.apply(RandomNumbers(type, how, std::bit_cast<std::uint64_t>(call.real("seed", 0))),
                      Inputs());
}

Value random_normal(Call& call) {
  return draw_numbers(
      call, normal_distribution(drawn_type(call), call.real("mean", 0), call.real("scale", 1)));
}

Value random_uniform(Call& call) {
  return draw_numbers(call, uniform_distribution(call.b.engine(), drawn_type(call),
                                                 call.real("low", 0), call.real("high", 1)));
}

Value dropout(Call& call) {
  const std::vector<double> given = call.reals("ratio", 1);
  const double ratio = given.empty() ? 0.5 : given[0];
  for (const Index training : call.integers("training_mode", 2)) {
    if (training != 0 && ratio != 0)
      fail(ErrorCode::unsupported, "training_mode is set; export for inference");
  }
  Builder& b = call.b;
  const DType mask = call.version() < 10 ? call.dtype() : DType::boolean;
  if (call.lowering.training == nullptr) {
    if (call.wants(1)) call.give(1, b.filled(1, mask, call.shape()));
    return call[0];
  }
  const Values outputs = b.apply_all(Dropout(ratio, seed_offset(call)), {call[0], call.seed()});
  if (call.wants(1)) call.give(1, b.cast(outputs[1], mask));
  return outputs[0];
}

constexpr AttributeRule kType = attr::element_type("dtype");
constexpr AttributeRule kSeed = attr::real("seed");
constexpr AttributeRule kShape = attr::required(attr::integers("shape"));

constexpr OperatorDefinition kRandomOperators[] = {
    {"RandomNormal",
     random_normal,
     {},
     {kType, kSeed, kShape, attr::real("mean"), attr::real("scale")},
     1,
     Behaviour::random},
    {"RandomNormalLike",
     random_normal,
     {in::measured("input")},
     {kType, kSeed, attr::real("mean"), attr::real("scale")},
     1,
     Behaviour::random},
    {"RandomUniform",
     random_uniform,
     {},
     {kType, kSeed, kShape, attr::real("low"), attr::real("high")},
     1,
     Behaviour::random},
    {"RandomUniformLike",
     random_uniform,
     {in::measured("input")},
     {kType, kSeed, attr::real("low"), attr::real("high")},
     1,
     Behaviour::random},
    // Dropout draws only in a training run, which always has a seed. Its own `seed` is not used.
    {"Dropout",
     dropout,
     {in::floating("data"), in::optional(in::known("ratio")),
      in::optional(in::known("training_mode"))},
     {attr::real("ratio"), attr::integer("seed")},
     2},
};

}  // namespace

OperatorTable random_operators() { return kRandomOperators; }

}  // namespace convkit::detail::onnx
