#include "graph/layout.h"

#include <algorithm>

#include "core/buffer.h"
#include "primitives/conv.h"
#include "primitives/copy.h"
#include "primitives/views.h"

namespace convkit::detail::graph {
namespace {

/// The axes from the slowest to the fastest. Those that do not move, of size 1 or stride 0, lead.
Dims order_of(const Shape& shape, const Dims& strides) {
  const auto pace = [&](Index axis) {
    const auto i = static_cast<std::size_t>(axis);
    return shape[i] <= 1 || strides[i] == 0 ? Graph::kUnlimited : std::abs(strides[i]);
  };
  Dims order = identity_axes(shape.size());
  for (std::size_t i = 1; i < order.size(); ++i) {
    for (std::size_t j = i; j > 0 && pace(order[j - 1]) < pace(order[j]); --j) {
      std::swap(order[j - 1], order[j]);
    }
  }
  return order;
}

/// Without gaps, in that order of the axes.
Dims strides_in(const Shape& shape, const Dims& order) {
  Dims strides = shape;
  Index stride = 1;
  for (std::size_t i = order.size(); i-- > 0;) {
    const auto axis = static_cast<std::size_t>(order[i]);
    strides[axis] = stride;
    stride *= std::max<Index>(shape[axis], 1);
  }
  return strides;
}

/// Row-major, but with the axis `fastest` last, if there is such an axis.
Dims strides_with(const Shape& shape, std::size_t fastest) {
  Dims order;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (i != fastest) order.push_back(static_cast<Index>(i));
  }
  if (fastest < shape.size()) order.push_back(static_cast<Index>(fastest));
  return strides_in(shape, order);
}

class Layouts {
 public:
  explicit Layouts(const Graph& graph)
      : graph_(graph), places_(graph.value_count()), preferred_(graph.value_count(), kNoAxis) {}

  std::vector<Place> decide() {
    const auto& nodes = graph_.nodes();
    for (std::size_t i = nodes.size(); i-- > 0;) pass_preference_back(*nodes[i]);
    for (const Value& input : graph_.inputs()) {
      place_of(input) = {id_of(input), 0, strides_with(input.shape(), kNoAxis)};
    }
    std::vector<const Node*> views;
    for (const auto& node : nodes) {
      if (place(*node)) views.push_back(node.get());
    }
    for (const Value& output : graph_.outputs()) {
      place_of(output).strides = strides_with(output.shape(), kNoAxis);
      write_into_output(output);
    }
    for (std::size_t i = nodes.size(); i-- > 0;) write_into_concat(*nodes[i]);
    // Recomputes the views of each buffer that moved.
    for (const Node* node : views) place(*node);
    return std::move(places_);
  }

 private:
  Place& place_of(const Value& x) { return places_[id_of(x)]; }
  [[nodiscard]] const Dims& strides_of(const Value& x) const {
    return id_of(x) == kNone ? x.strides() : places_[id_of(x)].strides;
  }
  [[nodiscard]] View view(const Value& x) const {
    return {nullptr, x.dtype(), x.shape(), strides_of(x)};
  }

  /// Notes the axis that a convolution or pool further on prefers to be the fastest.
  void pass_preference_back(const Node& node) {
    const Primitive& primitive = *node.primitive;
    const LayoutRule rule = primitive.layout(ViewsOf(node.inputs));
    std::size_t axis = rule.channel_axis;
    std::size_t rank =
        axis == kNoAxis ? node.outputs[0].shape().size() : node.inputs[0].shape().size();
    if (axis == kNoAxis) {
      axis = preferred_[id_of(node.outputs[0])];
      if (axis == kNoAxis || rule.result == LayoutRule::Result::row_major ||
          primitive.as<Reshape>() != nullptr) {
        return;
      }
      if (const auto* permute = primitive.as<Permute>()) {
        axis = static_cast<std::size_t>(permute->order()[axis]);
      }
    }
    for (const Value& input : node.inputs) {
      if (id_of(input) != kNone && input.shape().size() == rank) preferred_[id_of(input)] = axis;
    }
  }

  /// Returns whether the node's result is a view.
  bool place(const Node& node) {
    if (id_of(node.inputs[0]) != kNone) {
      const Place source = place_of(node.inputs[0]);
      Index offset = 0;
      if (const auto seen =
              node.primitive->view(view(node.inputs[0]), node.outputs[0].shape(), offset)) {
        place_of(node.outputs[0]) = {source.owner, source.offset + offset, seen->strides};
        return true;
      }
    }
    for (const Value& output : node.outputs) {
      const Index bytes = std::max<Index>(output.size(), 1) * element_size(output.dtype());
      place_of(output) = {id_of(output), 0, choose_strides(node, output), true,
                          round_up(bytes, kCacheLine)};
    }
    return false;
  }

