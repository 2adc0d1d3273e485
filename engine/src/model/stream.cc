#include "model/stream.h"

#include <algorithm>
#include <cmath>

#include "core/tensor_state.h"
#include "graph/any_length.h"
#include "model/run.h"

namespace convkit::detail::model {
namespace {

using graph::Pipeline;
using graph::Unsupported;
using Stage = Pipeline::Stage;

constexpr Index kProbeLength = graph::kCommonPeriod;
/// How many other lengths are tried for a network that refuses that one.
constexpr Index kOtherProbes = 512;
/// Beyond this, the float32 arithmetic that exporters do on sizes is no longer exact.
constexpr double kLongestLowering = 1 << 24;

template <class List, class Item>
std::size_t place_of(const List& list, const Item& item) {
  return static_cast<std::size_t>(std::ranges::find(list, item) - list.begin());
}

bool reads_sizes(const Body& body) {
  return std::ranges::any_of(body.nodes, [](const Node& node) {
    return node.definition->role(0) == InputRule::Role::measured ||
           std::ranges::any_of(node.bodies, reads_sizes);
  });
}

}  // namespace

Stream::Stream(Engine& engine, std::shared_ptr<Planner> planner, const StreamOptions& options)
    : planner_(std::move(planner)), length_(options.length), max_memory_(options.max_memory) {
  if (!options.axis) fail("axis is required: the inputs' axis along which pieces arrive");
  if (length_.value_or(1) < 1) fail("length must be at least 1, got {}", {*length_});
  check_max_memory(max_memory_);
  choose_inputs(*options.axis);
  const std::vector<Program::Step>& steps = planner_->program().steps;
  if (steps.size() > 1) {
    const auto step = std::ranges::find_if(steps.begin() + 1, steps.end(),
                                           [](const auto& each) { return !each.nodes.empty(); });
    fail(ErrorCode::unsupported, "the network cannot stream, since {}",
         {describe({step == steps.end() ? nullptr : &step->nodes[0]->origin,
                    "has a shape or a branch that depends on data"})});
  }
  for (const Id name : network().graph.outputs) {
    if (outputs_.emplace_back(place_of(steps[0].outputs, name)) < steps[0].outputs.size()) continue;
    fail(ErrorCode::unsupported, "the network cannot stream, since no node computes '{}' from it",
         {printable(network().names[name].text)});
  }

  // A trial with likely sizes finds now most of what would fail at the first piece.
  Eager b(engine);
  std::vector<Tensor> inputs;
  bool is_guess = false;
  for (const TensorInfo& info : network().inputs) {
    if (!info.has_shape) return;
    const bool is_cut = is_cut_[inputs.size()];
    Shape shape;
    for (const TensorInfo::Axis& axis : info.shape) {
      is_guess = is_guess || (axis.size < 0 && shape.size() != axis_);
      shape.push_back(axis.size >= 0 ? axis.size : shape.empty() ? 1 : 256);
    }
    is_guess = is_guess || !is_cut;
    inputs.push_back(b.filled(0, info.dtype, shape));
  }
  try {
    plan(engine, inputs);
  } catch (const Error&) {
    if (!is_guess) throw;
  } catch (const Unsupported& refusal) {
    refuse(refusal);
  }
}

void Stream::refuse(const Unsupported& refusal) const {
  const bool needs_length = refusal.cause == Unsupported::Cause::length;
  fail(ErrorCode::unsupported, "the network cannot stream along axis {}, since {}{}",
       {axis_, describe(refusal), needs_length ? "; give the stream its length" : ""});
}

// The primary input is the first that leaves the axis open, or else the longest. Another is cut too
// if it declares the same there, unless the primary input has that name on another axis, as it has
// the batch.
void Stream::choose_inputs(Index axis) {
  const TensorInfo* primary = nullptr;
  Index longest = 0;
  for (const TensorInfo& info : network().inputs) {
    const Index rank = info.has_shape ? std::ssize(info.shape) : Index{Dims::kCapacity};
    if (axis >= rank || axis < (info.has_shape ? -rank : 0)) continue;
    const auto place = static_cast<std::size_t>(axis < 0 ? axis + rank : axis);
    const Index size =
        info.has_shape && info.shape[place].size >= 0 ? info.shape[place].size : kEndless;
    if (size <= longest) continue;
    longest = size;
    primary = &info;
    axis_ = place;
  }
  if (primary == nullptr) fail("no input of the model has an axis {}", {axis});
  if (longest != kEndless) {
    if (length_.value_or(longest) != longest) {
      fail("length is {} but the model declares {}; load it with inputShapes", {*length_, longest});
    }
    length_ = longest;
  }
  for (const TensorInfo& info : network().inputs) {
    bool is_cut = !info.has_shape;
    if (axis_ < info.shape.size()) {
      const TensorInfo::Axis& own = info.shape[axis_];
      is_cut = own.size == (longest == kEndless ? -1 : longest);
      for (std::size_t i = 0; i < primary->shape.size() && own.size < 0 && own.name != "?"; ++i) {
        if (primary->shape[i].name == own.name && primary->shape[axis_].name != own.name)
          is_cut = false;
      }
    }
    is_cut_.push_back(is_cut);
  }
}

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

std::unique_ptr<Pipeline> Stream::lower(Engine& engine, Index length,
                                        graph::SizeTests* tests) const {
  std::vector<InputSpec> specs = specs_;
  for (InputSpec& spec : specs) {
    if (!spec.elements) spec.type.shape[axis_] = length;
  }
  return lower_pipeline(engine, *planner_, *state_, planner_->program().steps[0], specs, axis_,
                        tests);
}

std::vector<Index> Stream::lengths_at(Engine& engine, Index length) const {
  const std::unique_ptr<Pipeline> other = lower(engine, length);
  pipeline_->check_same_rows(engine, *other);
  std::vector<Index> lengths;
  for (const Stage& stage : other->stages) lengths.push_back(stage.length);
  return lengths;
}

std::vector<Index> Stream::moved(std::vector<Index> lengths, Index rows) const {
  for (std::size_t i = 0; i < lengths.size(); ++i)
    lengths[i] += pipeline_->rows_of(pipeline_->stages[i], rows);
  return lengths;
}

void Stream::probe(Engine& engine) {
  std::string refusal;
  graph::SizeTests tests;
  for (Index i = 0; !pipeline_; ++i) {
    tests.clear();
    try {
      pipeline_ =
          lower(engine, i == 1 ? 16 * kProbeLength : kProbeLength + i / 2 * (i % 2 == 0 ? 1 : -1),
                &tests);
    } catch (const Error& error) {
      if (error.code() != planner_->mismatch()) throw;
      if (i == 0) refusal = error.what();
      if (i < kOtherProbes) continue;
      fail(ErrorCode::unsupported,
           "the network cannot stream along axis {} without length, since it refuses a long input "
           "({})",
           {axis_, refusal});
    }
  }
  const std::vector<Stage>& stages = pipeline_->stages;
  if (pipeline_->period == 0) {
    const auto odd =
        std::ranges::max_element(stages, {}, [](const Stage& s) { return s.reach.in; });
    throw Unsupported{odd->origin, "depends on the total length", Unsupported::Cause::length};
  }
  const auto lower_at = [&](Index length, graph::SizeTests& made) -> std::unique_ptr<Pipeline> {
    try {
      return lower(engine, length, &made);
    } catch (const Error& error) {
      if (error.code() != planner_->mismatch()) throw;
      return nullptr;
    }
  };
  longest_ =
      graph::check_any_length(engine, *pipeline_, tests, reads_sizes(network().graph), lower_at);
  if (std::ranges::none_of(stages, &Stage::may_overrun)) return;
  std::vector<Index> lengths;
  for (const Stage& stage : stages) lengths.push_back(stage.length);
  limits_.resize(static_cast<std::size_t>(pipeline_->period) + 1);
  limits_.back() = moved(lengths, pipeline_->period);
  limits_.front() = std::move(lengths);
}

void Stream::plan(Engine& engine, Inputs inputs) {
  state_ = planner_->state();
  planned_.clear();
  places_.clear();
  limits_.clear();
  delay_.reset();
  // The old pipeline keeps the packed weights alive until the new one has them.
  const std::unique_ptr<Pipeline> earlier = std::move(pipeline_);
  std::vector<InputSpec> given;
  for (const Tensor& input : inputs) given.emplace_back(engine, input, !is_cut_[given.size()]);
  Eager b(engine);
  specs_ = planner_->specs_for(given);
  for (std::size_t i = 0; i < specs_.size(); ++i) {
    const Id place = planner_->program().steps[0].inputs[i].place;
    places_.push_back(std::min<std::size_t>(place, inputs.size()));
    Tensor& elements = specs_[i].elements;
    if (place == kNone) elements = b.integer_list(std::array{planner_->next_seed()}, {});
    if (elements) elements = b.cast(elements, specs_[i].type.dtype);
  }
  if (length_) {
    pipeline_ = lower(engine, *length_);
  } else {
    probe(engine);
  }
  planner_->prepare(engine, *pipeline_, length_ ? 0 : pipeline_->period);
  bytes_ = pipeline_->fit(max_memory_);
  planned_ = std::move(given);
}

void Stream::begin(Engine& engine, Inputs inputs) {
  if (state_ != planner_->state() || piece_length(engine, inputs) < 0) {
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
    for (const Inputs others : {inputs, Inputs(outputs.first(i))}) {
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
        "inputs share, and the inputs without that axis must stay the same",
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
  const Stage& first = pipeline_->stages[pipeline_->outputs[outputs_[0]]];
  return first.done - first.first_outside;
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
