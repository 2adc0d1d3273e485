// Writes drafts as a file. Field numbers are those of onnx.proto.
#include "onnx/export/draft.h"

#include <algorithm>
#include <set>

#include "core/copy.h"
#include "core/tensor_state.h"
#include "onnx/export/size_formula.h"
#include "onnx/wire.h"
#include "onnx/write.h"
#include "primitives/eager.h"
#include "primitives/prepared.h"

namespace convkit::detail::onnx {
namespace {

/// `value` holds the field of the attribute's type.
void add_attribute(std::string& node, const char* name, Attribute::Type type, std::string value) {
  enum : std::uint8_t { kName = 1, kAttribute = 5, kType = 20 };
  add_bytes(value, kName, name);
  add_integer(value, kType, static_cast<Index>(type));
  add_bytes(node, kAttribute, value);
}

[[noreturn]] void refuse_dynamic(const char* what, const char* op) {
  fail(ErrorCode::unsupported,
       "{} of {} depends on the dynamic axes in a way that a model cannot follow; give those axes "
       "fixed sizes",
       {what, op});
}

class GraphWriter {
 public:
  GraphWriter(Engine& engine, std::span<const Draft> drafts)
      : b_(engine), drafts_(drafts), first_(drafts[0]), names_(first_.wires.size()) {}

  std::string write(std::span<const TensorInfo> inputs) {
    enum : std::uint8_t { kName = 2, kInput = 11, kOutput = 12 };
    check_same_nodes();
    // Inputs and outputs get their names as they are, and weights then have the first choice.
    for (Id wire = 0; wire < names_.size(); ++wire) {
      const Draft::Wire& own = first_.wires[wire];
      if (own.name.empty() || own.constant) continue;
      if (!taken_.insert(own.name).second) {
        fail("'{}' names both an input and an output", {printable(own.name)});
      }
      names_[wire] = own.name;
    }
    for (Id wire = 0; wire < inputs.size(); ++wire) {
      add_bytes(graph_, kInput, value_info_message(inputs[wire]));
      learn_sizes(wire);
    }
    for (const Draft::Node& node : first_.nodes) write(node);
    for (const Id wire : first_.outputs) {
      add_bytes(graph_, kOutput, value_info_message(output_info(wire, inputs)));
    }
    add_bytes(graph_, kName, "traced");
    return std::move(graph_);
  }

 private:
  void check_same_nodes() const {
    for (const Draft& other : drafts_) {
      for (std::size_t i = 0; i < first_.nodes.size(); ++i) {
        const Draft::Node& node = first_.nodes[i];
        const Draft::Node* twin = i < other.nodes.size() ? &other.nodes[i] : nullptr;
        if (twin == nullptr || std::string_view(twin->op) != node.op ||
            twin->inputs != node.inputs || twin->outputs != node.outputs) {
          refuse_dynamic("the use", node.op);
        }
        if (twin->attributes.fields != node.attributes.fields) refuse_dynamic("an option", node.op);
      }
      if (other.outputs != first_.outputs) refuse_dynamic("the choice", "the outputs");
      for (std::size_t i = 0; i < first_.wires.size(); ++i) {
        if (i >= other.wires.size() ||
            other.wires[i].type.shape.size() != first_.wires[i].type.shape.size() ||
            !other.wires[i].constant != !first_.wires[i].constant) {
          refuse_dynamic("the rank", "a value");
        }
      }
    }
  }

  Samples samples(Id wire, FunctionRef<Index(const Draft::Wire&)> read) const {
    Samples list;
    for (const Draft& draft : drafts_) list.push_back(read(draft.wires[wire]));
    return list;
  }

  [[nodiscard]] Samples axis_size(Id wire, std::size_t axis) const {
    return samples(wire, [&](const Draft::Wire& own) { return own.type.shape[axis]; });
  }

  void learn_sizes(Id wire) {
    for (std::size_t axis = 0; axis < first_.wires[wire].type.shape.size(); ++axis) {
      Samples size = axis_size(wire, axis);
      if (!varies(size) || std::ranges::find(known_, size) != known_.end()) continue;
      known_.push_back(std::move(size));
      places_.emplace_back(wire, static_cast<Index>(axis));
    }
  }

