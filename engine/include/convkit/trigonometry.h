// The trigonometric and hyperbolic functions of float tensors, and their inverses. Angles are in
// radians.
#pragma once

#include "convkit/elementwise.h"

namespace convkit {

/// The sine of each element.
CONVKIT_API Tensor sin(const Tensor& x, const ElementwiseOptions& options = {},
                       Context& context = default_context());
/// The cosine of each element.
CONVKIT_API Tensor cos(const Tensor& x, const ElementwiseOptions& options = {},
                       Context& context = default_context());
/// The tangent of each element.
CONVKIT_API Tensor tan(const Tensor& x, const ElementwiseOptions& options = {},
                       Context& context = default_context());
/// The inverse sine of each element.
CONVKIT_API Tensor asin(const Tensor& x, const ElementwiseOptions& options = {},
                        Context& context = default_context());
/// The inverse cosine of each element.
CONVKIT_API Tensor acos(const Tensor& x, const ElementwiseOptions& options = {},
                        Context& context = default_context());
/// The inverse tangent of each element.
CONVKIT_API Tensor atan(const Tensor& x, const ElementwiseOptions& options = {},
                        Context& context = default_context());
/// The hyperbolic sine of each element.
CONVKIT_API Tensor sinh(const Tensor& x, const ElementwiseOptions& options = {},
                        Context& context = default_context());
/// The hyperbolic cosine of each element.
CONVKIT_API Tensor cosh(const Tensor& x, const ElementwiseOptions& options = {},
                        Context& context = default_context());
/// The inverse hyperbolic sine of each element.
CONVKIT_API Tensor asinh(const Tensor& x, const ElementwiseOptions& options = {},
                         Context& context = default_context());
/// The inverse hyperbolic cosine of each element.
CONVKIT_API Tensor acosh(const Tensor& x, const ElementwiseOptions& options = {},
                         Context& context = default_context());
/// The inverse hyperbolic tangent of each element.
CONVKIT_API Tensor atanh(const Tensor& x, const ElementwiseOptions& options = {},
                         Context& context = default_context());

}  // namespace convkit
