// An outside library that runs some float32 and int8 calls in place of the engine's kernels.
#pragma once

#include <memory>
#include <vector>

#include "window/filter.h"
#include "window/pooling.h"

namespace convkit::detail {

/// How an int8 convolution gets from its sums to int8 results. The lists have an entry for each
/// output channel.
struct QuantizedScales {
  int input_zero;
  float input_scale;
  std::vector<float> weight_scales;
  std::vector<std::int32_t> biases;
  int output_zero;
  float output_scale;
  int low;
  int high;
};

/// A back end is given dense images, and may read `kCacheLine` bytes past the end of an input.
/// Whether it accepts a call depends only on the sizes and options. Its convolvers are never given
/// an `Epilogue`; the caller applies that afterwards.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  /// Whether it is the build that has been measured to win some calls with AVX2.
  [[nodiscard]] virtual bool has_fast_avx2_kernels() const = 0;

  /// Returns null if the back end can run the call, and otherwise the reason, for an error message.
  [[nodiscard]] virtual const char* declines(const Filter& filter, const Window& window) const = 0;
  [[nodiscard]] virtual const char* declines(const Pooling& pooling,
                                             const Window& window) const = 0;

  /// Packs a filter that the back end has accepted. The result may be run at other sizes and
  /// paddings. It may also be run on another engine, whose `backend()` then supplies the threads.
  [[nodiscard]] virtual std::unique_ptr<Convolver> pack(const Filter& filter) = 0;
  /// The same for an int8 weight that is not transposed, which then convolves int8 images.
  [[nodiscard]] virtual std::unique_ptr<Convolver> pack(const Filter& filter,
                                                        QuantizedScales scales) = 0;
  virtual void pool(Engine& engine, const Pooling& pooling, const Window& window, const View& x,
                    const View& y) = 0;
};

}  // namespace convkit::detail
