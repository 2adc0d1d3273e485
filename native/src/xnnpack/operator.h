// An XNNPACK operator of 2 spatial axes, with one interface for all generations of XNNPACK's API.
#pragma once

#include <xnnpack.h>

#include <cstdint>
#include <memory>

#include "window/backend.h"
#include "xnnpack/shared_pool.h"

namespace convkit::detail::xnnpack {

/// Whether XNNPACK works on this processor. The first call starts it.
bool start();

enum class Kind { convolution, transposed, max_pool, average_pool };

/// The parameters that are fixed when an operator is created, apart from its weights. The input
/// size is not among them.
struct Geometry {
  struct Side {
    std::uint32_t kernel;
    std::uint32_t stride;
    std::uint32_t dilation;
    std::uint32_t before;
    std::uint32_t after;
    /// The outputs of a transposed convolution that lie beyond its last tap. XNNPACK accepts a new
    /// value with each input, but gives wrong results if it changes, so it is fixed here.
    std::uint32_t adjustment;

    bool operator==(const Side&) const = default;
  };

  Kind kind;
  Side height;
  Side width;

  bool operator==(const Geometry&) const = default;
};

/// Only one thread may use an operator at a time. After an error it may only be destroyed.
class Operator {
 public:
  /// `filter` is dense float32, and its weight `[groups, outputs, kH, kW, inputs]`.
  Operator(const Geometry& geometry, const Filter& filter, std::uint32_t flags);
  /// The same for an int8 weight.
  Operator(const Geometry& geometry, const View& weight, const QuantizedScales& scales,
           std::uint32_t flags);
  Operator(const Geometry& geometry, Index channels, std::uint32_t flags);

  [[nodiscard]] const Geometry& geometry() const { return geometry_; }
  /// The images must be dense. Without a pool, the operator runs on the calling thread.
  void run(Engine& engine, SharedPool* pool, const View& x, const View& y);

 private:
  Geometry geometry_;
  std::unique_ptr<xnn_operator, decltype(&xnn_delete_operator)> handle_;
};

}  // namespace convkit::detail::xnnpack
