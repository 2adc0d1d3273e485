// The recording that turns eager calls into a graph.
#pragma once

#include <map>

#include "autodiff/recording.h"
#include "convkit/autodiff.h"
#include "graph/named_graph.h"

namespace convkit::detail {

class Tracer final : public Recording {
 public:
  /// The copies that a trace has made of tensors from outside, with each tensor and its version.
  struct Copy {
    Tensor original;
    std::uint32_t version;
    Tensor copy;
  };
  using Copies = std::map<const TensorState*, Copy>;

  /// `result` is empty, and outlives it. The first trace of a function computes, and adds to
  /// `copies`. A probe, which is a later one, reuses those and follows its inputs by shapes alone.
  Tracer(graph::NamedGraph& result, const NamedTensors& parameters, Copies& copies, bool is_probe);

  /// Adds an input, and gives the tensor that stands for it in the traced function.
  Tensor add_input(const std::string& name, const Tensor& example);
  void add_output(const std::string& name, const Tensor& value);

  /// Recording fails beyond so many results.
  std::size_t most_results = SIZE_MAX;
  [[nodiscard]] std::size_t result_count() const { return computed_.size(); }

  [[nodiscard]] const char* name() const override { return "trace"; }
  [[nodiscard]] bool differentiates() const override { return false; }
  [[nodiscard]] bool tracks(const Value& x) const override;
  [[nodiscard]] bool follows_shapes_alone(Inputs inputs) const override;
  void record(const Primitive& primitive, Inputs inputs, Inputs outputs) override;
  void note_read(const Value& x) const override;
  void note_name(const Tensor& weight, const std::string& name) override;
  void record_write(const Tensor& target) override;
  void record_side_effect(const Context& context, const Tensor& buffer) override;

 private:
  /// A tensor that the function has not computed from what is tracked.
  struct Capture {
    /// Keeps its address from being used again.
    Tensor tensor;
    std::string name = {};
    bool is_parameter = false;
    /// What stands for it in the graph once it is used, and its version then.
    Value value = {};
    std::uint32_t version = 0;
  };
  struct Computed {
    Value value;
    bool depends_on_inputs;
  };

  [[nodiscard]] const Computed* computed(const Value& x) const;
  Capture& capture(const Tensor& tensor);
  [[nodiscard]] bool depends_on_inputs(Inputs values) const;
  Tensor copy_for(const Tensor& x);
  Value in_graph(const Value& x);
  void mark(const Tensor& tensor, Value value, bool depends);

  graph::NamedGraph& result_;
  Copies& copies_;
  bool is_probe_;
  std::uint32_t serial_;
  std::map<const TensorState*, Capture> captures_;
  std::vector<Computed> computed_;
};

}  // namespace convkit::detail
