#include "core/heartbeat.h"

#include <chrono>

#include "core/platform.h"

namespace convkit::detail {
namespace {

constexpr double kSecondsBetweenBeats = 0.1;

Heartbeat*& innermost() { return platform::call_state().heartbeat; }

}  // namespace

Heartbeat::Heartbeat(FunctionRef<void(double)> listener)
    : listener_(listener), outer_(innermost()), start_(listener ? now() : 0), last_(start_) {
  innermost() = listener ? this : nullptr;
}

Heartbeat::~Heartbeat() { innermost() = outer_; }

Heartbeat* Heartbeat::current() { return innermost(); }

double Heartbeat::now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

bool Heartbeat::is_due() const { return now() >= last_ + kSecondsBetweenBeats; }

void Heartbeat::beat(double job_start, double done, double left) {
  // The jobs that follow this one are not known. They are taken to be as long as those before it,
  // and one more beat.
  const double time = now();
  const double ahead =
      (time - job_start) * left / done + (job_start - start_) + kSecondsBetweenBeats;
  share_ += (1 - share_) * (time - last_) / (time - last_ + ahead);
  const Heartbeat silence;
  listener_(share_);
  last_ = now();
}

}  // namespace convkit::detail
