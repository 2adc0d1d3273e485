// New weights go into a copy of the file that was loaded. All else stays byte for byte, so that
// fields which convkit does not read survive. Field numbers are those of onnx.proto.
#include "onnx/save.h"

#include <algorithm>
#include <map>

#include "core/copy.h"
#include "core/tensor_state.h"
#include "onnx/insert_casts.h"
#include "onnx/wire.h"
#include "onnx/write.h"
#include "primitives/eager.h"
#include "primitives/prepared.h"

namespace convkit::detail::onnx {
namespace {

/// The messages on the way from the file to a tensor.
enum class Level : std::uint8_t { model, function, graph, node, attribute, tensor };

/// The main graph with the inputs and outputs of `file`, and without what they do not need.
std::string with_overrides(const File& file, std::string_view graph) {
  enum : std::uint8_t { kNode = 1, kInitializer = 5, kInput = 11, kOutput = 12, kValueInfo = 13 };
  enum : std::uint8_t { kName = 1, kNodeOutput = 2, kTensorName = 8 };
  std::map<std::string_view, const TensorInfo*> needed;
  for (const Name& name : file.names) {
    if (name.is_public && name.is_needed) needed[name.text] = nullptr;
  }
  for (const TensorInfo& input : file.inputs) needed[input.name] = &input;
  std::string result;
  each_field(graph, [&](const Field& field) {
    if (field.wire != Field::Wire::bytes || field.tag == kOutput || field.tag == kValueInfo) return;
    bool is_kept = field.tag != kNode && field.tag != kInitializer && field.tag != kInput;
    const TensorInfo* input = nullptr;
    const std::uint32_t tag = field.tag == kNode    ? kNodeOutput
                              : field.tag == kInput ? kName
                                                    : kTensorName;
    each_message(is_kept ? "" : field.payload, tag, [&](std::string_view name) {
      const auto found = needed.find(name);
      if (found == needed.end()) return;
      is_kept = true;
      if (field.tag == kInput) input = found->second;
    });
    if (input != nullptr) return add_bytes(result, kInput, value_info_message(*input));
    if (is_kept) add_bytes(result, field.tag, field.payload);
  });
  for (const TensorInfo& output : file.outputs)
    add_bytes(result, kOutput, value_info_message(output));
  return result;
}

DType type_to_store(Engine& engine, const File& file, const StoredWeight& weight,
                    std::optional<DType> asked) {
  const DType type = asked.value_or(weight.stored);
  if (type == weight.tensor.dtype()) return type;
  // An output must keep its name and its type, which leaves no room for a cast.
  if (element_size(type) < element_size(weight.stored) &&
      std::ranges::count(file.graph.outputs, weight.name) > 0) {
    return weight.stored;
  }
  const View& values = view_of(weight.tensor);
  const Tensor rounded = copy_of(engine, view_of(copy_of(engine, values, type)), values.dtype);
  if (!asked) return same_elements(engine, rounded, weight.tensor) ? type : DType::float32;
  if (all_finite(engine, values) && !all_finite(engine, view_of(rounded))) {
    fail("'{}' holds a value that is too large for {}",
         {printable(file.names[weight.name].text), type});
  }
  return type;
}

class Rewriter {
 public:
  Rewriter(Engine& engine, const File& file, const std::vector<const StoredWeight*>& changed,
           const NewTypes& new_types)
      : engine_(engine),
        file_(file),
        source_(file.outline.filled(engine, file.stored_weights)),
        new_types_(new_types) {
    Index bytes = 0;
    const auto add = [&](const StoredWeight& weight) {
      const bool added = weight.end == 0
                             ? copies_.emplace(file.names[weight.name].text, &weight).second
                             : places_.emplace(weight.begin, &weight).second;
      if (added) bytes += weight.tensor.size() * element_size(type_of(weight));
    };
    for (const StoredWeight* weight : changed) add(*weight);
    for (const StoredWeight& weight : file.stored_weights) {
      if (weight.tensor && (weight.end == 0 || !weight.location.empty())) add(weight);
    }
    check_file_length(bytes);
  }

  std::string model() { return rewritten(source_, Level::model); }

