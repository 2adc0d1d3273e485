#include "model/stream.h"

#include <algorithm>
#include <cmath>

#include "core/copy.h"
#include "core/tensor_state.h"
#include "model/run.h"

namespace convkit::detail::model {
namespace {

using graph::Pipeline;
using graph::Unsupported;
using Stage = Pipeline::Stage;

/// Beyond this, the float32 arithmetic that exporters do on sizes is no longer exact.
constexpr double kLongestLowering = 1 << 24;

}  // namespace

void Stream::check_names(NamedTensors named) const {
  for (std::size_t i = 0; i < is_cut_.size(); ++i) {
    const auto piece = named.find(network().inputs[i].name);
    if (!is_cut_[i] || piece == named.end() || !piece->second) continue;
    Shape shape = piece->second.shape();
    if (axis_ >= shape.size())
      fail("input '{}' {} has no axis {}", {printable(piece->first), shape, axis_});
    shape[axis_] = length_.value_or(shape[axis_]);
    piece->second = make_placeholder(shape, piece->second.dtype(), 0);
  }
  static_cast<void>(network().checked_inputs(named));
}

Index Stream::piece_length(Engine& engine, Inputs inputs) const {
  Index length = -1;
  for (std::size_t i = 0; i < planned_.size(); ++i) {
    if (!inputs[i]) return -1;
    if (!is_cut_[i]) {
      if (!planned_[i].fits(engine, inputs[i])) return -1;
      continue;
    }
    const View& view = view_of(inputs[i]);
    Shape shape = planned_[i].type.shape;
    if (length < 0 && axis_ < view.rank()) length = view.shape[axis_];
    shape[axis_] = length;
    if (view.shape != shape || view.dtype != planned_[i].type.dtype) return -1;
  }
  return length;
}

Type Stream::piece_type(std::size_t index, Index length) const {
  if (planned_.empty()) fail("this model's sizes are known only after a push of tensors");
  if (index < planned_.size()) {
    Type type = planned_[index].type;
    if (is_cut_[index]) type.shape[axis_] = length;
    return type;
  }
  index -= planned_.size();
  const Stage& stage = pipeline_->stages[pipeline_->outputs[outputs_[index]]];
  Type type = {network().output_type(index, stage.rows.dtype), stage.rows.shape};
  type.shape[stage.axis()] = length;
  return type;
}

void Stream::set_conditions(Engine& engine, Inputs inputs) {
  for (std::size_t i = 0; i < specs_.size(); ++i) {
    if (!specs_[i].is_condition) continue;
    const Tensor& input = inputs[places_[i]];
    if (view_of(input).is_dense() && same_elements(engine, input, specs_[i].elements)) continue;
    copy(engine, view_of(specs_[i].elements), view_of(input));
    are_conditions_stale_ = true;
  }
  if (are_conditions_stale_) pipeline_->conditions.update(engine);
  are_conditions_stale_ = false;
}

void Stream::begin(Engine& engine, Inputs inputs) {
  if (is_stale_ || piece_length(engine, inputs) < 0) {
    NamedTensors named;
    for (std::size_t i = 0; i < inputs.size(); ++i) named[network().inputs[i].name] = inputs[i];
    check_names(named);
    try {
      plan(engine, inputs);
    } catch (const Unsupported& refusal) {
      refuse(refusal);
    }
  }
  if (bytes_ > max_memory_.value_or(bytes_)) {
    fail(ErrorCode::out_of_memory,
         "this stream needs {} bytes of working memory, which is more than maxMemory", {bytes_});
  }
  pipeline_->reset(!length_);
  arrived_ = 0;
}

// A crop may have the inputs for rows that lie beyond its end. So it stops at the length that it
// would have if the input ended as soon as the network allows.
void Stream::aim(Engine& engine, Index rows) {
  if (!limits_.empty()) {
    const Index period = pipeline_->period;
    const Index whole = floor_div(rows - pipeline_->length, period) * period;
    const auto first = static_cast<std::size_t>(rows - pipeline_->length - whole);
    std::size_t next = first;
    while (limits_[next].empty()) {
      try {
        limits_[next] = lengths_at(engine, pipeline_->length + static_cast<Index>(next));
      } catch (const Unsupported&) {
        ++next;
      } catch (const Error& error) {
        if (error.code() != planner_->mismatch()) throw;
        ++next;
      }
    }
    for (std::size_t i = first; i < next; ++i) limits_[i] = limits_[next];
    const Index* length = limits_[first].data();
    for (Stage& stage : pipeline_->stages) {
      if (stage.may_overrun)
        stage.limit = std::max<Index>(*length + pipeline_->rows_of(stage, whole), 0);
      ++length;
    }
  }
  pipeline_->aim(rows);
}

void Stream::check_running() const {
  if (phase_ == Phase::flushed) fail("the stream has been flushed: call reset to start again");
  if (phase_ == Phase::failed) fail("an earlier call failed halfway: call reset to start again");
}

void Stream::run(Engine& engine, std::span<Tensor> outputs, Inputs inputs, bool wants_results) {
  for (const Stage& stage : pipeline_->stages) {
    if (stage.target >= stage.done) continue;
    throw Unsupported{stage.origin, "has already given more rows than it has at this length"};
  }
  // A host may work in place where each piece is copied whole before anything is written.
  const auto is_copied_at_once = [](const Stage& stage) {
    return stage.primitive || stage.target - stage.done <= stage.quota;
  };
  const Inputs apart =
      max_block_ && std::ranges::all_of(pipeline_->stages, is_copied_at_once) ? Inputs() : inputs;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    Stage& stage = pipeline_->stages[pipeline_->outputs[outputs_[i]]];
    const std::string& name = network().outputs[i].name;
    const DType dtype = network().output_type(i, stage.rows.dtype);
    const Index count = stage.target - stage.done;
    Shape shape = stage.rows.shape;
    shape[stage.axis()] = count;
    Tensor& out = outputs[i];
    if (!out && !wants_results) fail("out '{}' is missing", {printable(name)});
    if (!out) out = allocate(shape, dtype);
    View view = writable_view(out, "out");
    const bool is_longer = view.rank() == shape.size() && view.shape[stage.axis()] > count;
    if (is_longer) view = view.sliced(stage.axis(), 0, count);
    if (view.shape != shape || (view.dtype != dtype && view.dtype != stage.rows.dtype)) {
      fail("out '{}' is {} {} but this piece of the output is {} {}",
           {printable(name), out.dtype(), out.shape(), dtype, shape});
    }
    for (const Inputs others : {apart, Inputs(outputs.first(i))}) {
      for (const Tensor& other : others) {
        if (!overlaps(view, view_of(other))) continue;
        fail("out '{}' overlaps an input or another out; pass a separate tensor",
             {printable(name)});
      }
    }
    stage.outside = view;
    if (is_longer && wants_results) out = alias(out, view);
  }
  phase_ = Phase::failed;
  for (pipeline_->start(); !pipeline_->finished();) pipeline_->step(&engine);
}

