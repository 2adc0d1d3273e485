// Models and streams through the C API.
#include <algorithm>
#include <thread>

#include "native/c_fixture.h"
#include "support/allocations.h"

namespace convkit::test {
namespace {

TEST_F(CApi, DescribesAndRunsAModel) {
  const convkit_model* model = load(kNetwork.bytes());
  EXPECT_EQ(convkit_model_input_count(model), 2U);
  EXPECT_EQ(convkit_model_output_count(model), 2U);
  convkit_value_info info = {};
  EXPECT_OK(convkit_model_describe_input(model, 1, &info));
  EXPECT_STREQ(info.name, "a");
  EXPECT_EQ((std::array<std::int64_t, 3>{info.rank, info.shape[1], info.shape[2]}),
            (std::array<std::int64_t, 3>{3, 2, -1}));
  EXPECT_STREQ(info.axis_names[2], "t");
  EXPECT_OK(convkit_model_describe_output(model, 0, &info));
  EXPECT_STREQ(info.name, "z");
  EXPECT_TRUE(refused(convkit_model_describe_output(model, 2, &info), "below 2"));

  const NamedTensors given = {{"x", draw({1, 2, 9})}, {"a", draw({1, 2, 9})}};
  const NamedTensors expected = kNetwork.load().run(given);
  const std::array inputs = {handle(given.at("x")), handle(given.at("a"))};
  std::array<convkit_tensor*, 2> outputs = {};
  EXPECT_OK(convkit_model_run(model, inputs.data(), 2, nullptr, outputs.data(), 2));
  EXPECT_TRUE(same_bits(view(*place() = outputs[0]), expected.at("z")));
  EXPECT_TRUE(same_bits(view(*place() = outputs[1]), expected.at("y")));

  const Tensor y = zeros({1, 2, 9});
  const std::array<convkit_tensor*, 2> into = {nullptr, handle(y)};
  const auto run = [&] {
    return convkit_model_run_into(model, inputs.data(), 2, nullptr, into.data(), 2);
  };
  for (int i = 0; i < 3; ++i) EXPECT_OK(run());
  const std::int64_t made = allocations().made;
  EXPECT_OK(run());
  EXPECT_EQ(allocations().made, made);
  EXPECT_TRUE(same_bits(y, expected.at("y")));

  EXPECT_TRUE(
      refused(convkit_model_run(model, inputs.data(), 1, nullptr, outputs.data(), 2), "2 inputs"));
  EXPECT_EQ(outputs, (std::array<convkit_tensor*, 2>{}));
  EXPECT_TRUE(
      refused(convkit_model_run(model, inputs.data(), 2, nullptr, outputs.data(), 1), "2 outputs"));
  EXPECT_TRUE(refused(convkit_model_run(model, into.data(), 2, nullptr, outputs.data(), 2), "'x'"));
}

TEST_F(CApi, ReportsProgressAndCancels) {
  const convkit_model* model = load(kNetwork.bytes());
  const std::array inputs = {handle(draw({1, 2, 9})), handle(draw({1, 2, 9}))};
  const std::array outputs = {handle(zeros({1, 3, 9})), handle(zeros({1, 2, 9}))};
  Values seen;
  convkit_run_options options = {.on_progress =
                                     [](void* list, double done) {
                                       static_cast<Values*>(list)->push_back(done);
                                       return 0;
                                     },
                                 .user = &seen};
  const auto run = [&] {
    return convkit_model_run_into(model, inputs.data(), 2, &options, outputs.data(), 2);
  };
  EXPECT_OK(run());
  EXPECT_TRUE(seen.size() > 1 && std::ranges::is_sorted(seen) && seen.back() == 1);
  options.on_progress = [](void*, double) { return 1; };
  EXPECT_TRUE(refused(run(), "on_progress", CONVKIT_ABORTED));
  options = {.max_memory = -5};
  EXPECT_TRUE(refused(run(), "maxMemory"));
}

TEST_F(CApi, FinishesARunWhoseCallbackDestroysTheModel) {
  const Bytes file = kNetwork.bytes();
  const std::array inputs = {handle(draw({1, 2, 9})), handle(draw({1, 2, 9}))};
  const std::array into = {handle(zeros({1, 3, 9})), handle(zeros({1, 2, 9}))};
  convkit_model* model = nullptr;
  const convkit_run_options options = {
      .on_progress =
          [](void* place, double) {
            convkit_model_destroy(std::exchange(*static_cast<convkit_model**>(place), nullptr));
            return 0;
          },
      .user = static_cast<void*>(&model)};
  EXPECT_OK(convkit_model_load(nullptr, file.data(), file.size(), nullptr, &model));
  EXPECT_OK(convkit_model_run_into(model, inputs.data(), 2, &options, into.data(), 2));
  EXPECT_EQ(model, nullptr);
  std::array<convkit_tensor*, 2> outputs = {};
  EXPECT_OK(convkit_model_load(nullptr, file.data(), file.size(), nullptr, &model));
  EXPECT_OK(convkit_model_run(model, inputs.data(), 2, &options, outputs.data(), 2));
  for (std::size_t i = 0; i < 2; ++i) {
    EXPECT_TRUE(same_bits(view(outputs[i]), view(into[i])));
    convkit_tensor_destroy(outputs[i]);
  }
}

TEST_F(CApi, LoadsWithOptions) {
  const Bytes file = Onnx("x[1,2] -> y", "s = Add x w; y = Neg s")
                         .initializer(external_tensor("w", {2}, "w.bin"))
                         .bytes();
  const std::array<float, 2> weight = {10, 20};
  const convkit_file data = {"w.bin", weight.data(), sizeof weight};
  const convkit_input_shape shape = {"x", 2, {-1, 2}};
  const char* const inner = "s";
  const convkit_model* model = load(file, load_with({&inner, 1, &shape, 1, &data, 1}));
  convkit_tensor* x = handle(tensor({1, 2, 3, 4}, {2, 2}));
  convkit_tensor** y = place();
  EXPECT_OK(convkit_model_run(model, &x, 1, nullptr, y, 1));
  EXPECT_EQ(values(view(*y)), (Values{11, 22, 13, 24}));

  EXPECT_TRUE(refused(convkit_model_load(nullptr, file.data(), 9, nullptr, model_place()), "",
                      CONVKIT_BAD_MODEL));
  EXPECT_TRUE(refused(convkit_model_load_file(nullptr, "absent.onnx", nullptr, model_place()),
                      "absent.onnx", CONVKIT_LOAD_FAILED));
  const Bytes strange = Onnx("x -> y", "y = Strange x").bytes();
  EXPECT_TRUE(
      refused(convkit_model_load(nullptr, strange.data(), strange.size(), nullptr, model_place()),
              "Strange", CONVKIT_UNSUPPORTED));
}

TEST_F(CApi, StreamsAfterItsModelAndContextAreDestroyed) {
  const Bytes file = kNetwork.bytes();
  convkit_context* context = nullptr;
  convkit_model* model = nullptr;
  convkit_stream* stream = nullptr;
  EXPECT_OK(convkit_context_create(nullptr, &context));
  EXPECT_OK(convkit_model_load(context, file.data(), file.size(), nullptr, &model));
  convkit_context_destroy(context);
  EXPECT_OK(convkit_stream_create(model, 2, nullptr, &stream));
  convkit_model_destroy(model);
  std::int64_t length = 0;
  EXPECT_OK(convkit_stream_delay(stream, &length));
  EXPECT_EQ(length, 1);

  const Tensor x = draw({1, 2, 8});
  const Tensor a = draw({1, 2, 8});
  const std::array inputs = {handle(x), handle(a)};
  std::array<convkit_tensor*, 2> first = {};
  std::array<convkit_tensor*, 2> rest = {};
  EXPECT_OK(convkit_stream_push(stream, inputs.data(), 2, first.data(), 2));
  EXPECT_OK(convkit_stream_flush(stream, rest.data(), 2));
  for (convkit_tensor* made : {first[0], first[1], rest[0], rest[1]}) *place() = made;
  EXPECT_TRUE(matches(concat({view(first[0]), view(rest[0])}, {.axis = 2}),
                      kNetwork.load().run({{"x", x}, {"a", a}}).at("z")));

  EXPECT_OK(convkit_stream_reset(stream));
  const Tensor z = zeros({1, 3, 8});
  const std::array into = {handle(z), handle(zeros({1, 2, 8}))};
  const auto push = [&] {
    return convkit_stream_push_into(stream, inputs.data(), 2, into.data(), 2, &length);
  };
  EXPECT_OK(push());
  EXPECT_TRUE(matches(z.slice(2, 0, length), view(first[0])));
  for (int i = 0; i < 8; ++i) EXPECT_OK(push());
  const std::int64_t made = allocations().made;
  EXPECT_OK(push());
  EXPECT_EQ(allocations().made, made);
  convkit_stream_destroy(stream);
}

TEST_F(CApi, RunsOneModelFromSeveralThreads) {
  const convkit_model* model = load(kNetwork.bytes());
  std::vector<std::thread> threads;
  for (int i = 0; i < 3; ++i) {
    const Tensor x = draw({1, 2, 9});
    const Tensor y = zeros({1, 2, 9});
    const std::array inputs = {handle(x), handle(zeros({1, 2, 9}))};
    const std::array<convkit_tensor*, 2> into = {nullptr, handle(y)};
    threads.emplace_back([=] {
      for (int round = 0; round < 100; ++round) {
        EXPECT_OK(convkit_model_run_into(model, inputs.data(), 2, nullptr, into.data(), 2));
        EXPECT_TRUE(same_bits(y, relu(x)));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST_F(CApi, GivesMetadataPatchesAndAProfile) {
  Bytes file = kNetwork.bytes();
  const std::string entry = field(14, field(1, "names") + field(2, "{0: 'cat'}"));
  file.insert(file.end(), entry.begin(), entry.end());
  const convkit_model* model = load(file);
  const char* key = nullptr;
  const char* value = nullptr;
  ASSERT_EQ(convkit_model_metadata_count(model), 1U);
  EXPECT_OK(convkit_model_metadata(model, 0, &key, &value));
  EXPECT_STREQ(key, "names");
  EXPECT_STREQ(value, "{0: 'cat'}");
  EXPECT_TRUE(refused(convkit_model_metadata(model, 1, &key, &value), "below 1"));

  const NamedTensors given = {{"x", draw({1, 2, 30})}, {"a", draw({1, 2, 30})}};
  const std::array inputs = {handle(given.at("x")), handle(given.at("a"))};
  std::array<convkit_tensor*, 2> outputs = {};
  const convkit_patch_options options = {.size = {8}, .overlap = 0.5, .constant_blend = 1};
  EXPECT_OK(convkit_model_run_patches(model, inputs.data(), 2, &options, outputs.data(), 2));
  for (convkit_tensor* made : outputs) *place() = made;
  EXPECT_TRUE(
      same_bits(view(outputs[0]),
                kNetwork.load()
                    .run_patches(given, {.size = {8}, .overlap = 0.5, .blend = Blend::constant})
                    .at("z")));

  convkit_profile* profile = nullptr;
  EXPECT_OK(convkit_model_profile(model, inputs.data(), 2, &profile));
  const std::vector<LayerProfile> expected = kNetwork.load().profile(given).layers;
  EXPECT_EQ(convkit_profile_layer_count(profile), expected.size());
  convkit_layer_profile layer = {};
  for (std::size_t i = 0; i < expected.size(); ++i) {
    EXPECT_OK(convkit_profile_describe_layer(profile, i, &layer));
    EXPECT_EQ(layer.op, expected[i].op);
    EXPECT_EQ(layer.shape[1], expected[i].shape[1]);
  }
  EXPECT_TRUE(refused(convkit_profile_describe_layer(profile, 99, &layer), "below"));
  convkit_profile_destroy(profile);
}

TEST_F(CApi, StreamsTheHostsArraysWithoutAllocating) {
  convkit_stream* stream = nullptr;
  const convkit_stream_options options = {.max_block = 8};
  EXPECT_OK(convkit_stream_create(load(Onnx("x[1,1,t] gain[1] -> y", "y = Mul x gain").bytes()), 2,
                                  &options, &stream));
  std::array<float, 3> samples = {1, 2, 3};
  const float gain = 2;
  const std::array<const void*, 2> inputs = {samples.data(), &gain};
  void* const output = samples.data();
  std::int64_t filled = 0;
  const std::int64_t made = allocations().made;
  EXPECT_OK(convkit_stream_push_arrays(stream, inputs.data(), 2, 2, &output, 1, 3, &filled));
  EXPECT_EQ(allocations().made, made);
  EXPECT_EQ(filled, 2);
  EXPECT_EQ(samples, (std::array<float, 3>{2, 4, 3}));
  convkit_stream_destroy(stream);
}

}  // namespace
}  // namespace convkit::test
