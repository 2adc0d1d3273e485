// Packs weights and biases as the `Gemm` kernel reads them.
#pragma once

#include "core/buffer.h"
#include "window/filter.h"

namespace convkit::detail {

/// Copies `from`, `[…, columns]`, to `to`, `[panels, …, width]`. The last panel may stay partial.
void copy_to_panels(const View& to, const View& from,
                    FunctionRef<void(const View&, const View&)> copy_view);

/// A filter's weights as `[groups, panels, kD, kH, kW, inputs, width]`, in the compute type.
struct Panels {
  Panels(Engine& engine, const Filter& filter);

  [[nodiscard]] Index count() const { return view.shape[1]; }
  [[nodiscard]] Index width() const { return view.shape[6]; }

  Buffer memory;
  View view;
};

/// A filter's bias in the compute type, zero where it has none, repeated for at least `more`
/// further elements, so that a vector may start at any channel.
Buffer pack_bias(Engine& engine, const Filter& filter, Index more = 16);

}  // namespace convkit::detail
