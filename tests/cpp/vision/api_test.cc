// The public indexing and vision functions: known answers, gradients and refusals.
#include "convkit/convkit.h"
#include "train/derivatives.h"

namespace convkit::test {
namespace {

Tensor indices(std::initializer_list<double> list, const Shape& shape) {
  return tensor(list, shape, DType::int64);
}

TEST(IndexingCalls, HavePyTorchsMeaning) {
  const Tensor x = tensor({1, 2, 3, 4, 5, 6}, {2, 3});
  EXPECT_TRUE(matches(gather(x, indices({2, -3}, {2, 1})), tensor({3, 4}, {2, 1})));
  EXPECT_TRUE(matches(index_select(x, indices({1}, {}), {.axis = 0}), tensor({4, 5, 6}, {3})));
  const Tensor twice = indices({1, 1}, {1, 2});
  const Tensor updates = tensor({10, 20}, {1, 2});
  EXPECT_EQ(values(scatter(x, twice, updates)), Values({1, 20, 3, 4, 5, 6}));
  EXPECT_EQ(values(scatter(x, twice, updates, {.reduction = ScatterMode::add})),
            Values({1, 32, 3, 4, 5, 6}));
  const TopKResult top = top_k(x, 2);
  EXPECT_EQ(values(top.values), Values({3, 2, 6, 5}));
  EXPECT_EQ(values(top.indices), Values({2, 1, 2, 1}));
  EXPECT_EQ(values(top_k(x, 1, {.axis = 0, .largest = false}).values), Values({1, 2, 3}));
  EXPECT_EQ(values(nonzero(tensor({0, 7, 7, 0, 0, 7}, {2, 3}))), Values({0, 1, 0, 2, 1, 2}));
}

TEST(IndexingCalls, HaveGradients) {
  Random random(1);
  const Tensor x = random_tensor(random, {2, 4}, DType::float64);
  const Tensor updates = random_tensor(random, {2, 3}, DType::float64);
  const Tensor repeating = indices({0, 3, 0, 1, -3, 2}, {2, 3});
  expect_derivatives([&] { return gather(x, repeating); }, {{"x", x}});
  expect_derivatives([&] { return index_select(x, repeating); }, {{"x", x}});
  expect_derivatives([&] { return top_k(x, 2).values; }, {{"x", x}});
  const NamedTensors both = {{"x", x}, {"updates", updates}};
  expect_derivatives([&] { return scatter(x, indices({0, 3, 1, 1, 0, 2}, {2, 3}), updates); },
                     both);
  for (const auto mode : {ScatterMode::add, ScatterMode::mul, ScatterMode::min, ScatterMode::max}) {
    expect_derivatives([&] { return scatter(x, repeating, updates, {.reduction = mode}); }, both);
  }
  updates.write(tensor({0, 2, 3, 0, 0, 0}, {2, 3}));
  expect_derivatives(
      [&] { return scatter(x, repeating, updates, {.reduction = ScatterMode::mul}); }, both);
}

TEST(IndexingCalls, RefuseBadArguments) {
  const Tensor x = zeros({2, 3});
  const Tensor first = indices({0}, {1, 1});
  EXPECT_TRUE(fails([&] { gather(x, x); }, {"gather", "float32, not integers"}));
  EXPECT_TRUE(fails([&] { gather(x, {}); }, {"indices"}));
  EXPECT_TRUE(fails([&] { index_select(x, indices({3}, {1})); }, {"index 3 is outside axis 1"}));
  EXPECT_TRUE(fails([&] { scatter(x, first, x); }, {"updates must have shape [1, 1]"}));
  EXPECT_TRUE(fails([&] { top_k(x, 4); }, {"topK", "from 0 to 3"}));
  EXPECT_TRUE(fails([&] { top_k(zeros({}), 1); }, {"axis"}));
}

TEST(VisionCalls, HavePyTorchsMeaning) {
  const Tensor x = tensor({1, 2, 3, 4, 5, 6}, {1, 2, 3, 1});
  const Tensor mirror = tensor({-1, 0, 0, 0, 1, 0}, {1, 2, 3});
  for (const bool align : {false, true}) {
    const Tensor grid = affine_grid(mirror, {.size = {2, 3}, .align_corners = align});
    EXPECT_TRUE(matches(grid_sample(x, grid, {.align_corners = align}),
                        tensor({3, 2, 1, 6, 5, 4}, x.shape())));
  }
  const Tensor corner = tensor({-1, -1}, {1, 1, 1, 2});
  EXPECT_TRUE(matches(grid_sample(x, corner), Values{0.25}));
  EXPECT_TRUE(
      matches(grid_sample(x, corner, {.padding_mode = GridPaddingMode::reflection}), Values{1}));
  EXPECT_TRUE(matches(roi_align(x, tensor({0, 1, 0, 3, 2}, {1, 5}), {.size = 1, .aligned = true}),
                      Values{4}));

  const Tensor boxes = tensor({0, 0, 4, 4, 0, 0, 4, 3, 5, 5, 6, 6}, {3, 4});
  const Tensor scores = tensor({0.5, 0.9, 0.7}, {3});
  EXPECT_EQ(values(non_max_suppression(boxes, scores)), Values({1, 2}));
  EXPECT_EQ(values(non_max_suppression(boxes, scores, {.iou_threshold = 0.75})), Values({1, 2, 0}));
  EXPECT_EQ(values(non_max_suppression(boxes, scores, {.score_threshold = 0.8})), Values{1});
  EXPECT_EQ(values(non_max_suppression(boxes.reshape({1, 3, 4}), scores.reshape({1, 1, 3}),
                                       {.max_boxes = 1})),
            Values({0, 0, 1}));
}

TEST(VisionCalls, HaveGradientsInBothLayouts) {
  Random random(2);
  const Tensor x = random_tensor(random, {2, 4, 5, 6}, DType::float64);
  const Tensor theta = random_tensor(random, {2, 2, 3}, DType::float64);
  const Tensor boxes = tensor({1, 0.3, 0.4, 3.5, 2.9}, {1, 5}, DType::float64);
  for (const Layout layout : {Layout::channels_last, Layout::channels_first}) {
    expect_derivatives(
        [&] { return grid_sample(x, affine_grid(theta, {.size = {3, 2}}), {.layout = layout}); },
        {{"x", x}, {"theta", theta}});
    expect_derivatives([&] { return roi_align(x, boxes, {.layout = layout, .size = {2, 3}}); },
                       {{"x", x}});
  }
}

TEST(VisionCalls, RefuseBadArguments) {
  const Tensor x = zeros({1, 2, 2, 1});
  EXPECT_TRUE(fails([&] { grid_sample(zeros({}), x); }, {"gridSample", "spatial axes"}));
  EXPECT_TRUE(fails([&] { grid_sample(x, x); }, {"a last axis of 2"}));
  EXPECT_TRUE(fails([&] { grid_sample(zeros({1, 0, 2, 1}), zeros({1, 1, 1, 2})); }, {"no pixels"}));
  EXPECT_TRUE(fails([&] { affine_grid(x, {.size = {2, 2}}); }, {"theta must be [N, 2, 3]"}));
  EXPECT_TRUE(fails([&] { roi_align(x, zeros({1, 4}), {.size = 2}); }, {"[R, 5]"}));
  EXPECT_TRUE(fails([&] { roi_align(x, zeros({1, 5}), {}); }, {"size"}));
  EXPECT_TRUE(fails([&] { non_max_suppression(zeros({2, 4}), zeros({3})); }, {"[3, 4]"}));
  EXPECT_TRUE(fails([&] { non_max_suppression(zeros({2, 4}), zeros({2}), {.iou_threshold = 2}); },
                    {"from 0 to 1"}));
}

}  // namespace
}  // namespace convkit::test
