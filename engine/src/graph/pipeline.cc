#include "graph/pipeline.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/copy.h"
#include "core/tensor_state.h"
#include "graph/layout.h"

namespace convkit::detail::graph {
namespace {

using StageOperand = Pipeline::StageOperand;
using Stage = Pipeline::Stage;

constexpr Index kLongestPeriod = 1 << 16;
constexpr const char* kIndependent = "does not depend on the input that is cut";

/// A constant that is the same in every row stands for one of any length, so one row is compared.
bool is_same_constant(Engine& engine, const StageOperand& a, const StageOperand& b) {
  if (!a.constant || !b.constant) return !a.constant && !b.constant;
  const auto essence = [&](const Tensor& constant) {
    const View& view = view_of(constant);
    const bool repeats = a.axis < view.rank() && view.strides[a.axis] == 0;
    return repeats ? alias(constant, view.sliced(a.axis, 0, 1)) : constant;
  };
  return same_elements(engine, essence(a.constant), essence(b.constant));
}

bool has_same_rows(Engine& engine, const Stage& a, const Stage& b) {
  // Only the padding at the end may differ. The numbers are compared as bits, for the sake of NaN.
  Reach reach = b.reach;
  reach.tail = a.reach.tail;
  const std::vector<double> numbers = std::exchange(reach.numbers, {});
  Reach own = a.reach;
  own.numbers.clear();
  const auto same_bits = [](double x, double y) {
    return std::bit_cast<Index>(x) == std::bit_cast<Index>(y);
  };
  return a.origin == b.origin && own == reach && a.rows.shape == b.rows.shape &&
         std::ranges::equal(a.reach.numbers, numbers, same_bits) &&
         std::ranges::equal(a.operands, b.operands,
                            [&](const StageOperand& x, const StageOperand& y) {
                              return x.stage == y.stage && is_same_constant(engine, x, y);
                            });
}

}  // namespace

Pipeline::Pipeline(const Graph& graph, std::size_t axis, Inputs conditions)
    : conditions(graph, conditions) {
  const std::vector<Place> places = lay_out(graph);
  std::vector<Id> stage_of(graph.value_count(), kNone);
  stages.reserve(graph.inputs().size() + graph.nodes().size());
  for (const Value& input : graph.inputs()) {
    inputs.push_back(graph.uses(input) > 0 && !this->conditions.find(input)
                         ? static_cast<Id>(stages.size())
                         : kNone);
    if (inputs.back() == kNone) continue;
    stage_of[id_of(input)] = inputs.back();
    length = std::max(length, add_stage(input, input.strides(), {.axis = axis}).length);
  }
  for (Stage& stage : stages) {
    stage.rate = static_cast<double>(stage.length) / static_cast<double>(length);
  }
  for (const auto& node : graph.nodes()) {
    if (this->conditions.find(node->outputs[0])) continue;
    const Id result = id_of(node->outputs[0]);
    stage_of[result] = static_cast<Id>(stages.size());
    add_node(*node, graph, places[result].strides, stage_of);
  }
  for (const Value& output : graph.outputs()) {
    if (stage_of[id_of(output)] == kNone) throw Unsupported{nullptr, kIndependent};
    stages[outputs.emplace_back(stage_of[id_of(output)])].is_output = true;
  }
}

Stage& Pipeline::add_stage(const Value& value, const Dims& strides, Reach reach) {
  const std::size_t axis = reach.axis;
  Stage& stage = stages.emplace_back(Stage{.reach = std::move(reach)});
  stage.length = value.shape()[axis];
  View& rows = stage.rows = {nullptr, value.dtype(), value.shape(), strides};
  rows.shape[axis] = 1;
  // The other axes keep the order that a plan would give them.
  const Dims order = memory_order(rows);
  rows.strides = repeated(rows.rank(), 1);
  for (std::size_t i = order.size(); i-- > 0;) {
    const auto inner = static_cast<std::size_t>(order[i]);
    rows.strides[inner] = rows.strides[axis];
    rows.strides[axis] *= rows.shape[inner];
  }
  stage.row_bytes = rows.size() * element_size(rows.dtype);
  return stage;
}

void Pipeline::add_node(const Node& node, const Graph& graph, const Dims& strides,
                        const std::vector<Id>& stage_of) {
  const auto refuse_if = [&](bool condition, const char* reason) {
    if (condition) throw Unsupported{node.origin, reason};
  };
  const auto refuse_if_empty = [&](const Value& value, const char* reason) {
    if (value.size() == 0) throw Unsupported{node.origin, reason, Unsupported::Cause::emptiness};
  };
  refuse_if(are_constants(node.inputs), kIndependent);
  std::vector<StageOperand> operands(node.inputs.size() + node.outputs.size());
  std::vector<std::size_t> axes(node.inputs.size(), kNoAxis);
  std::vector<Value> given = node.inputs;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    Value& input = given[i];
    operands[i].is_condition = static_cast<bool>(conditions.find(input));
    if (operands[i].is_condition) input = conditions.find(input);
    operands[i].is_present = static_cast<bool>(input);
    if (!input) continue;
    if (id_of(input) != kNone) refuse_if_empty(input, "has an empty input");
    if (id_of(input) == kNone) {
      operands[i].view = view_of(operands[i].constant = input);
    } else {
      Stage& source = stages[operands[i].stage = stage_of[id_of(input)]];
      source.readers.push_back(static_cast<Id>(stages.size()));
      operands[i].view = source.rows;
      axes[i] = source.axis();
    }
  }
  const Value& result = node.outputs[0];
  refuse_if_empty(result, "has an empty result");
  const ViewsOf views(given);
  ReachFinder rows(views, result.shape(), axes);
  refuse_if(!node.primitive->reach(rows), "needs the whole of its input along that axis");
  for (std::size_t i = 1; i < node.outputs.size(); ++i) {
    refuse_if(graph.uses(node.outputs[i]) > 0, "is read through an output other than its first");
  }
  for (std::size_t i = 0; i < axes.size(); ++i) {
    StageOperand& operand = operands[i];
    operand.axis = axes[i];
    if (operand.constant && axes[i] != kNoAxis && operand.view.shape[axes[i]] == 1) {
      operand.view.strides[axes[i]] = 0;
    }
  }

