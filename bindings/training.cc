// Binds convkit/loss.h, random.h, optimizer.h and safetensors.h.
#include "convkit/loss.h"
#include "convkit/optimizer.h"
#include "convkit/random.h"
#include "convkit/safetensors.h"
#include "function.h"

namespace convkit::bindings {

CONVKIT_HANDLE(Optimizer, "an Optimizer");

CONVKIT_BINDINGS(training) {
  define("crossEntropy", &cross_entropy, "logits, labels, options");
  define("binaryCrossEntropy", &binary_cross_entropy, "logits, targets, options");
  define("meanSquaredError", &mean_squared_error, "predictions, targets, options");

  define("randomNormal", &random_normal, "shape, options");
  define("randomUniform", &random_uniform, "shape, options");
  define("heNormal", &he_normal, "shape, options");
  define("dropout", &dropout, "x, options");

  define("sgd", &sgd, "parameters, options");
  define("adam", &adam, "parameters, options");
  define(
      "Optimizer.step", [](const Optimizer& self, const NamedTensors& grads) { self.step(grads); },
      "the optimizer, grads");
  define(
      "Optimizer.learningRate", [](const Optimizer& self) { return self.learning_rate(); },
      "the optimizer");
  define(
      "Optimizer.setLearningRate",
      [](const Optimizer& self, double rate) { self.set_learning_rate(rate); },
      "the optimizer, learning_rate");
  define("Optimizer.state", [](const Optimizer& self) { return self.state(); }, "the optimizer");
  define(
      "Optimizer.loadState",
      [](const Optimizer& self, const NamedTensors& state) { self.load_state(state); },
      "the optimizer, state");

  define("saveTensors", &save_tensors, "tensors");
  define(
      "loadTensors",
      [](const std::vector<std::uint8_t>& bytes) { return load_tensors(bytes, context()); },
      "bytes");
}

}  // namespace convkit::bindings
