// What every suite needs: seeded tensors, comparisons, errors, and the contexts to run on.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "convkit/context.h"
#include "convkit/error.h"
#include "convkit/tensor.h"

namespace convkit {

// GoogleTest finds these by name.
void PrintTo(const Dims& dims, std::ostream* stream);  // NOLINT(readability-identifier-naming)
void PrintTo(ErrorCode code, std::ostream* stream);    // NOLINT(readability-identifier-naming)
void PrintTo(DType dtype, std::ostream* stream);       // NOLINT(readability-identifier-naming)

namespace test {

using Values = std::vector<double>;

inline constexpr std::array kFloatTypes = {DType::float32, DType::float64, DType::float16,
                                           DType::bfloat16};

/// The same numbers on every platform, which the standard's distributions do not promise.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  /// In `[0, 1)`.
  double real();
  /// From `low` to `high`, both included.
  std::int64_t between(std::int64_t low, std::int64_t high);
  bool one_in(std::int64_t count) { return between(1, count) == 1; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

 private:
  std::uint64_t state_;
};

/// Uniform in `[low, high)`, with all the digits that the type holds.
Tensor random_tensor(Random& random, const Shape& shape, DType dtype = DType::float32,
                     double low = -1, double high = 1);

/// The elements in row-major order.
Values values(const Tensor& tensor);
double largest_finite(const Values& values);
double dot(const Tensor& a, const Tensor& b);

/// The documented accuracy of a float type.
double tolerance(DType dtype);

/// Whether each element is within `limit` of the expected one. Infinities must be equal, and an
/// expected NaN takes any value that is not finite.
testing::AssertionResult within(const Tensor& actual, const Values& expected, double limit);
/// `within` the type's tolerance of the largest finite expected magnitude.
testing::AssertionResult matches(const Tensor& actual, const Values& expected);
/// Also compares the shapes.
testing::AssertionResult matches(const Tensor& actual, const Tensor& expected);
/// Whether shape, type and bits are equal, or both tensors are absent.
testing::AssertionResult same_bits(const Tensor& a, const Tensor& b);

/// What `call` throws, if anything.
std::optional<Error> error_of(const std::function<void()>& call);
/// Whether `call` throws `code`, with each of `words` in the message.
testing::AssertionResult fails(const std::function<void()>& call,
                               std::initializer_list<const char*> words = {},
                               ErrorCode code = ErrorCode::invalid_argument);

/// For each instruction set of this build and machine, slowest first, contexts of 1, 2 and 5
/// threads in that order. They last as long as the program.
std::vector<Context>& contexts();
/// Such as "avx2, 2 threads".
std::string describe(const Context& context);

}  // namespace test
}  // namespace convkit
