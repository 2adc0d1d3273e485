// The messages of an ONNX file, from ModelProto down. Field numbers are those of onnx.proto.
//
// Each body has a scope of names, and a local function is inlined where it is called.
#include <algorithm>
#include <bit>
#include <map>

#include "core/engine.h"
#include "onnx/file.h"
#include "onnx/operators/definition.h"
#include "onnx/wire.h"

namespace convkit::detail::onnx {
namespace {

bool is_default_domain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

/// The version of the standard operators that the fields with `tag` import, or else `otherwise`.
Index opset_in(std::string_view message, std::uint32_t tag, Index otherwise) {
  enum : std::uint8_t { kDomain = 1, kVersion = 2 };
  each_message(message, tag, [&](std::string_view opset) {
    if (!is_default_domain(text_in(opset, kDomain))) return;
    otherwise = 0;
    each_field(opset, [&](const Field& field) {
      if (field.tag == kVersion) otherwise = field.integer();
    });
  });
  return otherwise;
}

/// How a node or a function names an operator. An overload follows after a colon.
std::string full_name(std::string_view domain, std::string_view op, std::string_view overload) {
  return format("{}{}{}{}{}",
                {is_default_domain(domain) ? "" : domain, is_default_domain(domain) ? "" : ".", op,
                 overload.empty() ? "" : ":", overload});
}

Type declared_type(std::string_view value_info) {
  const TensorInfo info = read_value_info(value_info).info;
  Type type = {held_type(info.dtype)};
  for (const TensorInfo::Axis& axis : info.shape)
    type.shape.push_back(std::max<Index>(axis.size, 0));
  return type;
}

/// The names that a body or a function can see.
struct Scope {
  /// Null for the main graph and for a function, which see no other names.
  Scope* outer = nullptr;
  std::map<std::string_view, Id> ids = {};
  /// Within a function: the attributes of its call, as messages.
  const std::map<std::string_view, std::string_view>* arguments = nullptr;
  Index opset = 0;
  int depth = 0;
};

class Reader {
 public:
  Reader(Engine& engine, const Source& source, const LoadOptions& options)
      : engine_(engine), source_(source), options_(options) {}

  File read() {
    enum : std::uint8_t { kGraph = 7, kOpsetImport = 8, kFunction = 25 };
    enum : std::uint8_t { kName = 1, kDomain = 10, kOverload = 13 };
    const std::string_view graph = text_in(source_.bytes, kGraph);
    if (graph.empty()) fail(ErrorCode::bad_model, "the file has no graph: it is not an ONNX model");
    each_message(source_.bytes, kFunction, [&](std::string_view function) {
      functions_[full_name(text_in(function, kDomain), text_in(function, kName),
                           text_in(function, kOverload))] = function;
    });
    enum : std::uint8_t { kMetadata = 14, kKey = 1, kValue = 2 };
    each_message(source_.bytes, kMetadata, [&](std::string_view entry) {
      file_.metadata[std::string(text_in(entry, kKey))] = text_in(entry, kValue);
    });
    Scope scope = {.opset = opset_in(source_.bytes, kOpsetImport, 0)};
    if (scope.opset > 0 && (scope.opset < kFirstOpset || scope.opset > kLastOpset)) {
      refusals_.add(format("opset {} (it reads {} to {})", {scope.opset, kFirstOpset, kLastOpset}));
    }
    // A file whose operators are all of other domains need not import the standard one.
    const bool imports_standard = scope.opset > 0;
    if (!imports_standard) scope.opset = kLastOpset;
    file_.bytes = std::ssize(source_.bytes);
    file_.seed = new_name("", false);
    read_body(graph, scope, file_.graph);
    if (!imports_standard && has_standard_nodes(graph)) {
      fail(ErrorCode::bad_model, "the file names no opset for its operators: it is cut short");
    }
    choose_outputs(graph, scope);
    link(file_, refusals_);
    describe_inputs(graph, scope);
    for (StoredWeight& weight : file_.stored_weights) {
      if (weight.name != kNone && file_.names[weight.name].is_needed) refusals_.add(weight);
      const bool is_unused =
          weight.name != kNone && !file_.names[weight.name].is_needed && !options_.trainable;
      if (!is_unused && weight.refusal.empty()) continue;
      // Where the outputs are the caller's, saving leaves such a weight out.
      const bool is_left_out =
          is_unused && file_.is_overridden && file_.names[weight.name].is_public;
      weight = {.name = weight.name,
                .elements_begin = is_left_out ? weight.elements_begin : 0,
                .elements_end = is_left_out ? weight.elements_end : 0};
    }
    refusals_.fail_if_any();
    file_.is_trainable = options_.trainable;
    file_.outline = Outline(source_.bytes, file_.stored_weights);
    file_.algorithm = options_.algorithm;
    return std::move(file_);
  }

