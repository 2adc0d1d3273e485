// The general forms of the operators around the convolutions. Each makes a new row-major tensor
// and records its gradient; the public operators and a network's nodes both end here.
#pragma once

#include <optional>

#include "convkit/elementwise.h"
#include "math/map.h"
#include "math/pad.h"
#include "math/reduce.h"
#include "math/resample.h"

namespace convkit::detail {

/// `op(a, b, c)` with broadcasting. The tensors may differ in type. The result is bool for a
/// comparison, and else has the type of the first tensor, the condition of `where` aside.
Tensor mapped(Engine& engine, ElementOp op, const Operand& a, const Operand& b = 0.0,
              const Operand& c = 0.0);

/// `kept` is the result's shape: that of `x`, with size 1 on the axes to reduce.
Tensor reduced(Engine& engine, Reduction reduction, const Tensor& x, const Shape& kept);

/// `before` and `after` have an amount for every axis, and are checked.
Tensor padded(Engine& engine, const Tensor& x, const Dims& before, const Dims& after, PadMode mode,
              double value);

Tensor resampled(Engine& engine, const Resampling& how, const Tensor& x, const Shape& shape);

/// A view of `x` that repeats it to `shape`, to which it broadcasts.
Tensor repeated(const Tensor& x, const Shape& shape);

/// The adjoint of broadcasting and casting: sums `x` down to `shape`. It may return `x` itself,
/// and records nothing.
Tensor summed_to(Engine& engine, const Tensor& x, const Shape& shape, DType dtype);

}  // namespace convkit::detail
