// A safetensors file is the length of its header in 8 bytes; the header, a JSON object of
// `name: {dtype, shape, data_offsets}`; and the elements, which those offsets cover exactly.
#include "convkit/safetensors.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <map>

#include "core/copy.h"
#include "core/engine.h"
#include "core/tensor_state.h"
#include "model/network.h"
#include "train/json.h"

namespace convkit {
namespace detail {
namespace {

using model::printable;
using Token = platform::JsonToken;

/// In the order of `DType`.
constexpr std::array<std::string_view, kDTypeCount> kTypeNames = {
    "F32", "F64", "F16", "BF16", "U8", "I32", "I64", "BOOL", "I8", "I16", "U16"};
constexpr std::string_view kOtherTypes =
    " U32 U64 C64 F4 F6_E2M3 F6_E3M2 F8_E4M3 F8_E5M2 F8_E8M0 F8_E4M3FNUZ F8_E5M2FNUZ ";
constexpr std::string_view kMetadata = "__metadata__";
constexpr std::size_t kLengthBytes = 8;
/// The format's own limit.
constexpr std::uint64_t kLongestHeader = 100'000'000;

struct Entry {
  std::string name;
  std::optional<DType> dtype = {};
  std::optional<Shape> shape = {};
  Dims offsets = {};

  [[noreturn]] void refuse(const std::string& what, ErrorCode code = ErrorCode::bad_model) const {
    fail(code, "tensor '{}' {}", {printable(name), what});
  }

  void read_type(const Token& token) {
    const auto found = std::ranges::find(kTypeNames, token.text);
    if (found != kTypeNames.end()) {
      dtype = static_cast<DType>(found - kTypeNames.begin());
      return;
    }
    const std::string type = printable(token.text);
    const bool known = kOtherTypes.find(" " + type + " ") != std::string_view::npos;
    refuse(format("has the dtype '{}', which {}", {type, known ? "convkit lacks" : "is no type"}),
           known ? ErrorCode::unsupported : ErrorCode::bad_model);
  }

  /// A token within the value of `field`. Unknown fields are skipped, as the Python package does.
  void read(std::string_view field, const Token& token) {
    if (field == "dtype") read_type(token);
    const bool is_shape = field == "shape";
    if (!is_shape && field != "data_offsets") return;
    if (token.depth == 2 && token.type == Token::Type::array) {
      (is_shape ? shape.emplace() : offsets) = {};
      return;
    }
    const bool whole = token.type == Token::Type::number && token.number >= 0 &&
                       token.number < 0x1p53 && token.number == std::floor(token.number);
    if (token.depth == 2 || !whole) refuse(format("has a {} that is no list of sizes", {field}));
    Dims& list = is_shape && shape ? *shape : offsets;
    if (is_shape && list.size() == Dims::kCapacity) {
      refuse("has more than 8 axes", ErrorCode::unsupported);
    }
    if (!is_shape && list.size() == 2) refuse("has more than two data_offsets");
    list.push_back(static_cast<Index>(token.number));
  }

