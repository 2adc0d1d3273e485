// Reading and writing safetensors, on each platform's JSON.
#include "convkit/safetensors.h"

#include <algorithm>

#include "support/allocations.h"
#include "support/tensors.h"

namespace convkit::test {
namespace {

using Bytes = std::vector<std::uint8_t>;

/// A file of `header`, in which ` stands for a double quote, and so many bytes of data.
Bytes file_of(std::string header, std::size_t data) {
  std::ranges::replace(header, '`', '"');
  Bytes bytes(8);
  for (std::size_t i = 0; i < 4; ++i) bytes[i] = static_cast<std::uint8_t>(header.size() >> 8 * i);
  bytes.insert(bytes.end(), header.begin(), header.end());
  bytes.resize(bytes.size() + data, 2);
  return bytes;
}

std::string entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
  return "`" + name + "`:{`dtype`:`" + dtype + "`,`shape`:" + shape + ",`data_offsets`:" + offsets +
         "}";
}

NamedTensors samples() {
  Random random(1);
  NamedTensors tensors = {{"", zeros({0, 4})},
                          {std::string("a \"b\"\\\n\0 é😀", 15), tensor({1.5}, {})},
                          {"view", random_tensor(random, {3, 5}).permute({1, 0})}};
  for (int i = 0; i <= static_cast<int>(DType::uint16); ++i) {
    const auto dtype = static_cast<DType>(i);
    tensors[to_string(dtype)] = random_tensor(random, {3}, DType::float64, 0, 99).cast(dtype);
  }
  return tensors;
}

TEST(Safetensors, KeepsEveryTypeShapeAndName) {
  const NamedTensors tensors = samples();
  const Bytes bytes = save_tensors(tensors);
  EXPECT_EQ(bytes[0] % 8, 0);
  const NamedTensors loaded = load_tensors(bytes);
  ASSERT_EQ(loaded.size(), tensors.size());
  for (const auto& [name, tensor] : tensors)
    EXPECT_TRUE(same_bits(loaded.at(name), tensor)) << name;
  EXPECT_TRUE(load_tensors(save_tensors({})).empty());
  const NamedTensors one = {{"a", tensors.at("bool")}};
  EXPECT_GT(fail_each_allocation([&] { load_tensors(save_tensors(one)); }), 5);
}

TEST(Safetensors, ReadsOtherWritersFiles) {
  const std::string header =
      "{ `__metadata__`: {`shape`: `x`}, " + entry("\\u00e9", "I32", "[1]", "[1,5]") +
      ", `b`: {`more`: [[{}]], `data_offsets`: [0, 1], `shape`: [], `dtype`: `BOOL`}}  ";
  const NamedTensors loaded = load_tensors(file_of(header, 5));
  ASSERT_EQ(loaded.size(), 2U);
  EXPECT_EQ(values(loaded.at("é")), Values{0x02020202});
  EXPECT_TRUE(same_bits(loaded.at("b"), tensor({1}, {}, DType::boolean)));
}

TEST(Safetensors, NamesTheDamage) {
  const auto one = [](const char* dtype, const char* shape, const char* offsets) {
    return "{" + entry("w", dtype, shape, offsets) + "}";
  };
  const auto two = [](const char* offsets) {
    return "{" + entry("a", "U8", "[4]", "[0,4]") + "," + entry("b", "U8", "[4]", offsets) + "}";
  };
  const struct {
    std::string header;
    std::size_t data;
    const char* words;
    ErrorCode code = ErrorCode::bad_model;
  } cases[] = {
      {"", 0, "no JSON object"},
      {"[]", 0, "no JSON object"},
      {"{} x", 0, "no JSON object"},
      {"{`\xFF`:{}}", 0, "no JSON object"},
      {"{`__metadata__`:" + std::string(100000, '['), 0, "no JSON object"},
      {"{`w`:5}", 0, "'w' lacks"},
      {"{`w`:[[1]]}", 0, "'w' lacks"},
      {one("F32", "[2]", "[0]"), 8, "'w' lacks"},
      {one("F32", "[2]", "[0,4,8]"), 8, "more than two"},
      {one("F32", "2", "[0,8]"), 8, "no list of sizes"},
      {one("F32", "[-2]", "[0,8]"), 8, "no list of sizes"},
      {one("F32", "[2.5]", "[0,8]"), 8, "no list of sizes"},
      {one("F32", "[`2`]", "[0,8]"), 8, "no list of sizes"},
      {one("F32", "[2]", "[0,18446744073709551624]"), 8, "no list of sizes"},
      {one("F32", "[3]", "[0,8]"), 8, "contradicts"},
      {one("F32", "[2]", "[8,0]"), 8, "contradicts"},
      {one("F32", "[4294967296,4294967296]", "[0,0]"), 0, "contradicts"},
      {one("U8", "[1000000000000]", "[0,1000000000000]"), 8, "cut short"},
      {one("F32", "[2]", "[0,8]"), 9, "gap at byte 8"},
      {one("F33", "[2]", "[0,8]"), 8, "'F33'"},
      {two("[0,4]"), 4, "overlaps"},
      {two("[2,6]"), 6, "overlap"},
      {two("[5,9]"), 9, "gap at byte 4"},
      {one("U32", "[2]", "[0,8]"), 8, "'U32'", ErrorCode::unsupported},
      {one("U8", "[1,1,1,1,1,1,1,1,1]", "[0,1]"), 1, "8 axes", ErrorCode::unsupported},
  };
  for (const auto& each : cases) {
    const Bytes bytes = file_of(each.header, each.data);
    EXPECT_TRUE(fails([&] { load_tensors(bytes); }, {"loadTensors:", each.words}, each.code))
        << each.header.substr(0, 99);
  }
  const std::string page = "<!DOCTYPE html><title>404</title>";
  EXPECT_TRUE(fails([&] { load_tensors(Bytes(page.begin(), page.end())); },
                    {"not a safetensors file", "<!DOCTYPE"}, ErrorCode::bad_model));
  EXPECT_TRUE(fails([] { save_tensors({{"\xFF", zeros({})}}); }, {"UTF-8"}));
  EXPECT_TRUE(fails([] { save_tensors({{"__metadata__", zeros({})}}); }, {"reserves"}));
  EXPECT_TRUE(fails([] { save_tensors({{"w", Tensor()}}); }, {"'w'"}));
}

TEST(Safetensors, SurvivesEveryCutAndChangedByte) {
  const Bytes whole = save_tensors(samples());
  Random random(2);
  for (std::size_t i = 0; i < whole.size(); ++i) {
    const Bytes cut(whole.begin(), whole.begin() + static_cast<std::ptrdiff_t>(i));
    EXPECT_TRUE(fails([&] { load_tensors(cut); }, {}, ErrorCode::bad_model)) << i;
    Bytes changed = whole;
    changed[i] = random.pick<std::uint8_t>({0, '"', '9', '[', '}', ',', '-', 0xFF});
    if (const auto error = error_of([&] { load_tensors(changed); })) {
      EXPECT_EQ(error->code(), ErrorCode::bad_model) << error->what();
    }
  }
}

}  // namespace
}  // namespace convkit::test