Index Stream::push(Engine& engine, std::span<Tensor> operands, bool wants_results) {
  check_running();
  const Inputs inputs(operands.first(is_cut_.size()));
  if (phase_ == Phase::fresh) begin(engine, inputs);
  const Index count = piece_length(engine, inputs);
  if (count < 0) {
    NamedTensors named;
    for (std::size_t i = 0; i < inputs.size(); ++i) named[network().inputs[i].name] = inputs[i];
    check_names(named);
    fail(
        "until reset, pieces must be like the first but for their length along axis {}, which all "
        "inputs share; the other inputs must keep their shapes, and stay the same where they do "
        "more than condition what follows",
        {axis_});
  }
  if (!length_ && count > longest_ - arrived_) {
    fail("the network acts differently beyond a length of {}; give the stream its length",
         {longest_});
  }
  if (count > length_.value_or(kEndless) - arrived_) {
    fail("the pieces add up to {} along axis {}, but the stream's length is {}",
         {arrived_ + count, axis_, *length_});
  }
  set_conditions(engine, inputs);
  advance(engine, operands, count, wants_results);
  const Stage& first = pipeline_->stages[pipeline_->outputs[outputs_[0]]];
  return first.done - first.first_outside;
}

void Stream::advance(Engine& engine, std::span<Tensor> operands, Index count, bool wants_results) {
  const Inputs inputs(operands.first(is_cut_.size()));
  for (std::size_t i = 0; i < places_.size(); ++i) {
    const Id stage = pipeline_->inputs[i];
    if (stage != kNone) pipeline_->stages[stage].outside = view_of(inputs[places_[i]]);
  }
  aim(engine, arrived_ + count);
  try {
    run(engine, operands.subspan(inputs.size()), inputs, wants_results);
  } catch (const Unsupported& refusal) {
    fail(ErrorCode::unsupported, "the network cannot stream, since {}", {describe(refusal)});
  }
  phase_ = Phase::running;
  arrived_ += count;
}