 private:
  enum GraphField : std::uint8_t {
    kNode = 1,
    kInitializer = 5,
    kInput = 11,
    kOutput = 12,
    kValueInfo = 13,
    kSparseInitializer = 15,
  };
  enum NodeField : std::uint8_t {
    kNodeInput = 1,
    kNodeOutput,
    kNodeName,
    kOperator,
    kAttribute,
    kNodeDomain = 7,
    kNodeOverload,
    kNodeMetadata,
  };

  static bool has_standard_nodes(std::string_view graph) {
    bool found = text_in(graph, kNode).empty();
    each_message(graph, kNode, [&](std::string_view node) {
      found = found || is_default_domain(text_in(node, kNodeDomain));
    });
    return found;
  }

  Id new_name(std::string_view text, bool is_public) {
    file_.names.push_back({std::string(text), is_public});
    return static_cast<Id>(file_.names.size() - 1);
  }

  /// The name as `scope` itself defines it.
  Id define(Scope& scope, std::string_view name) {
    if (name.empty()) return kNone;
    const auto [place, added] = scope.ids.try_emplace(name);
    if (added) place->second = new_name(name, scope.depth == 0);
    return place->second;
  }

  /// The innermost definition. A name that has none gets a number too, for `link` to refuse.
  Id look_up(Scope& scope, std::string_view name) {
    for (const Scope* each = &scope; each != nullptr; each = each->outer) {
      if (const auto found = each->ids.find(name); found != each->ids.end()) return found->second;
    }
    return define(scope, name);
  }

  static Scope nested(Scope& outer) {
    if (outer.depth == kDeepestNesting) {
      fail(ErrorCode::unsupported, "branches, loops and functions nest more than {} deep",
           {kDeepestNesting});
    }
    return {&outer, {}, outer.arguments, outer.opset, outer.depth + 1};
  }

  void read_body(std::string_view message, Scope& scope, Body& body) {
    enum : std::uint8_t { kName = 1, kSparseValues = 1, kTensorName = 8 };
    std::map<Id, std::size_t> initializers;
    each_field(message, [&](const Field& field) {
      if (field.tag != kInitializer && field.tag != kSparseInitializer) return;
      std::string_view name;
      StoredWeight weight = {.refusal = "sparse initializers"};
      if (field.tag == kInitializer) {
        weight = read_weight(engine_, source_, field.bytes(), name);
      } else {
        name = text_in(text_in(field.bytes(), kSparseValues), kTensorName);
      }
      weight.name = define(scope, name);
      // Of two with one name the last counts, as in ONNX Runtime.
      const auto [entry, added] =
          initializers.try_emplace(weight.name, file_.stored_weights.size());
      (added ? file_.stored_weights.emplace_back() : file_.stored_weights[entry->second]) =
          std::move(weight);
    });
    each_message(message, kInput, [&](std::string_view info) {
      const Id name = define(scope, text_in(info, kName));
      if (name == kNone) fail(ErrorCode::bad_model, "an input has no name");
      if (!initializers.contains(name)) body.inputs.push_back(name);
    });
    read_nodes(message, kNode, scope, body);
    each_message(message, kOutput, [&](std::string_view info) {
      body.outputs.push_back(look_up(scope, text_in(info, kName)));
      if (body.outputs.back() == kNone) fail(ErrorCode::bad_model, "an output has no name");
      if (scope.depth > 0) body.declared_outputs.push_back(declared_type(info));
    });
  }

