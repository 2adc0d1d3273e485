// One run of a model, which its caller advances layer by layer.
#pragma once

#include "graph/network.h"

namespace convkit::detail::graph {

/// It keeps the network and its inputs alive, and may be dropped at any point.
class Run {
 public:
  /// Checks the inputs, and plans if their size is new.
  Run(const Model& model, const NamedTensors& inputs, const Context& context);
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run();

  [[nodiscard]] const Plan& plan() const { return *plan_; }
  [[nodiscard]] std::size_t done() const { return done_; }
  [[nodiscard]] bool finished() const { return done_ == plan_->layers().size(); }

  /// Runs the next layer, or with `to_end`, all that are left.
  Progress advance(bool to_end = false);
  /// Advances to the end as `Model::run` does.
  NamedTensors finish(const RunOptions& options = {});

  /// The layer that ran last, and its operators with "+" between them.
  [[nodiscard]] const Value& last_layer() const;
  [[nodiscard]] std::string last_operators() const;

 private:
  std::shared_ptr<Network> network_;
  Context context_;
  std::shared_ptr<const Plan> plan_;
  Workspace workspace_;
  std::size_t done_ = 0;
};

}  // namespace convkit::detail::graph
