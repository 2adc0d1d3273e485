// Conversions for the classes that options hold, and the generated ones for all public enums and
// structs.
#pragma once

#include "convert.h"
#include "convkit/model.h"
#include "convkit/options.h"
#include "generated/types.h"

namespace convkit::bindings {

template <>
struct Convert<AxisSize> {
  static void read(Value value, Name name, AxisSize& into);
};

template <>
struct Convert<PerAxis> {
  static void read(Value value, Name name, PerAxis& into);
};

template <>
struct Convert<PaddingSpec> {
  static void read(Value value, Name name, PaddingSpec& into);
};

template <>
struct Convert<WrtSet> {
  static void read(Value value, Name name, WrtSet& into);
};

}  // namespace convkit::bindings