  void read_nodes(std::string_view message, std::uint32_t tag, Scope& scope, Body& body) {
    // Nodes may come in any order, so all their outputs are defined first.
    each_message(message, tag, [&](std::string_view node) {
      const bool is_listed = scope.depth == 0 && text_in(node, kOperator) != "Constant";
      each_message(node, kNodeOutput, [&](std::string_view name) {
        if (define(scope, name) != kNone && is_listed) file_.values.emplace_back(name);
      });
    });
    each_message(message, tag, [&](std::string_view node) { read_node(node, scope, body); });
  }

  Node new_node(std::string name, std::string op, const Scope& scope) {
    const OperatorDefinition* definition = find_operator(op);
    return {{std::move(name), std::move(op)}, definition, scope.opset, serial_++};
  }

  void read_node(std::string_view message, Scope& scope, Body& body) {
    const std::string_view op = text_in(message, kOperator);
    if (op.empty()) fail(ErrorCode::bad_model, "a node has no operator");
    Node node = new_node(
        std::string(text_in(message, kNodeName)),
        full_name(text_in(message, kNodeDomain), op, text_in(message, kNodeOverload)), scope);
    each_field(message, [&](const Field& field) {
      if (field.tag == kNodeInput) node.inputs.push_back(look_up(scope, field.bytes()));
      if (field.tag == kNodeOutput) node.outputs.push_back(look_up(scope, field.bytes()));
    });
    each_message(message, kNodeMetadata, [&](std::string_view entry) {
      const auto name = std::ranges::find(kAlgorithmNames, text_in(entry, 2));
      if (text_in(entry, 1) == kAlgorithmKey && name != kAlgorithmNames.end())
        node.algorithm = static_cast<Algorithm>(name - kAlgorithmNames.begin());
    });
    const Id result = node.outputs.empty() ? kNone : node.outputs[0];
    if (node.origin.name.empty() && result != kNone) node.origin.name = file_.names[result].text;

    const auto function = functions_.find(node.origin.op);
    if (function != functions_.end() && node.definition == nullptr) {
      return inline_function(function->second, message, node, scope, body);
    }
    each_attribute(message, scope, [&](std::string_view name, std::string_view attribute) {
      node.attributes.push_back(read_attribute(name, attribute, scope, node));
    });
    const Attribute* value = node.attribute("value");
    if (op == "Constant" && value != nullptr && value->type == Attribute::Type::tensor &&
        node.attributes.size() == 1 && value->integers.size() == 1 && node.outputs.size() == 1) {
      file_.stored_weights[static_cast<std::size_t>(value->integers[0])].name = result;
    } else {
      body.nodes.push_back(std::move(node));
    }
  }

  /// Visits a node's attributes, with those that refer to its function's replaced by the call's.
  static void each_attribute(std::string_view node, const Scope& scope,
                             FunctionRef<void(std::string_view, std::string_view)> visit) {
    enum : std::uint8_t { kName = 1, kReference = 21 };
    each_message(node, kAttribute, [&](std::string_view attribute) {
      const std::string_view name = text_in(attribute, kName);
      if (name.empty()) fail(ErrorCode::bad_model, "an attribute has no name");
      const std::string_view reference = text_in(attribute, kReference);
      if (reference.empty() || scope.arguments == nullptr) return visit(name, attribute);
      const auto given = scope.arguments->find(reference);
      if (given != scope.arguments->end()) visit(name, given->second);
    });
  }

