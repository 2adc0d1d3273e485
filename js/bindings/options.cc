#include "options.h"

#include <array>
#include <span>

namespace convkit::bindings {
namespace {

/// In C++ an empty list asks for the default. From JavaScript it is more likely a mistake.
Dims read_axes(Value value, Name name, const char* expected) {
  if (kind_of(value) != Kind::array) mismatch(value, name, expected);
  const auto values = from_js<Dims>(value, name);
  if (values.empty()) mismatch(value, name, expected);
  return values;
}

}  // namespace

void Convert<AxisSize>::read(Value value, Name name, AxisSize& into) {
  const Kind kind = kind_of(value);
  if (kind == Kind::number) {
    into = from_js<std::int64_t>(value, name);
  } else if (kind == Kind::string) {
    into = read_text(value, name);
  } else {
    mismatch(value, name, "an array with a size or a name for each axis");
  }
}

void Convert<PerAxis>::read(Value value, Name name, PerAxis& into) {
  if (kind_of(value) == Kind::number) {
    into = from_js<std::int64_t>(value, name);
  } else {
    into = read_axes(value, name, "a number, or an array with one for each axis");
  }
}

void Convert<PaddingSpec>::read(Value value, Name name, PaddingSpec& into) {
  constexpr const char* kExpected =
      "a rule such as 'same', a number, or an array with a number or [before, after] for each axis";
  const Kind kind = kind_of(value);
  if (kind == Kind::string) {
    into = from_js<Padding>(value, name);
  } else if (kind == Kind::number) {
    into = from_js<std::int64_t>(value, name);
  } else if (kind != Kind::array || kind_of(item(value, 0)) != Kind::array) {
    into = read_axes(value, name, kExpected);
  } else {
    std::array<PaddingSpec::Pair, Dims::kCapacity> pairs{};
    std::size_t count = 0;
    read_items(value, name, [&](Value each) {
      const Dims pair = kind_of(each) == Kind::array ? from_js<Dims>(each, name) : Dims{};
      if (pair.size() != 2 || count == pairs.size()) mismatch(value, name, kExpected);
      pairs[count++] = {pair[0], pair[1]};
    });
    into = std::span<const PaddingSpec::Pair>(pairs.data(), count);
  }
}

void Convert<WrtSet>::read(Value value, Name name, WrtSet& into) {
  const auto names = from_js<std::vector<Wrt>>(value, name);
  into = std::span(names);
}

}  // namespace convkit::bindings
