#include "autodiff/tape.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "autodiff/recording.h"
#include "core/copy.h"
#include "core/engine.h"
#include "core/tensor_state.h"
#include "math/map.h"

namespace convkit::detail {
namespace {

constexpr const char* kName = "valueAndGrad";

/// The tape that this thread's operators go on.
thread_local Tape* active = nullptr;

/// Whether `tensor` is row-major memory that nothing else can reach.
bool is_private(const Tensor& tensor) {
  const TensorState& state = state_of(tensor);
  return state.handles == 1 && state.storage.use_count() == 1 &&
         state.storage->buffer.data() == state.view.data && state.view.is_dense();
}

TapeMark append(std::span<const Tensor> inputs, TapeNode node) {
  node.name = running_call_name();
  node.inputs.reserve(inputs.size());
  for (const Tensor& input : inputs) node.inputs.push_back(active->node_of(input));
  active->nodes.push_back(std::move(node));
  return {active->serial, static_cast<std::uint32_t>(active->nodes.size() - 1)};
}

}  // namespace

Tape::Tape(const NamedTensors& parameters) : parameters_(parameters) {
  static std::atomic<std::uint32_t> tapes = 0;
  if (active != nullptr) fail("calls cannot be nested: there are no gradients of gradients");
  if (parameters.empty()) fail("parameters is empty; pass the tensors to differentiate by name");
  for (const auto& [name, tensor] : parameters) {
    if (!tensor || !is_float(tensor.dtype())) {
      fail("parameter '{}' must be a float tensor, got {}",
           {name, tensor ? to_string(tensor.dtype()) : "none"});
    }
    const TensorState* state = &state_of(tensor);
    leaves_.insert(std::ranges::lower_bound(leaves_, state), state);
  }
  nodes.resize(leaves_.size() + 2);
  nodes.back().name = "a view of a parameter that was made outside the function";
  while (serial == 0) serial = ++tapes;
  active = this;
}

Tape::~Tape() {
  if (active == this) active = nullptr;
  for (std::size_t i = undo.size(); i-- > 0;) {
    copy_here(*undo_engine, view_of(undo[i].first), view_of(undo[i].second));
  }
}

std::uint32_t Tape::node_of(const Tensor& tensor) const noexcept {
  const TensorState* state = Access::state(tensor);
  if (state == nullptr) return 0;
  if (state->storage->written.tape == serial) return state->storage->written.node;
  if (state->made.tape == serial) return state->made.node;
  const auto leaf = std::ranges::lower_bound(leaves_, state);
  if (leaf != leaves_.end() && *leaf == state)
    return static_cast<std::uint32_t>(leaf - leaves_.begin()) + 1;
  // Taken for a constant, an earlier view would give its parameter a silent zero.
  const bool is_view =
      state->storage.use_count() > 1 &&
      std::ranges::any_of(leaves_, [&](const TensorState* parameter) {
        return parameter->storage == state->storage && overlaps(parameter->view, state->view);
      });
  return is_view ? static_cast<std::uint32_t>(leaves_.size()) + 1 : 0;
}

void Tape::go_back(const Tensor& value, Engine& engine, Context& context) {
  const View& result = view_of(value, "the function's result");
  if (result.size() != 1 || !is_float(result.dtype)) {
    fail(
        "the function must return a float tensor of one element, got {} {}; reduce it with mean "
        "or sum",
        {result.dtype, result.shape});
  }
  const std::uint32_t last = node_of(value);
  if (last == 0) {
    fail(
        "the function's result depends on none of the parameters; compute it from them, with "
        "convkit's operators, inside the function");
  }
  nodes[last].grad = allocate(result.shape, result.dtype);
  fill(engine, view_of(nodes[last].grad), 1);
  for (; nodes.size() > leaves_.size() + 1; nodes.pop_back()) {
    TapeNode& node = nodes.back();
    if (!node.grad) continue;
    if (!node.gradient) fail("the result depends on {}, which has no gradient", {node.name});
    Backward back(*this, node, std::move(node.grad), context, engine);
    node.gradient(back);
  }
}

NamedTensors Tape::finish(const Tensor& value, Context& context) {
  active = nullptr;
  NamedTensors grads = parameters_;
  entry(kName, context, [&](Engine& engine) {
    go_back(value, engine, context);
    for (auto& [name, tensor] : grads) {
      const auto leaf = std::ranges::lower_bound(leaves_, &state_of(tensor)) - leaves_.begin();
      const Tensor& grad = nodes[static_cast<std::size_t>(leaf) + 1].grad;
      if (!grad) {
        tensor = zeros(tensor.shape(), tensor.dtype(), context);
      } else {
        tensor = is_private(grad) ? grad : copy_of(engine, view_of(grad), grad.dtype());
      }
    }
  });
  undo.clear();
  return grads;
}

Backward::Backward(Tape& tape, TapeNode& node, Tensor grad, Context& context, Engine& engine)
    : grad(std::move(grad)), context(context), engine(engine), tape_(tape), node_(node) {}

bool Backward::wants(std::size_t index) const { return node_.inputs[index] != 0; }

const Tensor& Backward::saved(std::size_t index) const {
  const auto& [tensor, version] = node_.saved[index];
  if (tensor && state_of(tensor).storage->version != version) {
    fail(
        "a tensor {} that the gradient of {} needs was overwritten after that call; write to a "
        "clone instead",
        {tensor.shape(), node_.name});
  }
  return tensor;
}

void Backward::give(std::size_t index, Tensor gradient) {
  if (!wants(index)) return;
  Tensor& total = tape_.nodes[node_.inputs[index]].grad;
  if (!total) {
    total = std::move(gradient);
    return;
  }
  if (!is_private(total)) std::swap(total, gradient);
  Tensor sum = is_private(total) ? total : allocate(total.shape(), total.dtype());
  map(engine, view_of(sum), ElementOp::add, view_of(total), view_of(gradient));
  total = std::move(sum);
}

Tensor Backward::spare() const {
  return is_private(grad) ? grad : allocate(grad.shape(), grad.dtype());
}

void Backward::refuse(std::size_t index, const char* argument) const {
  if (wants(index)) fail("{} has no gradient with respect to {}", {node_.name, argument});
}

bool recording() noexcept { return active != nullptr; }

bool tracked(std::span<const Tensor> tensors) noexcept {
  return active != nullptr && std::ranges::any_of(tensors, [](const Tensor& tensor) {
           return active->node_of(tensor) != 0;
         });
}

bool tracked(std::initializer_list<Tensor> tensors) noexcept { return tracked(std::span(tensors)); }

void record(const Tensor& result, std::span<const Tensor> inputs,
            std::initializer_list<Tensor> saved, Gradient gradient) {
  TapeNode node = {.gradient = std::move(gradient)};
  node.saved.reserve(saved.size());
  for (const Tensor& tensor : saved) {
    node.saved.push_back({tensor, tensor ? state_of(tensor).storage->version.load() : 0});
  }
  state_of(result).made = append(inputs, std::move(node));
}

void record(const Tensor& result, std::initializer_list<Tensor> inputs,
            std::initializer_list<Tensor> saved, Gradient gradient) {
  record(result, std::span(inputs), saved, std::move(gradient));
}

void record_opaque(std::initializer_list<Tensor> results, std::initializer_list<Tensor> inputs) {
  if (!tracked(inputs)) return;
  for (const Tensor& result : results) {
    if (result) record(result, {}, {}, {});
  }
}

void record_write(const Tensor& target, const Tensor& source) {
  if (tracked({target, source})) state_of(target).storage->written = append({}, {});
}

void refuse_while_recording(const char* what) {
  if (recording()) fail("{} cannot be used while valueAndGrad records", {what});
}

Unrecorded::Unrecorded() noexcept : tape_(std::exchange(active, nullptr)) {}
Unrecorded::~Unrecorded() { active = tape_; }

void restore_on_failure(const Context& context, const Tensor& buffer) {
  if (active == nullptr) return;
  active->undo_engine = Access::engine(context);
  active->undo.emplace_back(buffer, copy_of(*active->undo_engine, view_of(buffer), buffer.dtype()));
}

}  // namespace convkit::detail

namespace convkit {

ValueAndGrad value_and_grad(const std::function<Tensor()>& function, const NamedTensors& parameters,
                            Context& context) {
  std::optional<detail::Tape> tape;
  detail::run_named(detail::kName, [&] {
    if (!function) detail::fail("the function is empty");
    tape.emplace(parameters);
  });
  Tensor value = function();
  NamedTensors grads;
  detail::run_named(detail::kName, [&] { grads = tape->finish(value, context); });
  return {std::move(value), std::move(grads)};
}

}  // namespace convkit
