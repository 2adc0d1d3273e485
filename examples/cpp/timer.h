#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>

/// Keeps the shortest time of one step.
struct Timer {
  double best_ms = INFINITY;

  void time(const auto& step) {
    const auto start = std::chrono::steady_clock::now();
    step();
    const auto elapsed = std::chrono::steady_clock::now() - start;
    best_ms = std::min(best_ms, std::chrono::duration<double, std::milli>(elapsed).count());
  }
};
