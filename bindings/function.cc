#include "function.h"

#include <array>
#include <cstring>
#include <exception>
#include <vector>

#include "core/fail.h"

namespace convkit::bindings {
namespace {

struct Definition {
  const char* name;
  void (*function)();
  const char* parameters;
  const ParameterType* const* types;
  Invoker invoker;
};

/// It is filled while the bindings are loaded, and only read afterwards.
constinit std::vector<Definition> definitions;

/// The part after the dot: "reshape" for "Tensor.reshape".
const char* short_name(const char* name) {
  const char* dot = std::strchr(name, '.');
  return dot != nullptr ? dot + 1 : name;
}

/// The C++ arguments of one call.
class Arguments {
 public:
  explicit Arguments(const Definition& definition) : definition_(definition) {}
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;
  ~Arguments() {
    while (count_-- > 0) definition_.types[count_]->destroy(objects_[count_]);
  }

  /// Returns the options whose `out` is given, if there are any.
  Value read(Value values) {
    Value with_out = {};
    while (const ParameterType* type = definition_.types[count_]) {
      void* object = objects_[count_] = storage_[count_].data();
      type->construct(object);
      const int index = count_++;
      const Value value = item(values, index);
      type->read(value, {definition_.parameters, index}, object);
      if (type->gives_out(object)) with_out = value;
    }
    return with_out;
  }

  [[nodiscard]] void* const* objects() const { return objects_.data(); }

 private:
  const Definition& definition_;
  int count_ = 0;
  std::array<void*, kMostParameters> objects_;
  alignas(std::max_align_t)
      std::array<std::array<std::byte, kLargestParameter>, kMostParameters> storage_;
};

}  // namespace

void guard(const char* name, detail::FunctionRef<void()> body) {
  try {
    try {
      body();
    } catch (const Error&) {
      throw;
    } catch (const std::exception&) {
      // `run_named` turns a failed allocation into an `Error` with a message.
      detail::run_named(name, [] { throw; });
    }
  } catch (const Error& error) {
    convkit_fail(to_string(error.code()), error.what());
  } catch (const std::exception& error) {
    convkit_fail(to_string(ErrorCode::internal), error.what());
  } catch (const Pending&) {  // NOLINT(bugprone-empty-catch)
  }
}

void define(const char* name, void (*function)(), const char* parameters,
            const ParameterType* const* types, Invoker invoker) {
  definitions.push_back({name, function, parameters, types, invoker});
}

Value function_names() {
  Value names = {};
  guard("init", [&] {
    names = new_array({});
    for (const Definition& each : definitions) append(names, new_text(each.name));
  });
  return names;
}

Value call(std::uint32_t index, Value values) {
  if (index >= definitions.size()) return {};
  const Definition& definition = definitions[index];
  const char* name = short_name(definition.name);
  Value result = {};
  guard(name, [&] {
    Arguments arguments(definition);
    Value with_out = {};
    detail::run_named(name, [&] { with_out = arguments.read(values); });
    // A call with `out` returns that very object, in place of a new handle.
    result = definition.invoker(definition.function, arguments.objects(), with_out == Value());
    if (with_out != Value()) result = out_of(with_out);
  });
  return result;
}

}  // namespace convkit::bindings
