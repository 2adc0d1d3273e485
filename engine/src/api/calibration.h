// The steps of `Model::quantize`, which the bindings take one sample at a time.
#pragma once

#include "api/model_state.h"
#include "onnx/quantize/quantizer.h"

namespace convkit::detail {

class Calibration {
 public:
  Calibration(const Model& model, const QuantizeOptions& options);

  void observe(const NamedTensors& sample);
  Model finish();

 private:
  Model load(const std::string& bytes);

  Model model_;
  Context context_;
  std::unique_ptr<onnx::Quantizer> quantizer_;
  /// It gives the range of each activation. The first sample makes it.
  std::optional<Model> ranges_;
};

}  // namespace convkit::detail
