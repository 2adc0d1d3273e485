// Files as exporters write them, files that convkit refuses, and damaged ones.
#include <cstring>

#include "support/allocations.h"
#include "support/onnx.h"

namespace convkit::test {
namespace {

constexpr ErrorCode kBad = ErrorCode::bad_model;
constexpr ErrorCode kUnsupported = ErrorCode::unsupported;

testing::AssertionResult refused(const Onnx& file, ErrorCode code,
                                 std::initializer_list<const char*> words) {
  return fails([&] { static_cast<void>(file.load()); }, words, code);
}

/// The initializer `w`, as an output.
Values stored(const std::string& proto) {
  return values(Onnx("-> w", "").initializer(proto).load().run({}).at("w"));
}

std::string raw(std::initializer_list<float> numbers) {
  return {reinterpret_cast<const char*>(numbers.begin()), numbers.size() * sizeof(float)};
}

TEST(Reading, DescribesInputsAndOutputs) {
  const Model model = Onnx("x:uint8[n,3,-1] w[2] z -> y:bool[]", "y = Equal z w")
                          .initializer(tensor_proto("w", zeros({2})))
                          .load();
  ASSERT_EQ(model.inputs().size(), 2U);
  const TensorInfo& x = model.inputs()[0];
  EXPECT_EQ(x.dtype, DType::uint8);
  EXPECT_EQ(x.shape[0].name, "n");
  EXPECT_EQ(x.shape[1].size, 3);
  EXPECT_EQ(x.shape[2].name, "?");
  EXPECT_FALSE(model.inputs()[1].has_shape);
  EXPECT_TRUE(model.outputs()[0].has_shape);
  EXPECT_EQ(model.outputs()[0].dtype, DType::boolean);
}

TEST(Reading, TakesEveryEncodingOfATensor) {
  EXPECT_EQ(stored(tensor_header("w", DType::float32, {2}) + field(4, raw({1.5, -2}))),
            Values({1.5, -2}));
  EXPECT_EQ(stored(tensor_header("w", DType::float32, {}) + "\x25" + raw({3})), Values({3}));
  EXPECT_EQ(stored(tensor_header("w", DType::int64, {2}) + field(7, -3) + field(7, "\x05")),
            Values({-3, 5}));
  EXPECT_EQ(stored(tensor_header("w", DType::int32, {}) + field(5, -3)), Values({-3}));
  EXPECT_EQ(stored(tensor_header("w", DType::float16, {}) + field(5, 0x3E00)), Values({1.5}));
  EXPECT_EQ(stored(tensor_header("w", DType::boolean, {2}) + field(9, std::string("\0\7", 2))),
            Values({0, 1}));
  EXPECT_EQ(stored(tensor_proto("w", tensor({0.5}, {1}, DType::bfloat16))), Values({0.5}));
  EXPECT_EQ(stored(tensor_header("w", DType::float32, {0})), Values());
}

TEST(Reading, TakesNodesInAnyOrderAndTensorsInAttributes) {
  const auto node = [](const char* op, const std::string& rest, double value) {
    const std::string attribute =
        field(1, "value") + field(5, tensor_proto("", tensor({value}, {1})));
    return field(1, field(4, op) + rest + field(5, attribute));
  };
  const Model model = Onnx("-> y", "y = Add a b; s = Constant value_ints=[2]")
                          .append(node("Constant", field(2, "a"), 1))
                          .append(node("ConstantOfShape", field(1, "s") + field(2, "b"), 2))
                          .load();
  EXPECT_EQ(values(model.run({}).at("y")), Values({3, 3}));
}

TEST(Reading, AttachesExternalData) {
  const auto file = [](const char* location, const char* offset = "4") {
    return Onnx("-> w", "").initializer(external_tensor("w", {2}, location, offset)).bytes();
  };
  const std::string text = raw({1, 2, 3});
  const Bytes data(text.begin(), text.end());
  const LoadOptions options{.external_data = {{"data/w.bin", data}}};
  EXPECT_EQ(values(load_model(file("data/w.bin"), options).run({}).at("w")), Values({2, 3}));
  EXPECT_TRUE(
      fails([&] { load_model(file("w.bin"), options); }, {"w.bin"}, ErrorCode::load_failed));
  for (const char* offset : {"8", "-4", "4x", "", "99999999999999999999999"}) {
    EXPECT_TRUE(
        fails([&] { load_model(file("data/w.bin", offset), options); }, {"external"}, kBad));
  }
  for (const auto& [page, kind] :
       {std::pair<std::string, const char*>("\n<!DOCTYPE html><p>Home", "HTML"),
        {"<html lang=en><p>Home", "HTML"},
        {"version https://git-lfs.github.com/spec/v1", "Git LFS"}}) {
    const Bytes bytes(page.begin(), page.end());
    const LoadOptions wrong{.external_data = {{"w.bin", bytes}}};
    EXPECT_TRUE(fails([&] { load_model(file("w.bin"), wrong); }, {"w.bin", kind}, kBad));
  }
  const char* timed = "run-10:15.onnx.data";
  const Model model = load_model(file(timed), {.external_data = {{timed, data}}});
  EXPECT_EQ(values(model.run({}).at("w")), Values({2, 3}));
  for (const char* location :
       {"../w", "/etc/w", "a/../../w", "..", "C:w", "a\\w", "http://h/w", ""}) {
    EXPECT_TRUE(fails([&] { load_model(file(location)); }, {"own folder"}, kBad)) << location;
  }
}

TEST(Reading, ListsAllThatIsMissingAtOnce) {
  const Onnx file("x[1,1,4,4] q:14[1] -> y",
                  "a = TfIdfVectorizer q; b = Det a; c = com.microsoft.GroupQueryAttention b x;"
                  "d = Relu c slope=2.;"
                  "e = Pad d [0] mode=mirror; f = LayerNormalization e x stash_type=11;"
                  "g = Cast f to=8; y = MaxPool g kernel_shape=[1,1,1,1]");
  EXPECT_TRUE(refused(file, kUnsupported,
                      {"TfIdfVectorizer", "Det", "com.microsoft.GroupQueryAttention",
                       "slope of Relu", "mode = mirror", "stash_type = 11", "string", "complex64",
                       "MaxPool over more than 3 axes"}));
  EXPECT_TRUE(refused(Onnx("x -> y", "y = Relu x", 6), kUnsupported, {"opset 6"}));
  EXPECT_TRUE(refused(Onnx("x -> y", "y = Relu x", 99), kUnsupported, {"opset 99"}));
  EXPECT_TRUE(refused(Onnx("x[n] -> y", "t = Cast 1 to=9; y = Dropout x 0.5 t"), kUnsupported,
                      {"training_mode"}));
  EXPECT_TRUE(
      refused(Onnx("x[n,1,2,2,2,2] -> y", "y = Conv x W[1,1,1,1,1,1]"), kUnsupported, {"3 axes"}));
}

TEST(Reading, ListsWhatIsMissingInBranchesLoopsAndFunctions) {
  Onnx file("x c:bool[] -> y",
            "a = If c then_branch={-> t | t = Det x} else_branch={-> e | e = Cast x to=8};"
            "b = Loop 2 - a body={i go v -> go w | w = Bernoulli v}; y = local.Pick b");
  file.function("local.Pick", "x -> y", "y = Multinomial x");
  EXPECT_TRUE(refused(file, kUnsupported, {"Det", "string", "Bernoulli", "Multinomial"}));
}

TEST(Reading, IgnoresWhatNoOutputNeeds) {
  const Model model =
      Onnx("x[1] -> y",
           "y = Neg x; a = Det x; b = Relu a slope=2.; c = Add nowhere; d = Cast x to=8;"
           "e = Sum text short absent outside; f = If x then_branch={-> t | t = Det x}")
          .initializer(field(8, "text") + field(2, 8) + field(6, "words"))
          .initializer(tensor_header("short", DType::float32, {3}) + field(9, raw({1})))
          .initializer(external_tensor("absent", {2}, "absent.bin"))
          .initializer(external_tensor("outside", {2}, "../outside.bin"))
          .load();
  EXPECT_EQ(values(model.run({{"x", tensor({2}, {1})}}).at("y")), Values{-2});
}

TEST(Reading, TakesTheLastOfTwoInitializersWithOneName) {
  const Model model = Onnx("-> w", "")
                          .initializer(tensor_proto("w", tensor({1}, {1})))
                          .initializer(tensor_proto("w", tensor({2}, {1})))
                          .load();
  EXPECT_EQ(values(model.run({}).at("w")), Values{2});
}

TEST(Reading, NamesOtherKindsOfFile) {
  const auto load = [](const std::string& text) {
    return [text] { load_model(Bytes(text.begin(), text.end())); };
  };
  EXPECT_TRUE(fails(load(""), {"empty"}, kBad));
  EXPECT_TRUE(fails(load("version https://git-lfs.github.com/spec/v1\n"), {"Git LFS"}, kBad));
  EXPECT_TRUE(fails(load("\n<!DOCTYPE html><title>404</title>"), {"HTML"}, kBad));
  EXPECT_TRUE(fails(load({"\x14\0\0\0ORTM\0\0", 10}), {".ort file"}, kBad));
  EXPECT_TRUE(fails(load({"\x1C\0\0\0TFL3\0\0", 10}), {".tflite"}, kBad));
  EXPECT_TRUE(fails(load({"\x02\0\0\0\0\0\0\0{}", 10}), {"safetensors"}, kBad));
  // The low byte of this header's length is an opening brace.
  EXPECT_TRUE(fails(load({"{\0\0\0\0\0\0\0{\"", 10}), {"safetensors"}, kBad));
  EXPECT_TRUE(fails(load("PK\3\4\x14"), {"zip"}, kBad));
  EXPECT_TRUE(fails(load({"\0\0PK\3\4\x14\0", 8}), {"zip", ".task"}, kBad));
  EXPECT_TRUE(fails(load("Not Found"), {"not an ONNX model"}, kBad));
  // A field that claims nearly 4 GB, which is a small negative number in 32 bits.
  EXPECT_TRUE(fails(load("\x3A\xFA\xFF\xFF\xFF\x0F"), {"damaged"}, kBad));
}

TEST(Reading, TakesAFileThatImportsOnlyOtherDomains) {
  const auto importing = [](const std::string& domain, const std::string& nodes) {
    Bytes bytes = Onnx("x[2] -> y", nodes).bytes();
    bytes.resize(bytes.size() - field(8, field(2, 21)).size());
    for (const char byte : field(8, field(1, domain) + field(2, 1))) bytes.push_back(byte);
    return bytes;
  };
  EXPECT_TRUE(
      fails([&] { load_model(importing("ai.onnx.ml", "y = ai.onnx.ml.LinearRegressor x")); },
            {"lacks: the operator ai.onnx.ml.LinearRegressor"}, ErrorCode::unsupported));
  const Model gelu = load_model(importing("com.microsoft", "y = com.microsoft.Gelu x"));
  EXPECT_EQ(values(gelu.run({{"x", tensor({0, 100}, {2})}}).at("y")), (Values{0, 100}));
  EXPECT_TRUE(
      fails([&] { load_model(importing("ai.onnx.ml", "y = Relu x")); }, {"cut short"}, kBad));
}

TEST(Reading, RefusesGraphsThatContradictThemselves) {
  const std::initializer_list<std::array<const char*, 2>> cases = {
      {"a = Add x y; y = Relu a", "cycle"},
      {"a = Relu a; y = Relu x", "cycle"},
      {"y = Relu z", "'z' is read but never defined"},
      {"y = Relu x; y = Tanh x", "defined twice"},
      {"y = Add x", "lacks input 1"},
      {"y = Relu x x", "too many"},
      {"y = MaxPool x", "lacks the attribute kernel_shape"},
      {"y = Elu x alpha=1", "wrong type"},
      {"y = Elu x alpha=1. alpha=2.", "twice"},
      {"y = Conv x W[4,2,3,3]", "has 3 channels but weight [4, 2, 3, 3] expects 2"},
      {"y = Conv x W[4,3,3,3] kernel_shape=[2,2]", "kernel_shape"},
      {"y = Conv x W[4,3,3,3] strides=[0,1]", "stride"},
      {"y = Conv x W[4,3,3,3] W[5]", "bias"},
      {"y = Reshape x [5,-1]", "cannot reshape"},
      {"y = Transpose x perm=[0,1,1,2]", "twice"},
      {"y = Add x 1", "float32 and int64"},
      {"a y = Split x [2,2] axis=1", "do not add up"},
      {"y = Gather [1,2] [0,2]", "index 2"},
  };
  for (const auto& [nodes, words] : cases) {
    EXPECT_TRUE(refused(Onnx("x[1,3,8,8] -> y", nodes), kBad, {words})) << nodes;
  }
}

TEST(Reading, RefusesSizesThatContradictTheData) {
  constexpr std::int64_t kHuge = std::int64_t{1} << 32;
  for (const Shape& shape : {Shape{3}, Shape{1}, Shape{-2}, Shape{kHuge}, Shape{kHuge, kHuge, 2}}) {
    const std::string proto = tensor_header("w", DType::float32, shape) + field(9, raw({1, 2}));
    EXPECT_TRUE(refused(Onnx("-> w", "").initializer(proto), kBad, {"'w'", "contradicts"}));
  }
}

const char* const kSmallNetwork =
    "c = Conv x W[2,1,3,3] W[2] pads=[1,1,1,1]; r = Relu c; p = MaxPool r kernel_shape=[2,2];"
    "f = Reshape p [1,-1]; y = Gemm f W[18,2]";

TEST(Reading, RefusesEveryTruncation) {
  const Bytes file = Onnx("x[1,1,4,4] -> y", kSmallNetwork).bytes();
  for (std::size_t size = 0; size < file.size(); ++size) {
    EXPECT_TRUE(fails([&] { load_model(std::span(file).first(size)); }, {}, kBad)) << size;
  }
}

TEST(Reading, SurvivesAChangeToAnyByte) {
  const Bytes file = Onnx("x[1,1,4,4] -> y", kSmallNetwork).bytes();
  for (std::size_t at = 0; at < file.size(); ++at) {
    for (const int flipped : {1, 0x10, 0x80}) {
      Bytes changed = file;
      changed[at] ^= static_cast<std::uint8_t>(flipped);
      const std::optional<Error> error = error_of([&] { load_model(changed); });
      EXPECT_TRUE(!error || error->code() == kBad || error->code() == kUnsupported)
          << error->what();
    }
  }
}

TEST(Reading, LeavesLargeConstantsForTheFirstRun) {
  for (const char* nodes :
       {"e = Expand 1. [40000,40000]; s = Sqrt e; y = Add x s",
        "t = Tile [1.,2.] [2000000000]; y = Add x t", "r = Range 0. 3.e9 1.; y = Add x r",
        "p = Pad [1.] [0,2000000000]; y = Add x p"}) {
    const Bytes file = Onnx("x[1] -> y", nodes).bytes();
    EXPECT_LT(peak_bytes([&] { load_model(file); }), 1 << 20) << nodes;
  }
  const Model model = Onnx("x[1] -> y", "y = Expand x [4000000000,4000000000]").load();
  EXPECT_TRUE(fails([&] { model.run(random_inputs(model)); }, {}, ErrorCode::out_of_memory));
}

}  // namespace
}  // namespace convkit::test
