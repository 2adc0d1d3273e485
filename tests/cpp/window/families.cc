#include "window/families.h"

namespace convkit::test {
namespace {

constexpr Range kOne = {1, 1};
constexpr Range kThreaded = {6'000'000, 20'000'000};
constexpr Range kLight = {1'000, 1'500'000};

std::vector<Family> dense_families(Op op) {
  return {
      {.name = "any", .op = op, .count = 60, .inputs = {1, 70}, .outputs = {1, 150}},
      {.name = "narrow",
       .op = op,
       .count = 60,
       .inputs = {1, 8},
       .outputs = {1, 8},
       .kernel = {1, 5},
       .work = kLight},
      {.name = "stem",
       .op = op,
       .count = 16,
       .inputs = {1, 4},
       .outputs = {8, 70},
       .kernel = {3, 7}},
      {.name = "head",
       .op = op,
       .count = 16,
       .inputs = {8, 70},
       .outputs = {1, 8},
       .stride = {1, 2}},
      {.name = "vocoder",
       .op = op,
       .count = 40,
       .inputs = {8, 40},
       .outputs = {1, 4},
       .kernel = {4, 9},
       .stride = {2, 4},
       .dilation = kOne,
       .work = kLight},
      {.name = "pointwise",
       .op = op,
       .count = 24,
       .groups = {1, 2},
       .inputs = {1, 300},
       .outputs = {1, 300},
       .kernel = kOne,
       .stride = {1, 2},
       .padding = {0, 1}},
      {.name = "three_taps",
       .op = op,
       .inputs = {2, 100},
       .outputs = {2, 100},
       .kernel = {3, 3},
       .stride = kOne,
       .dilation = {1, 4}},
      {.name = "large_kernel",
       .op = op,
       .count = 24,
       .inputs = {1, 40},
       .outputs = {1, 40},
       .kernel = {4, 9},
       .stride = {1, 2}},
      {.name = "long_kernel",
       .op = op,
       .count = 16,
       .rank = kOne,
       .inputs = {1, 20},
       .outputs = {1, 40},
       .kernel = {10, 300},
       .stride = {1, 64},
       .padding = {0, 150}},
      {.name = "huge_kernel",
       .op = op,
       .count = 12,
       .rank = {2, 2},
       .groups = {1, 3},
       .inputs = {1, 2},
       .outputs = {1, 2},
       .kernel = {8, 40},
       .stride = {1, 2},
       .padding = {0, 20},
       .work = {1'000'000, 8'000'000}},
      {.name = "long_sums",
       .op = op,
       .count = 8,
       .inputs = {300, 2100},
       .outputs = {1, 70},
       .work = kThreaded},
      {.name = "wide",
       .op = op,
       .count = 6,
       .inputs = {1, 70},
       .outputs = {300, 1100},
       .work = kThreaded},
      {.name = "small_groups",
       .op = op,
       .groups = {2, 40},
       .inputs = {1, 8},
       .outputs = {1, 8},
       .work = kLight},
      {.name = "large_groups",
       .op = op,
       .count = 12,
       .groups = {2, 4},
       .inputs = {9, 40},
       .outputs = {9, 70}},
      {.name = "group_each",
       .op = op,
       .count = 20,
       .groups = {2, 100},
       .kernel = {1, 5},
       .work = kLight},
      {.name = "sparse",
       .op = op,
       .count = 30,
       .inputs = {1, 20},
       .outputs = {1, 40},
       .kernel = {1, 3},
       .stride = {1, 7},
       .dilation = {1, 17},
       .padding = {0, 30},
       .work = kLight},
      {.name = "batches",
       .op = op,
       .count = 12,
       .batch = {4, 70},
       .inputs = {1, 40},
       .outputs = {1, 40}},
      {.name = "threaded",
       .op = op,
       .count = 10,
       .inputs = {3, 70},
       .outputs = {3, 70},
       .kernel = {2, 3},
       .stride = {1, 2},
       .work = kThreaded},
  };
}

/// For the operators that treat each channel alone.
std::vector<Family> channel_families(Op op) {
  const Range outputs = is_conv(op) ? Range{1, 2} : kOne;
  const int share = op == Op::upsample || op == Op::unfold || op == Op::fold ? 2 : 1;
  std::vector<Family> families = {
      {.name = "any",
       .op = op,
       .count = 40 / share,
       .groups = {1, 150},
       .outputs = outputs,
       .work = kLight},
      {.name = "narrow",
       .op = op,
       .count = 20 / share,
       .groups = {1, 8},
       .outputs = outputs,
       .work = {100, 300'000}},
      {.name = "large_window",
       .op = op,
       .count = 16 / share,
       .groups = {1, 70},
       .kernel = {3, 9},
       .stride = {1, 2},
       .work = kLight},
      {.name = "long_window",
       .op = op,
       .count = 6,
       .rank = {1, 2},
       .groups = {1, 40},
       .kernel = {10, 120},
       .stride = {1, 64},
       .padding = {0, 60},
       .work = kLight},
      {.name = "sparse",
       .op = op,
       .count = 20 / share,
       .groups = {1, 40},
       .kernel = {1, 3},
       .stride = {1, 7},
       .dilation = {1, 17},
       .padding = {0, 30},
       .work = {100, 100'000}},
      {.name = "threaded",
       .op = op,
       .count = 4,
       .batch = {1, 20},
       .groups = {3, 600},
       .kernel = {2, 3},
       .stride = {1, 2},
       .work = {1'000'000, 3'000'000}},
  };
  if (is_conv(op)) {
    families.push_back({.name = "few_channels_in_rows",
                        .op = op,
                        .count = 40,
                        .groups = {1, 9},
                        .kernel = {1, 7},
                        .stride = kOne,
                        .work = {1'000, 400'000}});
    families.push_back({.name = "mobile",
                        .op = op,
                        .count = 60,
                        .groups = {4, 70},
                        .kernel = {3, 7},
                        .stride = {1, 2},
                        .work = {10'000, 1'000'000}});
    families.push_back({.name = "multiplier",
                        .op = op,
                        .count = 20,
                        .groups = {1, 40},
                        .outputs = {2, 20},
                        .work = kLight});
  }
  if (is_pool(op)) {
    families.push_back({.name = "usual",
                        .op = op,
                        .rank = {1, 2},
                        .groups = {1, 70},
                        .kernel = {2, 5},
                        .dilation = kOne,
                        .padding = {0, 1},
                        .work = {100, 100'000}});
    families.push_back({.name = "huge_window",
                        .op = op,
                        .count = 3,
                        .rank = kOne,
                        .groups = {1, 20},
                        .kernel = {3'000, 70'000},
                        .stride = {1, 3'000},
                        .work = kLight});
  }
  return families;
}

}  // namespace

std::vector<Family> all_families() {
  std::vector<Family> all;
  for (std::size_t i = 0; i < kOpNames.size(); ++i) {
    const auto op = static_cast<Op>(i);
    for (const Family& family :
         op <= Op::conv_transpose ? dense_families(op) : channel_families(op)) {
      all.push_back(family);
    }
  }
  return all;
}

std::vector<Family> plain_families(Range work) {
  std::vector<Family> families;
  for (std::size_t i = 0; i < kOpNames.size(); ++i) {
    Family family = {
        .name = kOpNames[i], .op = static_cast<Op>(i), .groups = {1, 40}, .work = work};
    if (is_conv(family.op)) family.outputs = {1, 3};
    if (family.op == Op::conv || family.op == Op::conv_transpose) {
      family.groups = {1, 3};
      family.inputs = family.outputs = {1, 40};
    }
    families.push_back(family);
  }
  return families;
}

}  // namespace convkit::test
