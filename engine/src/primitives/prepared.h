// Packed weights, which the plans of all input sizes share.
#pragma once

#include <map>

#include "primitives/builder.h"

namespace convkit::detail {

class WeightBudget;

/// What a primitive makes of its constants, such as a packed filter. It keeps them alive.
class Prepared {
 public:
  Prepared() = default;
  Prepared(const Prepared&) = delete;
  Prepared& operator=(const Prepared&) = delete;
  virtual ~Prepared() = default;

 private:
  friend class PreparedCache;
  const char* kind_ = nullptr;
  std::vector<Value> constants_;
  /// The settings, and then the version of each constant.
  std::vector<double> numbers_;
};

/// Finds what an earlier plan has prepared, for as long as any plan uses it.
class PreparedCache {
 public:
  /// Sets the engine, and the node whose primitive is prepared next.
  void enter(Engine& engine, const Origin* origin);
  [[nodiscard]] Engine& engine() const { return *engine_; }

  /// What this node's `primitive` made of equal `constants` and `settings` before, or else the
  /// result of `make`. `settings` are all else that the result depends on and that may differ
  /// between the primitives of one node. Some of the constants may be absent.
  std::shared_ptr<const Prepared> find(const Primitive& primitive, Inputs constants,
                                       std::initializer_list<double> settings,
                                       FunctionRef<std::unique_ptr<Prepared>()> make);
  /// Forgets all that has been prepared.
  void clear() { entries_.clear(); }

  /// What packed filters count against, if anything.
  std::shared_ptr<WeightBudget> budget;

 private:
  Engine* engine_ = nullptr;
  const Origin* origin_ = nullptr;
  std::map<const Origin*, std::vector<std::weak_ptr<const Prepared>>> entries_;
};

/// Whether each of `values` is a tensor with elements, or was left out.
bool are_constants(Inputs values);

/// Whether two tensors, which may be absent, have the same shape, type and bits.
bool same_elements(Engine& engine, const Tensor& a, const Tensor& b);

}  // namespace convkit::detail
