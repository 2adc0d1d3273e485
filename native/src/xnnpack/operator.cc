// CONVKIT_XNNPACK_API is the year of XNNPACK's API. That of 2024 (Debian 13) differs from that of
// 2022 (Debian 12) in taking sizes in a separate reshape step, and in asking for a workspace. That
// of 2026 drops the code cache, the workspace's alignment and the average pool's workspace.
#include "xnnpack/operator.h"

#include <limits>

#include "core/engine.h"

namespace convkit::detail::xnnpack {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

void check(xnn_status status) {
  if (status == xnn_status_out_of_memory)
    fail(ErrorCode::out_of_memory, "XNNPACK is out of memory");
  if (status != xnn_status_success) {
    fail(ErrorCode::internal, "XNNPACK failed with status {}", {static_cast<int>(status)});
  }
}

/// Calls one of the `xnn_create_…` functions, which all begin with the same arguments.
template <class Create, class... Rest>
xnn_operator_t create(Create* function, const Geometry& geometry, Rest... rest) {
  const auto& [kind, h, w] = geometry;
  xnn_operator_t made = nullptr;
  check(function(h.before, w.after, h.after, w.before, h.kernel, w.kernel, h.stride, w.stride,
                 rest..., &made));
  return made;
}

xnn_operator_t create_convolution(const Geometry& geometry, const Filter& filter,
                                  std::uint32_t flags) {
  const Shape& shape = filter.weight.shape;
  const auto groups = static_cast<std::uint32_t>(shape[0]);
  const auto outputs = static_cast<std::size_t>(shape[1]);
  const auto inputs = static_cast<std::size_t>(shape[4]);
  const auto with = [&](auto... caches) {
    return create(
        geometry.kind == Kind::transposed ? xnn_create_deconvolution2d_nhwc_f32
                                          : xnn_create_convolution2d_nhwc_f32,
        geometry, geometry.height.dilation, geometry.width.dilation, groups, inputs, outputs,
        groups * inputs, groups * outputs, reinterpret_cast<const float*>(filter.weight.data),
        reinterpret_cast<const float*>(filter.bias.data), static_cast<float>(filter.clamp.low),
        static_cast<float>(filter.clamp.high), flags, caches...);
  };
#if CONVKIT_XNNPACK_API >= 2026
  return with(nullptr);
#elif CONVKIT_XNNPACK_API >= 2024
  return with(nullptr, nullptr);
#else
  return with();
#endif
}

xnn_operator_t create_int8_convolution(const Geometry& geometry, const View& weight,
                                       const QuantizedScales& scales, std::uint32_t flags) {
  const auto groups = static_cast<std::uint32_t>(weight.shape[0]);
  const auto outputs = static_cast<std::size_t>(weight.shape[1]);
  const auto inputs = static_cast<std::size_t>(weight.shape[4]);
  const auto byte = [](int value) { return static_cast<std::int8_t>(value); };
  const auto with = [&](auto* function, auto... caches) {
    return create(function, geometry, geometry.height.dilation, geometry.width.dilation, groups,
                  inputs, outputs, groups * inputs, groups * outputs, byte(scales.input_zero),
                  scales.input_scale, scales.weight_scales.data(),
                  reinterpret_cast<const std::int8_t*>(weight.data), scales.biases.data(),
                  byte(scales.output_zero), scales.output_scale, byte(scales.low),
                  byte(scales.high), flags, caches...);
  };
#if CONVKIT_XNNPACK_API >= 2026
  return with(xnn_create_convolution2d_nhwc_qs8_qc8w, nullptr);
#elif CONVKIT_XNNPACK_API >= 2024
  return with(xnn_create_convolution2d_nhwc_qs8_qc8w, nullptr, nullptr);
#else
  return with(xnn_create_convolution2d_nhwc_qc8);
#endif
}

xnn_operator_t create_pool(const Geometry& geometry, [[maybe_unused]] std::size_t channels,
                           std::uint32_t flags) {
  const auto with = [&](auto... sizes) {
    return geometry.kind == Kind::max_pool
               ? create(xnn_create_max_pooling2d_nhwc_f32, geometry, geometry.height.dilation,
                        geometry.width.dilation, sizes..., -kInfinity, kInfinity, flags)
               : create(xnn_create_average_pooling2d_nhwc_f32, geometry, sizes..., -kInfinity,
                        kInfinity, flags);
  };
#if CONVKIT_XNNPACK_API >= 2024
  return with();
#else
  return with(channels, channels, channels);
#endif
}

struct Images {
  std::size_t batch;
  std::size_t height;
  std::size_t width;
  std::size_t channels;
  const float* x;
  float* y;
  /// Whether the elements are int8 after all.
  bool are_bytes;

