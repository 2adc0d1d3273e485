#include "graph/layout.h"

#include <algorithm>

#include "core/tensor_state.h"
#include "graph/builder.h"

namespace convkit::detail::graph {
namespace {

/// The axes from the slowest to the fastest. Those that do not move, of size 1 or stride 0, lead.
Dims order_of(const Shape& shape, const Dims& strides) {
  const auto pace = [&](Index axis) {
    const auto i = static_cast<std::size_t>(axis);
    return shape[i] <= 1 || strides[i] == 0 ? Builder::kUnlimited : std::abs(strides[i]);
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
Dims strides_with(const Shape& shape, Id fastest) {
  Dims order;
  for (Id i = 0; i < shape.size(); ++i) {
    if (i != fastest) order.push_back(i);
  }
  if (fastest < shape.size()) order.push_back(fastest);
  return strides_in(shape, order);
}

class Layouts {
 public:
  explicit Layouts(const Program& program)
      : program_(program), places_(program.size()), wanted_(program.size(), kNone) {}

  std::vector<Place> decide() {
    for (Id id = program_.size(); id-- > 0;) pass_wish_back(id);
    for (Id id = 0; id < program_.size(); ++id) place(id);
    for (const Id id : program_.outputs) {
      places_[id].strides = strides_with(program_[id].shape, kNone);
      write_into_output(id);
    }
    for (Id id = program_.size(); id-- > 0;) write_into_concat(id);
    // What has moved takes its views along.
    for (Id id = 0; id < program_.size(); ++id) {
      if (is_view(program_[id].kind) && !places_[id].computed) place(id);
    }
    return std::move(places_);
  }

 private:
  [[nodiscard]] View view(Id id) const {
    return {nullptr, program_[id].dtype, program_[id].shape, places_[id].strides};
  }
  [[nodiscard]] Dims order(Id id) const {
    return order_of(program_[id].shape, places_[id].strides);
  }

  /// Notes the axis that a convolution or pool further on would like to be the fastest.
  void pass_wish_back(Id id) {
    const Value& value = program_[id];
    Id wish = wanted_[id];
    if (value.kind == Kind::conv || value.kind == Kind::pool) {
      wanted_[value.inputs[0]] = static_cast<Id>(value.sliding->image.back());
      wish = static_cast<Id>(value.sliding->image.back());
    }
    if (wish == kNone || value.kind == Kind::reshape || value.kind == Kind::matmul) return;
    if (value.kind == Kind::permute) wish = static_cast<Id>(value.dims[wish]);
    for (const Id operand : value.operands()) {
      if (program_[operand].shape.size() == value.shape.size()) wanted_[operand] = wish;
    }
  }

  void place(Id id) {
    const Value& value = program_[id];
    if (is_view(value.kind)) {
      const Place& source = places_[value.inputs[0]];
      Index offset = 0;
      if (const std::optional<View> seen = view_for(value, view(value.inputs[0]), offset)) {
        places_[id] = {source.owner, source.offset + offset, seen->strides};
        return;
      }
    }
    places_[id] = {id, 0, choose_strides(id), value.kind > Kind::constant};
  }

  [[nodiscard]] Dims choose_strides(Id id) const {
    const Value& value = program_[id];
    const Id wish = wanted_[id];
    switch (value.kind) {
      case Kind::constant:
        return value.tensor.strides();
      case Kind::conv:
      case Kind::pool:
        return strides_with(value.shape, static_cast<Id>(value.sliding->image.back()));
      case Kind::reshape: {
        // It is copied in the shape of its input, which its strides must allow.
        const View wished{nullptr, value.dtype, value.shape, strides_with(value.shape, wish)};
        if (wished.reshaped(program_[value.inputs[0]].shape)) return wished.strides;
        return strides_with(value.shape, kNone);
      }
      case Kind::input:
      case Kind::matmul:
      case Kind::fold:
        return strides_with(value.shape, kNone);
      default:
        // These copy, and so change the order at little cost.
        const bool copies = value.kind == Kind::concat || value.kind == Kind::cast;
        return copies && wish != kNone ? strides_with(value.shape, wish) : follow_operands(id);
    }
  }

  /// The order of the largest operand, and among equals of one that is as wished.
  [[nodiscard]] Dims follow_operands(Id id) const {
    const Value& value = program_[id];
    const Id wish = wanted_[id];
    Id leader = kNone;
    Index best = -1;
    for (const Id operand : value.operands()) {
      const Shape& shape = program_[operand].shape;
      const Dims& strides = places_[operand].strides;
      if (shape.size() != value.shape.size()) continue;
      Index merit = 2;
      for (std::size_t i = 0; i < shape.size(); ++i) merit *= strides[i] == 0 ? 1 : shape[i];
      if (wish < strides.size() && strides[wish] == 1) ++merit;
      if (merit > best) {
        best = merit;
        leader = operand;
      }
    }
    if (leader == kNone) return strides_with(value.shape, wish);
    // Where the leader has size 1 and the value has not, the leader has no say.
    for (const Id fastest : {wish, kNone, Id{1}}) {
      const Dims strides = strides_with(value.shape, fastest);
      if (agrees(leader, strides)) return strides;
    }
    return strides_in(value.shape, order(leader));
  }

  /// Whether these strides would keep the order of the axes of value `id` that move.
  [[nodiscard]] bool agrees(Id id, Dims strides) const {
    for (std::size_t i = 0; i < strides.size(); ++i) {
      if (places_[id].strides[i] == 0) strides[i] = 0;
    }
    return order_of(program_[id].shape, strides) == order(id);
  }

  /// Whether value `id` is computed into a block of its own, and could be computed elsewhere.
  [[nodiscard]] bool is_movable(Id id) const {
    return places_[id].computed && places_[id].owner == id && element_count(program_[id].shape) > 0;
  }

  void write_into_output(Id output) {
    const Id id = program_[output].inputs[0];
    const Value& value = program_[id];
    const Id owner = places_[id].owner;
    if (value.dtype != program_[output].dtype || !is_movable(owner)) return;
    const bool whole = places_[id].offset == 0 && view(id).is_dense() &&
                       element_count(value.shape) == element_count(program_[owner].shape);
    // A convolution turns its result in slabs, which spares a second tensor of that size.
    const bool turns = owner == id && value.kind == Kind::conv && value.uses == 1;
    if (!whole && !turns) return;
    if (!whole) places_[id].strides = places_[output].strides;
    places_[owner].owner = output;
    places_[output].computed = false;
  }

  void write_into_concat(Id id) {
    // Shorter runs are quicker to copy than to write apart.
    constexpr Index kShortestRun = 4;
    const Value& value = program_[id];
    if (value.kind != Kind::concat || element_count(value.shape) == 0) return;
    Place& whole = places_[id];
    const Index stride = whole.strides[value.axis];
    Index start = 0;
    bool copies = false;
    for (const Id piece : value.inputs) {
      const Index length = program_[piece].shape[value.axis];
      if (is_movable(piece) && program_[piece].kind != Kind::reshape &&
          length * stride >= kShortestRun && agrees(piece, whole.strides)) {
        places_[piece] = {whole.owner, whole.offset + start * stride, whole.strides, true};
      } else {
        copies = true;
      }
      start += length;
    }
    whole.computed = copies;
  }

  const Program& program_;
  std::vector<Place> places_;
  std::vector<Id> wanted_;
};

}  // namespace

std::vector<Place> lay_out(const Program& program) { return Layouts(program).decide(); }

}  // namespace convkit::detail::graph
