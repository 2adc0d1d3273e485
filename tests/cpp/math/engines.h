// Runs the algorithms on views, which need an engine, on every instruction set and thread count.
#pragma once

#include "core/engine.h"
#include "core/tensor_state.h"
#include "support/tensors.h"

namespace convkit::test {

using detail::Engine;
using detail::view_of;
using Integers = std::vector<std::int64_t>;

inline constexpr std::array kIntegerTypes = {DType::uint8,  DType::int8,  DType::int16,
                                             DType::uint16, DType::int32, DType::int64};

inline void on_each_engine(const std::function<void(Engine&)>& body) {
  for (Context& context : contexts()) {
    SCOPED_TRACE(describe(context));
    detail::entry("test", context, body);
  }
}

/// `value` with only the bits that an integer type has.
inline std::int64_t wrapped(std::int64_t value, DType dtype) {
  if (dtype == DType::uint8) return static_cast<std::uint8_t>(value);
  if (dtype == DType::int8) return static_cast<std::int8_t>(value);
  if (dtype == DType::uint16) return static_cast<std::uint16_t>(value);
  if (dtype == DType::int16) return static_cast<std::int16_t>(value);
  return dtype == DType::int32 ? static_cast<std::int32_t>(value) : value;
}

/// Values of an integer type: small ones, and those around each power of two.
inline Integers random_integers(Random& random, std::int64_t count, DType dtype) {
  Integers made;
  while (std::ssize(made) < count) {
    const std::uint64_t power = random.one_in(2) ? 0 : std::uint64_t{1} << random.between(0, 63);
    const std::uint64_t near = power + static_cast<std::uint64_t>(random.between(-9, 9));
    made.push_back(wrapped(static_cast<std::int64_t>(random.one_in(2) ? near : 0 - near), dtype));
  }
  return made;
}

}  // namespace convkit::test
