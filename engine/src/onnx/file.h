// An ONNX file in memory: checked, its names resolved and its nodes in an order that can run.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "convkit/model.h"
#include "graph/order.h"
#include "primitives/builder.h"

namespace convkit::detail::onnx {

using graph::Id;
using graph::kNone;

struct OperatorDefinition;

inline constexpr Index kFirstOpset = 7;
inline constexpr Index kLastOpset = 28;
/// How deep branches, loops and calls of local functions may nest.
inline constexpr int kDeepestNesting = 32;

/// The key in a node's metadata that names its algorithm, and the names in the order of
/// `Algorithm`.
inline constexpr std::string_view kAlgorithmKey = "convkit.algorithm";
inline constexpr std::array<std::string_view, 5> kAlgorithmNames = {"auto", "direct", "winograd",
                                                                    "xnnpack", "fft"};

struct Attribute {
  /// ONNX's own numbers.
  enum class Type : std::uint8_t { real = 1, integer, text, tensor, graph, reals, integers, texts };

  std::string name;
  Type type = {};
  /// Also the place of a named choice in its list, a `DType`, a tensor's place in the file's
  /// `weights`, or a graph's place in the node's `bodies`.
  std::vector<Index> integers;
  std::vector<double> reals;
  /// One for `Type::text`.
  std::vector<std::string> texts;
};

struct Node;

/// The main graph, a branch, or the body of a loop. All of a file's names are distinct, whichever
/// body defines them.
struct Body {
  std::vector<Node> nodes;
  std::vector<Id> inputs;
  std::vector<Id> outputs;
  /// Of a branch or a loop's body: what the file declares of each output, with 0 for an open size.
  std::vector<Type> declared_outputs;
};

struct Node {
  /// Its name is its own, or else that of its first output.
  Origin origin;
  /// Null for an operator that convkit lacks.
  const OperatorDefinition* definition = nullptr;
  /// The version of the standard operators where it stands.
  Index opset = 0;
  /// A number that no other node of the file has.
  Id serial = 0;
  /// `kNone` for one that is left out.
  std::vector<Id> inputs;
  std::vector<Id> outputs;
  std::vector<Attribute> attributes;
  std::vector<Body> bodies;
  /// The names from outside that its bodies read, and the run's seed if it reads that.
  std::vector<Id> captures;
  /// The algorithm that a traced convolution was given.
  Algorithm algorithm = Algorithm::automatic;

  [[nodiscard]] const Attribute* attribute(std::string_view wanted) const;
};

/// An initializer, or the tensor in an attribute.
struct Weight {
  /// 16-bit floats are widened to float32. Absent until external data has been attached.
  Tensor tensor;
  Shape shape;
  DType stored = DType::float32;
  /// 4 or 2 for the integers that a file packs into bytes. They are held as int8 or uint8.
  std::uint8_t packed_bits = 0;
  /// The named tensor that holds it: the initializer's name, or the output of a `Constant` node.
  Id name = kNone;
  /// Where its TensorProto lies in the file.
  std::size_t begin = 0;
  std::size_t end = 0;
  /// The external file that holds its elements, if one does and they are needed, and where.
  std::string location;
  Index offset = 0;
  /// Why it cannot be read, if it cannot: what convkit lacks or, with `is_damaged`, what is wrong
  /// with it. That matters only if an output needs it.
  std::string refusal = {};
  bool is_damaged = false;
};

struct Name {
  std::string text;
  /// Whether the main graph defines it, and not a branch, a loop or a function.
  bool is_public = false;
  /// Whether an output depends on it.
  bool is_needed = false;
  /// 4 or 2 where the file's type for it is so narrow. It is held as int8 or uint8.
  std::uint8_t packed_bits = 0;
};

struct File {
  /// The bytes of the file and of its external data.
  Index bytes = 0;
  /// The file itself, kept only for a trainable model, which saves a changed copy.
  std::string source;
  std::vector<Name> names;
  std::vector<Weight> weights;
  /// Its inputs are without the initializers that the file lists as inputs.
  Body graph;
  /// The name of an int64 scalar that each run defines, for random numbers.
  Id seed = kNone;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  /// For each output, whether the file gives its type.
  std::vector<bool> typed_outputs;
  /// The names of all that the main graph's nodes compute, needed or not.
  std::vector<std::string> values;
  /// The inputs that the chosen outputs do not need. A run accepts them, and ignores them.
  std::vector<std::string> unused_inputs;
  /// Whether `inputs` and `outputs` differ from the file's own lists.
  bool is_overridden = false;
  /// What its convolutions are lowered with.
  Algorithm algorithm = Algorithm::automatic;

  /// The name of an external file that has yet to be attached, or null. It is a relative path with
  /// `/` between its parts, none of which is `..`.
  [[nodiscard]] const std::string* missing_data() const;
  /// Copies the weights that lie in the external file `location` out of its contents.
  void attach_data(Engine& engine, const std::string& location, std::string_view contents);
};

/// Throws `bad_model` or `unsupported`. It computes nothing, so its time and memory are in step
/// with the file's size. Unless the model is trainable, it drops the weights that no output needs.
/// It attaches no external data.
File read_file(Engine& engine, std::string_view bytes, const LoadOptions& options);

/// Text from a file, made fit for a message: short, and without control characters.
std::string printable(std::string_view text);

/// A tensor of a file's row-major elements, which need no alignment. Any byte but 0 is true.
Tensor from_bytes(Engine& engine, const char* bytes, const Shape& shape, DType dtype);

/// Between its inputs and outputs, a model holds 16-bit floats as float32.
constexpr DType held_type(DType dtype) { return is_float(dtype) ? compute_type(dtype) : dtype; }

/// ONNX's number for a type.
Index type_code(DType dtype);

// The parts of `read_file`.

/// What a file needs and convkit lacks, gathered for one message.
class Refusals {
 public:
  /// An empty text is ignored.
  void add(std::string what);
  /// Adds the refusal of a weight that is needed. A damaged one fails at once.
  void add(const Weight& weight);
  void fail_if_any() const;

 private:
  std::vector<std::string> list_;
  bool more_ = false;
};

/// The type with ONNX's number `code`. For one that convkit lacks, it sets `refusal`.
std::optional<DType> type_of(Index code, std::string& refusal);

/// If `code` is a type of packed integers, it turns it into that of int8 or uint8, and returns the
/// number of bits. Otherwise it returns 0.
std::uint8_t unpack_type_code(Index& code);

/// Reads a TensorProto that lies in `file`, and sets `name` to its name.
Weight read_weight(Engine& engine, std::string_view file, std::string_view message,
                   std::string_view& name);

/// A ValueInfoProto.
struct ValueInfo {
  TensorInfo info;
  bool has_type = false;
  /// What convkit lacks to pass such a value, if anything.
  std::string refusal = {};
};
ValueInfo read_value_info(std::string_view message);

/// The axes that `inputShapes` gives to `input`, checked.
std::vector<TensorInfo::Axis> axes_of(const std::string& input, const std::vector<AxisSize>& sizes);

/// Fails if `bytes` are what people most often have in place of a model, and names that.
void refuse_other_formats(std::string_view bytes);

/// Checks that each name has one source, sorts the nodes, drops those that no output needs, and
/// holds the others against their definitions. It sets `Name::is_needed`.
void link(File& file, Refusals& refusals);

}  // namespace convkit::detail::onnx