  [[nodiscard]] TensorInfo output_info(Id wire, std::span<const TensorInfo> inputs) const {
    const Type& type = first_.wires[wire].type;
    TensorInfo info = {names_[wire], type.dtype, {}, true};
    for (std::size_t axis = 0; axis < type.shape.size(); ++axis) {
      const Samples size = axis_size(wire, axis);
      info.shape.push_back(varies(size) ? TensorInfo::Axis{-1, "?"} : TensorInfo::Axis{size[0]});
      for (std::size_t i = 0; i < known_.size(); ++i) {
        const auto [source, place] = places_[i];
        if (known_[i] != size || source >= inputs.size()) continue;
        info.shape.back() = inputs[source].shape[static_cast<std::size_t>(place)];
      }
    }
    return info;
  }

  /// `wanted` if it is free, or else `stem` with a number.
  std::string new_name(std::string wanted, const std::string& stem) {
    while (wanted.empty() || !taken_.insert(wanted).second) {
      wanted = stem + '_' + std::to_string(++count_);
    }
    return wanted;
  }

  std::string initializer(const Tensor& tensor, const std::string& wanted = {}) {
    enum : std::uint8_t { kInitializer = 5 };
    std::string name = new_name(wanted, wanted.empty() ? "constant" : wanted);
    const std::string message = tensor_message(b_.engine(), view_of(tensor), tensor.dtype(), name);
    check_file_length(std::ssize(graph_) + std::ssize(message));
    add_bytes(graph_, kInitializer, message);
    return name;
  }

  std::string number(Index value) { return initializer(b_.integer_list({&value, 1}, {1})); }

  void add_node(const char* op, std::span<const std::string> inputs,
                std::span<const std::string> outputs, const Attributes& attributes) {
    enum : std::uint8_t { kNode = 1, kInput = 1, kOutput = 2, kName = 3, kOperator = 4 };
    std::string node = attributes.fields;
    for (const std::string& name : inputs) add_bytes(node, kInput, name);
    for (const std::string& name : outputs) add_bytes(node, kOutput, name);
    add_bytes(node, kName, outputs[0]);
    add_bytes(node, kOperator, op);
    add_bytes(graph_, kNode, node);
  }

  /// A node that computes sizes.
  std::string helper(const char* op, const std::vector<std::string>& inputs,
                     const Attributes& attributes = {}) {
    std::string name = new_name({}, op);
    add_node(op, inputs, {&name, 1}, attributes);
    return name;
  }

  std::string known_size(std::size_t index) {
    const auto [wire, axis] = places_[index];
    return helper("Shape", {names_[wire]},
                  Attributes().integer("start", axis).integer("end", axis + 1));
  }

  std::string computed(const SizeFormula& formula) {
    std::string size = known_size(formula.first);
    if (formula.op != nullptr) return helper(formula.op, {size, known_size(formula.second)});
    if (formula.factor != 1) size = helper("Mul", {size, number(formula.factor)});
    if (formula.offset != 0) size = helper("Add", {size, number(formula.offset)});
    return formula.divisor != 1 ? helper("Div", {size, number(formula.divisor)}) : size;
  }

  /// A vector that has these sizes in each draft.
  std::string size_list(std::vector<Samples> sizes, bool may_infer, const char* op) {
    // The entry that is left to the reader is the one without a formula, or else the last.
    Samples* inferred = nullptr;
    for (Samples& size : sizes) {
      const bool is_needed = inferred != nullptr && !fit_size(*inferred, known_);
      if (may_infer && varies(size) && !is_needed) inferred = &size;
    }
    if (inferred != nullptr) *inferred = {-1};

    std::vector<Index> fixed;
    for (const Samples& size : sizes) {
      if (!varies(size)) fixed.push_back(size[0]);
    }
    if (fixed.size() == sizes.size())
      return initializer(b_.integer_list(fixed, {std::ssize(fixed)}));
    std::vector<std::string> pieces;
    for (const Samples& size : sizes) {
      const std::optional<SizeFormula> formula =
          varies(size) ? fit_size(size, known_) : std::nullopt;
      if (varies(size) && !formula) refuse_dynamic("a size", op);
      pieces.push_back(formula ? computed(*formula) : number(size[0]));
    }
    return helper("Concat", pieces, Attributes().integer("axis", 0));
  }

  /// The first element of a constant, as a scalar.
  Value corner(const Tensor& constant) {
    Value first = constant;
    for (std::size_t axis = 0; axis < constant.shape().size(); ++axis) {
      first = b_.slice(first, axis, 0, 1);
    }
    return b_.reshape(first, {});
  }

