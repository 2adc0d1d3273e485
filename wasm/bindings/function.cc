#include "function.h"

#include <emscripten/em_macros.h>

#include <cstring>
#include <exception>
#include <new>
#include <stdexcept>

#include "core/fail.h"

namespace convkit::wasm {
namespace {

/// The part after the dot: "reshape" for "Tensor.reshape".
const char* short_name(const char* name) {
  const char* dot = std::strchr(name, '.');
  return dot != nullptr ? dot + 1 : name;
}

/// The four addresses are those that `convkit_define` gave to JavaScript.
Value call(std::uint32_t name, std::uint32_t invoker, std::uint32_t function,
           std::uint32_t parameters, const Value& arguments) {
  const Call call = {short_name(pointer_from<const char>(name)), pointer_from<void()>(function),
                     pointer_from<const char>(parameters), arguments};
  Value result;
  guard(call.name, [&] { result = pointer_from<Value(const Call&)>(invoker)(call); });
  return result;
}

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

void Call::read(std::initializer_list<Target> targets) const {
  detail::run_named(name, [&] {
    int index = 0;
    for (const Target& each : targets) {
      each.read(item(arguments, index), {parameters, index}, each.object);
      ++index;
    }
  });
}

Value Call::out(int index) const { return item(arguments, index)["out"]; }

extern "C" EMSCRIPTEN_KEEPALIVE void release(const HandleType* type, void* pointer) {
  type->release(pointer);
}

EMSCRIPTEN_BINDINGS(function) { emscripten::function("call", &call); }

}  // namespace convkit::wasm
