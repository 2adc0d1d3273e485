// Lets a long computation pause a few times a second, to report progress or to be cancelled.
#pragma once

#include "core/function_ref.h"

namespace convkit::detail {

/// While it lives, each `Engine::parallel` on this thread pauses between tasks when a beat is due.
/// The listener runs on this thread while no task does, so it may throw, and may use the engine.
class Heartbeat {
 public:
  /// `listener` gets an estimate of the share of the work that is done, which rises and stays below
  /// 1. Without a listener, it silences an outer heartbeat, as code that holds a lock must.
  explicit Heartbeat(FunctionRef<void(double)> listener = {});
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;
  ~Heartbeat();

  /// This thread's innermost heartbeat, or null if there is none or it is silent.
  static Heartbeat* current();
  /// Seconds on a steady clock.
  static double now();

  /// Any thread may ask.
  [[nodiscard]] bool is_due() const;
  /// Calls the listener from a job that began at `job_start`, and of whose tasks `done` are done
  /// and `left` are left.
  void beat(double job_start, double done, double left);

 private:
  FunctionRef<void(double)> listener_;
  Heartbeat* outer_;
  double start_;
  double last_;
  double share_ = 0;
};

}  // namespace convkit::detail
