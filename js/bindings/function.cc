#include "function.h"

#include <array>
#include <cstring>
#include <exception>

#include "core/fail.h"

namespace convkit::bindings {
namespace {

/// The part after the dot: "write" for "stage.write".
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
    while (count_-- > 0) definition_.types[count_]->destroy(objects_[1 + count_]);
    if (objects_[0] != nullptr) definition_.owner.type->release(objects_[0]);
  }

  /// Returns the options whose `out` is given, if there are any.
  Value read(const void* self, detail::FunctionRef<Value(int)> argument) {
    // A method works on its own copy of the C++ handle, since a callback may dispose of the other.
    if (self != nullptr) objects_[0] = definition_.owner.type->clone(self);
    Value with_out = {};
    while (const ParameterType* type = definition_.types[count_]) {
      void* object = objects_[1 + count_] = storage_[count_].data();
      type->construct(object);
      const int index = count_++;
      if (type->read == nullptr) continue;
      const Value value = argument(index);
      type->read(value, {definition_.parameters, index}, object);
      if (type->gives_out(object)) with_out = value;
    }
    return with_out;
  }

  [[nodiscard]] void* const* objects() const {
    return objects_.data() + (objects_[0] != nullptr ? 0 : 1);
  }

 private:
  const Definition& definition_;
  int count_ = 0;
  /// A method's object, or null, and then the arguments.
  std::array<void*, 1 + kMostParameters> objects_ = {};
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

void* read_self(const char* name, const ClassDefinition& owner, Value value) {
  void* self = nullptr;
  guard(name, [&] {
    detail::run_named(name, [&] { self = read_handle(value, {owner.self}, *owner.type); });
  });
  return self;
}

Value call(const Definition& definition, const void* self,
           detail::FunctionRef<Value(int)> argument) {
  const char* name = short_name(definition.name);
  Value result = {};
  guard(name, [&] {
    Arguments arguments(definition);
    Value with_out = {};
    detail::run_named(name, [&] { with_out = arguments.read(self, argument); });
    // A call with `out` returns that very object, in place of a new handle.
    result = definition.invoker(definition.function, arguments.objects(), with_out == Value());
    if (with_out != Value()) result = out_of(with_out);
  });
  return result;
}

}  // namespace convkit::bindings
