// Work that advances layer by layer, with progress and cancellation.
#pragma once

#include "convkit/model.h"
#include "core/function_ref.h"

namespace convkit::detail::model {

/// It may be dropped at any point, and must be once a layer has thrown.
class Steps {
 public:
  Steps() = default;
  Steps(const Steps&) = delete;
  Steps& operator=(const Steps&) = delete;
  virtual ~Steps() = default;

  [[nodiscard]] virtual bool finished() const = 0;
  /// The progress so far, with the name of the layer that runs next.
  [[nodiscard]] virtual Progress upcoming() const = 0;
  /// Runs the next layer, or with `to_end`, all that are left.
  virtual Progress advance(bool to_end) = 0;

  /// Runs the next layer under `watch_layer`.
  Progress step(const RunOptions& options);
  /// Advances to the end as `Model::run` does. Call it once.
  NamedTensors finish(const RunOptions& options = {});

 protected:
  virtual NamedTensors take_outputs() = 0;
};

/// Runs `layer`, which starts at `progress`. If it takes long, this reports progress and reads
/// `cancel` meanwhile.
void watch_layer(const RunOptions& options, Progress progress, FunctionRef<void()> layer);

/// Fails with `aborted` if the run has been cancelled.
void check_cancel(const RunOptions& options, std::size_t done, std::size_t total);

}  // namespace convkit::detail::model
