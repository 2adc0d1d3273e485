// Seeded random numbers. An element depends on the seed and on its row-major place alone.
#pragma once

#include <cstdint>

#include "core/view.h"

namespace convkit::detail {

class Engine;

/// Each use has counters of its own, so that one seed gives unrelated numbers to the three.
enum class RandomStream : std::uint8_t { uniform, normal, dropout };

struct Distribution {
  RandomStream stream;
  double offset;
  double scale;
  /// For the uniform one: its ends, as numbers of the result's type.
  double least = 0;
  double most = 0;
};

/// Fills `y`, which is row-major and of a float type.
void draw(Engine& engine, const View& y, std::uint64_t seed, const Distribution& how);

/// Fills `mask`, which is row-major and bool: each element is false with the chance `p`.
void draw_survivors(Engine& engine, const View& mask, std::uint64_t seed, double p);

}  // namespace convkit::detail
