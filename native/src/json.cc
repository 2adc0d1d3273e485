// Reads JSON with nlohmann-json's event interface. Its tree is avoided, because destroying a tree
// allocates memory and so could throw.
#include "train/json.h"

#include <nlohmann/json.hpp>

namespace convkit::detail::platform {
namespace {

using Json = nlohmann::json;
using Type = JsonToken::Type;

class Events {
 public:
  Events(int limit, FunctionRef<void(const JsonToken&)> visit) : limit_(limit), visit_(visit) {}

  bool null() { return give(Type::other); }
  bool boolean(bool /*value*/) { return give(Type::other); }
  bool binary(const Json::binary_t& /*value*/) { return give(Type::other); }
  bool number_integer(std::int64_t value) { return give(Type::number, static_cast<double>(value)); }
  bool number_unsigned(std::uint64_t value) {
    return give(Type::number, static_cast<double>(value));
  }
  bool number_float(double value, const std::string& /*text*/) { return give(Type::number, value); }
  bool string(const std::string& text) { return give(Type::text, 0, text); }
  bool key(const std::string& text) { return give(Type::key, 0, text); }
  bool start_object(std::size_t /*size*/) { return give(Type::object) && ++depth_ > 0; }
  bool start_array(std::size_t /*size*/) { return give(Type::array) && ++depth_ > 0; }
  bool end_object() { return --depth_ >= 0; }
  bool end_array() { return --depth_ >= 0; }
  static bool parse_error(std::size_t /*place*/, const std::string& /*token*/,
                          const Json::exception& /*error*/) {
    return false;
  }

 private:
  bool give(Type type, double number = 0, std::string_view text = {}) {
    if (depth_ <= limit_) visit_({type, depth_, number, text});
    return true;
  }

  int limit_;
  int depth_ = 0;
  FunctionRef<void(const JsonToken&)> visit_;
};

}  // namespace

bool read_json(std::string_view text, int depth, FunctionRef<void(const JsonToken&)> visit) {
  Events events(depth, visit);
  // The parser would take a zero byte for the end of the text.
  return text.find('\0') == std::string_view::npos &&
         Json::sax_parse(text.begin(), text.end(), &events);
}

std::string quote_json(std::string_view text) {
  try {
    return Json(std::string(text)).dump();
  } catch (const Json::type_error&) {
    return {};
  }
}

}  // namespace convkit::detail::platform
