#pragma once

#include "math/recurrent.h"
#include "primitives/primitive.h"

namespace convkit::detail {

class PackedRecurrent;

/// An RNN, GRU or LSTM layer. Its inputs have the shapes that math/recurrent.h gives them, and all
/// from `kBias` on are optional. Its outputs are the states of all steps, as `[steps, batch,
/// directions, hidden]`, then the final hidden state and, for an LSTM, the final cell state.
struct Recurrent final : PrimitiveOf<Recurrent> {
  static constexpr char kName[] = "Recurrent";
  enum : std::uint8_t {
    kInput,
    kInputWeight,
    kStateWeight,
    kBias,
    kLengths,
    kInitialH,
    kInitialC,
    kPeepholes
  };

  explicit Recurrent(const RecurrentOptions& options) : options(options) {}
  CONVKIT_PRIMITIVE_RULES;
  bool reach(ReachFinder& rows) const override;
  [[nodiscard]] Saved saved(OperandSet) const override { return {kAllOperands}; }
  [[nodiscard]] LayoutRule layout(Views) const override { return {LayoutRule::Result::row_major}; }
  [[nodiscard]] std::shared_ptr<const Primitive> prepare(PreparedCache& cache,
                                                         Inputs inputs) const override;

  RecurrentOptions options;
  std::shared_ptr<const PackedRecurrent> packed;
};

}  // namespace convkit::detail
