// Each narrow value keeps its name and is followed by a cast, whose result its readers take. Field
// numbers are those of onnx.proto.
#include "onnx/insert_casts.h"

#include <algorithm>
#include <map>
#include <set>

#include "onnx/file.h"
#include "onnx/wire.h"
#include "onnx/write.h"

namespace convkit::detail::onnx {
namespace {

enum NodeField : std::uint8_t { kNodeInput = 1, kNodeOutput, kOperator = 4, kAttribute };
enum AttributeField : std::uint8_t { kName = 1, kInteger = 3, kTensor = 5, kGraph, kType = 20 };
enum GraphField : std::uint8_t { kNode = 1, kInitializer = 5, kInput = 11, kOutput, kValueInfo };
enum FunctionField : std::uint8_t { kFunctionOutput = 5, kFunctionNode = 7, kFunctionInfo = 12 };

bool is_half(DType dtype) { return held_type(dtype) != dtype; }

/// Whether the field `tag` holds ONNX's number for a 16-bit float type.
bool names_half(std::string_view message, std::uint32_t tag) {
  Index code = 0;
  each_field(message, [&](const Field& field) {
    if (field.tag == tag) code = field.integer();
  });
  return code == type_code(DType::float16) || code == type_code(DType::bfloat16);
}

/// Whether an attribute makes the node's result a 16-bit float, whatever its inputs are.
bool makes_half(std::string_view node) {
  bool found = false;
  each_message(node, kAttribute, [&](std::string_view attribute) {
    const std::string_view name = text_in(attribute, kName);
    const bool is_type = name == "to" || name.ends_with("dtype") || name == "output_datatype";
    found = found || (is_type ? names_half(attribute, kInteger)
                              : names_half(text_in(attribute, kTensor), kDataType));
  });
  return found;
}

void add_cast(std::string& body, std::uint32_t tag, std::string_view from, std::string_view to,
              DType dtype) {
  std::string attribute;
  add_bytes(attribute, kName, "to");
  add_integer(attribute, kInteger, type_code(dtype));
  add_integer(attribute, kType, static_cast<Index>(Attribute::Type::integer));
  std::string node;
  add_bytes(node, kNodeInput, from);
  add_bytes(node, kNodeOutput, to);
  add_bytes(node, kOperator, "Cast");
  add_bytes(node, kAttribute, attribute);
  add_bytes(body, tag, node);
}

/// Rewrites the main graph or one function, with the bodies within it.
class Caster {
 public:
  Caster(std::string_view suffix, bool widens, std::span<const Retyped> weights = {})
      : suffix_(suffix), widens_(widens) {
    for (const Retyped& weight : weights) {
      stored_[weight.name] = weight.now;
      if (weight.now != held_type(weight.before)) narrow_[weight.name] = held_type(weight.before);
    }
  }

  std::string main_graph(std::string_view graph) {
    find_reads(graph, kNode);
    return rewritten_graph(graph, true);
  }

  std::string function(std::string_view message) {
    find_reads(message, kFunctionNode);
    each_message(message, kFunctionOutput, [&](std::string_view name) { read_.insert(name); });
    std::string result;
    add_nodes(result, message, kFunctionNode);
    each_field(message, [&](const Field& field) {
      if (field.tag == kFunctionOutput) return add_bytes(result, field.tag, wide(field.bytes()));
      if (field.tag != kFunctionNode && field.tag != kFunctionInfo) result += field.whole;
    });
    return result;
  }

 private:
  /// A cast takes any type, so what only casts read needs no further one.
  void find_reads(std::string_view body, std::uint32_t tag) {
    const auto read = [&](std::string_view name) { read_.insert(name); };
    each_message(body, tag, [&](std::string_view node) {
      if (text_in(node, kOperator) != "Cast") each_message(node, kNodeInput, read);
      each_message(node, kAttribute, [&](std::string_view attribute) {
        each_message(attribute, kGraph, [&](std::string_view inner) {
          descend([&] { find_reads(inner, kNode); });
          each_message(inner, kOutput, [&](std::string_view info) { read(text_in(info, kName)); });
        });
      });
    });
  }

  /// The reader has not seen the bodies in a function that nothing calls.
  void descend(FunctionRef<void()> visit) {
    if (++depth_ > kDeepestNesting) fail(ErrorCode::unsupported, "its bodies nest too deep");
    visit();
    --depth_;
  }

  [[nodiscard]] std::string wide(std::string_view name) const {
    return std::string(name).append(renamed_.contains(name) ? suffix_ : "");
  }

  /// Follows the definition of `name` with its cast, if it needs one.
  void widen(std::string& body, std::uint32_t tag, std::string_view name, bool has_16_bits) {
    const auto narrow = narrow_.find(name);
    if (narrow == narrow_.end() && !(widens_ && has_16_bits)) return;
    outputs_.erase(name);
    if (!read_.contains(name)) return;
    renamed_.insert(name);
    add_cast(body, tag, name, wide(name),
             narrow == narrow_.end() ? DType::float32 : narrow->second);
  }