  void inline_function(std::string_view function, std::string_view message, const Node& call,
                       Scope& outer, Body& body) {
    enum : std::uint8_t { kName = 1, kIn = 4, kOut, kNodes = 7, kOpsetImport = 9, kDefault = 11 };
    // Calls within calls must not turn a small file into a huge graph.
    inlined_bytes_ += std::ssize(function) + std::ssize(message);
    if (inlined_bytes_ > 8 * file_.bytes + (Index{1} << 24)) {
      fail(ErrorCode::unsupported, "its local functions expand to more than {} bytes",
           {inlined_bytes_});
    }
    std::map<std::string_view, std::string_view> arguments;
    each_message(function, kDefault, [&](std::string_view attribute) {
      arguments[text_in(attribute, kName)] = attribute;
    });
    each_attribute(message, outer, [&](std::string_view name, std::string_view attribute) {
      arguments[name] = attribute;
    });
    Scope scope = {.arguments = &arguments,
                   .opset = opset_in(function, kOpsetImport, outer.opset),
                   .depth = nested(outer).depth};
    std::size_t place = 0;
    each_message(function, kIn, [&](std::string_view name) {
      scope.ids[name] = place < call.inputs.size() ? call.inputs[place++] : kNone;
    });
    read_nodes(function, kNodes, scope, body);
    place = 0;
    each_message(function, kOut, [&](std::string_view name) {
      if (place == call.outputs.size()) return;
      Node& copy = body.nodes.emplace_back(new_node(call.origin.name, "Identity", scope));
      copy.inputs = {look_up(scope, name)};
      copy.outputs = {call.outputs[place++]};
    });
  }

  Attribute read_attribute(std::string_view name, std::string_view message, Scope& scope,
                           Node& node) {
    // But for `kType`, the field of each type follows that type's number.
    enum : std::uint8_t { kReal = 2, kInteger, kText, kTensor, kGraph, kReals, kIntegers, kTexts };
    constexpr std::uint32_t kType = 20;
    using Type = Attribute::Type;
    Attribute attribute = {.name = std::string(name)};
    each_field(message, [&](const Field& field) {
      if (field.tag == kType) attribute.type = static_cast<Type>(field.integer() & 0xFF);
      if (field.tag >= kReal && field.tag <= kTexts && attribute.type == Type{}) {
        attribute.type = static_cast<Type>(field.tag - 1);
      }
    });
    each_field(message, [&](const Field& field) {
      if (field.tag != static_cast<std::uint32_t>(attribute.type) + 1) return;
      if (field.tag == kText || field.tag == kTexts) attribute.texts.emplace_back(field.bytes());
      if (field.tag == kReal || field.tag == kReals) {
        field.each_number(4, [&](std::uint64_t bits) {
          attribute.reals.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
        });
      }
      if (field.tag == kInteger || field.tag == kIntegers) {
        field.each_number(
            0, [&](std::uint64_t bits) { attribute.integers.push_back(static_cast<Index>(bits)); });
      }
      if (field.tag == kTensor) {
        std::string_view own_name;
        attribute.integers.push_back(std::ssize(file_.stored_weights));
        file_.stored_weights.push_back(read_weight(engine_, source_, field.bytes(), own_name));
      }
      if (field.tag == kGraph) {
        attribute.integers.push_back(std::ssize(node.bodies));
        Scope inner = nested(scope);
        read_body(field.bytes(), inner, node.bodies.emplace_back());
      }
    });
    // A writer may leave out a number that is 0, or a text that is empty.
    if (attribute.type == Type::real) attribute.reals.resize(1);
    if (attribute.type == Type::integer) attribute.integers.resize(1);
    if (attribute.type == Type::text) attribute.texts.resize(1);
    return attribute;
  }

