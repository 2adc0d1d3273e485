#include "support/tensors.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "core/view.h"

namespace convkit {

void PrintTo(const Dims& dims, std::ostream* stream) {
  *stream << '[';
  for (std::size_t i = 0; i < dims.size(); ++i) *stream << (i > 0 ? ", " : "") << dims[i];
  *stream << ']';
}
void PrintTo(ErrorCode code, std::ostream* stream) { *stream << to_string(code); }
void PrintTo(DType dtype, std::ostream* stream) { *stream << to_string(dtype); }

namespace test {

using testing::AssertionFailure;
using testing::AssertionResult;
using testing::AssertionSuccess;
using testing::PrintToString;

// SplitMix64, by Steele, Lea and Flood.
double Random::real() {
  std::uint64_t bits = state_ += 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return static_cast<double>((bits ^ (bits >> 31)) >> 11) * 0x1p-53;
}

std::int64_t Random::between(std::int64_t low, std::int64_t high) {
  return low + static_cast<std::int64_t>(real() * static_cast<double>(high - low + 1));
}

Tensor random_tensor(Random& random, const Shape& shape, DType dtype, double low, double high) {
  Values drawn(static_cast<std::size_t>(detail::element_count(shape)));
  for (double& value : drawn) value = low + (high - low) * random.real();
  return tensor(drawn, shape, dtype);
}

Values values(const Tensor& tensor) { return tensor.to_vector<double>(); }

double largest_finite(const Values& values) {
  double largest = 0;
  for (const double value : values) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  return largest;
}

double dot(const Tensor& a, const Tensor& b) {
  EXPECT_EQ(a.shape(), b.shape());
  const Values left = values(a);
  const Values right = values(b.reshape(a.shape()));
  return std::inner_product(left.begin(), left.end(), right.begin(), 0.0);
}

double tolerance(DType dtype) {
  switch (dtype) {
    case DType::float32:
      return 1e-4;
    case DType::float64:
      return 1e-11;
    case DType::float16:
      return 2e-3;
    case DType::bfloat16:
      return 1.6e-2;
    default:
      return 0;
  }
}

AssertionResult within(const Tensor& actual, const Values& expected, double limit) {
  if (!actual) return AssertionFailure() << "there is no tensor";
  const Values got = values(actual);
  if (got.size() != expected.size()) {
    return AssertionFailure() << PrintToString(actual.shape()) << " is not the expected "
                              << expected.size() << " elements";
  }
  std::size_t wrong = 0;
  std::size_t first = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    const bool right = std::isnan(expected[i])
                           ? !std::isfinite(got[i])
                           : got[i] == expected[i] || std::abs(got[i] - expected[i]) <= limit;
    if (!right && wrong++ == 0) first = i;
  }
  if (wrong == 0) return AssertionSuccess();
  Dims index = actual.shape();
  auto rest = static_cast<std::int64_t>(first);
  for (std::size_t axis = index.size(); axis-- > 0; rest /= actual.shape()[axis]) {
    index[axis] = rest % actual.shape()[axis];
  }
  return AssertionFailure() << wrong << " elements of " << to_string(actual.dtype()) << " "
                            << PrintToString(actual.shape()) << " are off by more than " << limit
                            << "; " << PrintToString(index) << " is " << got[first]
                            << " instead of " << expected[first];
}

AssertionResult matches(const Tensor& actual, const Values& expected) {
  return within(actual, expected,
                actual ? tolerance(actual.dtype()) * largest_finite(expected) : 0);
}

AssertionResult matches(const Tensor& actual, const Tensor& expected) {
  if (actual && actual.shape() != expected.shape()) {
    return AssertionFailure() << "the shape is " << PrintToString(actual.shape()) << " instead of "
                              << PrintToString(expected.shape());
  }
  return matches(actual, values(expected));
}

AssertionResult same_bits(const Tensor& a, const Tensor& b) {
  if (!a && !b) return AssertionSuccess();
  if (!a || !b || a.shape() != b.shape() || a.dtype() != b.dtype()) {
    return AssertionFailure() << "the tensors differ in shape or type, or one is absent";
  }
  const auto bytes = static_cast<std::size_t>(a.size() * detail::element_size(a.dtype()));
  if (bytes == 0 || std::memcmp(a.contiguous().data<const void>(),
                                b.contiguous().data<const void>(), bytes) == 0) {
    return AssertionSuccess();
  }
  return AssertionFailure() << "the bits differ: " << within(a, values(b), 0).message();
}

std::optional<Error> error_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    return error;
  }
  return std::nullopt;
}

AssertionResult fails(const std::function<void()>& call, std::initializer_list<const char*> words,
                      ErrorCode code) {
  const std::optional<Error> error = error_of(call);
  if (!error) return AssertionFailure() << "nothing was thrown";
  if (error->code() != code) {
    return AssertionFailure() << "got " << to_string(error->code()) << ": " << error->what();
  }
  for (const char* word : words) {
    if (std::strstr(error->what(), word) == nullptr) {
      return AssertionFailure() << "\"" << word << "\" is not in: " << error->what();
    }
  }
  return AssertionSuccess();
}

std::vector<Context>& contexts() {
  static std::vector<Context> all = [] {
    std::vector<Context> made;
    for (const Simd simd : {Simd::portable, Simd::sse2, Simd::avx2, Simd::avx512, Simd::neon,
                            Simd::simd128, Simd::relaxed}) {
      for (const int threads : {1, 2, 5}) {
        try {
          made.emplace_back(ContextOptions{.threads = threads, .simd = simd});
        } catch (const Error& error) {
          if (error.code() != ErrorCode::unsupported || simd == info().simd) throw;
        }
      }
    }
    return made;
  }();
  return all;
}

std::string describe(const Context& context) {
  const Info used = context.info();
  return std::string(to_string(used.simd)) + ", " + std::to_string(used.threads) + " threads";
}

}  // namespace test
}  // namespace convkit