 private:
  /// `depth` counts the messages around this one.
  std::string rewritten(std::string_view message, Level level, int depth = 0) {
    if (depth > 3 * kDeepestNesting + 4) return std::string(message);
    std::string result;
    const char* copied = message.data();
    each_field(message, [&](const Field& field) {
      const std::optional<Level> inner = level_of(field, level);
      if (!inner) return;
      std::string content;
      if (*inner == Level::tensor) {
        const auto found =
            places_.find(static_cast<std::size_t>(field.payload.data() - source_.data()));
        if (found == places_.end()) return;
        content = tensor(*found->second, text_in(field.payload, kTensorName));
      } else if (const StoredWeight* copy =
                     *inner == Level::node && level == Level::graph && depth == 1
                         ? copy_made_by(field.payload)
                         : nullptr) {
        content = constant(*copy);
      } else {
        content = rewritten(field.payload, *inner, depth + 1);
        if (depth == 0 && *inner == Level::graph && file_.is_overridden)
          content = with_overrides(file_, content);
      }
      result.append(copied, static_cast<std::size_t>(field.whole.data() - copied));
      check_file_length(std::ssize(result) + std::ssize(content));
      add_bytes(result, field.tag, content);
      copied = field.whole.data() + field.whole.size();
    });
    return std::move(result.append(copied, message.data() + message.size()));
  }

  enum : std::uint8_t { kNodeOutput = 2, kTensorName = 8 };

  static std::optional<Level> level_of(const Field& field, Level outer) {
    enum : std::uint8_t { kGraph = 7, kNode = 1, kInitializer = 5, kAttribute = 5, kTensor = 5 };
    enum : std::uint8_t { kFunction = 25, kFunctionNode = 7, kBody = 6 };
    if (field.wire != Field::Wire::bytes) return std::nullopt;
    if (outer == Level::model && field.tag == kGraph) return Level::graph;
    if (outer == Level::graph && field.tag == kNode) return Level::node;
    if (outer == Level::graph && field.tag == kInitializer) return Level::tensor;
    if (outer == Level::model && field.tag == kFunction) return Level::function;
    if (outer == Level::function && field.tag == kFunctionNode) return Level::node;
    if (outer == Level::attribute && field.tag == kBody) return Level::graph;
    if (outer == Level::node && field.tag == kAttribute) return Level::attribute;
    if (outer == Level::attribute && field.tag == kTensor) return Level::tensor;
    return std::nullopt;
  }

  [[nodiscard]] const StoredWeight* copy_made_by(std::string_view node) const {
    const auto found = copies_.find(text_in(node, kNodeOutput));
    return found == copies_.end() ? nullptr : found->second;
  }

  [[nodiscard]] DType type_of(const StoredWeight& weight) const {
    const auto found = new_types_.find(&weight);
    return found == new_types_.end() ? weight.stored : found->second;
  }

  std::string tensor(const StoredWeight& weight, std::string_view name) {
    // A weight that has been cut into panels goes back to its own shape.
    const Tensor whole = Eager(engine_).reshape(weight.tensor, weight.shape);
    return tensor_message(engine_, whole, type_of(weight), name, weight.packed_bits);
  }

  /// A `Constant` node, in place of the `Identity` that named a copy.
  std::string constant(const StoredWeight& weight) {
    enum : std::uint8_t { kOperator = 4, kAttribute = 5, kName = 1, kTensor = 5, kType = 20 };
    std::string attribute;
    add_bytes(attribute, kName, "value");
    add_bytes(attribute, kTensor, tensor(weight, {}));
    add_integer(attribute, kType, static_cast<Index>(Attribute::Type::tensor));
    std::string node;
    add_bytes(node, kNodeOutput, file_.names[weight.name].text);
    add_bytes(node, kOperator, "Constant");
    add_bytes(node, kAttribute, attribute);
    return node;
  }

  Engine& engine_;
  const File& file_;
  std::string source_;
  const NewTypes& new_types_;
  /// The weights to write, by where they begin in the file, or for copies by name.
  std::map<std::size_t, const StoredWeight*> places_;
  std::map<std::string_view, const StoredWeight*> copies_;
};

}  // namespace

std::string save_file(Engine& engine, const File& file, const std::vector<const Weight*>& trained,
                      std::optional<DType> type) {
  NewTypes new_types;
  std::vector<const StoredWeight*> changed;
  std::vector<Retyped> retyped;
  for (const Weight* each : trained) {
    const StoredWeight* weight = file.stored_weights.data() + (each - file.weights.data());
    const DType stored = type_to_store(engine, file, *weight, type);
    // The outline puts the present values in place of raw data.
    if (stored != weight->stored || weight->elements_end == 0) changed.push_back(weight);
    if (stored == weight->stored) continue;
    new_types[weight] = stored;
    retyped.push_back({file.names[weight->name].text, weight->stored, stored});
  }
  std::string bytes = file.outline.empty() ? traced_model_message(engine, file, new_types)
                                           : Rewriter(engine, file, changed, new_types).model();
  if (!retyped.empty()) bytes = insert_casts(bytes, retyped);
  return bytes;
}

}  // namespace convkit::detail::onnx
