#include "model/steps.h"

#include "core/fail.h"
#include "core/heartbeat.h"

namespace convkit::detail::model {
namespace {

bool is_watched(const RunOptions& options) {
  return options.cancel != nullptr || options.on_progress;
}

void report(const RunOptions& options, const Progress& progress) {
  const CallName suspended(nullptr);
  if (options.on_progress) options.on_progress(progress);
}

}  // namespace

Progress Steps::step(const RunOptions& options) {
  Progress progress;
  watch_layer(options, upcoming(), [&] { progress = advance(false); });
  return progress;
}

NamedTensors Steps::finish(const RunOptions& options) {
  if (!is_watched(options) && !finished()) advance(true);
  while (!finished()) report(options, step(options));
  return take_outputs();
}

void watch_layer(const RunOptions& options, Progress progress, FunctionRef<void()> layer) {
  if (!is_watched(options)) return layer();
  check_cancel(options, progress.done, progress.total);
  const auto listener = [&](double share) {
    progress.partial = share;
    report(options, progress);
    check_cancel(options, progress.done, progress.total);
  };
  const Heartbeat heartbeat(listener);
  layer();
}

void check_cancel(const RunOptions& options, std::size_t done, std::size_t total) {
  if (options.cancel == nullptr || !options.cancel->load()) return;
  const CallName name(*running_call_name() != '\0' ? running_call_name() : "run");
  fail(ErrorCode::aborted, "cancelled after {} of {} layers", {done, total});
}

}  // namespace convkit::detail::model
