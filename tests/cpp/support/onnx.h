// Writes ONNX files for tests, from a short notation:
//
//   Onnx("x[n,3,8,8] -> y", "c = Conv x W[4,3,3,3] pads=[1,1,1,1]; y = Mul c 0.5").bytes()
//
// An input or output is `name`, `name:type`, or either with sizes; the default type is float32. A
// node's argument is a name, `-` for none, `name=value` for an attribute, or an initializer: a
// number, a list, `W[sizes]` for seeded weights, or `P[sizes]` for positive ones. Numbers with a
// point are float32, and others int64.
//
// An attribute's value may also be a graph, `{inputs -> outputs | nodes}`, or within a local
// function, `@name` for an attribute of its call.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "convkit/model.h"
#include "support/tensors.h"

namespace convkit::test {

using Bytes = std::vector<std::uint8_t>;

/// Protobuf fields.
std::string field(std::uint32_t tag, const std::string& bytes);
std::string field(std::uint32_t tag, std::int64_t number);

/// A TensorProto without its elements, and one with them as raw data.
std::string tensor_header(const std::string& name, DType dtype, const Shape& shape);
std::string tensor_proto(const std::string& name, const Tensor& tensor);
/// A float32 TensorProto whose elements are in an external file.
std::string external_tensor(const std::string& name, const Shape& shape,
                            const std::string& location, const std::string& offset = "0");

class Onnx {
 public:
  /// `weights` is the type of `W[…]`, `P[…]` and numbers with a point.
  Onnx(const std::string& signature, const std::string& nodes, std::int64_t opset = 21,
       DType weights = DType::float32);

  /// Adds a TensorProto as an initializer.
  Onnx& initializer(const std::string& proto) { return append(field(5, proto)); }
  /// Adds fields to the GraphProto.
  Onnx& append(const std::string& fields);
  /// Adds the local function `domain.Name`. Its nodes can have no initializers.
  Onnx& function(const std::string& name, const std::string& signature, const std::string& nodes);

  /// Where the variable CONVKIT_FUZZ_SEEDS names a folder, small files are also saved there.
  [[nodiscard]] Bytes bytes() const;
  [[nodiscard]] Model load(Context& context = default_context()) const;

 private:
  std::string node(const std::string& text);
  [[nodiscard]] std::string attribute(const std::string& name, const std::string& value) const;
  std::string argument(const std::string& word);

  std::string graph_;
  std::string functions_;
  std::int64_t opset_;
  DType weights_;
  int constants_ = 0;
  Random random_{1};
};

/// Seeded inputs for a model, with `dynamic` for each size that it leaves open.
NamedTensors random_inputs(const Model& model, std::int64_t dynamic = 6);

}  // namespace convkit::test