  [[nodiscard]] Dims choose_strides(const Node& node, const Value& output) const {
    const Shape& shape = output.shape();
    const std::size_t preferred = preferred_[id_of(output)];
    if (node.primitive->as<Reshape>() != nullptr) {
      // It is copied in the shape of its input, which its strides should allow.
      const View target{nullptr, output.dtype(), shape, strides_with(shape, preferred)};
      return target.reshaped(node.inputs[0].shape()) ? target.strides
                                                     : strides_with(shape, kNoAxis);
    }
    const LayoutRule rule = node.primitive->layout(ViewsOf(node.inputs));
    switch (rule.result) {
      case LayoutRule::Result::channels_last:
        return strides_with(shape, rule.channel_axis);
      case LayoutRule::Result::row_major:
        return strides_with(shape, kNoAxis);
      case LayoutRule::Result::as_preferred:
        if (preferred != kNoAxis) return strides_with(shape, preferred);
        break;
      case LayoutRule::Result::like_inputs:
        break;
    }
    return follow_inputs(node, shape, preferred);
  }

  /// The order of the largest input, and among equals, of one that has the preferred order.
  [[nodiscard]] Dims follow_inputs(const Node& node, const Shape& result,
                                   std::size_t preferred) const {
    const Value* leader = nullptr;
    Index best = -1;
    for (const Value& input : node.inputs) {
      if (!input || input.shape().size() != result.size()) continue;
      const Dims& strides = strides_of(input);
      Index merit = 2;
      for (std::size_t i = 0; i < result.size(); ++i)
        merit *= strides[i] == 0 ? 1 : input.shape()[i];
      if (preferred < strides.size() && strides[preferred] == 1) ++merit;
      if (merit > best) {
        best = merit;
        leader = &input;
      }
    }
    if (leader == nullptr) return strides_with(result, preferred);
    // Where the leader has size 1 and the result has not, the leader has no say.
    for (const std::size_t fastest : {preferred, kNoAxis, std::size_t{1}}) {
      const Dims strides = strides_with(result, fastest);
      if (agrees(*leader, strides)) return strides;
    }
    return strides_in(result, order_of(leader->shape(), strides_of(*leader)));
  }

  /// Whether these strides would keep the order of those axes of `x` that move.
  [[nodiscard]] bool agrees(const Value& x, Dims strides) const {
    const Dims& own = strides_of(x);
    for (std::size_t i = 0; i < strides.size(); ++i) {
      if (own[i] == 0) strides[i] = 0;
    }
    return order_of(x.shape(), strides) == order_of(x.shape(), own);
  }

  /// Whether `x` is computed into a block of its own, and could be computed elsewhere.
  [[nodiscard]] bool is_movable(const Value& x) const {
    const Id id = id_of(x);
    return id != kNone && places_[id].computed && places_[id].owner == id && x.size() > 0;
  }

  void write_into_output(const Value& output) {
    const Value& x = graph_.producer(output)->inputs[0];
    if (id_of(x) == kNone) return;
    Value owner = x;
    while (!place_of(owner).computed && graph_.producer(owner) != nullptr) {
      owner = graph_.producer(owner)->inputs[0];
    }
    if (!is_movable(owner)) return;
    const bool whole = place_of(x).offset == 0 && view(x).is_dense() && x.size() == owner.size();
    // A convolution can write NCHW output directly, transposing slab by slab, so it needs no
    // full-size NHWC temporary.
    const bool transposes = graph_.made_by<Conv>(x) != nullptr && graph_.uses(x) == 1;
    if (!whole && !transposes) return;
    if (!whole) place_of(x).strides = place_of(output).strides;
    place_of(owner).owner = id_of(output);
    place_of(output).computed = false;
  }

  void write_into_concat(const Node& node) {
    // Shorter runs are quicker to copy than to write apart.
    constexpr Index kShortestRun = 4;
    const auto* concat = node.primitive->as<Concat>();
    if (concat == nullptr || node.outputs[0].size() == 0) return;
    Place& whole = place_of(node.outputs[0]);
    const std::size_t axis = resolve_axis(concat->axis, whole.strides.size());
    const Index stride = whole.strides[axis];
    Index start = 0;
    bool copies = false;
    for (const Value& piece : node.inputs) {
      const Index length = piece.shape()[axis];
      if (is_movable(piece) && graph_.made_by<Reshape>(piece) == nullptr &&
          length * stride >= kShortestRun && agrees(piece, whole.strides)) {
        place_of(piece) = {whole.owner, whole.offset + start * stride, whole.strides, true};
      } else {
        copies = true;
      }
      start += length;
    }
    whole.computed = copies;
  }

  const Graph& graph_;
  std::vector<Place> places_;
  /// The axis of each value that its readers prefer to be the fastest.
  std::vector<std::size_t> preferred_;
};

}  // namespace

std::vector<Place> lay_out(const Graph& graph) { return Layouts(graph).decide(); }

}  // namespace convkit::detail::graph
