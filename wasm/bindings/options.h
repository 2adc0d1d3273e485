// The option values of convkit/options.h, as JavaScript spells them.
#pragma once

#include "convert.h"
#include "convkit/options.h"

namespace convkit::wasm {

CONVKIT_ENUM(Layout, "channelsLast, channelsFirst");
CONVKIT_ENUM(WeightLayout, ", hwio, oihw, ohwi, hwoi, iohw, ihwo");
CONVKIT_ENUM(Activation, ", relu, relu6");
CONVKIT_ENUM(Algorithm, "auto, direct, winograd, xnnpack");
CONVKIT_ENUM(Padding, "valid, same, sameLower, causal");
CONVKIT_ENUM(Wrt, "input, weight, bias, depthwise, pointwise, kernel");

template <>
struct Convert<PerAxis> {
  static void read(const Value& value, Name name, PerAxis& into);
};

template <>
struct Convert<PaddingSpec> {
  static void read(const Value& value, Name name, PaddingSpec& into);
};

template <>
struct Convert<WrtSet> {
  static void read(const Value& value, Name name, WrtSet& into);
};

}  // namespace convkit::wasm
