// Holds the inputs of a run against those that the model declares.
#include <algorithm>

#include "core/tensor_state.h"
#include "onnx/network.h"

namespace convkit::detail::onnx {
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

std::vector<Tensor> Network::checked_inputs(const NamedTensors& named) const {
  std::vector<Tensor> inputs;
  const TensorInfo* missing = nullptr;
  for (const TensorInfo& info : file_.inputs) {
    const auto found = named.find(info.name);
    if (found != named.end() && found->second) {
      inputs.push_back(found->second);
    } else if (missing == nullptr) {
      missing = &info;
    }
  }
  if (inputs.size() != named.size()) {
    for (const auto& [name, tensor] : named) {
      if (std::ranges::find(file_.inputs, name, &TensorInfo::name) != file_.inputs.end() ||
          std::ranges::count(file_.unused_inputs, name) > 0)
        continue;
      fail("there is no input '{}'; the model expects {}",
           {printable(name), describe(file_.inputs)});
    }
  }
  if (missing != nullptr) {
    fail("input '{}' is missing; the model expects {}",
         {printable(missing->name), describe(file_.inputs)});
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const TensorInfo& info = file_.inputs[i];
    const View& view = view_of(inputs[i]);
    const bool typed = view.dtype == info.dtype || view.dtype == held_type(info.dtype);
    if (typed && fits(info, view.shape)) continue;
    fail("input '{}' is {} {} but the model expects {}{}",
         {printable(info.name), view.dtype, view.shape, describe(info),
          fits(info, view.shape) ? "; cast it" : shape_hint(info, view.shape)});
  }
  return inputs;
}

}  // namespace convkit::detail::onnx
