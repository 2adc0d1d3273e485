// Field numbers are those of onnx.proto.
#include "onnx/export/draft.h"

#include "onnx/wire.h"
#include "onnx/write.h"

namespace convkit::detail::onnx {
namespace {

/// `value` holds the field of the attribute's type.
void add_attribute(std::string& node, const char* name, Attribute::Type type, std::string value) {
  enum : std::uint8_t { kName = 1, kAttribute = 5, kType = 20 };
  add_bytes(value, kName, name);
  add_integer(value, kType, static_cast<Index>(type));
  add_bytes(node, kAttribute, value);
}

}  // namespace

Attributes& Attributes::integer(const char* name, Index value) {
  std::string field;
  add_integer(field, 3, value);
  add_attribute(fields, name, Attribute::Type::integer, std::move(field));
  return *this;
}

Attributes& Attributes::real(const char* name, double value) {
  std::string field;
  add_float(field, 2, static_cast<float>(value));
  add_attribute(fields, name, Attribute::Type::real, std::move(field));
  return *this;
}

Attributes& Attributes::text(const char* name, std::string_view value) {
  std::string field;
  add_bytes(field, 4, value);
  add_attribute(fields, name, Attribute::Type::text, std::move(field));
  return *this;
}

Attributes& Attributes::integers(const char* name, const Dims& values) {
  std::string field;
  for (const Index value : values) add_integer(field, 8, value);
  add_attribute(fields, name, Attribute::Type::integers, std::move(field));
  return *this;
}

Attributes& Attributes::texts(const char* name, std::span<const char* const> values) {
  std::string field;
  for (const char* value : values) add_bytes(field, 9, value);
  add_attribute(fields, name, Attribute::Type::texts, std::move(field));
  return *this;
}

Attributes& Attributes::metadata(std::string_view key, std::string_view value) {
  enum : std::uint8_t { kKey = 1, kValue = 2, kMetadata = 9 };
  std::string entry;
  add_bytes(entry, kKey, key);
  add_bytes(entry, kValue, value);
  add_bytes(fields, kMetadata, entry);
  return *this;
}

}  // namespace convkit::detail::onnx