  Stage& stage = add_stage(result, strides, std::move(rows.reach));
  const Reach& reach = stage.reach;
  const Stage& source = stages[operands[reach.main].stage];
  stage.primitive = node.primitive;
  stage.origin = node.origin;
  stage.inputs = axes.size();
  stage.operands = std::move(operands);
  for (const StageOperand& operand : stage.operands) {
    stage.views.push_back(operand.is_present ? &operand.view : nullptr);
  }
  stage.rate = source.rate * static_cast<double>(reach.out) / static_cast<double>(reach.in);
  stage.may_overrun = reach.kind == Reach::Kind::slice ||
                      (reach.kind == Reach::Kind::resize && reach.in > 1) ||
                      reach.known(source.length) > stage.length;
  period *= reach.in / std::gcd(scaled(source, period), reach.in);
  if (period > kLongestPeriod) period = 0;
}

void Pipeline::check_same_rows(Engine& engine, const Pipeline& other) const {
  for (std::size_t i = 0; i < stages.size(); ++i) {
    if (i < other.stages.size() && has_same_rows(engine, stages[i], other.stages[i])) continue;
    throw Unsupported{stages[i].origin,
                      "computes its first rows differently for another total length",
                      Unsupported::Cause::length};
  }
}

Index Pipeline::long_period() const {
  const Index common = std::lcm(period, kCommonPeriod);
  return common <= 64 * kCommonPeriod ? common : period;
}

Index Pipeline::rows_of(const Stage& stage, Index rows) const {
  return rows / period * std::llround(stage.rate * static_cast<double>(period));
}

