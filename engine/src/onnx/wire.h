// Reads and writes the fields of a protobuf message, one after the other.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/function_ref.h"

namespace convkit::detail::onnx {

/// The fields of a TensorProto that say what it is.
enum TensorField : std::uint8_t { kDataType = 2, kTensorName = 8 };

struct Field {
  enum class Wire : std::uint8_t { varint, fixed, bytes };

  std::uint32_t tag = 0;
  Wire wire = Wire::varint;
  /// The value of a varint, or the bits of a fixed-size field.
  std::uint64_t bits = 0;
  std::string_view payload = {};
  /// All of it, from its key on.
  std::string_view whole = {};

  // These are `bad_model` for a field of another wire type.
  [[nodiscard]] std::int64_t integer() const;
  [[nodiscard]] std::string_view bytes() const;
  /// The numbers of a repeated field, packed or not. `width` is 4 or 8 bytes, or 0 for varints.
  void each_number(std::size_t width, FunctionRef<void(std::uint64_t)> visit) const;
};

/// A message that is cut short or malformed is `bad_model`.
void each_field(std::string_view message, FunctionRef<void(const Field&)> visit);
/// The same for the fields with `tag`, which hold messages or text.
void each_message(std::string_view message, std::uint32_t tag,
                  FunctionRef<void(std::string_view)> visit);
/// What the last such field holds, or an empty text.
std::string_view text_in(std::string_view message, std::uint32_t tag);

// These append a field to a message.
void add_bytes(std::string& message, std::uint32_t tag, std::string_view bytes);
void add_integer(std::string& message, std::uint32_t tag, std::int64_t value);
void add_float(std::string& message, std::uint32_t tag, float value);

}  // namespace convkit::detail::onnx
