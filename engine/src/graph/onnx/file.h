// An ONNX file in memory: checked, its names resolved and its nodes in an order that can run.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "convkit/model.h"
#include "core/index.h"

namespace convkit::detail {
class Engine;
}

namespace convkit::detail::graph {

struct OperatorDefinition;

inline constexpr Index kFirstOpset = 7;
inline constexpr Index kLastOpset = 26;

/// The number of a named tensor of the file, or of a value of a program.
using Id = std::uint32_t;
inline constexpr Id kNone = ~Id{0};

struct Attribute {
  /// ONNX's own numbers.
  enum class Type : std::uint8_t { real = 1, integer, text, tensor, reals = 6, integers };

  std::string name;
  Type type = {};
  /// Also the place of a named choice in its list, a `DType`, or a tensor's place in `weights`.
  std::vector<Index> integers;
  std::vector<double> reals;
  std::string text;
};

struct Node {
  /// Its own name, or else that of its first output.
  std::string name;
  const OperatorDefinition* definition = nullptr;
  /// `kNone` for one that is left out.
  std::vector<Id> inputs;
  std::vector<Id> outputs;
  std::vector<Attribute> attributes;

  [[nodiscard]] const Attribute* attribute(std::string_view wanted) const;
};

/// An initializer, or the tensor in an attribute.
struct Weight {
  /// 16-bit floats are widened to float32. Absent until external data has been attached.
  Tensor tensor;
  Shape shape;
  DType stored = DType::float32;
  /// The named tensor that holds it: the initializer's name, or the output of a `Constant` node.
  Id name = kNone;
  /// Where its TensorProto lies in the file.
  std::size_t begin = 0;
  std::size_t end = 0;
  /// The external file that holds its elements, if one does, and where.
  std::string location;
  Index offset = 0;
};

struct Name {
  std::string text;
  /// Whether a shape depends on its elements, which must then be known when planning.
  bool shapes = false;
};

struct File {
  Index opset = 0;
  /// The bytes of the file and of its external data.
  Index bytes = 0;
  /// The file itself, kept only for a trainable model, which saves a changed copy.
  std::string source;
  std::vector<Name> names;
  std::vector<Weight> weights;
  std::vector<Node> nodes;
  /// Without the initializers that the file lists as inputs.
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::vector<Id> input_names;
  std::vector<Id> output_names;

  /// The name of an external file that has yet to be attached, or null. It is a relative path with
  /// `/` between its parts, none of which is `..`.
  [[nodiscard]] const std::string* missing_data() const;
  /// Copies the weights that lie in the external file `location` out of its contents.
  void attach_data(Engine& engine, const std::string& location, std::string_view contents);
};

/// Throws `bad_model` or `unsupported`. It computes nothing, so its time and memory are in step
/// with the file's size.
File read_file(Engine& engine, std::string_view bytes);

/// Text from a file, made fit for a message: short, and without control characters.
std::string printable(std::string_view text);

/// A tensor of a file's row-major elements, which need no alignment. Any byte but 0 is true.
Tensor from_bytes(Engine& engine, const char* bytes, const Shape& shape, DType dtype);

// The parts of `read_file`.

/// What a file needs and convkit lacks, gathered for one message.
class Refusals {
 public:
  void add(std::string what);
  void fail_if_any() const;

 private:
  std::vector<std::string> list_;
  bool more_ = false;
};

/// The type with ONNX's number `code`. One that convkit lacks goes to `refusals`.
std::optional<DType> type_of(Index code, Refusals& refusals);

/// Reads a TensorProto that lies in `file`, and sets `name` to its name.
Weight read_weight(Engine& engine, std::string_view file, std::string_view message,
                   std::string_view& name, Refusals& refusals);

/// PyTorch's exporter spells `as_strided`, which ConvNeXt gets for its pool, as a Loop that works
/// out indices from a list of sizes and one of strides. For that Loop, this gives their names.
std::vector<std::string_view> strided_loop_inputs(std::string_view node);

/// Checks that each name has one source, sorts the nodes, drops those that no output needs, and
/// sets `Name::shapes`.
void link(File& file);

}  // namespace convkit::detail::graph
