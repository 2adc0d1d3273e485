// What a `Model` handle points to: the file, and the plans for the input sizes that it has seen.
#pragma once

#include <memory>
#include <mutex>

#include "core/buffer.h"
#include "graph/plan.h"
#include "graph/trace.h"

namespace convkit::detail::graph {

class Trainable;

class Network {
 public:
  /// `file` has all its data. A trial lowering refuses now what would fail on every run.
  Network(const Machine& machine, File file);
  ~Network();

  [[nodiscard]] const File& file() const { return file_; }
  [[nodiscard]] Context& context() { return context_; }
  /// Null unless the file was read as trainable.
  [[nodiscard]] Trainable* trainable() const { return trainable_.get(); }
  /// The name of the node that a value comes from.
  [[nodiscard]] std::string_view name_of(const Value& value) const;

  /// `named` in the file's order. An error names what the model expects.
  [[nodiscard]] std::vector<Tensor> checked_inputs(const NamedTensors& named) const;
  /// The file's inputs as `trace` takes them. Those that decide a shape are copied to constants.
  [[nodiscard]] std::vector<Given> given(Engine& engine, std::span<const Tensor> inputs) const;
  /// The program as it is lowered, before any rule. Only one thread at a time may call this.
  Program lower(const Machine& machine, std::span<const Given> given,
                Index budget = Builder::kUnlimited);

  std::shared_ptr<const Plan> plan_for(const Machine& machine, std::span<const Tensor> inputs);

  /// One arena is kept between runs. A run that finds it taken gets an empty one.
  Buffer take_arena();
  void keep_arena(Buffer arena) noexcept;

 private:
  struct Planned {
    std::vector<Given> given;
    std::shared_ptr<const Plan> plan;
  };

  void try_lowering(const Machine& machine);

  File file_;
  Context context_;
  /// Whether the file leaves any size open, so that a misfit may be the caller's.
  bool dynamic_ = false;
  std::unique_ptr<Trainable> trainable_;

  std::mutex mutex_;  // Guards the rest.
  std::vector<Tensor> fixed_;
  Filters filters_;
  std::vector<Planned> plans_;  // The last used is last.
  Buffer arena_;
};

/// Whether one program serves both.
bool same_givens(Engine& engine, std::span<const Given> a, std::span<const Given> b);

/// Fails with `aborted` if the run has been cancelled.
void check_cancel(const RunOptions& options, std::size_t done, std::size_t total);

/// Fails for an empty handle.
Network& network_of(const Model& model);

/// The two halves of `load_model`, between which the caller attaches the external data that it can
/// find. The first attaches what `options` holds, and the second fails if any is still missing.
File begin_loading(std::span<const std::uint8_t> bytes, const LoadOptions& options,
                   Context& context);
Model finish_loading(File file, Context& context);

}  // namespace convkit::detail::graph
