// Conversions between float32 and 8-bit views that have one scale and one zero point.
#pragma once

#include <atomic>

#include "core/view.h"
#include "kernels/quantize.h"

namespace convkit::detail {

class Engine;

/// Whether two views of one shape have no gaps, and their elements in the same order. The three
/// functions below need that.
bool lie_alike(const View& a, const View& b);

void quantize(Engine& engine, const View& y, const View& x, float scale,
              const ByteRounding& rounding);
void dequantize(Engine& engine, const View& y, const View& x, ByteCode code, float scale);
/// `y = table[x]`, where `x` counts as uint8.
void look_up(Engine& engine, const View& y, const View& x, const std::uint8_t* table);

/// Runs `job` on views of one shape, and sets its addresses and sizes for that. Returns false,
/// having done nothing, if they are not rows of enough adjacent elements.
bool combine_rows(Engine& engine, const CombineBytes& job, const View& y, const View& a,
                  const View& b);

/// The smallest range that holds 0 and some floats. Tasks may add to it at the same time.
class FloatRange {
 public:
  void add(const Engine& engine, const float* first, const RowBlock& rows) noexcept;
  /// Adds a whole view, on the engine's threads.
  void add(Engine& engine, const View& x);

  [[nodiscard]] float low() const { return low_; }
  /// It is NaN if any element is.
  [[nodiscard]] float high() const { return high_; }

 private:
  std::atomic<float> low_ = 0;
  std::atomic<float> high_ = 0;
};

}  // namespace convkit::detail
