#include "convkit/stream.h"

#include <algorithm>

#include "api/stream_state.h"
#include "autodiff/recording.h"
#include "core/tensor_state.h"

namespace convkit {
namespace detail {

Index push_named(StreamState& state, const NamedTensors& inputs, const NamedTensors& out,
                 NamedTensors* results, std::optional<Index> length) {
  const model::Network& network = state.stream.network();
  run_named("push", [&] {
    for (const auto& [name, tensor] : inputs) {
      if (std::ranges::find(network.inputs, name, &TensorInfo::name) == network.inputs.end() &&
          std::ranges::count(network.unused_inputs, name) == 0) {
        state.stream.check_names(inputs);
      }
    }
    for (const auto& [name, tensor] : out) {
      if (std::ranges::find(network.outputs, name, &TensorInfo::name) != network.outputs.end())
        continue;
      fail("out names '{}', which is no output of the model", {model::printable(name)});
    }
  });
  const auto operand = [&](std::size_t i) {
    const bool is_input = i < network.inputs.size();
    const NamedTensors& named = is_input ? inputs : out;
    const auto found = named.find(is_input ? network.inputs[i].name
                                           : network.outputs[i - network.inputs.size()].name);
    Tensor tensor = found == named.end() ? Tensor() : found->second;
    const std::size_t axis = is_input && length && tensor ? state.stream.axis_of(i) : kNoAxis;
    if (axis == kNoAxis) return tensor;
    const View& view = view_of(tensor);
    if (axis >= view.rank() || *length < 0 || *length > view.shape[axis]) {
      fail("length is {} but input '{}' is {}",
           {*length, model::printable(found->first), view.shape});
    }
    return state.borrow(i, view.sliced(axis, 0, *length));
  };
  return state.push(operand, results);
}

StreamState& state_of(const Stream& stream) {
  if (!Access::state(stream)) fail("the stream is empty: make one with Model::stream");
  return *Access::state(stream);
}

StreamState::StreamState(Engine& engine, ModelState model, const StreamOptions& options)
    : model(std::move(model)), stream(engine, this->model.planner, options) {
  borrowed_.resize(stream.network().inputs.size() + stream.network().outputs.size());
  for (Tensor& tensor : borrowed_) tensor = allocate_working({}, DType::uint8);
  operands_.reserve(borrowed_.size());
  if (this->model.trainable) weights_version_ = this->model.trainable->version();
}

Tensor StreamState::borrow(std::size_t index, const View& view) {
  state_of(borrowed_[index]).view = view;
  return borrowed_[index];
}

Index StreamState::push(model::Operands operand, NamedTensors* results) {
  return entry("push", model.context, [&](Engine& engine) {
    refuse_while_recording("a stream");
    if (model.trainable && !stream.has_begun()) {
      // Refreshing takes a lock, which a real-time stream does only for weights that have changed.
      const std::uint64_t version = model.trainable->version();
      if (engine.pace() == Engine::Pace::usual || version != weights_version_) {
        model.trainable->refresh(engine);
        stream.check_weights();
        weights_version_ = version;
      }
    }
    const model::Network& network = stream.network();
    // The list keeps its memory from call to call, but not the caller's tensors.
    std::vector<Tensor> operands = std::move(operands_);
    for (std::size_t i = 0; i < network.inputs.size() + network.outputs.size(); ++i) {
      operands.push_back(operand(i));
    }
    const Index length = stream.push(engine, operands, results != nullptr);
    for (std::size_t i = 0; results != nullptr && i < network.outputs.size(); ++i) {
      const std::size_t place = network.inputs.size() + i;
      if (!is_same(operands[place], operand(place)))
        (*results)[network.outputs[i].name] = operands[place];
    }
    operands.clear();
    operands_ = std::move(operands);
    return length;
  });
}

}  // namespace detail

using detail::Engine;
using detail::entry;
using detail::state_of;

Stream Model::stream(const StreamOptions& options) const {
  return stream(options, state_of(*this).context);
}

Stream Model::stream(const StreamOptions& options, Context& context) const {
  // No other call can then take its turn, or its scratch memory.
  Context own = context;
  detail::run_named("stream", [&] {
    if (options.max_block) own = Context({.threads = 1, .simd = context.info().simd});
  });
  return entry("stream", own, [&](Engine& engine) {
    detail::ModelState model = state_of(*this);
    model.context = own;
    if (model.trainable) model.trainable->refresh(engine);
    Stream stream;
    detail::Access::state(stream) = std::make_shared<detail::StreamState>(engine, model, options);
    return stream;
  });
}

std::int64_t Model::memory_for(const std::map<std::string, Shape>& shapes) const {
  const detail::ModelState& state = state_of(*this);
  return entry("memoryFor", state.context, [&](Engine& engine) {
    return detail::model::memory_for(engine, *state.planner, shapes);
  });
}

NamedTensors Stream::push(const NamedTensors& inputs, const PushOptions& options) {
  NamedTensors results;
  detail::run_named("push", [&] { results = options.out; });
  push_named(state_of(*this), inputs, options.out, &results);
  return results;
}

std::int64_t Stream::push_into(const NamedTensors& inputs, const NamedTensors& out) {
  return push_named(state_of(*this), inputs, out, nullptr);
}

std::int64_t Stream::push_into(const NamedTensors& inputs, const NamedTensors& out,
                               std::int64_t length) {
  return push_named(state_of(*this), inputs, out, nullptr, length);
}

std::int64_t Stream::push_into(std::span<const void* const> inputs, std::int64_t length,
                               std::span<void* const> outputs, std::int64_t capacity) {
  detail::StreamState& state = state_of(*this);
  const detail::model::Network& network = state.stream.network();
  const auto operand = [&](std::size_t i) {
    if (inputs.size() != network.inputs.size() || outputs.size() != network.outputs.size()) {
      detail::fail("the model has {} inputs and {} outputs, but the lists have {} and {}",
                   {network.inputs.size(), network.outputs.size(), inputs.size(), outputs.size()});
    }
    if (length < 0 || capacity < 0) detail::fail("length and capacity must not be negative");
    const bool is_input = i < inputs.size();
    // Only outputs are written to.
    void* const data = is_input ? const_cast<void*>(inputs[i]) : outputs[i - inputs.size()];
    const detail::Type type = state.stream.piece_type(i, is_input ? length : capacity);
    if (data == nullptr && detail::element_count(type.shape) > 0) detail::fail("an array is null");
    detail::View view = detail::View::dense(data, type.dtype, type.shape);
    view.foreign = true;
    return state.borrow(i, view);
  };
  return state.push(operand, nullptr);
}

NamedTensors Stream::flush() {
  detail::StreamState& state = state_of(*this);
  return entry("flush", state.model.context, [&](Engine& engine) {
    const std::vector<Tensor> outputs = state.stream.flush(engine);
    NamedTensors results;
    const Tensor* output = outputs.data();
    for (const TensorInfo& info : state.stream.network().outputs) results[info.name] = *output++;
    return results;
  });
}

void Stream::reset() {
  detail::StreamState& state = state_of(*this);
  entry("reset", state.model.context, [&](Engine&) { state.stream.reset(); });
}

std::int64_t Stream::delay() const {
  detail::StreamState& state = state_of(*this);
  return entry("delay", state.model.context,
               [&](Engine& engine) { return state.stream.delay(engine); });
}

}  // namespace convkit
