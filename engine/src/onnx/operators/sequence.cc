// ONNX's sequences. A sequence is a list of values while a graph is lowered, so it costs a plan
// nothing.
#include <algorithm>

#include "onnx/operators/definition.h"

namespace convkit::detail::onnx {
namespace {

Value give_sequence(Call& call, Item sequence) {
  if (std::ssize(sequence.sequence()) > kMostIterations) {
    fail(ErrorCode::unsupported, "a sequence may hold {} tensors", {kMostIterations});
  }
  call.give(0, std::move(sequence));
  return {};
}

std::vector<Value> copy_of_sequence(const Call& call) {
  const std::span<const Value> list = call.item(0).sequence();
  call.b.spend(std::ssize(list));
  return {list.begin(), list.end()};
}

/// The position at input `place`, or else `last`, which is also the highest that it may be.
Index position_in(const Call& call, std::size_t place, Index last) {
  const Index length = std::ssize(call.item(0).sequence());
  const std::vector<Index> given = call.integers("position", place);
  const Index position = given.empty() ? last : given[0] + (given[0] < 0 ? length : 0);
  if (position < 0 || position > last) {
    fail("position {} is outside a sequence of {}", {given.empty() ? last : given[0], length});
  }
  return position;
}

Value empty(Call& call) { return give_sequence(call, Item(std::vector<Value>())); }

Value construct(Call& call) { return give_sequence(call, Item(call.values())); }

Value insert(Call& call) {
  const Index length = std::ssize(call.item(0).sequence());
  const Index position = position_in(call, 2, length);
  if (position == length) return give_sequence(call, call.item(0).appended(call[1]));
  std::vector<Value> list = copy_of_sequence(call);
  list.push_back(call[1]);
  std::rotate(list.begin() + position, list.end() - 1, list.end());
  return give_sequence(call, Item(std::move(list)));
}

Value erase(Call& call) {
  std::vector<Value> list = copy_of_sequence(call);
  list.erase(list.begin() + position_in(call, 1, std::ssize(list) - 1));
  return give_sequence(call, Item(std::move(list)));
}

Value at(Call& call) {
  const std::span<const Value> list = call.item(0).sequence();
  return list[static_cast<std::size_t>(position_in(call, 1, std::ssize(list) - 1))];
}

Value length(Call& call) {
  const Index count = std::ssize(call.item(0).sequence());
  return call.b.integer_list({&count, 1}, {});
}

Value split_to_sequence(Call& call) {
  Builder& b = call.b;
  const std::size_t axis = call.axis(0);
  const Index size = call.shape()[axis];
  const std::vector<Index> given = call.integers("split", 1);
  const bool is_list = call[1] && !call.shape(1).empty();
  const Index each = given.empty() ? 1 : given[0];
  if (!is_list && each < 1) fail("split must be at least 1, got {}", {each});
  const Index count = is_list ? std::ssize(given) : ceil_div(size, each);
  if (count > kMostIterations) {
    fail(ErrorCode::unsupported, "a sequence may hold {} tensors", {kMostIterations});
  }
  b.spend(16 * count);
  std::vector<Value> list;
  Index start = 0;
  for (Index i = 0; i < count; ++i) {
    const Index length =
        is_list ? given[static_cast<std::size_t>(i)] : std::min(each, size - start);
    if (length < 0 || length > size - start) break;
    const Value piece = b.slice(call[0], axis, start, length);
    const bool keeps_axis = call[1] || call.integer("keepdims", 1) != 0;
    list.push_back(keeps_axis ? piece : b.reshape(piece, without_axes(piece.shape(), 1U << axis)));
    start += length;
  }
  if (start != size || std::ssize(list) != count) {
    fail("the parts do not add up to axis {} of {}", {axis, call.shape()});
  }
  return give_sequence(call, Item(std::move(list)));
}

Value concat_from_sequence(Call& call) {
  std::vector<Value> list = copy_of_sequence(call);
  if (list.empty()) fail("the sequence is empty");
  if (call.integer("new_axis") != 0) return call.b.stack(list, call.integer("axis"));
  return call.b.concat(list, resolve_axis(call.integer("axis"), list[0].shape().size()));
}

constexpr Behaviour kSequences = Behaviour::sequences;
constexpr InputRule kList = in::sequence("input_sequence");
constexpr InputRule kPosition = in::known("position");

constexpr OperatorDefinition kSequenceOperators[] = {
    {"SequenceEmpty", empty, {}, {attr::element_type("dtype")}, 1, kSequences},
    {"SequenceConstruct", construct, {in::repeated(in::typed("inputs"))}, {}, 1, kSequences},
    {"SequenceInsert",
     insert,
     {kList, in::any("tensor"), in::optional(kPosition)},
     {},
     1,
     kSequences},
    {"SequenceErase", erase, {kList, in::optional(kPosition)}, {}, 1, kSequences},
    {"SequenceAt", at, {kList, kPosition}, {}, 1, kSequences},
    {"SequenceLength", length, {kList}, {}, 1, kSequences},
    {"SplitToSequence",
     split_to_sequence,
     {in::any("input"), in::optional(in::known("split"))},
     {attr::integer("axis"), attr::flag("keepdims")},
     1,
     kSequences},
    {"ConcatFromSequence",
     concat_from_sequence,
     {kList},
     {attr::required(attr::integer("axis")), attr::flag("new_axis")},
     1,
     kSequences},
};

}  // namespace

OperatorTable sequence_operators() { return kSequenceOperators; }

}  // namespace convkit::detail::onnx
