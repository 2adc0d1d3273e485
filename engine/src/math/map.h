// Element-wise functions over views, alone or as a chain that passes over memory once.
//
// Like all of this folder, these take views of any strides and type, write into a given result,
// check nothing, and allocate only `Temporary` memory. No result depends on the thread count.
#pragma once

#include <span>

#include "core/view.h"
#include "kernels/element_op.h"
#include "window/filter.h"

namespace convkit::detail {

class Engine;

/// An argument of an element-wise function: a number, or a view that broadcasts to the result.
struct Term {
  Term() = default;
  Term(double value) : number(value) {}
  Term(const View& elements) : view(elements), is_view(true) {}

  View view = {};
  double number = 0;
  bool is_view = false;
};

/// `value = op(value, b, c)`, or with `swapped`, `op(b, value, c)`.
struct Step {
  ElementOp op = ElementOp::identity;
  Term b = {};
  Term c = {};
  bool swapped = false;
};

inline constexpr std::size_t kMaxSteps = 8;

/// Starts from `x`, applies up to `kMaxSteps` steps, and casts into `y`. The views may differ in
/// type. If no view is a float, all numbers are whole and all steps take integers, it computes in
/// int32, or in int64 where a view or a number needs that, and the result wraps around. Otherwise
/// it computes in float32, or in float64 if a view is float64, int32 or int64, and the result
/// saturates. `y` may be the very view that an argument is, but overlaps none otherwise.
void map(Engine& engine, const View& y, const Term& x, std::span<const Step> steps);
/// `y = op(a, b, c)`.
void map(Engine& engine, const View& y, ElementOp op, const Term& a, const Term& b = {},
         const Term& c = {});

/// Applies `steps` to a strip of float32 or float64 in place, from within a task. Each view has
/// that type and adjacent channels, and covers the whole output: it is `[channels]` or
/// `[pixels, channels]`.
void map_strip(const Engine& engine, DType dtype, const Strip& strip,
               std::span<const Step> steps) noexcept;

/// The shape that `a` and `b` broadcast to; `invalid_argument` if there is none.
Shape broadcast_shapes(const Shape& a, const Shape& b);

}  // namespace convkit::detail
