// What each native contender implements. host.cc makes a program of it.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "layer.h"

namespace bench {

/// How to run a layer; lib/contenders.js describes the fields.
struct Variant {
  std::string algorithm = "auto";
  std::string layout;
  bool one_shot = false;
};

/// Thrown for a layer that the contender has no operator for.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

using Arrays = std::vector<std::vector<float>>;

/// A layer that is ready to run, with its weights packed and its input in place.
class Case {
 public:
  Case() = default;
  Case(const Case&) = delete;
  Case& operator=(const Case&) = delete;
  virtual ~Case() = default;

  virtual void run() = 0;
  /// The last run's output, or its input and weight gradients, in the orders of `Layer`.
  virtual Arrays results() = 0;
  /// The kernel or algorithm that was chosen.
  [[nodiscard]] virtual std::string note() const { return {}; }
};

/// Called once, before any `prepare`. Returns the library's name for itself.
std::string start(int threads);
std::unique_ptr<Case> prepare(const Layer& layer, const Variant& variant);

}  // namespace bench
