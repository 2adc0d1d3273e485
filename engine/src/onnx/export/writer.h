// The builder that drafts ONNX nodes, and what an export rule sees of it.
#pragma once

#include <map>

#include "onnx/export/draft.h"

namespace convkit::detail::onnx {

/// It applies a primitive through its export rule, which writes nodes or applies simpler
/// primitives. A permutation is only noted, and becomes a Transpose when a node needs another
/// order. So a channels-last network has a Transpose at each end, not around each convolution.
class Writer final : public Builder {
 public:
  Writer(Engine& engine, bool is_dynamic) : Builder(engine), is_dynamic(is_dynamic) {
    keeps_views = is_dynamic;
  }

  Values make(const Primitive& primitive, Inputs inputs, const Types& types) override;
  [[nodiscard]] bool is_constant(const Value& x) const override;
  [[nodiscard]] const View& elements(const Value& x) const override;

  /// An input, or with a constant an initializer.
  Value add(ExportGraph::Wire wire);
  void add_output(const Value& value, const std::string& name);
  Values node_all(const char* op, Inputs inputs, const Types& types, const Attributes& attributes);
  Value node(const char* op, Inputs inputs, const Type& type, const Attributes& attributes = {});
  /// An int64 vector, with the fields that `ExportGraph::Wire` describes.
  Value sizes(const Dims& list, const Dims& shorthands = {}, bool may_infer = false);
  /// The same for an amount before and then after each axis.
  Value pads(const Dims& before, const Dims& after);

  /// The permutation of its wire that `x` is.
  [[nodiscard]] Dims order_of(const Value& x) const;

  ExportGraph draft;
  const bool is_dynamic;

 private:
  struct Permuted {
    Id wire;
    Dims order;
  };

  Value size_list(std::span<const Index> list, const Dims& shorthands, bool may_infer);
  Value new_value(Id wire, const Dims& order);
  Id wire_of(const Value& x);

  std::vector<Permuted> values_;
  /// The wires that hold a constant, or another wire in another order.
  std::map<std::pair<std::uint64_t, std::uint64_t>, Id> made_;
};

/// A value in the order in which its wire holds it, for an operator that takes any order.
struct Stored {
  Stored(Writer& w, const Value& value);

  /// Another value of that rank, or a list with an entry for each axis, in the same order.
  [[nodiscard]] Value arranged(const Value& other) const { return w.permute(other, axes); }
  [[nodiscard]] Dims arranged(const Dims& list) const { return permuted(list, axes); }
  /// Where an axis of the value is in `x`.
  [[nodiscard]] Index axis(Index given) const { return order[resolve_axis(given, order.size())]; }
  /// Writes a node whose result, of `type` in the value's own order, has the same axes.
  [[nodiscard]] Value node(const char* op, Inputs inputs, const Type& type,
                           const Attributes& attributes = {}) const;

  Writer& w;
  Dims order;
  Dims axes;
  Value x;
};

/// One application of a primitive, which `infer` has checked.
struct Export {
  /// `Value{}` for one that is left out.
  Value operator[](std::size_t place) const {
    return place < inputs.size() ? inputs[place] : Value();
  }
  [[nodiscard]] const Type& type() const { return types[0]; }

  Writer& w;
  Inputs inputs;
  const Types& types;
  /// A rule returns the first output, and appends the others here.
  Values others = {};
};

struct ExportRule {
  const char* primitive;
  Value (*write)(const Primitive& primitive, Export& e);
};

template <class P, Value (*kWrite)(const P&, Export&)>
constexpr ExportRule export_rule() {
  return {&P::kName[0], [](const Primitive& primitive, Export& e) {
            return kWrite(static_cast<const P&>(primitive), e);
          }};
}

// Each table is in the file of its name.
std::span<const ExportRule> axis_rules();
std::span<const ExportRule> elementwise_rules();
std::span<const ExportRule> image_rules();
std::span<const ExportRule> quantized_rules();
std::span<const ExportRule> sequence_rules();
std::span<const ExportRule> window_rules();

[[noreturn]] void refuse_export(const char* what);

}  // namespace convkit::detail::onnx
