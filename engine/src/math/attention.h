// Attention on float32, which never holds more than a block of its scores.
#pragma once

#include "core/view.h"

namespace convkit::detail {

class Engine;

struct AttentionRule {
  float scale = 1;
  /// Whether a row of weights that would be NaN, as when all of it is masked, gives zeros.
  bool zeroes_masked_rows = false;
};

/// `y = softmax(queries · keys * scale + mask) · values`, for `[…, L, E]`, `[…, E, S]` and
/// `[…, S, F]`. The leading axes broadcast, and none is empty. `mask` has the shape of the scores,
/// or null `data`.
void attend(Engine& engine, const AttentionRule& rule, const View& y, const View& queries,
            const View& keys, const View& values, const View& mask);

}  // namespace convkit::detail
