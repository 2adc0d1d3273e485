// How the stages of a pipeline take turns, and where their rows lie.
#include <algorithm>
#include <cstring>

#include "core/copy.h"
#include "core/tensor_state.h"
#include "graph/pipeline.h"
#include "primitives/recurrent.h"

namespace convkit::detail::graph {
namespace {

using StageOperand = Pipeline::StageOperand;
using Stage = Pipeline::Stage;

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