  void check(Index available) const {
    if (!dtype || !shape || offsets.size() != 2) refuse("lacks its dtype, shape or data_offsets");
    // Even the strides of an empty tensor must not overflow.
    auto extent = static_cast<double>(element_size(*dtype));
    for (const Index size : *shape) extent *= static_cast<double>(std::max<Index>(size, 1));
    const Index length = offsets[1] - offsets[0];
    if (extent > 0x1p60 || length != element_count(*shape) * element_size(*dtype)) {
      refuse(format("is {} {}, which contradicts its {} bytes of data", {*dtype, *shape, length}));
    }
    if (offsets[1] > available) {
      refuse(format("ends at byte {} of {}: the file is cut short", {offsets[1], available}));
    }
  }
};

/// Each entry is checked against the `available` bytes of data before the next is read.
std::vector<Entry> read_header(std::string_view header, Index available) {
  std::vector<Entry> entries;
  bool is_tensor = false;
  std::string field;
  const auto conclude = [&] {
    if (is_tensor) entries.back().check(available);
  };
  const bool is_json =
      header.starts_with('{') && platform::read_json(header, 3, [&](const Token& token) {
        const bool is_key = token.type == Token::Type::key;
        if (token.depth == 1 && is_key) {
          conclude();
          field.clear();
          is_tensor = token.text != kMetadata;
          if (is_tensor) entries.push_back({std::string(token.text)});
        } else if (token.depth == 2 && is_key) {
          field = token.text;
        } else if (token.depth >= 2 && is_tensor) {
          entries.back().read(field, token);
        }
      });
  if (!is_json) fail(ErrorCode::bad_model, "the header is no JSON object: the file is damaged");
  conclude();
  return entries;
}

void check_coverage(const std::vector<Entry>& entries, Index available) {
  std::map<Index, Index> ends;
  for (const Entry& entry : entries) {
    if (entry.offsets[0] == entry.offsets[1]) continue;
    if (!ends.emplace(entry.offsets[0], entry.offsets[1]).second) entry.refuse("overlaps another");
  }
  Index reached = 0;
  bool joined = true;
  for (const auto& [begin, end] : ends) {
    joined = joined && begin == reached;
    if (joined) reached = end;
  }
  if (joined && reached == available) return;
  fail(ErrorCode::bad_model, "the tensors overlap or leave a gap at byte {} of {} bytes of data",
       {reached, available});
}

/// Splits the header off `file`, which keeps the data.
std::string_view take_header(std::string_view& network) {
  std::uint64_t length = kLongestHeader + 1;
  if (network.size() >= kLengthBytes) std::memcpy(&length, network.data(), kLengthBytes);
  if (length > kLongestHeader) {
    std::string start(network.substr(0, 32));
    for (char& character : start) {
      if (character < ' ' || character > '~') character = '?';
    }
    fail(ErrorCode::bad_model, "this is not a safetensors file: it has {} bytes, and starts '{}'",
         {network.size(), start});
  }
  if (length > network.size() - kLengthBytes) {
    fail(ErrorCode::bad_model, "the header needs {} bytes of a file of {}: it is cut short",
         {length, network.size()});
  }
  const std::string_view header = network.substr(kLengthBytes, static_cast<std::size_t>(length));
  network.remove_prefix(kLengthBytes + header.size());
  return header;
}

/// Visits the widest types first, so that each tensor lies at a multiple of its element's size.
/// Returns the bytes of them all.
Index lay_out(const NamedTensors& tensors,
              FunctionRef<void(const std::string&, const View&, Index, Index)> visit) {
  Index begin = 0;
  for (Index width = 8; width > 0; width /= 2) {
    for (const auto& [name, tensor] : tensors) {
      if (!tensor) fail("'{}' is missing: expected a tensor", {name});
      const View& view = view_of(tensor);
      if (element_size(view.dtype) != width) continue;
      const Index end = checked_add(begin, checked_mul(view.size(), width));
      visit(name, view, begin, end);
      begin = end;
    }
  }
  return begin;
}

}  // namespace
}  // namespace detail

using namespace detail;  // NOLINT(google-build-using-namespace)

std::vector<std::uint8_t> save_tensors(const NamedTensors& tensors, Context& context) {
  return entry("saveTensors", context, [&](Engine& engine) {
    std::string header = "{";
    const Index data_bytes =
        lay_out(tensors, [&](const std::string& name, const View& view, Index begin, Index end) {
          const std::string key = platform::quote_json(name);
          if (key.empty()) fail("a name is not UTF-8");
          if (name == kMetadata) fail("the format reserves the name '{}'", {name});
          header +=
              format(R"({}{}:{"dtype":"{}","shape":{},"data_offsets":[{},{}]})",
                     {header.size() > 1 ? "," : "", key,
                      kTypeNames[static_cast<std::size_t>(view.dtype)], view.shape, begin, end});
        });
    header += '}';
    header.append((kLengthBytes - header.size() % kLengthBytes) % kLengthBytes, ' ');
    const std::uint64_t length = header.size();
    if (length > kLongestHeader) fail("the names pass the format's limit of 100 MB");

    std::vector<std::uint8_t> network;
    const auto total = static_cast<std::uint64_t>(data_bytes) + kLengthBytes + length;
    if (total > network.max_size())
      fail(ErrorCode::out_of_memory, "{} bytes are too many", {total});
    network.resize(static_cast<std::size_t>(total));
    std::memcpy(network.data(), &length, kLengthBytes);
    std::uint8_t* data = std::ranges::copy(header, network.data() + kLengthBytes).out;
    lay_out(tensors, [&](const std::string& /*name*/, const View& view, Index begin, Index end) {
      if (end > begin) copy(engine, View::dense(data + begin, view.dtype, view.shape), view);
    });
    return network;
  });
}

NamedTensors load_tensors(std::span<const std::uint8_t> bytes, Context& context) {
  return entry("loadTensors", context, [&](Engine& engine) {
    std::string_view data(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    const std::string_view header = take_header(data);
    const std::vector<Entry> entries = read_header(header, std::ssize(data));
    check_coverage(entries, std::ssize(data));
    NamedTensors tensors;
    for (const Entry& each : entries) {
      Tensor& tensor = tensors[each.name];
      if (tensor) each.refuse("is listed twice");
      tensor = from_bytes(engine, data.data() + each.offsets[0], *each.shape, *each.dtype);
    }
    return tensors;
  });
}

}  // namespace convkit
