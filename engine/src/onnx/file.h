// An ONNX file in memory: checked, its names resolved and its nodes in an order that can run.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/network.h"

namespace convkit::detail::onnx {

using namespace model;

inline constexpr Index kFirstOpset = 7;
inline constexpr Index kLastOpset = 28;
/// The opset that the export rules write.
inline constexpr Index kExportedOpset = 20;

/// The key in a node's metadata that names its algorithm, and the names in the order of
/// `Algorithm`.
inline constexpr std::string_view kAlgorithmKey = "convkit.algorithm";
inline constexpr std::array<std::string_view, 5> kAlgorithmNames = {"auto", "direct", "winograd",
                                                                    "xnnpack", "fft"};

/// The bytes of a file.
struct Source {
  std::string_view bytes;
  /// If the file is mapped, this takes a part that has been copied out of the process's memory.
  void (*release)(std::string_view part) = nullptr;
};

/// An initializer, or the tensor in an attribute, as the file has it.
struct StoredWeight {
  /// As in `Weight`. It is absent until external data has been attached.
  Tensor tensor;
  Shape shape;
  DType stored = DType::float32;
  /// 4 or 2 for the integers that a file packs into bytes.
  std::uint8_t packed_bits = 0;
  /// The initializer's name, or the output of a `Constant` node.
  Id name = kNone;
  /// Where its TensorProto lies in the file.
  std::size_t begin = 0;
  std::size_t end = 0;
  /// Where its elements lie there, if they are the bytes of raw data.
  std::size_t elements_begin = 0;
  std::size_t elements_end = 0;
  /// The external file that holds its elements, if one does and they are needed, and where.
  std::string location;
  Index offset = 0;
  /// Why it cannot be read, if it cannot: what convkit lacks or, with `is_damaged`, what is wrong
  /// with it. That matters only if an output needs it.
  std::string refusal = {};
  bool is_damaged = false;
};

/// The bytes of a file, but for the elements of its weights, which the network holds anyway.
class Outline {
 public:
  Outline() = default;
  /// A weight without a tensor that has a place for its elements is to come back as zeros.
  Outline(std::string_view file, const std::vector<StoredWeight>& weights);

  [[nodiscard]] bool empty() const { return rest_.empty(); }
  /// The whole file, with the present values of the same `weights`.
  [[nodiscard]] std::string filled(Engine& engine, const std::vector<StoredWeight>& weights) const;

 private:
  std::string rest_;
  /// The weights that have been cut out, in the order of the file.
  std::vector<std::size_t> cut_;
};

/// A network, and what it takes to save that as ONNX.
struct File : Network {
  /// `finish` makes the network's weights of these, in the same order.
  std::vector<StoredWeight> stored_weights;
  /// What is saved is a changed copy of the file.
  Outline outline;
  /// A traced model has no file. It keeps its nodes as they were before `link`.
  std::vector<Node> traced_nodes;

  /// Completes the network, once all the data is there.
  void finish(Engine& engine);
  /// The name of an external file that has yet to be attached, or null. It is a relative path with
  /// `/` between its parts, none of which is `..`.
  [[nodiscard]] const std::string* missing_data() const;
  /// Copies the weights that lie in the external file `location` out of its contents.
  void attach_data(Engine& engine, const std::string& location, const Source& source);
};

/// Throws `bad_model` or `unsupported`. It computes nothing, so its time and memory are in step
/// with the file's size. Unless the model is trainable, it drops the weights that no output needs.
/// It attaches no external data.
File read_file(Engine& engine, const Source& source, const LoadOptions& options);

/// A large model keeps the weights of its dense layers once, in the form that the kernel reads.
/// Those layers then apply their bias and activation in a further pass.
void cut_large_matrices(Engine& engine, File& file);

/// ONNX's number for a type.
Index type_code(DType dtype);

// The parts of `read_file`.

/// What a file needs and convkit lacks, gathered for one message.
class Refusals {
 public:
  /// An empty text is ignored.
  void add(std::string what);
  /// Adds the refusal of a weight that is needed. A damaged one fails at once.
  void add(const StoredWeight& weight);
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
StoredWeight read_weight(Engine& engine, const Source& source, std::string_view message,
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
