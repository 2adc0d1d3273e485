// Packs weights and biases as the `Gemm` kernel reads them.
#pragma once

#include "core/buffer.h"
#include "window/filter.h"

namespace convkit::detail {

/// Copies `from`, of shape `[…, columns]`, into `to`, of shape `[panels, …, width]`. Columns of the
/// last panel that lie beyond `columns` are not written.
void copy_to_panels(const View& to, const View& from,
                    FunctionRef<void(const View&, const View&)> copy_view);

/// `weight`, or where it is float32 and holds denormals, a copy in `memory` that has zeros for
/// them. WebAssembly cannot read denormals as 0, and on Intel's processors they are many times
/// slower.
View without_denormals(Engine& engine, const View& weight, Buffer& memory);

/// A filter's weights as `[groups, panels, kD, kH, kW, inputs, width]`, in the compute type.
struct Panels {
  Panels(Engine& engine, const Filter& filter);

  [[nodiscard]] Index count() const { return view.shape[1]; }
  [[nodiscard]] Index width() const { return view.shape[6]; }

  Buffer memory;
  View view;
};

/// Returns a filter's bias in the compute type, or zeros if it has none. The values repeat for at
/// least `more` further elements, so that a whole vector can be loaded at any channel.
Buffer pack_bias(Engine& engine, const Filter& filter, Index more = 16);

}  // namespace convkit::detail
