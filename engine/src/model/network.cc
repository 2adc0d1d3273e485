#include "model/network.h"

#include <algorithm>

#include "core/tensor_state.h"
#include "model/operator.h"

namespace convkit::detail::model {
namespace {

std::string describe(const TensorInfo& info) {
  std::string sizes;
  for (const TensorInfo::Axis& axis : info.shape) {
    sizes += format("{}{}", {sizes.empty() ? "" : ", ",
                             axis.size < 0 ? printable(axis.name) : format("{}", {axis.size})});
  }
  return format(info.has_shape ? "'{}' {} [{}]" : "'{}' {}",
                {printable(info.name), info.dtype, sizes});
}

std::string describe(const std::vector<TensorInfo>& inputs) {
  std::string text;
  for (const TensorInfo& info : inputs) text += (text.empty() ? "" : ", ") + describe(info);
  return text.empty() ? "no inputs" : text;
}

bool fits(const TensorInfo& info, const Shape& shape) {
  return !info.has_shape || std::ranges::equal(info.shape, shape, [](const auto& axis, Index size) {
    return axis.size < 0 || axis.size == size;
  });
}

const char* shape_hint(const TensorInfo& info, const Shape& shape) {
  const std::size_t rank = shape.size();
  if (rank < Dims::kCapacity && fits(info, joined({1}, shape))) return "; add the batch axis";
  if (rank < 3) return "";
  if (fits(info, joined({shape[0], shape.back()}, part(shape, 1, rank - 1)))) {
    return "; permute it so that channels come first";
  }
  if (fits(info, joined(joined({shape[0]}, part(shape, 2)), {shape[1]}))) {
    return "; permute it so that channels come last";
  }
  return "";
}

}  // namespace

std::string printable(std::string_view text) {
  constexpr std::size_t kLongest = 200;
  std::string result(text.substr(0, kLongest));
  for (char& character : result) {
    if (static_cast<unsigned char>(character) < ' ' || character == '\x7F') character = '?';
  }
  if (text.size() > kLongest) result += "...";
  return result;
}

const Attribute* Node::attribute(std::string_view wanted) const {
  for (const Attribute& attribute : attributes) {
    if (attribute.name == wanted) return &attribute;
  }
  return nullptr;
}

const InputRule* OperatorDefinition::input(std::size_t place) const {
  if (place < inputs.size()) return inputs.begin() + place;
  const bool repeats = inputs.size() > 0 && inputs.end()[-1].count == InputRule::Count::repeated;
  return repeats ? inputs.end() - 1 : nullptr;
}

InputRule::Role OperatorDefinition::role(std::size_t place) const {
  return input(place) != nullptr ? input(place)->role : InputRule::Role::any;
}

std::vector<Tensor> Network::checked_inputs(const NamedTensors& named) const {
  std::vector<Tensor> given;
  std::size_t found = 0;
  for (const TensorInfo& info : inputs) {
    const auto entry = named.find(info.name);
    given.push_back(entry != named.end() ? entry->second : Tensor());
    found += entry != named.end() ? 1 : 0;
  }
  if (found != named.size()) check_input_names(named);
  check_inputs(given);
  return given;
}

void Network::check_input_names(const NamedTensors& named) const {
  for (const auto& [name, tensor] : named) {
    if (std::ranges::find(inputs, name, &TensorInfo::name) != inputs.end() ||
        std::ranges::count(unused_inputs, name) > 0)
      continue;
    fail("there is no input '{}'; the model expects {}", {printable(name), describe(inputs)});
  }
}

void Network::check_inputs(Inputs given) const {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (given[i]) continue;
    fail("input '{}' is missing; the model expects {}",
         {printable(inputs[i].name), describe(inputs)});
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const TensorInfo& info = inputs[i];
    const View& view = view_of(given[i]);
    const bool typed = view.dtype == info.dtype || view.dtype == held_type(info.dtype);
    if (typed && fits(info, view.shape)) continue;
    fail("input '{}' is {} {} but the model expects {}{}",
         {printable(info.name), view.dtype, view.shape, describe(info),
          fits(info, view.shape) ? "; cast it" : shape_hint(info, view.shape)});
  }
}

DType Network::output_type(std::size_t index, DType computed) const {
  const DType declared = outputs[index].dtype;
  return held_type(declared) == computed ? declared : computed;
}

}  // namespace convkit::detail::model
