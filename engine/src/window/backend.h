// An outside library that runs some float32 calls in place of the engine's kernels.
#pragma once

#include <memory>

#include "window/filter.h"
#include "window/pooling.h"

namespace convkit::detail {

/// Its images are dense, and `kCacheLine` bytes past the end of an input may be read. Whether it
/// serves a call depends on sizes and options alone. Its convolvers are given no `Epilogue`.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  /// Null if it serves the call, else the reason why not, for a message.
  [[nodiscard]] virtual const char* declines(const Filter& filter, const Window& window) const = 0;
  [[nodiscard]] virtual const char* declines(const Pooling& pooling,
                                             const Window& window) const = 0;

  /// Packs a filter that it does not decline. The result may be run at other sizes and paddings,
  /// and on other engines, whose `backend()` then supplies the threads.
  [[nodiscard]] virtual std::unique_ptr<Convolver> pack(const Filter& filter) = 0;
  virtual void pool(Engine& engine, const Pooling& pooling, const Window& window, const View& x,
                    const View& y) = 0;
};

}  // namespace convkit::detail
