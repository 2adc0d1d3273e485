#include "onnx/export/probing.h"

#include <algorithm>
#include <exception>

namespace convkit::detail::onnx {
namespace {

/// This many sizes in a row show every remainder of a multiple up to 64. It is a prime, so each
/// axis can go through them in another order.
constexpr Index kRun = 67;
constexpr Index kLargestProbe = Index{1} << 30;
/// Above this size only one axis grows at a time, so that products of sizes stay moderate.
constexpr Index kLargestJointProbe = 1 << 13;
/// A constant whose shape varies is real memory, so it may have only this many elements.
constexpr double kLargestFill = 1 << 23;
/// A formula's offset is found by bisection, one probe in each round.
constexpr int kMostRounds = 64;

bool has_empty_value(const ExportGraph& draft) {
  return std::ranges::any_of(draft.wires, [](const ExportGraph::Wire& wire) {
    return !wire.constant && std::ranges::count(wire.type.shape, 0) > 0;
  });
}

class Prober {
 public:
  Prober(const ExportGraph& first, const Probe& example, DraftAt draft_at, InEngine in_engine)
      : result_{Drafts(first)}, example_(example), draft_at_(draft_at), in_engine_(in_engine) {
    add(first, example);
    tried_[example] = true;
  }

  FittedDrafts run() {
    if (!example_.empty()) {
      try_small_sizes();
      try_large_sizes();
      check_each_axis_varies();
    }
    for (int round = 0;; ++round) {
      std::set<Probe> wanted;
      std::optional<Dependence> failure;
      in_engine_([&](Engine&) { failure = result_.drafts.fit(result_.formulas, wanted); });
      const std::size_t before = result_.drafts.probes.size();
      for (const Probe& probe : wanted) {
        if (round < kMostRounds) try_probe(probe);
      }
      if (result_.drafts.probes.size() > before) continue;
      if (failure) in_engine_([&](Engine&) { failure->refuse(); });
      return std::move(result_);
    }
  }

 private:
  void try_small_sizes() {
    for (const bool is_above_example : {true, false}) {
      for (Index i = 0; i < kRun; ++i) {
        try_jointly([&](Index axis, Index size) {
          return (is_above_example ? size : 0) + 1 + i * (1 + 7 * axis % (kRun - 1)) % kRun;
        });
      }
    }
    for (const Index size : {1, 2}) try_each_axis(Probe(example_.size(), size));
    // These serve a function that takes only multiples of some number.
    for (Index i = 1; i <= 8; ++i) {
      try_jointly([&](Index axis, Index size) { return size * (2 + (i + 3 * axis) % 8); });
      try_jointly([&](Index axis, Index size) { return size + 32 * (1 + (i + 5 * axis) % 8); });
      try_jointly([&](Index axis, Index) { return Index{8} << (i + axis) % 8; });
    }
  }

  void try_large_sizes() {
    Index size = kRun;
    for (; size < kLargestJointProbe; size += size / 3 + 1)
      try_jointly([&](Index axis, Index) { return (size + axis) * (3 + (size + axis) % 2) / 3; });
    for (; size < kLargestProbe; size = 3 * size + size % 7 + 1) {
      if (try_each_axis(Probe(example_.size(), size))) continue;
      Probe multiples = example_;
      for (Index& each : multiples) each = round_up(size, each);
      try_each_axis(multiples);
    }
    try_each_axis(Probe(example_.size(), kLargestProbe));
  }

  /// Sets all the axes at once, and if the function refuses that, one axis at a time.
  void try_jointly(FunctionRef<Index(Index axis, Index size)> size_for) {
    Probe probe = example_;
    for (Index axis = 0; Index & size : probe) size = size_for(axis++, size);
    if (!try_probe(probe)) try_each_axis(probe);
  }

  /// Returns whether the function took them all.
  bool try_each_axis(const Probe& sizes) {
    bool takes_all = true;
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      Probe probe = example_;
      probe[axis] = sizes[axis];
      takes_all = try_probe(probe) && takes_all;
    }
    return takes_all;
  }

  /// Returns whether the function takes these sizes.
  bool try_probe(const Probe& probe) {
    const auto [entry, is_new] = tried_.try_emplace(probe, false);
    if (!is_new) return entry->second;
    auto fill = static_cast<double>(result_.drafts.largest_fill());
    const double most = std::max(kLargestFill, 16 * fill);
    for (std::size_t axis = 0; axis < probe.size(); ++axis)
      fill *= std::max(static_cast<double>(probe[axis]) / static_cast<double>(example_[axis]), 1.0);
    if (fill > most) return false;
    std::optional<ExportGraph> draft;
    try {
      draft = draft_at_(probe);
    } catch (...) {
      if (is_out_of_memory(probe)) throw;
      if (!first_refusal_) first_refusal_ = std::current_exception();
      return false;
    }
    return entry->second = add(*draft, probe);
  }

  /// Within a handler: whether memory has run out, at sizes that are not themselves the reason.
  [[nodiscard]] bool is_out_of_memory(const Probe& probe) const {
    if (std::ranges::max(probe) > std::max(kLargestJointProbe, 9 * std::ranges::max(example_)))
      return false;
    try {
      throw;
    } catch (const std::bad_alloc&) {
      return true;
    } catch (const Error& error) {
      return error.code() == ErrorCode::out_of_memory;
    } catch (...) {
      return false;
    }
  }

  bool add(const ExportGraph& draft, const Probe& probe) {
    std::optional<Dependence> difference;
    bool is_larger = false;
    in_engine_([&](Engine& engine) {
      difference = result_.drafts.add(engine, draft, probe);
      // Operators take short cuts on empty values.
      if (!difference || has_empty_value(draft)) return;
      is_larger = draft.nodes.size() > result_.drafts.draft.nodes.size() &&
                  !Drafts(draft).add(engine, result_.drafts.draft, probe);
      if (!is_larger) difference->refuse();
    });
    if (!is_larger) return !difference;
    // The function has so far skipped nodes that did nothing, so the earlier probes are made again.
    std::vector<Probe> probes = std::move(result_.drafts.probes);
    probes.push_back(probe);
    result_.drafts = Drafts(draft);
    for (const Probe& each : probes) {
      const ExportGraph again = draft_at_(each);
      in_engine_([&](Engine& engine) {
        if (const auto other = result_.drafts.add(engine, again, each)) other->refuse();
      });
    }
    return true;
  }

  void check_each_axis_varies() const {
    for (std::size_t axis = 0; axis < example_.size() && first_refusal_; ++axis) {
      std::set<Index> sizes;
      for (const Probe& probe : result_.drafts.probes) sizes.insert(probe[axis]);
      if (sizes.size() < 3) std::rethrow_exception(first_refusal_);
    }
  }

  FittedDrafts result_;
  const Probe& example_;
  DraftAt draft_at_;
  InEngine in_engine_;
  /// Whether the function takes each probe that has been made.
  std::map<Probe, bool> tried_;
  std::exception_ptr first_refusal_;
};

}  // namespace

FittedDrafts probe_sizes(const ExportGraph& first, const Probe& example, DraftAt draft_at,
                         InEngine in_engine) {
  return Prober(first, example, draft_at, in_engine).run();
}

}  // namespace convkit::detail::onnx
