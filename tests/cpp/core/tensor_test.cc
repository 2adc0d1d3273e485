// Tensors: making them, views, copies between any strides, and casts.
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "support/allocations.h"
#include "support/placed.h"

namespace convkit::test {
namespace {

using enum DType;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

Tensor counting(const Shape& shape) {
  Tensor made = zeros(shape);
  std::iota(made.data<float>(), made.data<float>() + made.size(), 0.0F);
  return made;
}

TEST(Tensor, TakesItsTypeFromTheArrayOrAsTold) {
  EXPECT_EQ(tensor(std::vector<double>{1}, {1}).dtype(), float64);
  EXPECT_EQ(tensor(std::array<std::uint8_t, 1>{1}, {1}).dtype(), uint8);
  EXPECT_EQ(tensor(std::vector<std::int32_t>{1}, {1}, float16).dtype(), float16);
  EXPECT_EQ(tensor({1}, {}).dtype(), float32);
  EXPECT_EQ(values(tensor({7}, {})), Values{7});
  EXPECT_EQ(values(zeros({2, 1, 1, 1, 1, 1, 1, 1}, bfloat16)), (Values{0, 0}));
  EXPECT_EQ(zeros({3, 0}).size(), 0);
}

TEST(Tensor, RefusesBadArguments) {
  const Tensor six = counting({2, 3});
  EXPECT_TRUE(fails([] { tensor({1, 2, 3}, {2, 2}); }, {"[2, 2]", "3"}));
  EXPECT_TRUE(fails([] { zeros({2, -1}); }, {"[2, -1]"}));
  EXPECT_TRUE(fails([] { zeros({1, 1, 1, 1, 1, 1, 1, 1, 1}); }, {"8"}));
  EXPECT_TRUE(fails([] { (void)Tensor().shape(); }));
  EXPECT_TRUE(fails([] { Tensor::wrap(static_cast<float*>(nullptr), {1}); }, {"null"}));
  EXPECT_TRUE(fails([&] { Tensor::wrap(six.data<float>(), {2, 3}, {1}); }, {"strides"}));
  EXPECT_TRUE(fails([&] { (void)six.data<double>(); }, {"float64", "float32"}));
  EXPECT_TRUE(fails([&] { (void)six.reshape({4, -1}); }, {"reshape: ", "[2, 3]"}));
  EXPECT_TRUE(fails([&] { (void)six.reshape({-1, -1}); }, {"[-1, -1]", "only one -1"}));
  EXPECT_TRUE(fails([&] { (void)six.permute({0, 0}); }, {"permute: "}));
  EXPECT_TRUE(fails([&] { (void)six.slice(2, 0, 1); }, {"axis 2"}));
  EXPECT_TRUE(fails([&] { (void)six.slice(0, 0, 1, 0); }, {"step"}));
  EXPECT_TRUE(fails([&] { six.write(counting({3, 2})); }, {"[3, 2]"}));
  EXPECT_TRUE(fails([&] { six.add_scaled(six.cast(float64), 1); }, {"float64"}));
}

TEST(Tensor, TooLargeIsOutOfMemory) {
  constexpr std::int64_t kLarge = std::int64_t{1} << 32;
  for (const Shape& shape : {Shape{kLarge, 64}, Shape{kLarge, kLarge}, Shape{kLarge, kLarge / 4}}) {
    EXPECT_TRUE(fails([&] { zeros(shape); }, {}, ErrorCode::out_of_memory));
  }
  const auto copies = [] {
    (void)counting({40, 50}).permute({1, 0}).reshape({-1}).cast(float16).clone();
  };
  EXPECT_GT(fail_each_allocation(copies), 0);
}

TEST(Views, ShareMemoryAndKeepItAlive) {
  const Memory before = memory();
  Tensor column = counting({3, 4}).permute({-1, 0}).slice(0, 1, 2);
  EXPECT_EQ(memory().tensors, before.tensors + 1);
  EXPECT_EQ(memory().bytes, before.bytes + 48);
  EXPECT_EQ(values(column), (Values{1, 5, 9}));
  column.reshape({3}).slice(0, 0, 3, 2).write(Values{-1, -2});
  EXPECT_EQ(values(column), (Values{-1, 5, -2}));
  column = {};
  EXPECT_EQ(memory().tensors, before.tensors);
  EXPECT_EQ(memory().bytes, before.bytes);
}

TEST(Views, SliceAsNumPyDoes) {
  const Tensor line = counting({6});
  constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();
  EXPECT_EQ(values(line.slice(0, 1, 100, 2)), (Values{1, 3, 5}));
  EXPECT_EQ(values(line.slice(-1, -3, -1)), (Values{3, 4}));
  EXPECT_EQ(values(line.slice(0, -kMost - 1, kMost, kMost)), Values{0});
  EXPECT_EQ(values(line.slice(0, -2)), (Values{4, 5}));
  EXPECT_EQ(line.slice(0, 4, 2).shape(), Shape{0});
}

TEST(Views, AreCopiedOnlyWhereTheyMustBe) {
  const Tensor whole = counting({2, 3});
  const void* first = whole.data<void>();
  EXPECT_EQ(whole.contiguous().data<void>(), first);
  EXPECT_EQ(whole.permute({1, 0}).reshape({3, 1, 2}).data<void>(), first);
  EXPECT_NE(whole.clone().data<void>(), first);
  EXPECT_NE(whole.cast(float32).data<void>(), first);
  EXPECT_EQ(values(whole.permute({1, 0}).reshape({6})), (Values{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(whole.permute({1, 0}).contiguous().strides(), (Dims{2, 1}));
}

TEST(Wrap, ReadsABottomUpBitmapAndProtectsConstMemory) {
  const std::array<std::uint8_t, 6> rows = {3, 4, 99, 1, 2, 99};
  const Tensor image = Tensor::wrap(&rows[3], {2, 2}, {-3, 1});
  EXPECT_EQ(values(image), (Values{1, 2, 3, 4}));
  EXPECT_EQ(image.data<const std::uint8_t>(), &rows[3]);
  EXPECT_TRUE(fails([&] { image.slice(0, 0, 1).write(Values{0, 0}); }, {"read-only"}));
  EXPECT_TRUE(fails([&] { (void)image.data<std::uint8_t>(); }, {"read-only"}));
}

TEST(Write, MayOverlapItsSource) {
  const Tensor line = counting({5});
  line.slice(0, 1, 5).write(line.slice(0, 0, 4));
  EXPECT_EQ(values(line), (Values{0, 0, 1, 2, 3}));
  const Tensor square = counting({2, 2});
  square.add_scaled(square.permute({1, 0}), 10);
  EXPECT_EQ(values(square), (Values{0, 21, 12, 33}));
}

/// The elements of a float32 view, found by its strides alone.
Values walk(const Tensor& view) {
  const Shape& shape = view.shape();
  const Dims& strides = view.strides();
  const auto* first = view.data<const float>();
  std::vector<std::int64_t> offsets = {0};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::vector<std::int64_t> longer;
    for (const std::int64_t offset : offsets) {
      for (std::int64_t i = 0; i < shape[axis]; ++i) longer.push_back(offset + i * strides[axis]);
    }
    offsets.swap(longer);
  }
  Values found(offsets.size());
  for (std::size_t i = 0; i < found.size(); ++i) found[i] = first[offsets[i]];
  return found;
}

TEST(Write, GoesBetweenAnyStridesAndTypes) {
  Random random(1);
  for (int round = 0; round < 300 && !HasFailure(); ++round) {
    Shape shape;
    const std::int64_t rank = random.between(0, 8);
    const double side =
        std::pow(round % 30 == 0 ? 3e5 : 3e3, 1.0 / std::max(static_cast<double>(rank), 1.0));
    while (std::ssize(shape) < rank)
      shape.push_back(random.between(1, static_cast<std::int64_t>(1.3 * side)));
    const auto place = [&](DType dtype) {
      return Placed(random, static_cast<Placement>(random.between(0, 3)), shape, dtype);
    };
    const auto any_type = [&] {
      return random.pick(
          {float32, float64, float16, bfloat16, uint8, int8, int16, uint16, int32, int64});
    };
    const Tensor source = random_tensor(random, shape, uint8, 0, 128);
    const Values exact(source.data<std::uint8_t>(), source.data<std::uint8_t>() + source.size());
    Context& context = contexts()[round % contexts().size()];
    const DType type = any_type();
    const std::array<Placed, 3> stops = {place(type), place(random.one_in(2) ? type : any_type()),
                                         place(float32)};
    SCOPED_TRACE("round " + std::to_string(round) + ", " + testing::PrintToString(shape));
    Tensor from = source;
    for (const Placed& stop : stops) {
      stop.tensor().write(from, context);
      from = stop.tensor();
    }
    EXPECT_EQ(walk(from), exact);
    from.add_scaled(source.cast(float32), -2, context);
    from.add_scaled(from, -2, context);
    EXPECT_EQ(walk(from), exact);
    for (const Placed& stop : stops) EXPECT_TRUE(stop.only_elements_were_written());
  }
}

TEST(Write, InterleavesAndSeparatesTwoOrThreeChannels) {
  Random random(1);
  for (Context& context : contexts()) {
    for (const std::int64_t channels : {2, 3}) {
      for (std::int64_t pixels = 3; pixels < 14; ++pixels) {
        const Tensor planes = random_tensor(random, {channels, pixels}).permute({1, 0});
        const Tensor mixed = zeros({pixels, channels});
        mixed.write(planes, context);
        EXPECT_EQ(walk(mixed), walk(planes));
        const Tensor apart = zeros({channels, pixels}).permute({1, 0});
        apart.write(mixed, context);
        EXPECT_EQ(walk(apart), walk(planes));
      }
    }
  }
}

TEST(Cast, ToIntegersTruncatesAndSaturates) {
  const Values numbers = {-1.9, 1.9, 300, 1e30, -kInfinity, std::nan("")};
  constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();
  for (const DType from : {float32, float64, bfloat16}) {
    const Tensor source = tensor(numbers, {6}, from);
    EXPECT_EQ(values(source.cast(uint8)), (Values{0, 1, 255, 255, 0, 0}));
    EXPECT_EQ(values(source.cast(int32)), (Values{-1, 1, 300, 0x1p31 - 1, -0x1p31, 0}));
    EXPECT_EQ(source.cast(int64).to_vector<std::int64_t>(),
              (std::vector<std::int64_t>{-1, 1, 300, kMost, -kMost - 1, 0}));
  }
  const Tensor wide = tensor(std::vector<std::int64_t>{kMost - 1, -5, 0}, {3});
  EXPECT_EQ(wide.clone().to_vector<std::int64_t>()[0], kMost - 1);
  EXPECT_EQ(values(wide.cast(int32)), (Values{0x1p31 - 1, -5, 0}));
  EXPECT_EQ(values(tensor({0, 0.5, -2}, {3}).cast(boolean)), (Values{0, 1, 1}));
}

/// The value of a positive 16-bit float with so many bits of fraction.
double decode(int bits, int fraction_bits) {
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const int exponent = bits >> fraction_bits;
  const int fraction = bits % (1 << fraction_bits) + (exponent > 0 ? 1 << fraction_bits : 0);
  return std::ldexp(fraction, std::max(exponent, 1) - bias - fraction_bits);
}

TEST(Cast, ToBytesIsTheSameInEveryLane) {
  const Values given = {-kInfinity, -1e20, -0.5, 0.75,      1,      127.5,       128,
                        254.75,     256,   1e20, kInfinity, 200.25, std::nan("")};
  const Values wanted = {0, 0, 0, 0, 1, 127, 128, 254, 255, 255, 255, 200, 0};
  Values all;
  Values expected;
  for (int round = 0; round < 23; ++round) {
    all.insert(all.end(), given.begin(), given.end());
    expected.insert(expected.end(), wanted.begin(), wanted.end());
  }
  for (Context& context : contexts()) {
    const Tensor bytes = tensor(all, {std::ssize(all)}, float32).cast(uint8, context);
    EXPECT_EQ(values(bytes), expected) << describe(context);
  }
}

TEST(Cast, ToSixteenBitsRoundsToTheNearestEvenValue) {
  for (const auto& [dtype, fraction_bits] : {std::pair(float16, 10), std::pair(bfloat16, 7)}) {
    const int infinity = 0x8000 - (1 << fraction_bits);
    Values given;
    Values nearest;
    // The smallest bfloat16 values are float32 denormals, which may be read as 0.
    for (int bits = dtype == float16 ? 0 : 1 << fraction_bits; bits < infinity; ++bits) {
      const double sign = bits % 3 == 0 ? -1 : 1;
      const double low = sign * decode(bits, fraction_bits);
      const double step = sign * decode(bits + 1, fraction_bits) - low;
      const double high = bits + 1 == infinity ? sign * kInfinity : low + step;
      given.insert(given.end(),
                   {low, low + step * 0.484375, low + step / 2, low + step * 0.515625});
      nearest.insert(nearest.end(), {low, low, bits % 2 == 0 ? low : high, high});
    }
    for (Context& context : contexts()) {
      for (const DType from : {float32, float64}) {
        const Tensor narrow = tensor(given, {std::ssize(given)}, from).cast(dtype, context);
        EXPECT_TRUE(within(narrow.cast(from, context), nearest, 0)) << describe(context);
      }
    }
    const auto low_bit_nan = std::bit_cast<float>(0x7F800001U);
    EXPECT_TRUE(std::isnan(values(tensor(std::array{low_bit_nan}, {1}, dtype))[0]));
  }
}

}  // namespace
}  // namespace convkit::test
