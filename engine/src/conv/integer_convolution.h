// A convolution of 8-bit images with 8-bit weights. Its sums are exact, so every algorithm,
// instruction set and thread count gives the same bits.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "conv/direct.h"
#include "conv/integer_panels.h"
#include "window/integer_call.h"

namespace convkit::detail {

class IntegerConvolution {
 public:
  struct Settings {
    Algorithm algorithm = Algorithm::automatic;
    bool prefers_xnnpack = false;
    /// Whether the calls ask for int32 results.
    bool needs_totals = false;
    /// Whether all the calls round to bytes once, with the same scales and zero points.
    bool has_fixed_scales = false;
  };

  /// The filter's memory must stay alive and unchanged. All calls must use the same stride and
  /// dilation.
  IntegerConvolution(const IntegerFilter& filter, const Settings& settings)
      : filter_(filter), settings_(settings) {}

  /// Several threads may call it at once if each uses its own engine. The first call for an
  /// instruction set packs the weights, and later ones take no lock.
  void run(Engine& engine, const IntegerCall& call) const;

 private:
  /// One of the two is set.
  struct Form {
    std::unique_ptr<IntegerPanels> panels;
    /// The levels in float32, for groups whose outputs would fill little of a vector.
    std::unique_ptr<Direct> direct;
    std::atomic<bool> is_packed = false;
  };

  const Convolver* backend_for(Engine& engine, const IntegerCall& call) const;
  const Form& form_for(Engine& engine, const Window& window) const;
  [[nodiscard]] const IntegerKernels& kernels_for(const Engine& engine, const Window& window) const;
  std::unique_ptr<Direct> pack_in_floats(Engine& engine, const Window& window) const;

  IntegerFilter filter_;
  Settings settings_;
  mutable std::mutex mutex_;
  mutable std::array<Form, CONVKIT_ISA_VARIANTS> forms_;
  /// It is null if the back end has been asked and does not serve the weights.
  mutable std::unique_ptr<Convolver> on_backend_;
  mutable std::atomic<bool> has_asked_backend_ = false;
};

}  // namespace convkit::detail
