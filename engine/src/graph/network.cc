#include "graph/network.h"

#include <algorithm>

#include "core/copy.h"
#include "core/fail.h"
#include "core/tensor_state.h"
#include "graph/filter.h"
#include "train/trainable.h"

namespace convkit::detail::graph {
namespace {

/// Plans share their weights and their arena, so each is small.
constexpr std::size_t kMostPlans = 8;
/// A larger arena is freed after its run; a smaller one stays, with its pages mapped.
constexpr Index kLargestKeptArena = Index{256} << 20;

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

const char* likely_mend(const TensorInfo& info, const Shape& shape) {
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

Network::Network(const Machine& machine, File file)
    : file_(std::move(file)),
      context_(machine.context),
      fixed_(file_.names.size()),
      filters_(file_.nodes.size()) {
  for (const Weight& weight : file_.weights) {
    if (weight.name != kNone) fixed_[weight.name] = weight.tensor;
  }
  try_lowering(machine);
  if (!file_.source.empty()) trainable_ = std::make_unique<Trainable>(*this);
}

Network::~Network() = default;

std::string_view Network::name_of(const Value& value) const {
  return value.node == kNone ? std::string_view("output") : file_.nodes[value.node].name;
}

void Network::try_lowering(const Machine& machine) {
  // A size that most networks take, for the axes that the file leaves open.
  constexpr Index kLikelySize = 256;
  std::vector<Given> inputs;
  for (std::size_t i = 0; i < file_.inputs.size(); ++i) {
    const TensorInfo& info = file_.inputs[i];
    Given& input = inputs.emplace_back(Given{.name = file_.input_names[i], .dtype = info.dtype});
    dynamic_ = dynamic_ || !info.has_shape || file_.names[input.name].shapes;
    for (const TensorInfo::Axis& axis : info.shape) {
      dynamic_ = dynamic_ || axis.size < 0;
      input.shape.push_back(axis.size >= 0 ? axis.size : input.shape.empty() ? 1 : kLikelySize);
    }
  }
  try {
    lower(machine, inputs, file_.bytes + (1 << 16));
  } catch (const TrialOver&) {
    return;  // The rest waits for the first run.
  } catch (const Error& error) {
    // Other sizes may fit, and the caller may never run a model that is too large.
    if (error.code() == ErrorCode::bad_model || error.code() == ErrorCode::unsupported) throw;
  }
}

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
      if (std::ranges::find(file_.inputs, name, &TensorInfo::name) != file_.inputs.end()) continue;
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
          fits(info, view.shape) ? "; cast it" : likely_mend(info, view.shape)});
  }
  return inputs;
}

std::vector<Given> Network::given(Engine& engine, std::span<const Tensor> inputs) const {
  std::vector<Given> list;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const View& view = view_of(inputs[i]);
    Given& input = list.emplace_back(Given{file_.input_names[i], view.shape, view.dtype});
    if (file_.names[input.name].shapes) input.elements = copy_of(engine, view, view.dtype);
  }
  return list;
}

Program Network::lower(const Machine& machine, std::span<const Given> given, Index budget) {
  Program program;
  Builder builder(machine, program, budget);
  trace(builder, file_, given, fixed_,
        dynamic_ ? ErrorCode::invalid_argument : ErrorCode::bad_model);
  return program;
}

bool same_givens(Engine& engine, std::span<const Given> a, std::span<const Given> b) {
  return std::ranges::equal(a, b, [&](const Given& first, const Given& second) {
    return first.shape == second.shape && first.dtype == second.dtype &&
           same_elements(engine, first.elements, second.elements);
  });
}

std::shared_ptr<const Plan> Network::plan_for(const Machine& machine,
                                              std::span<const Tensor> inputs) {
  std::vector<Given> wanted = given(machine.engine, inputs);
  const std::scoped_lock lock(mutex_);
  for (auto planned = plans_.begin(); planned != plans_.end(); ++planned) {
    if (!same_givens(machine.engine, planned->given, wanted)) continue;
    for (; planned + 1 != plans_.end(); ++planned) std::swap(planned[0], planned[1]);
    return planned->plan;
  }
  if (plans_.size() == kMostPlans) plans_.erase(plans_.begin());
  auto plan = std::make_shared<const Plan>(machine, lower(machine, wanted), kRules, filters_);
  return plans_.emplace_back(Planned{std::move(wanted), std::move(plan)}).plan;
}

Buffer Network::take_arena() {
  const std::scoped_lock lock(mutex_);
  return std::move(arena_);
}

void Network::keep_arena(Buffer arena) noexcept {
  const std::scoped_lock lock(mutex_);
  if (arena.size() > arena_.size() && arena.size() <= kLargestKeptArena) arena_ = std::move(arena);
}

}  // namespace convkit::detail::graph
