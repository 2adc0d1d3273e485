// Binds convkit/loss.h, random.h, optimizer.h and safetensors.h.
#include "convkit/loss.h"
#include "convkit/optimizer.h"
#include "convkit/random.h"
#include "convkit/safetensors.h"
#include "function.h"

namespace convkit::bindings {

CONVKIT_HANDLE(Optimizer, "an Optimizer");

CONVKIT_BINDINGS(training) {
  define<&cross_entropy>("crossEntropy", "logits, labels, options");
  define<&binary_cross_entropy>("binaryCrossEntropy", "logits, targets, options");
  define<&mean_squared_error>("meanSquaredError", "predictions, targets, options");

  define<&random_normal>("randomNormal", "shape, options");
  define<&random_uniform>("randomUniform", "shape, options");
  define<&he_normal>("heNormal", "shape, options");
  define<&dropout>("dropout", "x, options");

  define<&sgd>("sgd", "parameters, options");
  define<&adam>("adam", "parameters, options");
  using This = const Optimizer&;
  define_class<Optimizer>("Optimizer", "the optimizer")
      .method(
          "step", [](This self, const NamedTensors& grads) { self.step(grads); }, "grads")
      .method("learningRate", [](This self) { return self.learning_rate(); })
      .method(
          "setLearningRate", [](This self, double rate) { self.set_learning_rate(rate); },
          "learning_rate")
      .method("state", [](This self) { return self.state(); })
      .method(
          "loadState", [](This self, const NamedTensors& state) { self.load_state(state); },
          "state");

  define<&save_tensors>("saveTensors", "tensors");
  define(
      "loadTensors",
      [](const std::vector<std::uint8_t>& bytes) { return load_tensors(bytes, context()); },
      "bytes");
}

}  // namespace convkit::bindings
