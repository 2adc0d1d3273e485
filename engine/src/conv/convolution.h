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
  /// The filter's memory must stay alive and unchanged. All calls must use the same stride and
  /// dilation, since the packed weights depend on them.
  explicit Convolution(const Filter& filter, Algorithm algorithm = Algorithm::automatic);
  Convolution(const Convolution&) = delete;
  Convolution& operator=(const Convolution&) = delete;
  ~Convolution();

  [[nodiscard]] const Filter& filter() const { return filter_; }
  /// Returns the algorithm that `run` would use, which is never `automatic`. Throws `unsupported`
  /// if the algorithm that was asked for cannot run the call.
  [[nodiscard]] Algorithm algorithm_for(const Engine& engine, const Window& window,
                                        Index batch) const;

  /// `x` and `y` are images, [N, D, H, W, C], of any strides and float type. Adjacent channels are
  /// fastest. Several threads may call it at once if each uses its own engine.
  void run(Engine& engine, const Window& window, const View& x, const View& y,
           Epilogue epilogue = {}) const;

  /// Runs this depthwise convolution and then the 1×1 convolution `pointwise`. It works tile by
  /// tile, so that the intermediate result stays in cache.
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