std::vector<Tensor> Stream::flush(Engine& engine) {
  check_running();
  if (phase_ == Phase::fresh || arrived_ == 0) fail("nothing has been pushed");
  if (arrived_ != length_.value_or(arrived_)) {
    fail("the pieces add up to {} along axis {}, but the stream's length is {}",
         {arrived_, axis_, *length_});
  }
  std::vector<Stage>& stages = pipeline_->stages;
  std::vector<Tensor> outputs(outputs_.size());
  try {
    std::vector<Index> lengths;
    const Index probe = pipeline_->length;
    const double fastest = std::ranges::max_element(stages, {}, &Stage::rate)->rate;
    if (!length_ && static_cast<double>(arrived_) * fastest < kLongestLowering) {
      try {
        lengths = lengths_at(engine, arrived_);
      } catch (const Unsupported&) {
        // At a short length, an axis of size 1 can make the same network look different.
        if (arrived_ >= probe) throw;
      }
    }
    if (!length_ && lengths.empty()) {
      const Index period = pipeline_->long_period();
      const Index distance = floor_div(arrived_ - probe, period) * period;
      lengths = moved(lengths_at(engine, arrived_ - distance), distance);
    }
    phase_ = Phase::failed;
    for (std::size_t i = 0; i < lengths.size(); ++i) {
      Stage& stage = stages[i];
      stage.total = stage.limit = lengths[i];
      if (stage.total < 1) throw Unsupported{stage.origin, "has an empty result"};
      if (stage.reach.kind != Reach::Kind::pad || stage.reach.tail < 2) continue;
      const Index after = stage.total + stage.reach.low - lengths[stage.operands[0].stage];
      if (after >= stage.reach.tail) throw Unsupported{stage.origin, "mirrors rows that are gone"};
    }
    pipeline_->aim(arrived_);
    run(engine, outputs, {}, true);
  } catch (const Unsupported& refusal) {
    fail("the stream cannot end at a length of {}, since {}; give the stream its length",
         {arrived_, describe(refusal)});
  }
  phase_ = Phase::flushed;
  return outputs;
}

// The latency: the most input rows by which the output trails.
Index Stream::delay(Engine& engine) {
  constexpr Index kMostRows = 1 << 16;
  if (planned_.empty()) fail("this model's delay is known only after the first push");
  if (delay_) return *delay_;
  Index most = 0;
  const Index first = length_ ? 0 : pipeline_->length;
  const Index count = length_ ? std::min(*length_, kMostRows) : pipeline_->period;
  for (Stage& stage : pipeline_->stages)
    stage.total = stage.limit = length_ ? stage.length : kEndless;
  for (Index rows = first; rows < first + count; ++rows) {
    aim(engine, rows);
    for (const Id output : pipeline_->outputs) {
      const Stage& stage = pipeline_->stages[output];
      if (stage.target == stage.total) continue;
      const double covered =
          std::ceil(static_cast<double>(stage.target + 1) / stage.rate - 1e-6) - 1;
      most = std::max(most, rows - static_cast<Index>(covered));
    }
  }
  return delay_.emplace(most);
}

}  // namespace convkit::detail::model
