// Brings images of any layout and float type to the kernels, a slab at a time.
//
// Kernels want the compute type and adjacent channels. An image that has both is used where it
// lies; any other passes through a temporary of bounded size.
#pragma once

#include <optional>

#include "core/engine.h"
#include "window/tiling.h"

namespace convkit::detail {

bool is_ready(const View& image);

/// An image as kernels want it: itself, or a dense temporary.
class Staged {
 public:
  Staged(Engine& engine, const View& image, bool force = false);

  [[nodiscard]] const View& view() const { return view_; }
  [[nodiscard]] bool is_copy() const { return memory_.has_value(); }
  /// Copy the elements in from the image, and back out to it.
  const View& load() const;
  void store() const;

 private:
  Engine& engine_;
  const View& image_;
  View view_;
  std::optional<Temporary> memory_;
};

/// A tile of the output, the tile of the input that it reads, and the window between the two.
struct Slab {
  Window window;
  Tile in;
  Tile out;
  bool whole;
};

/// Visits slabs small enough to stage, where each input and output pixel takes so many bytes.
/// They depend on these sizes alone.
void for_each_slab(const Window& window, Index batch, Index in_bytes, Index out_bytes,
                   FunctionRef<void(const Slab&)> visit);

/// The bytes that a pixel of `image` takes when staged: 0 if it is ready.
Index staged_bytes(const View& image);

/// Hands `epilogue` all of `part`, which is `tile` of an output of `size`.
void apply_epilogue(Engine& engine, Epilogue epilogue, const View& part, const Tile& tile,
                    const Extent& size);

/// Runs `compute(window, x, y, epilogue)` on ready images. Over several slabs, `epilogue` is called
/// here instead.
void run_staged(Engine& engine, const Window& window, const View& x, const View& y,
                Epilogue epilogue,
                FunctionRef<void(const Window&, const View&, const View&, Epilogue)> compute);

}  // namespace convkit::detail
