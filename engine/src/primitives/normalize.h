// Batch, group and layer normalisation: `(x - mean) / sqrt(variance + epsilon) * weight + bias`,
// with the statistics taken over different axes. Also local response normalisation.
#pragma once

#include "primitives/builder.h"
#include "primitives/post_ops.h"
#include "window/filter.h"

namespace convkit::detail {

/// Its outputs are the result, and a float64 vector with the means and then the biased variances.
struct Normalize final : PrimitiveOf<Normalize> {
  static constexpr char kName[] = "Normalize";
  /// All inputs but the first are optional. For `Kind::layer`, the weight and the bias broadcast to
  /// `x`; otherwise they are `[C]`. `Kind::batch` alone takes a mean and a variance, which it then
  /// uses in place of those of `x`.
  enum : std::uint8_t { kInput, kWeight, kBias, kMean, kVariance, kPostOps };
  /// The normalisation and the clamp take the other steps of a chain.
  static constexpr std::size_t kMostPostOps = kMaxSteps - 3;
  enum class Kind : std::uint8_t { batch, group, layer };

  static Normalize batch(Layout layout, double epsilon);
  static Normalize group(Layout layout, Index groups, double epsilon);
  /// `axes` are distinct, and from 0 up.
  static Normalize layer(const Dims& axes, double epsilon);

  CONVKIT_PRIMITIVE_RULES;
  bool reach(ReachFinder& rows) const override;
  [[nodiscard]] Saved saved(OperandSet wanted) const override;
  [[nodiscard]] OperandSet in_place() const override { return operand_bit(kInput); }

  /// The permutation that puts the channels, or a layer's `axes`, last.
  [[nodiscard]] Dims order(std::size_t rank) const;

  Kind kind = Kind::batch;
  Layout image_layout = Layout::channels_last;
  Index groups = 0;
  Dims axes;
  double epsilon = 0;
  /// Applied to the result.
  Clamp clamp;
  /// Applied after the clamp, in the same pass. Only `Kind::group` has any.
  PostOps post_ops;
};

/// The running mean and variance after a batch, from the second output of a `Normalize` of `x`.
/// `momentum` is the batch's share.
std::array<Value, 2> running_statistics(Builder& b, const Value& x, const Value& moments,
                                        const Value& mean, const Value& variance, double momentum);

/// `x / (bias + alpha * mean(x²))^beta`, where the mean is over `size` channels around each, the
/// odd one after. The channels are axis 1.
Value local_response_norm(Builder& b, const Value& x, Index size, double alpha, double beta,
                          double bias);

/// Checks that the optional input at `index` has one element for each channel of the first.
void check_by_channel(Views inputs, std::size_t index, const char* name, Layout layout);

}  // namespace convkit::detail
