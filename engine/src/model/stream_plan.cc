// How a stream finds its pipeline, before any piece is pushed.
#include "model/stream.h"

#include <algorithm>

#include "core/copy.h"
#include "core/engine.h"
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
    : planner_(std::move(planner)),
      length_(options.length),
      max_memory_(options.max_memory),
      max_block_(options.max_block) {
  if (!options.axis) fail("axis is required: the inputs' axis along which pieces arrive");
  if (length_.value_or(1) < 1) fail("length must be at least 1, got {}", {*length_});
  if (max_block_.value_or(1) < 1) fail("maxBlock must be at least 1, got {}", {*max_block_});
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
    // The zeros that stand in for the other inputs may be sizes.
    const bool has_others = std::ranges::count(is_cut_, false) > 0;
    if (!has_others || refusal.cause != Unsupported::Cause::emptiness) refuse(refusal);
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
  lengths.reserve(stages.size());
  for (const Stage& stage : stages) lengths.push_back(stage.length);
  limits_.resize(static_cast<std::size_t>(pipeline_->period) + 1);
  limits_.back() = moved(lengths, pipeline_->period);
  limits_.front() = std::move(lengths);
}

void Stream::make_pipeline(Engine& engine, Inputs inputs, bool takes_conditions) {
  places_.clear();
  limits_.clear();
  pipeline_.reset();
  std::vector<InputSpec> given;
  for (const Tensor& input : inputs) given.emplace_back(engine, input, !is_cut_[given.size()]);
  Eager b(engine);
  specs_ = planner_->specs_for(given);
  for (std::size_t i = 0; i < specs_.size(); ++i) {
    const Program::Input& input = planner_->program().steps[0].inputs[i];
    places_.push_back(std::min<std::size_t>(input.place, inputs.size()));
    InputSpec& spec = specs_[i];
    spec.is_condition = takes_conditions && spec.elements && !input.is_known;
    if (input.place == kNone) spec.elements = b.integer_list(std::array{planner_->next_seed()}, {});
    if (spec.elements) spec.elements = b.cast(spec.elements, spec.type.dtype);
    if (!spec.is_condition) continue;
    // A 0 would hide that a factor depends on the length.
    fill(engine, view_of(spec.elements), is_float(spec.type.dtype) ? 0.618 : 0);
    given[input.place].elements = {};
  }
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (std::ranges::count(places_, i) == 0) given[i].elements = {};
  }
  if (length_) {
    pipeline_ = lower(engine, *length_);
  } else {
    probe(engine);
  }
  planner_->prepare(engine, *pipeline_, length_ ? 0 : pipeline_->period);
  bytes_ = pipeline_->fit(max_memory_, max_block_.value_or(0));
  planned_ = std::move(given);
}

void Stream::plan(Engine& engine, Inputs inputs) {
  state_ = planner_->state();
  is_stale_ = false;
  planned_.clear();
  delay_.reset();
  // The old pipeline keeps the packed weights alive until the new one has them.
  const std::unique_ptr<Pipeline> earlier = std::move(pipeline_);
  if (max_block_) engine.start_rehearsal();
  try {
    if (std::ranges::count(is_cut_, false) > 0) make_pipeline(engine, inputs, true);
  } catch (const Unsupported&) {  // NOLINT(bugprone-empty-catch): it may stream with them fixed.
  } catch (const Error&) {        // NOLINT(bugprone-empty-catch)
  }
  if (planned_.empty()) make_pipeline(engine, inputs, false);
  if (max_block_ && bytes_ <= max_memory_.value_or(bytes_)) rehearse(engine);
}

void Stream::rehearse(Engine& engine) {
  const Index longest = std::min({*max_block_, longest_, length_.value_or(kEndless)});
  const Index settled = std::min(delay(engine) + pipeline_->period, longest_);
  pipeline_->allocate_for_real_time();
  pipeline_->reset(!length_);
  arrived_ = 0;
  const auto push_silence = [&](Index count) {
    if (count > length_.value_or(longest_) - arrived_) {
      pipeline_->reset(!length_);
      arrived_ = 0;
    }
    std::vector<Tensor> operands(planned_.size() + outputs_.size());
    for (std::size_t i = 0; i < planned_.size(); ++i) operands[i] = stand_in(piece_type(i, count));
    advance(engine, operands, count, true);
  };
  try {
    for (Index rows = 0; rows <= settled; rows += longest) push_silence(longest);
    for (Index count = longest; count > 0; count = count * 4 / 5) push_silence(count);
  } catch (...) {
    phase_ = Phase::fresh;
    throw;
  }
  phase_ = Phase::fresh;
  engine.end_rehearsal();
}

}  // namespace convkit::detail::model