  [[nodiscard]] const std::int8_t* x_bytes() const {
    return reinterpret_cast<const std::int8_t*>(x);
  }
  [[nodiscard]] std::int8_t* y_bytes() const { return reinterpret_cast<std::int8_t*>(y); }
};

#if CONVKIT_XNNPACK_API >= 2024

/// Returns the bytes of workspace that the operator needs.
std::size_t reshape(xnn_operator_t op, const Geometry& geometry, const Images& images,
                    pthreadpool_t pool) {
  const auto& [n, h, w, c, x, y, are_bytes] = images;
  std::size_t bytes = 0;
  std::size_t alignment = 1;
  const auto reshape_convolution =
      are_bytes ? xnn_reshape_convolution2d_nhwc_qs8_qc8w : xnn_reshape_convolution2d_nhwc_f32;
  switch (geometry.kind) {
    case Kind::convolution:
#if CONVKIT_XNNPACK_API >= 2026
      check(reshape_convolution(op, n, h, w, &bytes, nullptr, nullptr, pool));
#else
      check(reshape_convolution(op, n, h, w, &bytes, &alignment, nullptr, nullptr, pool));
#endif
      break;
    case Kind::transposed:
      check(xnn_reshape_deconvolution2d_nhwc_f32(op, n, h, w, geometry.height.adjustment,
                                                 geometry.width.adjustment, nullptr, nullptr,
                                                 pool));
      break;
    case Kind::max_pool:
      check(xnn_reshape_max_pooling2d_nhwc_f32(op, n, h, w, c, c, c, nullptr, nullptr, pool));
      break;
    case Kind::average_pool:
#if CONVKIT_XNNPACK_API >= 2026
      check(xnn_reshape_average_pooling2d_nhwc_f32(op, n, h, w, c, c, c, nullptr, nullptr, pool));
#else
      check(xnn_reshape_average_pooling2d_nhwc_f32(op, n, h, w, c, c, c, &bytes, &alignment,
                                                   nullptr, nullptr, pool));
#endif
      break;
  }
  if (alignment > kCacheLine)
    fail(ErrorCode::internal, "XNNPACK wants an alignment of {}", {alignment});
  return bytes;
}

xnn_status set_up(xnn_operator_t op, Kind kind, const Images& images, void* workspace) {
  switch (kind) {
    case Kind::convolution:
      if (images.are_bytes)
        return xnn_setup_convolution2d_nhwc_qs8_qc8w(op, workspace, images.x_bytes(),
                                                     images.y_bytes());
      return xnn_setup_convolution2d_nhwc_f32(op, workspace, images.x, images.y);
    case Kind::transposed:
      return xnn_setup_deconvolution2d_nhwc_f32(op, images.x, images.y);
    case Kind::max_pool:
      return xnn_setup_max_pooling2d_nhwc_f32(op, images.x, images.y);
    default:
#if CONVKIT_XNNPACK_API >= 2026
      return xnn_setup_average_pooling2d_nhwc_f32(op, images.x, images.y);
#else
      return xnn_setup_average_pooling2d_nhwc_f32(op, workspace, images.x, images.y);
#endif
  }
}

#else

xnn_status set_up(xnn_operator_t op, const Geometry& geometry, const Images& images,
                  pthreadpool_t pool) {
  const auto& [n, h, w, c, x, y, are_bytes] = images;
  switch (geometry.kind) {
    case Kind::convolution:
      if (are_bytes)
        return xnn_setup_convolution2d_nhwc_qc8(op, n, h, w, images.x_bytes(), images.y_bytes(),
                                                pool);
      return xnn_setup_convolution2d_nhwc_f32(op, n, h, w, x, y, pool);
    case Kind::transposed:
      return xnn_setup_deconvolution2d_nhwc_f32(op, n, h, w, geometry.height.adjustment,
                                                geometry.width.adjustment, x, y, pool);
    case Kind::max_pool:
      return xnn_setup_max_pooling2d_nhwc_f32(op, n, h, w, x, y, pool);
    default:
      return xnn_setup_average_pooling2d_nhwc_f32(op, n, h, w, x, y, pool);
  }
}

#endif

}  // namespace

// XNNPACK keeps its default allocator, because the choice applies to the whole process, and the
// host may use XNNPACK too.
bool start() { return xnn_initialize(nullptr) == xnn_status_success; }

Operator::Operator(const Geometry& geometry, const Filter& filter, std::uint32_t flags)
    : geometry_(geometry),
      handle_(create_convolution(geometry, filter, flags), xnn_delete_operator) {}

Operator::Operator(const Geometry& geometry, const View& weight, const QuantizedScales& scales,
                   std::uint32_t flags)
    : geometry_(geometry),
      handle_(create_int8_convolution(geometry, weight, scales, flags), xnn_delete_operator) {}

Operator::Operator(const Geometry& geometry, Index channels, std::uint32_t flags)
    : geometry_(geometry),
      handle_(create_pool(geometry, static_cast<std::size_t>(channels), flags),
              xnn_delete_operator) {}

void Operator::run([[maybe_unused]] Engine& engine, SharedPool* pool, const View& x,
                   const View& y) {
  const auto size = [&](std::size_t axis) { return static_cast<std::size_t>(x.shape[axis]); };
  const Images images = {size(0),
                         size(2),
                         size(3),
                         size(4),
                         reinterpret_cast<const float*>(x.data),
                         reinterpret_cast<float*>(y.data),
                         x.dtype == DType::int8};
  pthreadpool_t threads = pool != nullptr ? pool->handle() : nullptr;
#if CONVKIT_XNNPACK_API >= 2024
  const Temporary workspace(engine,
                            static_cast<Index>(reshape(handle_.get(), geometry_, images, threads)));
  check(set_up(handle_.get(), geometry_.kind, images, workspace.data()));
#else
  check(set_up(handle_.get(), geometry_, images, threads));
#endif
  xnn_status status = xnn_status_success;
  const auto run_on = [&](pthreadpool_t workers) {
    status = xnn_run_operator(handle_.get(), workers);
  };
  if (pool != nullptr) {
    pool->borrow(run_on);
  } else {
    run_on(nullptr);
  }
  check(status);
}

}  // namespace convkit::detail::xnnpack
