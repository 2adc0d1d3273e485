#include "primitives/recurrent.h"

#include "primitives/prepared.h"
#include "primitives/reach.h"

namespace convkit::detail {

/// A layer's weights, which the plans of all input sizes share.
class PackedRecurrent final : public Prepared {
 public:
  PackedRecurrent(Engine& engine, Views inputs)
      : layer(engine, {inputs[Recurrent::kInputWeight], inputs[Recurrent::kStateWeight],
                       inputs.or_none(Recurrent::kBias), inputs.or_none(Recurrent::kPeepholes)}) {}

  RecurrentLayer layer;
};

Types Recurrent::infer(Views inputs) const {
  const View& x = inputs.floating(kInput, "X");
  const Shape& square = inputs.required(kStateWeight, "R").shape;
  if (x.rank() != 3) fail("X must have 3 axes, got {}", {x.shape});
  if (square.size() != 3 || square[2] < 1) {
    fail("R must be [directions, gates * hidden, hidden], got {}", {square});
  }
  const Index directions = options.directions();
  const Index batch = x.shape[1];
  const Index hidden = square[2];
  const Index rows = checked_mul(hidden, 2 * gate_count(options.cell)) / 2;
  const Shape state = {directions, batch, hidden};
  const auto expect = [&](std::size_t place, const char* name, const Shape& shape) {
    if (!inputs.has(place) && place != kInputWeight) return;
    const Shape& given = inputs.matching(place, name, x, "X").shape;
    if (given != shape) fail("{} must be {}, got {}", {name, shape, given});
  };
  expect(kStateWeight, "R", {directions, rows, hidden});
  expect(kInputWeight, "W", {directions, rows, x.shape[2]});
  expect(kBias, "B", {directions, 2 * rows});
  expect(kInitialH, "initial_h", state);
  expect(kInitialC, "initial_c", state);
  expect(kPeepholes, "P", {directions, rows - hidden});
  if (inputs.has(kLengths) &&
      (is_float(inputs[kLengths].dtype) || inputs[kLengths].shape != Shape{batch})) {
    fail("sequence_lens must be {} integers, got {} {}",
         {batch, inputs[kLengths].dtype, inputs[kLengths].shape});
  }
  if (!(options.clip > 0)) fail("clip must be above 0, got {}", {options.clip});
  Types types = {{x.dtype, {x.shape[0], batch, directions, hidden}}, {x.dtype, state}};
  if (options.cell == RecurrentCell::lstm) types.push_back({x.dtype, state});
  return types;
}

void Recurrent::eval(Engine& engine, Views inputs, Views outputs) const {
  const RecurrentViews views = {.x = inputs[kInput],
                                .lengths = inputs.or_none(kLengths),
                                .initial_h = inputs.or_none(kInitialH),
                                .initial_c = inputs.or_none(kInitialC),
                                .y = outputs[0].permuted({0, 2, 1, 3}),
                                .final_h = outputs[1],
                                .final_c = outputs.or_none(2)};
  if (packed) return packed->layer.run(engine, options, views);
  PackedRecurrent(engine, inputs).layer.run(engine, options, views);
}

std::shared_ptr<const Primitive> Recurrent::prepare(PreparedCache& cache, Inputs inputs) const {
  Values weights;
  for (const std::size_t place : {kInputWeight, kStateWeight, kBias, kPeepholes}) {
    weights.push_back(place < inputs.size() ? inputs[place] : Value());
  }
  if (!are_constants(weights)) return nullptr;
  Recurrent prepared = *this;
  prepared.packed =
      std::static_pointer_cast<const PackedRecurrent>(cache.find(*this, weights, {}, [&] {
        return std::make_unique<PackedRecurrent>(cache.engine(), ViewsOf(inputs));
      }));
  return prepared.clone();
}

bool Recurrent::reach(ReachFinder& rows) const {
  if (!rows.first_alone(rows.inputs.size()) || rows.inputs.has(Recurrent::kLengths) ||
      rows.from == 2)
    return false;
  if (rows.from == 0) {
    rows.reach.kind = Reach::Kind::recurrent;
    return options.direction == RecurrentDirection::forward && !options.quantize_state;
  }
  for (const std::size_t state : {Recurrent::kInitialH, Recurrent::kInitialC}) {
    if (rows.inputs.has(state)) rows.axes[state] = 1;
  }
  return !options.quantize_state;
}

}  // namespace convkit::detail
