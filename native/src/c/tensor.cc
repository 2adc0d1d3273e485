// Tensors in the C API.
#include <algorithm>

#include "call.h"

using namespace convkit;
using namespace convkit::c;

namespace {

DType dtype_from(convkit_dtype dtype) { return enum_of(dtype, DType::uint16, "dtype"); }

template <class Void>
convkit_tensor wrap(Void* data, convkit_dtype dtype, int32_t rank, const int64_t* shape,
                    const int64_t* strides) {
  return {Tensor::wrap(data, dtype_from(dtype), dims_of(rank, shape, "shape"),
                       strides != nullptr ? dims_of(rank, strides, "strides") : Dims())};
}

}  // namespace

convkit_status convkit_tensor_wrap(void* data, convkit_dtype dtype, int32_t rank,
                                   const int64_t* shape, const int64_t* strides,
                                   convkit_tensor** tensor) {
  return create(__func__, tensor, [&] { return wrap(data, dtype, rank, shape, strides); });
}

convkit_status convkit_tensor_wrap_const(const void* data, convkit_dtype dtype, int32_t rank,
                                         const int64_t* shape, const int64_t* strides,
                                         convkit_tensor** tensor) {
  return create(__func__, tensor, [&] { return wrap(data, dtype, rank, shape, strides); });
}

convkit_status convkit_tensor_zeros(convkit_context* context, convkit_dtype dtype, int32_t rank,
                                    const int64_t* shape, convkit_tensor** tensor) {
  return compute(__func__, nullptr, tensor, [&] {
    return zeros(dims_of(rank, shape, "shape"), dtype_from(dtype), context_of(context));
  });
}

convkit_status convkit_tensor_describe(const convkit_tensor* tensor, convkit_tensor_info* info) {
  return guard(__func__, [&] {
    const Tensor& x = tensor_of(tensor, "tensor");
    required(info, "info") = {.dtype = static_cast<convkit_dtype>(x.dtype()),
                              .rank = static_cast<int32_t>(x.shape().size()),
                              .size = x.size(),
                              .data = x.data<const void>()};
    std::ranges::copy(x.shape(), info->shape);
    std::ranges::copy(x.strides(), info->strides);
  });
}

convkit_status convkit_tensor_read(convkit_context* context, const convkit_tensor* tensor,
                                   convkit_dtype dtype, void* array, int64_t capacity) {
  return guard(__func__, [&] {
    const Tensor& x = tensor_of(tensor, "tensor");
    if (capacity < x.size()) {
      misuse("the array has room for " + std::to_string(capacity) +
             " elements, but the tensor has " + std::to_string(x.size()));
    }
    Tensor::wrap(array, dtype_from(dtype), x.shape()).write(x, context_of(context));
  });
}

convkit_status convkit_tensor_write(convkit_context* context, convkit_tensor* tensor,
                                    const convkit_tensor* source) {
  return guard(__func__, [&] {
    tensor_of(tensor, "tensor").write(tensor_of(source, "source"), context_of(context));
  });
}

void convkit_tensor_destroy(convkit_tensor* tensor) { delete tensor; }
