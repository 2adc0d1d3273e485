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

/// A box of the output, the box of the input that it reads, and the window between the two.
struct Slab {
  Window window;
  Box in;
  Box out;
  bool whole;
};

/// Visits slabs small enough to stage, where each input and output pixel takes so many bytes.
/// They depend on these sizes alone.
void for_each_slab(const Window& window, Index batch, Index in_bytes, Index out_bytes,
                   FunctionRef<void(const Slab&)> visit);

/// The bytes that a pixel of `image` takes when staged: 0 if it is ready.
Index staged_bytes(const View& image);

/// Hands `finish` all of `part`, which is `box` of an output of `size`.
void finish_all(Engine& engine, Finish finish, const View& part, const Box& box,
                const Extent& size);

/// Runs `compute(window, x, y, finish)` on ready images. Over several slabs, `finish` is called
/// here instead.
void run_staged(Engine& engine, const Window& window, const View& x, const View& y, Finish finish,
                FunctionRef<void(const Window&, const View&, const View&, Finish)> compute);

}  // namespace convkit::detail
