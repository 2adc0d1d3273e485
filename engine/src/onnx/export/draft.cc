#include "onnx/export/draft.h"

namespace convkit::detail::onnx {

Attributes& Attributes::integer(const char* name, Index value) {
  list.push_back({name, Attribute::Type::integer, {value}});
  return *this;
}

// A file holds it as float32, and what runs must be what is saved.
Attributes& Attributes::real(const char* name, double value) {
  list.push_back({name, Attribute::Type::real, {}, {static_cast<float>(value)}});
  return *this;
}

Attributes& Attributes::text(const char* name, std::string_view value) {
  list.push_back({name, Attribute::Type::text, {}, {}, {std::string(value)}});
  return *this;
}

Attributes& Attributes::integers(const char* name, const Dims& values) {
  list.push_back({name, Attribute::Type::integers, {values.begin(), values.end()}});
  return *this;
}

Attributes& Attributes::texts(const char* name, std::span<const char* const> values) {
  list.push_back({name, Attribute::Type::texts, {}, {}, {values.begin(), values.end()}});
  return *this;
}

}  // namespace convkit::detail::onnx
