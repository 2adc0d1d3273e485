#include "math/tap_table.h"

#include <algorithm>
#include <cstring>

namespace convkit::detail {

TapTable::TapTable(Engine& engine, const ResamplingRule& rule, const PixelAxis& axis, Index inputs,
                   Index outputs)
    : begin(static_cast<Offset>(std::max<Index>(axis.start, 0))),
      count(static_cast<Offset>(std::min(outputs, axis.start + axis.size)) - begin),
      firsts_(engine, DType::int64, {round_up(count, 4)}),
      first(firsts_.as<Index>()) {
  std::fill_n(first, round_up(count, 4), 0);
  // An output with more taps than the table has room for starts it again, wider.
  for (Offset j = 0, needed = 2; j != count; j = needed > width ? 0 : j + 1) {
    if (needed > width) {
      width = needed + needed % 2;
      const View& table =
          weights_.emplace(engine, DType::float32, Shape{round_up(count, 4), width}).view();
      weights = weights_->as<float>();
      std::memset(weights, 0, static_cast<std::size_t>(table.size()) * sizeof(float));
    }
    Index start = -1;
    const auto add = [&](Index source, double value) {
      if (value == 0) return;
      if (start < 0) start = first[j] = source;
      const Offset tap = static_cast<Offset>(source - start);
      needed = std::max(needed, tap + 1);
      if (tap < width) weight(j, tap) += static_cast<float>(value);
    };
    const Index index = begin + j - axis.start;
    if (axis.rule_axis < 0) {
      add(index, 1);
    } else {
      rule.taps(static_cast<std::size_t>(axis.rule_axis), index, add);
    }
  }
  const auto [least, most] = std::minmax_element(first, first + count);
  source_begin = *least;
  source_count = static_cast<Offset>(std::min(*most + width, inputs) - source_begin);
  for (Offset j = 0; j < count; ++j) first[j] -= source_begin;
}

}  // namespace convkit::detail
