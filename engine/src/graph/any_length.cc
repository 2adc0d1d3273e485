#include "graph/any_length.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace convkit::detail::graph {
namespace {

using Key = SizeTests::key_type;
using Stage = Pipeline::Stage;

/// Exporters write numbers such as 10^9 to mean "to the end". A threshold this far away
/// therefore limits a stream, and does not prevent it.
constexpr double kFarThreshold = 1 << 29;
/// The longest period of a test that is tried length by length.
constexpr Index kLongestScan = 1024;

[[noreturn]] void refuse(const Origin* origin, const char* reason) {
  throw Unsupported{origin, reason, Unsupported::Cause::length};
}

double difference_in(const SizeTests& tests, const Key& key, double otherwise) {
  const auto found = tests.find(key);
  return found != tests.end() ? found->second.difference : otherwise;
}

bool differs(double a, double b) { return a < b || b < a; }

class LengthCheck {
 public:
  LengthCheck(Engine& engine, const Pipeline& probe, const SizeTests& tests, LowerAt lower)
      : engine_(engine), probe_(probe), tests_(tests), lower_(lower) {}

  Index run(bool reads_sizes) {
    const Index distance = 2 * probe_.long_period();
    const SizeTests far = compare_at(distance, true);
    std::set<Key> periodic;
    for (const Index offset : offsets(reads_sizes)) {
      const SizeTests near = compare_at(offset);
      for (const auto& [key, test] : tests_) {
        if (differs(difference_in(near, key, test.difference), test.difference))
          periodic.insert(key);
      }
    }
    SizeTests further;
    for (const auto& [key, test] : tests_) {
      const double rise = difference_in(far, key, test.difference) - test.difference;
      if (!differs(rise, 0)) continue;
      if (further.empty()) further = compare_at(3 * distance, true);
      const double total = difference_in(further, key, test.difference) - test.difference;
      if (std::abs(total - 3 * rise) > 0.05 * std::abs(rise)) {
        periodic.insert(key);
      } else {
        periodic.erase(key);
        check_threshold(key, test, rise / static_cast<double>(distance));
      }
    }
    std::erase_if(periodic,
                  [&](const Key& key) { return tests_.at(key).kind == SizeTest::Kind::crop; });
    scan(periodic);
    return longest_;
  }

 private:
  /// Holds the network at another length against the probe, and returns its tests. With
  /// `is_whole`, the offset is a whole number of periods, so each length must have moved in step.
  SizeTests compare_at(Index offset, bool is_whole = false) const {
    SizeTests tests;
    std::unique_ptr<Pipeline> other;
    try {
      other = lower_(probe_.length + offset, tests);
    } catch (const Unsupported& refusal) {
      refuse(refusal.origin, "depends on the total length");
    }
    if (!other && is_whole) refuse(nullptr, "depends on the total length");
    if (!other) return {};
    probe_.check_same_rows(engine_, *other);
    for (std::size_t i = 0; is_whole && i < probe_.stages.size(); ++i) {
      const Stage& stage = probe_.stages[i];
      if (other->stages[i].length != stage.length + probe_.rows_of(stage, offset))
        refuse(stage.origin, "depends on the total length");
    }
    return tests;
  }

  /// Offsets that give each strided stage's input other remainders, and where the network may round
  /// sizes in its own ways, some that are small and some that are irregular.
  [[nodiscard]] std::set<Index> offsets(bool reads_sizes) const {
    std::set<Index> offsets;
    for (const Stage& stage : probe_.stages) {
      reads_sizes = reads_sizes || stage.reach.kind == Reach::Kind::resize;
      const Index stride = stage.reach.in;
      if (stride == 1) continue;
      const double rate = probe_.stages[stage.operands[stage.reach.main].stage].rate;
      for (const Index rows : {Index{1}, Index{2}, stride / 2, stride - 1}) {
        if (rows < stride)
          offsets.insert(std::llround(std::ceil(static_cast<double>(rows) / rate - 1e-9)));
      }
    }
    if (reads_sizes) offsets.insert({-1, 1, 2, 3, 5, 1237, 7919, 100'003});
    return offsets;
  }

  /// For a test whose difference rises by `slope` with each row of the input.
  void check_threshold(const Key& key, const SizeTest& test, double slope) {
    constexpr const char* kReason = "acts differently beyond some total length";
    if (test.kind == SizeTest::Kind::opaque) refuse(key.first, "depends on the total length");
    const double crossing = static_cast<double>(probe_.length) - test.difference / slope;
    const bool lies_ahead = crossing >= static_cast<double>(probe_.length);
    if (lies_ahead && std::max(crossing, std::abs(test.difference)) >= kFarThreshold) {
      longest_ = std::min(longest_, static_cast<Index>(std::min(crossing * 0.999, 0x1p60)));
      return;
    }
    if (lies_ahead) refuse(key.first, kReason);

    // The threshold matters only if the network takes a length on its other side.
    const double step = std::max(1 / std::abs(slope), 1.0);
    std::set<Index> lengths;
    for (const double steps : {-2, -1, 0, 1, 2}) {
      const auto length = static_cast<Index>(std::max(crossing + steps * step, 0.0));
      const Index whole = floor_div(length - probe_.length, probe_.period) * probe_.period;
      if (length > 0) lengths.insert({1, length, std::max<Index>(probe_.length + whole, 1)});
    }
    for (const Index length : lengths) {
      const SizeTests& tests = tests_at_short(length);
      const auto found = tests.find(key);
      if (found == tests.end()) continue;
      if (found->second.holds != test.holds || found->second.difference * test.difference < 0)
        refuse(key.first, kReason);
    }
  }

  /// The tests at a short length, or none if the network has no result there.
  const SizeTests& tests_at_short(Index length) {
    const auto [entry, is_new] = short_tests_.try_emplace(length);
    try {
      if (is_new && !lower_(length, entry->second)) entry->second.clear();
    } catch (const Unsupported& refusal) {
      // Any other refusal may come from an axis of size 1, which makes a network look different.
      if (refusal.cause == Unsupported::Cause::emptiness) entry->second.clear();
    }
    return entry->second;
  }

  /// Tries one length after the other, until each of these tests has come round.
  void scan(std::set<Key> periodic) const {
    std::set<Key> changed;
    for (Index offset = 1; !periodic.empty(); ++offset) {
      if (offset > kLongestScan) refuse(periodic.begin()->first, "depends on the total length");
      const SizeTests tests = compare_at(offset);
      std::erase_if(periodic, [&](const Key& key) {
        if (!tests.contains(key)) return false;
        if (!differs(tests.at(key).difference, tests_.at(key).difference))
          return changed.contains(key);
        changed.insert(key);
        return false;
      });
    }
  }

  Engine& engine_;
  const Pipeline& probe_;
  const SizeTests& tests_;
  LowerAt lower_;
  std::map<Index, SizeTests> short_tests_;
  Index longest_ = kEndless;
};

}  // namespace

Index check_any_length(Engine& engine, const Pipeline& probe, const SizeTests& tests,
                       bool reads_sizes, LowerAt lower) {
  return LengthCheck(engine, probe, tests, lower).run(reads_sizes);
}

}  // namespace convkit::detail::graph
