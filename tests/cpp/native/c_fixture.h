// What the tests of the C API share.
#pragma once

#include <cstring>
#include <deque>

#include "convkit/c_api.h"
#include "convkit/convkit.h"
#include "support/onnx.h"

namespace convkit::test {

#define EXPECT_OK(call) EXPECT_EQ(call, CONVKIT_OK) << convkit_last_error()

/// Lets a call take options that are written in place.
template <class Options>
const Options* with(const Options& options) {
  return &options;
}
inline constexpr auto* conv_with = with<convkit_conv_options>;
inline constexpr auto* pool_with = with<convkit_pool_options>;
inline constexpr auto* pixels_with = with<convkit_pixel_options>;
inline constexpr auto* load_with = with<convkit_load_options>;

inline testing::AssertionResult refused(convkit_status status, const char* words,
                                        convkit_status expected = CONVKIT_INVALID_ARGUMENT) {
  if (status == expected && std::strstr(convkit_last_error(), words) != nullptr)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "status " << status << ": " << convkit_last_error();
}

/// Owns the handles of a test.
class CApi : public testing::Test {
 protected:
  void TearDown() override {
    for (convkit_tensor* tensor : tensors_) convkit_tensor_destroy(tensor);
    for (convkit_model* model : models_) convkit_model_destroy(model);
  }

  convkit_tensor** place() { return &tensors_.emplace_back(); }
  convkit_model** model_place() { return &models_.emplace_back(); }

  convkit_tensor* handle(const Tensor& x) {
    kept_.push_back(x);
    EXPECT_OK(convkit_tensor_wrap(x.data<void>(), static_cast<convkit_dtype>(x.dtype()),
                                  static_cast<int>(x.shape().size()), x.shape().data(),
                                  x.strides().data(), place()));
    return tensors_.back();
  }

  static Tensor view(const convkit_tensor* tensor) {
    convkit_tensor_info info = {};
    EXPECT_OK(convkit_tensor_describe(tensor, &info));
    const auto rank = static_cast<std::size_t>(info.rank);
    return Tensor::wrap(info.data, static_cast<DType>(info.dtype),
                        std::span<const std::int64_t>(info.shape, rank),
                        std::span<const std::int64_t>(info.strides, rank));
  }

  /// Calls a C function, and gives its result.
  template <class Function, class... Arguments>
  Tensor call(Function* function, Arguments... arguments) {
    convkit_tensor** result = place();
    EXPECT_OK(function(arguments..., result));
    return view(*result);
  }

  convkit_model* load(const Bytes& file, const convkit_load_options* options = nullptr) {
    EXPECT_OK(convkit_model_load(nullptr, file.data(), file.size(), options, model_place()));
    return models_.back();
  }

  Tensor draw(const Shape& shape) { return random_tensor(random_, shape); }

  Random random_{1};

 private:
  std::deque<convkit_tensor*> tensors_;
  std::deque<convkit_model*> models_;
  std::vector<Tensor> kept_;
};

/// The names are out of alphabetical order, so that positions and names cannot be mixed up.
inline const Onnx kNetwork("x[1,2,t] a[1,2,t] -> z y",
                           "d = Sub x a; z = Conv d W[3,2,3] pads=[1,1]; y = Relu d");

}  // namespace convkit::test
