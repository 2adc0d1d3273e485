// Arithmetic on integer and bool tensors gives PyTorch's types and values.
#include "convkit/convkit.h"
#include "support/tensors.h"

namespace convkit::test {
namespace {

using enum DType;

Tensor list(const Values& numbers, DType dtype) {
  return tensor(numbers, {std::ssize(numbers)}, dtype);
}

TEST(Integers, KeepOrPromoteTheirType) {
  const Tensor x = list({7, -7}, int32);
  const Tensor bytes = list({200, 100}, uint8);
  const Tensor mask = list({1, 0}, boolean);
  const std::pair<Tensor, Tensor> cases[] = {
      {add(x, 1), list({8, -6}, int32)},
      {mul(x, 0.5), list({3.5, -3.5}, float32)},
      {div(x, 2), list({3.5, -3.5}, float32)},
      {remainder(x, 3), list({1, 2}, int32)},
      {fmod(x, 3), list({1, -1}, int32)},
      {pow(x, 2), list({49, 49}, int32)},
      {add(bytes, bytes), list({144, 200}, uint8)},
      {sub(x, bytes), list({-193, -107}, int32)},
      {add(bytes, x.cast(int8)), list({207, 93}, int16)},
      {mul(x.cast(float64), mask), list({7, -0.0}, float64)},
      {add(mask, mask), mask},
      {add(mask, 1), list({2, 1}, int64)},
      {maximum(x, 0), list({7, 0}, int32)},
      {abs(x), list({7, 7}, int32)},
      {clamp(x, {.min = -2}), list({7, -2}, int32)},
      {sqrt(list({4, 9}, int64)), list({2, 3}, float32)},
      {sum(bytes), tensor({300}, {}, int64)},
      {sum(mask), tensor({1}, {}, int64)},
      {prod(x), tensor({-49}, {}, int64)},
      {mean(mask), tensor({0.5}, {})},
      {matmul(x, x), tensor({98}, {}, int32)},
  };
  for (const auto& each : cases) EXPECT_TRUE(same_bits(each.first, each.second)) << &each - cases;
}

TEST(Integers, OfSixtyFourBitsStayExact) {
  const std::int64_t large = (std::int64_t{1} << 60) + 1;
  const Tensor x = tensor(std::vector<std::int64_t>{large, 2}, {2});
  EXPECT_EQ(add(x, 1).to_vector<std::int64_t>()[0], large + 1);
  EXPECT_EQ(sum(x).to_vector<std::int64_t>()[0], large + 2);
}

TEST(Integers, NameWhatTheyCannotDo) {
  const Tensor mask = list({1, 0}, boolean);
  EXPECT_TRUE(fails([&] { sub(mask, mask); }, {"two bools"}));
  EXPECT_TRUE(fails([&] { pow(list({2}, int32), -1); }, {"negative power"}));
}

}  // namespace
}  // namespace convkit::test
