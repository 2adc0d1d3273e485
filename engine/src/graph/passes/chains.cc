// The rule that joins light convolutions into chains, such as a mobile network's expansion,
// depthwise filter and projection.
#include <algorithm>

#include "conv/direct.h"
#include "conv/volumes.h"
#include "core/tensor_state.h"
#include "graph/passes/passes.h"
#include "primitives/conv.h"
#include "primitives/prepared.h"

namespace convkit::detail::graph {
namespace {

/// Each band reads all the weights again, so they must stay in the L2 cache.
constexpr Index kMostWeightBytes = 160 << 10;
/// A band must hold the rows that a window spans.
constexpr Index kLongestSpan = 7;

/// Whether a node is a convolution that can be a link.
bool can_link(const Graph& g, const Node& node) {
  const auto* conv = node.primitive->as<Conv>();
  if (conv == nullptr || node.outputs[0].size() == 0 ||
      !are_constants(Inputs(node.inputs)
                         .first(std::min<std::size_t>(node.inputs.size(), Conv::kPostOps))
                         .subspan(1))) {
    return false;
  }
  // Post-ops become an epilogue if their operands are per channel, or lie as the result does.
  const Shape& shape = node.outputs[0].shape();
  for (std::size_t i = Conv::kPostOps; i < node.inputs.size(); ++i) {
    const Value& operand = node.inputs[i];
    if (!operand || (operand.shape() == shape && g.producer(operand) != nullptr)) continue;
    if (operand.size() != shape[conv->geometry.images.rule().channel_axis]) return false;
  }
  const Window& window = conv->geometry.window;
  Convolution convolution(conv->filter_of(ViewsOf(node.inputs)), conv->spec.algorithm);
  convolution.prefers_xnnpack = conv->spec.prefers_xnnpack;
  convolution.runs_once = true;  // It is only asked, and is no prepared layer.
  const auto is_short = [](const Axis& axis) {
    return axis.span() <= kLongestSpan && axis.stride <= kLongestSpan;
  };
  // A single pixel, as in squeeze-and-excite, has no bands.
  return !window.transposed && window.out_pixels() > 1 &&
         std::ranges::all_of(window.axes, is_short) &&
         !convolution.keeps_planes(g.engine(), window) &&
         is_tileable(g.engine(), convolution.filter(), window) &&
         convolution.choose(g.engine(), window, conv->geometry.images.batch()).algorithm ==
             Algorithm::direct;
}

bool has_halo(const Conv& conv) { return conv.geometry.window.taps() > 1; }

}  // namespace

Value chain_convolutions(Graph& g, const Node& node) {
  const Node* head = node.primitive->as<Conv>() != nullptr ? g.producer(node.inputs[0]) : nullptr;
  if (head == nullptr || g.uses(node.inputs[0]) != 1 || !can_link(g, node)) return {};
  ConvChain chain;
  if (const auto* earlier = head->primitive->as<ConvChain>()) {
    chain = *earlier;
  } else if (can_link(g, *head)) {
    chain.convs.push_back(*head->primitive->as<Conv>());
    chain.firsts[1] = head->inputs.size();
  } else {
    return {};
  }

  // Each thread computes the halo of a later window anew, so a chain has only one, and none along
  // the depth. A layer that widens after it is left to start the next chain.
  const Conv& conv = *node.primitive->as<Conv>();
  const bool is_past_window = std::any_of(chain.convs.begin() + 1, chain.convs.end(), has_halo);
  const bool widens =
      node.outputs[0].size() > node.inputs[0].size() && g.uses(node.outputs[0]) == 1;
  if (chain.convs.size() == kMostLinks || conv.geometry.window.axes[0].kernel > 1 ||
      (is_past_window && (has_halo(conv) || widens)) ||
      conv.spec.layout != chain.convs[0].spec.layout ||
      conv.spec.window.kernel.size() != chain.convs[0].spec.window.kernel.size()) {
    return {};
  }
  std::vector<Value> inputs = head->inputs;
  inputs.emplace_back();
  for (const Value& input : Inputs(node.inputs).subspan(1)) inputs.push_back(input);
  chain.convs.push_back(conv);
  chain.firsts[chain.convs.size()] = inputs.size();
  Index weights = 0;
  for (std::size_t i = 0; i < chain.convs.size(); ++i)
    weights += inputs[chain.firsts[i] + Conv::kWeight].size();
  if (weights * element_size(node.outputs[0].dtype()) > kMostWeightBytes) return {};

  return name_after(g, g.apply(chain, inputs), *head, {&node});
}

}  // namespace convkit::detail::graph
