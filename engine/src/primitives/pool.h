// Pooling over 1, 2 or 3 spatial axes.
#pragma once

#include "primitives/image_layout.h"
#include "window/pooling.h"

namespace convkit::detail {

struct Pool final : PrimitiveOf<Pool> {
  static constexpr char kName[] = "Pool";
  Pool(const Pooling& pooling, Layout image_layout, const WindowSpec& window)
      : pooling(pooling), image_layout(image_layout), window(window) {}
  CONVKIT_RESOLVING_RULES(Pool);
  [[nodiscard]] QuantizedRule quantized() const override;
  void eval_band(Engine& engine, const Band& band, Views inputs, Views outputs) override;
  bool reach(ReachFinder& rows) const override;
  [[nodiscard]] Saved saved(OperandSet) const override { return {.inputs = 1}; }
  [[nodiscard]] LayoutRule layout(Views) const override { return geometry.images.rule(); }
  /// Gives `geometry` the window of one band.
  void narrow(const Band& band, Views inputs, Views outputs);

  Pooling pooling;
  Layout image_layout;
  WindowSpec window;
  /// `resolve` sets it.
  Geometry geometry;
};

/// The gradient of `pool`. Its inputs are that pool's input and its result's gradient.
struct PoolGradient final : PrimitiveOf<PoolGradient> {
  static constexpr char kName[] = "PoolGradient";
  explicit PoolGradient(const Pool& pool) : pool(pool) {}
  CONVKIT_RESOLVING_RULES(PoolGradient);
  [[nodiscard]] Saved saved(OperandSet) const override { return {}; }
  [[nodiscard]] LayoutRule layout(Views inputs) const override { return pool.layout(inputs); }

  Pool pool;
};

/// Where a maximum `pool` finds each result, as `pool_indices` counts places.
struct PoolIndices final : PrimitiveOf<PoolIndices> {
  static constexpr char kName[] = "PoolIndices";
  PoolIndices(const Pool& pool, bool column_major) : pool(pool), column_major(column_major) {}
  CONVKIT_RESOLVING_RULES(PoolIndices);
  [[nodiscard]] Saved saved(OperandSet) const override { return {}; }

  Pool pool;
  bool column_major;
};

}  // namespace convkit::detail
