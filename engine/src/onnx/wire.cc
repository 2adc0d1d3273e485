#include "onnx/wire.h"

#include <cstring>
#include <protozero/exception.hpp>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <protozero/varint.hpp>

#include "core/fail.h"

namespace convkit::detail::onnx {
namespace {

[[noreturn]] void fail_damaged() {
  fail(ErrorCode::bad_model, "the file is cut short or damaged, or is not an ONNX model");
}

}  // namespace

std::int64_t Field::integer() const {
  if (wire != Wire::varint) fail_damaged();
  return static_cast<std::int64_t>(bits);
}

std::string_view Field::bytes() const {
  if (wire != Wire::bytes) fail_damaged();
  return payload;
}

void Field::each_number(std::size_t width, FunctionRef<void(std::uint64_t)> visit) const {
  if (wire != Wire::bytes) {
    if ((wire == Wire::varint) != (width == 0)) fail_damaged();
    visit(bits);
    return;
  }
  if (width != 0 && payload.size() % width != 0) fail_damaged();
  const char* end = payload.data() + payload.size();
  for (const char* next = payload.data(); next != end; next += width) {
    std::uint64_t number = 0;
    if (width == 0) {
      number = protozero::decode_varint(&next, end);
    } else {
      std::memcpy(&number, next, width);
    }
    visit(number);
  }
}

void each_field(std::string_view message, FunctionRef<void(const Field&)> visit) {
  try {
    protozero::pbf_reader reader(message.data(), message.size());
    for (std::size_t start = 0; reader.next();) {
      Field field{.tag = reader.tag(), .wire = Field::Wire::fixed};
      switch (reader.wire_type()) {
        case protozero::pbf_wire_type::varint:
          field.wire = Field::Wire::varint;
          field.bits = reader.get_uint64();
          break;
        case protozero::pbf_wire_type::fixed32:
          field.bits = reader.get_fixed32();
          break;
        case protozero::pbf_wire_type::fixed64:
          field.bits = reader.get_fixed64();
          break;
        default: {
          const protozero::data_view view = reader.get_view();
          // With 32-bit pointers, protozero's own check lets lengths of 2 GB or more through.
          if (view.size() > message.size()) fail_damaged();
          field.wire = Field::Wire::bytes;
          field.payload = {view.data(), view.size()};
        }
      }
      const std::size_t end = message.size() - reader.length();
      field.whole = message.substr(start, end - start);
      start = end;
      visit(field);
    }
  } catch (const protozero::exception&) {
    fail_damaged();
  }
}

std::string_view text_in(std::string_view message, std::uint32_t tag) {
  std::string_view text;
  each_field(message, [&](const Field& field) {
    if (field.tag == tag) text = field.bytes();
  });
  return text;
}

void each_message(std::string_view message, std::uint32_t tag,
                  FunctionRef<void(std::string_view)> visit) {
  each_field(message, [&](const Field& field) {
    if (field.tag == tag) visit(field.bytes());
  });
}

void add_bytes(std::string& message, std::uint32_t tag, std::string_view bytes) {
  protozero::pbf_writer(message).add_bytes(tag, bytes.data(), bytes.size());
}

void add_integer(std::string& message, std::uint32_t tag, std::int64_t value) {
  protozero::pbf_writer(message).add_int64(tag, value);
}

void add_float(std::string& message, std::uint32_t tag, float value) {
  protozero::pbf_writer(message).add_float(tag, value);
}

}  // namespace convkit::detail::onnx
