// Brings images of any layout and float type to the kernels, a slab at a time.
//
// Kernels need the compute type and adjacent channels. An image that has both is called ready, and
// is used in place. Any other image is copied through a temporary of bounded size.
#pragma once

#include <optional>

#include "core/engine.h"
#include "window/tiling.h"

namespace convkit::detail {

bool is_ready(const View& image);

/// A ready view of an image: the image itself if it is ready, and otherwise a dense temporary.
class Staged {
 public:
  Staged(Engine& engine, const View& image, bool force = false);

  [[nodiscard]] const View& view() const { return view_; }
  [[nodiscard]] bool is_copy() const { return memory_.has_value(); }
  /// `load` copies the image into the temporary and `store` copies it back. Without a temporary,
  /// both do nothing.
  const View& load() const;
  void store() const;

 private:
  Engine& engine_;
  const View& image_;
  View view_;
  std::optional<Temporary> memory_;
};

/// Returns the most inputs that `outputs` neighbouring outputs can read.
Index inputs_for(const Axis& axis, bool transposed, Index outputs);

/// A tile of the output, the tile of the input that it reads, and the window between the two.
struct Slab {
  Window window;
  Tile in;
  Tile out;
  bool whole;
};

/// Returns the slab whose output is `out`.
Slab slab_for(const Window& window, const Tile& out);

/// Visits slabs that are small enough to stage, given the bytes that staging takes per input pixel
/// and per output pixel. The slabs depend only on these sizes, never on the thread count.
void for_each_slab(const Window& window, Index batch, Index in_bytes, Index out_bytes,
                   FunctionRef<void(const Slab&)> visit);

/// Returns the bytes that staging takes per pixel of `image`, which is 0 if the image is ready.
Index staged_bytes(const View& image);

/// Applies `epilogue` to all of `part`, on the engine's threads. `part` holds `tile` of an output
/// whose whole extent is `size`.
void apply_epilogue(Engine& engine, Epilogue epilogue, const View& part, const Tile& tile,
                    const Extent& size);

/// Runs `compute(window, x, y, epilogue)` on ready images. If that takes several slabs, `compute`
/// is given no epilogue, because it would number the pixels within its slab. This function then
/// applies the epilogue itself.
void run_staged(Engine& engine, const Window& window, const View& x, const View& y,
                Epilogue epilogue,
                FunctionRef<void(const Window&, const View&, const View&, Epilogue)> compute);

}  // namespace convkit::detail
