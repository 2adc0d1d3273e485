// Tensors in an ONNX file, and in the external files that it names.
#include <algorithm>
#include <array>
#include <cstring>

#include "core/copy.h"
#include "core/fail.h"
#include "core/tensor_state.h"
#include "onnx/file.h"
#include "onnx/wire.h"

namespace convkit::detail::onnx {
namespace {

// The other fields of TensorProto.
enum : std::uint8_t {
  kDims = 1,
  kSegment = 3,
  kFloatData = 4,
  kInt32Data = 5,
  kInt64Data = 7,
  kRawData = 9,
  kDoubleData = 10,
  kExternalData = 13,
  kDataLocation = 14,
};

/// In the order of ONNX's numbers.
constexpr std::array kTypeNames = {"undefined",  "float32", "uint8",  "int8",   "uint16",
                                   "int16",      "int32",   "int64",  "string", "bool",
                                   "float16",    "float64", "uint32", "uint64", "complex64",
                                   "complex128", "bfloat16"};

/// No tensor is this large, and sums of such sizes do not overflow.
constexpr Index kTooManyBytes = Index{1} << 56;

/// -1 where the sizes are negative or overflow.
Index stored_bytes(const StoredWeight& weight) {
  Index bytes = element_size(weight.stored);
  for (const Index size : weight.shape) {
    if (size < 0 || size > kTooManyBytes / bytes) return -1;
    bytes *= std::max<Index>(size, 1);
  }
  const Index count = element_count(weight.shape);
  return weight.packed_bits != 0 ? ceil_div(count, Index{8} / weight.packed_bits)
                                 : count * element_size(weight.stored);
}

/// Each byte holds its first element in its lowest bits.
Tensor unpacked(const StoredWeight& weight, std::string_view bytes) {
  Tensor tensor = allocate(weight.shape, weight.stored);
  const unsigned bits = weight.packed_bits;
  const unsigned sign = weight.stored == DType::int8 ? 1U << (bits - 1) : 0;
  std::byte* next = view_of(tensor).data;
  const std::byte* const end = next + tensor.size();
  for (const unsigned char byte : bytes) {
    for (unsigned shift = 0; shift < 8 && next != end; shift += bits) {
      const unsigned field = (byte >> shift) & ((1U << bits) - 1);
      *next++ = static_cast<std::byte>((field ^ sign) - sign);
    }
  }
  return tensor;
}

void set_elements(Engine& engine, StoredWeight& weight, const Source& source) {
  if (weight.packed_bits != 0) {
    weight.tensor = unpacked(weight, source.bytes);
    return;
  }
  weight.tensor = allocate(weight.shape, held_type(weight.stored));
  const View& whole = view_of(weight.tensor);
  constexpr Index kPiece = Index{1} << 20;
  const Index size = element_size(weight.stored);
  for (Index first = 0; first < whole.size(); first += kPiece) {
    const Index count = std::min(kPiece, whole.size() - first);
    const std::string_view part = source.bytes.substr(static_cast<std::size_t>(first * size),
                                                      static_cast<std::size_t>(count * size));
    if (weight.stored == whole.dtype && whole.dtype != DType::boolean) {
      std::memcpy(whole.at(first), part.data(), part.size());
    } else {
      // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the shape gives the length.
      const Tensor stored = from_bytes(engine, part.data(), {count}, weight.stored);
      copy(engine, View::dense(whole.at(first), whole.dtype, {count}), view_of(stored));
    }
    if (source.release != nullptr) source.release(part);
  }
}

/// The elements of a tensor that lists them as numbers, in the form of raw data.
std::string listed_elements(std::string_view message, DType dtype) {
  const auto size = static_cast<std::size_t>(element_size(dtype));
  std::uint32_t tag = dtype == DType::int64 ? kInt64Data : kInt32Data;
  std::size_t width = 0;
  if (dtype == DType::float32 || dtype == DType::float64) {
    tag = dtype == DType::float32 ? kFloatData : kDoubleData;
    width = size;
  }
  std::string bytes;
  each_field(message, [&](const Field& field) {
    if (field.tag != tag) return;
    if (width != 0 && field.wire == Field::Wire::bytes) {
      bytes += field.payload;
      return;
    }
    field.each_number(width, [&](std::uint64_t bits) {
      bytes.append(reinterpret_cast<const char*>(&bits), size);
    });
  });
  return bytes;
}

Index whole_number(std::string_view text) {
  Index value = text.empty() ? -1 : 0;
  for (const char digit : text) {
    value = digit < '0' || digit > '9' || value > kTooManyBytes ? -1 : value * 10 + (digit - '0');
    if (value < 0) break;
  }
  if (value < 0) {
    fail(ErrorCode::bad_model, "'{}' is no offset or length of external data", {printable(text)});
  }
  return value;
}

/// Whether a name could lead out of the model's folder on any system.
bool leads_outside(const std::string& location) {
  const bool odd_character = std::ranges::any_of(
      location, [](unsigned char character) { return character < ' ' || character == '\\'; });
  // A colon is a drive after one letter, and a scheme before a slash. Elsewhere it is part of a
  // name.
  const bool has_drive = location.find(':') <= 1 || location.find(":/") != std::string::npos;
  const std::string parts = "/" + location + "/";
  return odd_character || has_drive || parts.find("//") != std::string::npos ||
         parts.find("/../") != std::string::npos;
}

/// External data has no header of its own, so what a server or Git puts in its place would be read
/// as weights.
void refuse_placeholder_files(const std::string& location, std::string_view contents) {
  const auto refuse = [&](const char* what) {
    fail(ErrorCode::bad_model, "'{}' is not data but {}", {printable(location), what});
  };
  if (contents.starts_with("version https://git-lfs"))
    refuse("a Git LFS pointer; run git lfs pull");
  std::string start(contents.substr(0, 64));
  start.erase(0, start.find_first_not_of(" \t\r\n\xEF\xBB\xBF"));
  for (char& letter : start) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  for (const char* tag : {"<!doctype html", "<html>", "<html ", "<?xml "}) {
    if (start.starts_with(tag)) refuse("an HTML or XML page, such as a server's error page");
  }
}

StoredWeight damaged(const char* pattern, const Args& args) {
  return {.refusal = format(pattern, args), .is_damaged = true};
}

}  // namespace

std::optional<DType> type_of(Index code, std::string& refusal) {
  if (code <= 0) fail(ErrorCode::bad_model, "a tensor has no element type");
  for (std::size_t i = 0; i < kDTypeCount; ++i) {
    if (type_code(static_cast<DType>(i)) == code) return static_cast<DType>(i);
  }
  refusal = code < std::ssize(kTypeNames)
                ? format("the element type {}", {kTypeNames[static_cast<std::size_t>(code)]})
                : format("the element type numbered {}", {code});
  return std::nullopt;
}

std::uint8_t unpack_type_code(Index& code) {
  enum : std::uint8_t { kUint4 = 21, kInt4 = 22, kUint2 = 25, kInt2 = 26 };
  const std::uint8_t bits = code == kUint4 || code == kInt4   ? 4
                            : code == kUint2 || code == kInt2 ? 2
                                                              : 0;
  if (bits != 0) code = type_code(code == kInt4 || code == kInt2 ? DType::int8 : DType::uint8);
  return bits;
}

Index type_code(DType dtype) {
  return std::ranges::find(kTypeNames, std::string_view(to_string(dtype))) - kTypeNames.begin();
}

StoredWeight read_weight(Engine& engine, const Source& source, std::string_view message,
                         std::string_view& name) {
  const std::string_view file = source.bytes;
  StoredWeight weight;
  weight.begin = static_cast<std::size_t>(message.data() - file.data());
  weight.end = weight.begin + message.size();
  std::string_view raw;
  std::string_view floats;
  Index type = 0;
  Index length = -1;
  bool external = false;
  bool too_many_axes = false;
  each_field(message, [&](const Field& field) {
    if (field.tag == kDataType) type = field.integer();
    if (field.tag == kTensorName) name = field.bytes();
    if (field.tag == kRawData) raw = field.bytes();
    if (field.tag == kFloatData) floats = field.payload;
    if (field.tag == kDataLocation) external = field.integer() == 1;
    if (field.tag == kSegment) weight.refusal = "tensors in segments";
    if (field.tag == kDims) {
      field.each_number(0, [&](std::uint64_t size) {
        too_many_axes = weight.shape.size() == Dims::kCapacity;
        if (!too_many_axes) weight.shape.push_back(static_cast<Index>(size));
      });
    }
    if (field.tag == kExternalData) {
      std::string_view key;
      std::string_view value;
      each_field(field.bytes(), [&](const Field& part) {
        if (part.tag <= 2) (part.tag == 1 ? key : value) = part.bytes();
      });
      if (key == "location") weight.location = value;
      if (key == "offset") weight.offset = whole_number(value);
      if (key == "length") length = whole_number(value);
    }
  });
  if (too_many_axes) weight.refusal = "tensors of more than 8 axes";
  weight.packed_bits = unpack_type_code(type);
  const std::optional<DType> dtype = type_of(type, weight.refusal);
  if (!weight.refusal.empty()) return weight;
  weight.stored = *dtype;

  const Index needed = stored_bytes(weight);
  std::string listed;
  if (external) {
    if (leads_outside(weight.location)) {
      return damaged("external data must lie in the model's own folder, but is at '{}'",
                     {printable(weight.location)});
    }
    if (length < 0) length = std::max<Index>(needed, 0);
  } else {
    weight.location.clear();
    // A packed list of floats has the same bytes as raw data.
    if (raw.empty() && weight.stored == DType::float32 && std::ssize(floats) == needed)
      raw = floats;
    if (!raw.empty()) {
      weight.elements_begin = static_cast<std::size_t>(raw.data() - file.data());
      weight.elements_end = weight.elements_begin + raw.size();
    }
    if (raw.empty()) raw = listed = listed_elements(message, weight.stored);
    length = std::ssize(raw);
  }
  if (length != needed) {
    return damaged("tensor '{}' is {} {}, which contradicts its {} bytes of data",
                   {printable(name), weight.stored, weight.shape, length});
  }
  if (!external) set_elements(engine, weight, {raw, listed.empty() ? source.release : nullptr});
  return weight;
}

const std::string* File::missing_data() const {
  for (const StoredWeight& weight : stored_weights) {
    if (!weight.tensor && !weight.location.empty()) return &weight.location;
  }
  return nullptr;
}

void File::attach_data(Engine& engine, const std::string& location, const Source& source) {
  const std::string_view contents = source.bytes;
  const Index size = std::ssize(contents);
  refuse_placeholder_files(location, contents);
  // Tensors may share bytes, but not so often that a small file fills the memory.
  Index allowance = 8 * size + (1 << 20);
  for (StoredWeight& weight : stored_weights) {
    if (weight.tensor || weight.location != location) continue;
    const Index length = stored_bytes(weight);
    allowance -= length;
    if (weight.offset + length > size || allowance < 0) {
      fail(ErrorCode::bad_model,
           "external data '{}' has {} bytes, too few for the model's tensors, one of which ends "
           "at {}",
           {printable(location), size, weight.offset + length});
    }
    set_elements(
        engine, weight,
        {contents.substr(static_cast<std::size_t>(weight.offset), static_cast<std::size_t>(length)),
         source.release});
  }
  bytes += size;
}

}  // namespace convkit::detail::onnx
