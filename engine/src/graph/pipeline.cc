#include "graph/pipeline.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "core/copy.h"
#include "core/tensor_state.h"
#include "graph/layout.h"
#include "primitives/recurrent.h"

namespace convkit::detail::graph {
namespace {

using StageOperand = Pipeline::StageOperand;
using Stage = Pipeline::Stage;

constexpr Index kLongestPeriod = 1 << 16;

/// The rows of `stage` that `rows` of the longest input amount to, rounded up.
Index scaled(const Stage& stage, Index rows) {
  return static_cast<Index>(std::ceil(static_cast<double>(rows) * stage.rate * (1 - 1e-12)));
}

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

/// Gives the outputs after the first a place. A recurrent layer's have two, which take turns as its
/// initial and its final state.
void bind_spare_outputs(Stage& stage) {
  const std::span<StageOperand> spares = std::span(stage.operands).subspan(stage.inputs + 1);
  const bool recurs = stage.reach.kind == Reach::Kind::recurrent;
  if (!recurs || stage.done == 0) {
    const Types types = stage.primitive->infer({stage.views.data(), stage.inputs});
    for (std::size_t i = 0; i < spares.size(); ++i) {
      spares[i].view = View::dense(nullptr, types[i + 1].dtype, types[i + 1].shape);
    }
  }
  // No further output has more elements than the first of them, or wider ones than int64.
  const Index bytes = round_up(spares[0].view.size() * 8, kCacheLine);
  stage.spare.reserve(2 * bytes * std::ssize(spares));
  for (std::size_t i = 0; i < spares.size(); ++i) {
    View& view = spares[i].view;
    std::byte* place = stage.spare.data() + 2 * bytes * static_cast<Index>(i);
    if (recurs) {
      const std::size_t state = Recurrent::kInitialH + i;
      StageOperand& initial = stage.operands[state];
      initial.view = stage.done == 0 && initial.constant ? view_of(initial.constant) : view;
      stage.views[state] = stage.done > 0 || initial.constant ? &initial.view : nullptr;
      if (view.data == place) place += bytes;
    }
    view.data = place;
  }
}

/// Copies a stage's rows from `keep` on into another buffer, with room for `more` after them.
void move_rows(Stage& stage, Index keep, Index more, Buffer& to) {
  const Index alive = stage.done - keep;
  to.reserve(checked_mul(alive + more, stage.row_bytes));
  if (alive > 0) {
    std::memcpy(to.data(), stage.data + (keep - stage.first) * stage.row_bytes,
                static_cast<std::size_t>(alive * stage.row_bytes));
  }
  stage.data = to.data();
  stage.first = keep;
}

}  // namespace

Pipeline::Pipeline(const Graph& graph, std::size_t axis) {
  const std::vector<Place> places = lay_out(graph);
  std::vector<Id> stage_of(graph.value_count(), kNone);
  stages.reserve(graph.inputs().size() + graph.nodes().size());
  for (const Value& input : graph.inputs()) {
    inputs.push_back(graph.uses(input) > 0 ? static_cast<Id>(stages.size()) : kNone);
    if (inputs.back() == kNone) continue;
    stage_of[id_of(input)] = inputs.back();
    length = std::max(length, add_stage(input, input.strides(), {.axis = axis}).length);
  }
  for (Stage& stage : stages) {
    stage.rate = static_cast<double>(stage.length) / static_cast<double>(length);
  }
  for (const auto& node : graph.nodes()) {
    const Id result = id_of(node->outputs[0]);
    stage_of[result] = static_cast<Id>(stages.size());
    add_node(*node, graph, places[result].strides, stage_of);
  }
  for (const Value& output : graph.outputs()) {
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
  refuse_if(are_constants(node.inputs), "does not depend on the input that is cut");
  std::vector<StageOperand> operands(node.inputs.size() + node.outputs.size());
  std::vector<std::size_t> axes(node.inputs.size(), kNoAxis);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Value& input = node.inputs[i];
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
  const ViewsOf views(node.inputs);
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
      values.push_back(operand.stage == kNone ? operand.constant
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

Index Pipeline::fit(std::optional<Index> max_memory) {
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
  while (count * unit < shortest ||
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

void Pipeline::reset(bool is_endless) {
  for (Stage& stage : stages) {
    stage.total = stage.limit = is_endless ? kEndless : stage.length;
    stage.done = stage.target = stage.first = 0;
  }
  for (Shared& shared : shared_) shared.holder = nullptr;
  pending_ = 0;
  arrived_ = 0;
}

Index Pipeline::available(const Stage& stage, Index Stage::* progress) const {
  Index rows = stage.limit;
  for (std::size_t i = 0; i < stage.inputs; ++i) {
    if (stage.operands[i].stage == kNone) continue;
    const Stage& source = stages[stage.operands[i].stage];
    const Index given = source.*progress;
    if (given == source.total) continue;
    rows = std::min(rows, i == stage.reach.main ? stage.reach.known(given) : given);
  }
  return rows;
}

void Pipeline::aim(Index rows) {
  aimed_ = rows;
  for (Stage& stage : stages) {
    stage.target = stage.primitive          ? available(stage, &Stage::target)
                   : stage.length == length ? rows
                                            : std::min(scaled(stage, rows), stage.total);
  }
}

void Pipeline::start() {
  piece_ = aimed_ - std::exchange(arrived_, aimed_);
  next_ = pending_ = 0;
  lags_ = lagged_ = false;
  for (Stage& stage : stages) {
    stage.first_outside = stage.done;
    if (stage.done < stage.target) ++pending_;
  }
}

Index Pipeline::first_needed(const Stage& stage) const {
  Index row = stage.done;
  for (const Id index : stage.readers) {
    const Stage& reader = stages[index];
    if (reader.done == reader.total) continue;
    const Reach& reach = reader.reach;
    for (std::size_t i = 0; i < reader.inputs; ++i) {
      const Id source = reader.operands[i].stage;
      if (source == kNone || &stages[source] != &stage) continue;
      row = std::min(row, i == reach.main
                              ? std::min(reach.first_read(reader.done), stage.done - reach.tail)
                              : reader.done);
    }
  }
  return std::max(row, stage.first);
}

Index Pipeline::ready_rows(const Stage& stage) const {
  if (stage.done >= stage.target) return 0;
  if (!stage.primitive) return lagged_ ? 0 : stage.target - stage.done;
  return available(stage, &Stage::done) - stage.done;
}

// The stages take turns, each with at most its quota. The inputs wait while any stage lags behind,
// so that no rows pile up.
Stage& Pipeline::upcoming() {
  for (;; ++next_) {
    if (next_ == stages.size()) {
      next_ = 0;
      lagged_ = std::exchange(lags_, false);
    }
    if (ready_rows(stages[next_]) > 0) return stages[next_];
  }
}

void Pipeline::step(Engine* engine) {
  Stage& stage = upcoming();
  const Index ready = ready_rows(stage);
  const Index count = std::min(ready, stage.quota);
  if (stage.primitive && count < ready) lags_ = true;
  if (!stage.is_output) {
    if (shares_) {
      borrow_room(stage, count, engine == nullptr);
    } else if (engine != nullptr) {
      make_room(stage, first_needed(stage), count);
      stage.data = stage.buffer.data();
    } else {
      stage.peak = std::max(stage.peak, stage.done + count - first_needed(stage));
    }
  }
  if (engine != nullptr) compute(*engine, stage, count);
  stage.done += count;
  if (stage.done == stage.target) --pending_;
  ++next_;
}

// Rows slide along the buffer, and move back to its start once twice as many are dead as alive.
// That bounds both the copying and the part of the buffer that must stay in cache.
void Pipeline::make_room(Stage& stage, Index keep, Index count) const {
  const Index capacity = stage.buffer.size() / stage.row_bytes;
  const Index alive = stage.done - keep;
  if (stage.done + count - stage.first <= capacity && keep - stage.first < 2 * alive) return;
  Buffer larger;
  if (alive + count > capacity) {
    const Index halo = std::max<Index>(stage.peak - stage.quota, 0);
    const Index wanted =
        std::max(3 * halo + scaled(stage, piece_) + stage.reach.unit, 2 * capacity);
    larger =
        Buffer(checked_mul(std::max(alive + count, std::min(wanted, stage.peak)), stage.row_bytes));
  }
  if (alive > 0) {
    std::memmove((larger.data() != nullptr ? larger : stage.buffer).data(),
                 stage.buffer.data() + (keep - stage.first) * stage.row_bytes,
                 static_cast<std::size_t>(alive * stage.row_bytes));
  }
  if (larger.data() != nullptr) stage.buffer = std::move(larger);
  stage.first = keep;
}

void Pipeline::vacate(Shared& shared, bool only_counts) {
  if (shared.holder == nullptr) return;
  Stage& stage = *shared.holder;
  const Index keep = first_needed(stage);
  if (only_counts) {
    stage.peak = std::max(stage.peak, stage.done - keep);
  } else {
    move_rows(stage, keep, 0, stage.buffer);
  }
  shared.holder = nullptr;
}

void Pipeline::borrow_room(Stage& stage, Index count, bool only_counts) {
  const Stage* source = stage.primitive ? &stages[stage.operands[stage.reach.main].stage] : nullptr;
  Shared& chosen = shared_[source != nullptr && shared_[0].holder == source ? 1 : 0];
  for (Shared& shared : shared_) {
    if (&shared == &chosen || shared.holder == &stage) vacate(shared, only_counts);
  }
  const Index keep = first_needed(stage);
  if (only_counts) {
    const Index bytes = checked_mul(stage.done + count - keep, stage.row_bytes);
    chosen.peak_bytes = std::max(chosen.peak_bytes, bytes);
  } else {
    move_rows(stage, keep, count, chosen.buffer);
  }
  chosen.holder = &stage;
}

void Pipeline::compute(Engine& engine, Stage& stage, Index count) {
  const auto show = [](View& view, const Stage& owner, Index first, Index rows) {
    view.data = owner.data + (first - owner.first) * owner.row_bytes;
    view.shape[owner.axis()] = rows;
  };
  View y = stage.rows;
  show(y, stage, stage.is_output ? stage.first : stage.done, count);
  if (!stage.primitive || stage.is_output) {
    const View outside =
        stage.outside.sliced(stage.axis(), stage.done - stage.first_outside, count);
    if (!stage.primitive) return copy(engine, y, outside);
    y = outside;
  }
  stage.operands[stage.inputs].view = y;

  const Reach& reach = stage.reach;
  const Stage& source = stages[stage.operands[reach.main].stage];
  const Index end =
      std::min(std::max(reach.last_read(stage.done + count - 1) + 1, reach.head), source.done);
  const Index first = std::max(
      std::min({reach.first_read(stage.done), end, source.done - reach.tail}), source.first);
  for (std::size_t i = 0; i < stage.inputs; ++i) {
    StageOperand& operand = stage.operands[i];
    if (i == reach.main) {
      show(operand.view, source, first, std::max<Index>(end - first, 0));
    } else if (operand.stage != kNone) {
      show(operand.view, stages[operand.stage], stage.done, count);
    } else if (operand.axis != kNoAxis && reach.kind != Reach::Kind::concat) {
      operand.view = view_of(operand.constant).sliced(operand.axis, stage.done, count);
    }
  }
  const std::size_t outputs_count = stage.operands.size() - stage.inputs;
  if (outputs_count > 1) bind_spare_outputs(stage);
  // Each stage has its own copy of its primitive.
  const_cast<Primitive&>(*stage.primitive)
      .eval_band(engine, {reach, first, stage.done, source.total, stage.total},
                 {stage.views.data(), stage.inputs},
                 {stage.views.data() + stage.inputs, outputs_count});
}

}  // namespace convkit::detail::graph
