// An XNNPACK operator of 2 spatial axes, behind one face for both generations of its API.
#pragma once

#include <xnnpack.h>

#include <cstdint>
#include <memory>

#include "window/filter.h"
#include "xnnpack/shared_pool.h"

namespace convkit::detail::xnnpack {

/// Whether XNNPACK works on this processor. The first call starts it.
bool start();

enum class Kind { convolution, transposed, max_pool, average_pool };

/// What an operator is made for, apart from its weights. It then takes any input size.
struct Geometry {
  struct Side {
    std::uint32_t kernel;
    std::uint32_t stride;
    std::uint32_t dilation;
    std::uint32_t before;
    std::uint32_t after;
    /// What a transposed output has past its last tap. XNNPACK takes it anew with each input, but
    /// then gives wrong results.
    std::uint32_t adjustment;

    bool operator==(const Side&) const = default;
  };

  Kind kind;
  Side height;
  Side width;

  bool operator==(const Geometry&) const = default;
};

/// For one thread at a time. After an error it may only be destroyed.
class Operator {
 public:
  /// `filter` is dense float32, and its weight `[groups, outputs, kH, kW, inputs]`.
  Operator(const Geometry& geometry, const Filter& filter, std::uint32_t flags);
  Operator(const Geometry& geometry, Index channels, std::uint32_t flags);

  [[nodiscard]] const Geometry& geometry() const { return geometry_; }
  /// On dense images; without a pool, on the calling thread.
  void run(Engine& engine, SharedPool* pool, const View& x, const View& y);

 private:
  Geometry geometry_;
  std::unique_ptr<xnn_operator, decltype(&xnn_delete_operator)> handle_;
};

}  // namespace convkit::detail::xnnpack