  void choose_outputs(std::string_view graph, const Scope& scope) {
    const auto add = [&](ValueInfo value) {
      refusals_.add(std::move(value.refusal));
      // Other input shapes make the declared ones wrong.
      if (!options_.input_shapes.empty()) value.info = {value.info.name, value.info.dtype};
      file_.outputs.push_back(std::move(value.info));
      file_.typed_outputs.push_back(value.has_type);
    };
    file_.is_overridden = !options_.outputs.empty() || !options_.input_shapes.empty();
    if (options_.outputs.empty()) {
      return each_message(graph, kOutput,
                          [&](std::string_view info) { add(read_value_info(info)); });
    }
    std::map<std::string_view, std::string_view> declared;
    for (const std::uint32_t tag : {kValueInfo, kInput, kOutput}) {
      each_message(graph, tag, [&](std::string_view info) { declared[text_in(info, 1)] = info; });
    }
    file_.graph.outputs.clear();
    for (const std::string& name : options_.outputs) {
      const auto found = scope.ids.find(name);
      if (found == scope.ids.end()) {
        fail("outputs names '{}', but the model has no such value; model.values lists them",
             {printable(name)});
      }
      if (std::ranges::count(file_.graph.outputs, found->second) > 0) continue;
      file_.graph.outputs.push_back(found->second);
      ValueInfo value = read_value_info(declared[name]);
      value.info.name = name;
      add(std::move(value));
    }
  }

  void describe_inputs(std::string_view graph, const Scope& scope) {
    const std::vector<Id> listed = std::exchange(file_.graph.inputs, {});
    std::size_t next = 0;
    std::size_t overridden = 0;
    std::string all;
    each_message(graph, kInput, [&](std::string_view message) {
      const Id name = scope.ids.find(text_in(message, 1))->second;
      if (next == listed.size() || listed[next] != name) return;
      ++next;
      auto [info, has_type, refusal] = read_value_info(message);
      if (!has_type) fail(ErrorCode::bad_model, "input '{}' has no type", {printable(info.name)});
      all += format("{}'{}'", {all.empty() ? "" : ", ", printable(info.name)});
      const auto shape = options_.input_shapes.find(info.name);
      if (shape != options_.input_shapes.end()) {
        ++overridden;
        override_shape(info, shape->second);
      }
      if (!file_.names[name].is_needed && !options_.outputs.empty()) {
        file_.unused_inputs.push_back(std::move(info.name));
        return;
      }
      refusals_.add(std::move(refusal));
      file_.inputs.push_back(std::move(info));
      file_.graph.inputs.push_back(name);
    });
    if (overridden != options_.input_shapes.size()) {
      fail("inputShapes names an input that the model lacks; its inputs are {}", {all});
    }
  }

  static void override_shape(TensorInfo& info, const std::vector<AxisSize>& sizes) {
    if (info.has_shape && sizes.size() != info.shape.size()) {
      fail("inputShapes gives '{}' {} axes, but the model's input has {}",
           {printable(info.name), sizes.size(), info.shape.size()});
    }
    info.shape = axes_of(info.name, sizes);
    info.has_shape = true;
  }

  Engine& engine_;
  Source source_;
  const LoadOptions& options_;
  File file_;
  Refusals refusals_;
  std::map<std::string, std::string_view> functions_;
  Index inlined_bytes_ = 0;
  Id serial_ = 0;
};

}  // namespace

File read_file(Engine& engine, const Source& source, const LoadOptions& options) {
  if (options.algorithm == Algorithm::winograd || options.algorithm == Algorithm::fft) {
    fail("a model's algorithm must be 'auto', 'direct' or 'xnnpack'");
  }
  if (options.algorithm == Algorithm::xnnpack && engine.backend() == nullptr) {
    fail(ErrorCode::unsupported,
         "algorithm 'xnnpack' cannot serve this model: this build has no XNNPACK");
  }
  refuse_other_formats(source.bytes);
  return Reader(engine, source, options).read();
}

}  // namespace convkit::detail::onnx