  std::string constant(Id wire, const char* op) {
    const Draft::Wire& own = first_.wires[wire];
    const auto all = [&](FunctionRef<Tensor(const Shape&)> expected) {
      return std::ranges::all_of(drafts_, [&](const Draft& draft) {
        const Tensor& other = draft.wires[wire].constant;
        return same_elements(b_.engine(), other, expected(other.shape()));
      });
    };
    if (drafts_.size() == 1 || all([&](const Shape&) { return own.constant; })) {
      return initializer(own.constant, own.name);
    }
    const Shape& shape = own.type.shape;
    std::vector<Samples> sizes;
    if (!own.shorthands.empty()) {
      for (std::size_t i = 0; i < own.shorthands.size(); ++i) {
        const Samples shorthand =
            samples(wire, [&](const Draft::Wire& other) { return other.shorthands[i]; });
        sizes.push_back(samples(
            wire, [&](const Draft::Wire& other) { return b_.integers(other.constant)[i]; }));
        if (varies(sizes[i]) && !varies(shorthand) && shorthand[0] != Draft::kNoShorthand) {
          sizes[i] = shorthand;
        }
      }
      return size_list(std::move(sizes), own.may_infer, op);
    }
    // One number in every element can fill any shape.
    const Value fill = own.constant.size() > 0 ? corner(own.constant) : Value();
    if (!fill || !all([&](const Shape& other) { return b_.broadcast(fill, other); })) {
      refuse_dynamic("a constant or a number", op);
    }
    for (std::size_t axis = 0; axis < shape.size(); ++axis) sizes.push_back(axis_size(wire, axis));
    return helper("Expand", {initializer(fill), size_list(std::move(sizes), false, op)});
  }

  void write(const Draft::Node& node) {
    std::vector<std::string> inputs;
    for (const Id wire : node.inputs) {
      if (wire != kNone && names_[wire].empty()) names_[wire] = constant(wire, node.op);
      inputs.push_back(wire != kNone ? names_[wire] : "");
    }
    std::vector<std::string> outputs;
    for (const Id wire : node.outputs) {
      if (names_[wire].empty()) names_[wire] = new_name({}, node.op);
      outputs.push_back(names_[wire]);
      learn_sizes(wire);
    }
    add_node(node.op, inputs, outputs, node.attributes);
  }

  Eager b_;
  std::span<const Draft> drafts_;
  const Draft& first_;
  std::string graph_;
  /// The name of each wire, once it has one.
  std::vector<std::string> names_;
  std::set<std::string> taken_;
  int count_ = 0;
  /// The distinct dynamic sizes of the values so far, and a wire and an axis that has each.
  std::vector<Samples> known_;
  std::vector<std::pair<Id, Index>> places_;
};

}  // namespace

Attributes& Attributes::integer(const char* name, Index value) {
  std::string field;
  add_integer(field, 3, value);
  add_attribute(fields, name, Attribute::Type::integer, std::move(field));
  return *this;
}

Attributes& Attributes::real(const char* name, double value) {
  std::string field;
  add_float(field, 2, static_cast<float>(value));
  add_attribute(fields, name, Attribute::Type::real, std::move(field));
  return *this;
}

Attributes& Attributes::text(const char* name, std::string_view value) {
  std::string field;
  add_bytes(field, 4, value);
  add_attribute(fields, name, Attribute::Type::text, std::move(field));
  return *this;
}

Attributes& Attributes::integers(const char* name, const Dims& values) {
  std::string field;
  for (const Index value : values) add_integer(field, 8, value);
  add_attribute(fields, name, Attribute::Type::integers, std::move(field));
  return *this;
}

Attributes& Attributes::texts(const char* name, std::span<const char* const> values) {
  std::string field;
  for (const char* value : values) add_bytes(field, 9, value);
  add_attribute(fields, name, Attribute::Type::texts, std::move(field));
  return *this;
}

std::string write_drafts(Engine& engine, std::span<const Draft> drafts,
                         std::span<const TensorInfo> inputs) {
  enum : std::uint8_t { kIrVersion = 1, kProducer = 2, kGraph = 7, kOpset = 8, kVersion = 2 };
  std::string opset;
  add_integer(opset, kVersion, kExportedOpset);
  std::string model;
  add_integer(model, kIrVersion, kExportedIrVersion);
  add_bytes(model, kProducer, "convkit");
  add_bytes(model, kGraph, GraphWriter(engine, drafts).write(inputs));
  add_bytes(model, kOpset, opset);
  return model;
}

}  // namespace convkit::detail::onnx