  std::string rewritten_graph(std::string_view graph, bool is_main) {
    std::string result;
    std::set<std::string_view> initializers;
    each_message(is_main && widens_ ? graph : "", kOutput, [&](std::string_view info) {
      const DType dtype = read_value_info(info).info.dtype;
      if (is_half(dtype)) outputs_[text_in(info, kName)] = dtype;
    });
    each_message(graph, kInitializer, [&](std::string_view tensor) {
      initializers.insert(text_in(tensor, kTensorName));
      widen(result, kNode, text_in(tensor, kTensorName), names_half(tensor, kDataType));
    });
    each_message(is_main ? graph : "", kInput, [&](std::string_view info) {
      if (initializers.contains(text_in(info, kName))) return;
      widen(result, kNode, text_in(info, kName), is_half(read_value_info(info).info.dtype));
    });
    add_nodes(result, graph, kNode);
    if (is_main) {
      for (const auto& [name, dtype] : outputs_) {
        if (renamed_.contains(name)) add_cast(result, kNode, wide(name), name, dtype);
      }
    }
    each_field(graph, [&](const Field& field) {
      if (field.tag == kNode) return;
      const bool is_info = field.tag >= kInput && field.tag <= kValueInfo;
      if (!is_info) {
        result += field.whole;
        return;
      }
      const std::string_view name = text_in(field.bytes(), kName);
      ValueInfo value = read_value_info(field.bytes());
      const auto stored = stored_.find(name);
      // A value of a type that convkit lacks, such as a sequence, may have 16-bit elements too.
      const bool is_widened = widens_ && (is_half(value.info.dtype) || !value.refusal.empty());
      const bool is_renamed = field.tag == kOutput && renamed_.contains(name);
      if (field.tag == kValueInfo && (is_widened || stored != stored_.end())) return;
      if (field.tag == kInput && stored != stored_.end()) {
        value.info.dtype = stored->second;
      } else if (!is_main && (is_widened || is_renamed) && !initializers.contains(name)) {
        value.info.dtype = held_type(value.info.dtype);
      } else if (is_main || !is_renamed) {
        result += field.whole;
        return;
      }
      if (is_renamed)
        value.info = {wide(name), held_type(value.info.dtype), value.info.shape,
                      value.info.has_shape};
      std::string untyped;
      add_bytes(untyped, kName, value.info.name);
      add_bytes(result, field.tag,
                value.has_type && value.refusal.empty() ? value_info_message(value.info) : untyped);
    });
    return result;
  }

  /// ONNX wants each node after those that it reads, and convkit does not. So the names are found
  /// first, with their casts.
  void add_nodes(std::string& result, std::string_view body, std::uint32_t tag) {
    std::vector<std::string> casts;
    std::set<std::string_view> made_wide;
    each_message(body, tag, [&](std::string_view node) {
      const bool has_16_bits = makes_half(node);
      casts.emplace_back();
      each_message(node, kNodeOutput, [&](std::string_view name) {
        widen(casts.back(), tag, name, has_16_bits);
        if (outputs_.contains(name)) renamed_.insert(*made_wide.insert(name).first);
      });
    });
    auto cast = casts.begin();
    each_message(body, tag, [&](std::string_view node) {
      std::string rewritten;
      each_field(node, [&](const Field& field) {
        if (field.tag == kNodeInput ||
            (field.tag == kNodeOutput && made_wide.contains(field.bytes()))) {
          add_bytes(rewritten, field.tag, wide(field.bytes()));
        } else if (field.tag == kAttribute && !text_in(field.bytes(), kGraph).empty()) {
          add_bytes(rewritten, field.tag, rewritten_attribute(field.bytes()));
        } else {
          rewritten += field.whole;
        }
      });
      add_bytes(result, tag, rewritten);
      result += *cast++;
    });
  }

  std::string rewritten_attribute(std::string_view attribute) {
    std::string result;
    each_field(attribute, [&](const Field& field) {
      if (field.tag != kGraph) {
        result += field.whole;
        return;
      }
      // The bodies beside this one may use its names again.
      const std::set<std::string_view> outer = renamed_;
      add_bytes(result, kGraph, rewritten_graph(field.bytes(), false));
      renamed_ = outer;
    });
    return result;
  }

  std::string_view suffix_;
  bool widens_;
  int depth_ = 0;
  /// The new type of each weight, and for those that became narrow, the type that is read.
  std::map<std::string_view, DType> stored_;
  std::map<std::string_view, DType> narrow_;
  /// The 16-bit outputs of the main graph that are now computed as float32.
  std::map<std::string_view, DType> outputs_;
  std::set<std::string_view> read_;
  /// The names whose readers take the name with the suffix.
  std::set<std::string_view> renamed_;
};

}  // namespace

std::string insert_casts(std::string_view model, std::span<const Retyped> weights) {
  enum : std::uint8_t { kMainGraph = 7, kFunction = 25 };
  const bool widens =
      std::ranges::any_of(weights, [](const Retyped& weight) { return is_half(weight.before); });
  std::string suffix = "/widened";
  for (Index count = 2; model.find(suffix) != std::string_view::npos; ++count) {
    suffix = format("/widened{}", {count});
  }
  std::string result;
  each_field(model, [&](const Field& field) {
    if (field.tag == kMainGraph) {
      add_bytes(result, field.tag, Caster(suffix, widens, weights).main_graph(field.bytes()));
    } else if (field.tag == kFunction && widens) {
      add_bytes(result, field.tag, Caster(suffix, widens).function(field.bytes()));
    } else {
      result += field.whole;
    }
  });
  check_file_length(std::ssize(result));
  return result;
}

}  // namespace convkit::detail::onnx
