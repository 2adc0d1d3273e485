// Rewrites a float model so that it computes in 8 bits, in operators that ONNX Runtime also runs on
// integer kernels. Activations are uint8, and weights are symmetric with a scale for each output.
#pragma once

#include "onnx/quantize/layers.h"

namespace convkit::detail::onnx {

class Quantizer {
 public:
  /// `bytes` is a model with all its data inside, and with no 16-bit weight.
  Quantizer(Engine& engine, std::string bytes, const QuantizeOptions& options);

  /// A model with the same inputs, whose outputs are what `observe` takes.
  [[nodiscard]] std::string calibration_model();
  /// Widens the ranges of the activations by one run of that.
  void observe(const NamedTensors& outputs);
  /// Where nothing has been observed, the model finds its ranges on each run.
  [[nodiscard]] std::string quantized_model();

 private:
  /// A value that is held as integers.
  struct Activation {
    double low = 0;
    double high = 0;
    /// The outputs of the calibration model.
    std::string low_name = {};
    std::string high_name = {};
    /// The value whose range it has, if it only selects elements of that.
    std::string selects = {};
    /// Whether all its readers take it dequantised, so that what lies around it can be 8-bit too.
    bool is_shared = false;
  };
  class Writer;

  void share(const std::string& input);

  EditableModel model_;
  FloatLayers found_;
  std::map<std::string, Activation> activations_;
  bool has_observed_ = false;
};

}  // namespace convkit::detail::onnx
