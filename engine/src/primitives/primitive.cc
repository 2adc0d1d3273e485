#include "primitives/primitive.h"

#include "core/tensor_state.h"
#include "primitives/checks.h"

namespace convkit::detail {

const View& Views::required(std::size_t index, const char* name) const {
  return has(index) ? *views_[index] : view_of(Tensor(), name);
}

const View& Views::floating(std::size_t index, const char* name) const {
  check_float(required(index, name), name);
  return *views_[index];
}

const View& Views::matching(std::size_t index, const char* name, const View& other,
                            const char* other_name) const {
  check_matching(required(index, name), name, other, other_name);
  return *views_[index];
}

ViewsOf::ViewsOf(Inputs values) {
  for (const Value& value : values) views_.push_back(value ? &Access::state(value)->view : nullptr);
}

Saved Primitive::saved(OperandSet /*wanted*/) const { return {kAllOperands, kAllOperands}; }

std::optional<View> Primitive::view(const View& /*x*/, const Shape& /*shape*/,
                                    Index& /*offset*/) const {
  return std::nullopt;
}

LayoutRule Primitive::layout(Views /*inputs*/) const { return {}; }

OperandSet Primitive::in_place() const { return 0; }

bool Primitive::takes_linear_time() const { return false; }

double Primitive::flops(Views /*inputs*/, const Shape& /*result*/) const { return 0; }

std::shared_ptr<const Primitive> Primitive::prepare(PreparedCache& /*cache*/,
                                                    Inputs /*inputs*/) const {
  return nullptr;
}

void Primitive::resolved(Views inputs,
                         FunctionRef<void(const Primitive&, const Types&)> use) const {
  use(*this, infer(inputs));
}

bool Primitive::reach(ReachFinder& /*rows*/) const { return false; }

void Primitive::eval_band(Engine& engine, const Band& /*band*/, Views inputs, Views outputs) {
  eval(engine, inputs, outputs);
}

QuantizedRule Primitive::quantized() const { return QuantizedRule::computes; }

}  // namespace convkit::detail