void Pipeline::prepare(Engine& engine, PreparedCache& cache, Index slack) {
  for (Stage& stage : stages) {
    if (!stage.primitive) continue;
    std::vector<Value> values;
    for (const StageOperand& operand : std::span(stage.operands).first(stage.inputs)) {
      const View& view = operand.view;
      values.push_back(operand.stage == kNone && !operand.is_condition
                           ? operand.constant
                           : make_placeholder(view.shape, view.dtype, 0));
    }
    cache.enter(engine, stage.origin);
    const std::shared_ptr<const Primitive> packed = stage.primitive->prepare(cache, values);
    // Bands change the primitive's attributes, so it must be a copy of the stage's own.
    stage.primitive = (packed ? packed : stage.primitive)->clone();
    if (stage.reach.tail > 1) stage.reach.tail += scaled(stage, slack);
  }
}

Index Pipeline::bytes_with(Index band) {
  for (Stage& stage : stages) {
    stage.quota =
        round_up(std::clamp<Index>(scaled(stage, band), 1, stage.length), stage.reach.unit);
    stage.peak = 0;
  }
  for (Shared& shared : shared_) shared.peak_bytes = 0;
  reset(false);
  aim(length);
  start();
  for (steps = 0; !finished(); ++steps) step(nullptr);
  Index bytes = checked_add(shared_[0].peak_bytes, shared_[1].peak_bytes);
  for (const Stage& stage : stages) {
    if (!stage.is_output) bytes = checked_add(bytes, checked_mul(stage.peak, stage.row_bytes));
  }
  reset(false);
  return bytes;
}

Index Pipeline::fit(std::optional<Index> max_memory, Index wanted_band) {
  // A band is as long as it takes for the cost of a call not to matter. Whole Winograd tiles fill
  // its rows: a multiple of 48, or where memory is short, a power of two, which suits dilated
  // layers.
  constexpr double kBandBytes = 256 << 10;
  constexpr Index kModestBytes = 300'000'000;
  constexpr Index kMostBands = 1 << 14;
  double widest = 0;
  for (const Stage& stage : stages) {
    widest = std::max(widest, static_cast<double>(stage.row_bytes) * stage.rate);
  }
  Index unit = period > 0 && period <= 1024 ? period : 1;
  Index count = 48;
  const Index shortest = ceil_div(length, kMostBands);
  while (count * unit < std::max(shortest, std::min(wanted_band, length)) ||
         (count * unit < length && static_cast<double>(count * unit) * widest < kBandBytes)) {
    count *= 2;
  }
  Index budget = max_memory.value_or(kModestBytes);
  Index bytes = bytes_with(count * unit);
  if (bytes <= budget) return bytes;
  shares_ = true;
  bytes = bytes_with(count * unit);
  if (bytes > budget && !max_memory) {
    // Where the rows that must be kept take that much, short bands save little and cost time.
    const Index least = bytes_with(shortest);
    budget = std::max(budget, least + std::min(least / 2, kModestBytes));
    bytes = bytes_with(count * unit);
  }
  while (bytes > budget && count * unit > shortest) {
    if (count == 1) unit = ceil_div(unit, 2);
    count = count % 3 == 0 ? count / 3 * 2 : ceil_div(count, 2);
    bytes = bytes_with(count * unit);
  }
  if (bytes <= budget) return bytes;
  // The shortest bands take less room than the rows that a shared buffer holds a second time.
  shares_ = false;
  return bytes_with(count * unit);
}

void Pipeline::allocate() {
  for (Stage& stage : stages) {
    if (!stage.is_output) stage.buffer.reserve(stage.peak * stage.row_bytes);
  }
  for (Shared& shared : shared_) shared.buffer.reserve(shared.peak_bytes);
}

void Pipeline::allocate_for_real_time() {
  Index most = 0;
  for (Stage& stage : stages) {
    const Index slack = (scaled(stage, period) + stage.reach.unit + 1) * stage.row_bytes;
    most = std::max(most, slack);
    if (!stage.is_output) stage.buffer.reserve_touched(stage.peak * stage.row_bytes + 2 * slack);
  }
  for (Shared& shared : shared_)
    shared.buffer.reserve_touched(shares_ ? shared.peak_bytes + 2 * most : 0);
}

}  // namespace convkit::detail::graph
