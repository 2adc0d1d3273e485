// A convolution on images: picks an algorithm for each size, and packs the weights for it once.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "window/filter.h"

namespace convkit::detail {

struct Method;

class Convolution {
 public:
  /// The filter's memory must stay alive and unchanged. It serves one stride and dilation.
  explicit Convolution(const Filter& filter, Algorithm algorithm = Algorithm::automatic);
  Convolution(const Convolution&) = delete;
  Convolution& operator=(const Convolution&) = delete;
  ~Convolution();

  [[nodiscard]] const Filter& filter() const { return filter_; }
  /// Never `automatic`. Throws `unsupported` if a named algorithm cannot serve the call.
  [[nodiscard]] Algorithm algorithm_for(const Engine& engine, const Window& window,
                                        Index batch) const;

  /// `x` and `y` are images, [N, D, H, W, C], of any strides and float type; it is fastest where
  /// their channels are adjacent. Safe from several threads on different engines.
  void run(Engine& engine, const Window& window, const View& x, const View& y,
           Epilogue epilogue = {}) const;

  /// `run` of a depthwise convolution and then of a 1×1 one, with the result between them in cache.
  void run_then(Engine& engine, const Window& window, const Convolution& pointwise, const View& x,
                const View& y) const;

 private:
  struct Packed;
  const Convolver& convolver(Engine& engine, const Method& method, const Window& window) const;

  Filter filter_;
  Algorithm algorithm_;
  mutable std::mutex mutex_;
  mutable std::vector<Packed> packed_;
};

}  // namespace convkit::detail
