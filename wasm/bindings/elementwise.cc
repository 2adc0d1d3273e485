// Binds convkit/elementwise.h.
#include "convkit/elementwise.h"

#include "function.h"

namespace convkit::wasm {

template <>
struct Convert<Operand> {
  static void read(const Value& value, Name name, Operand& into) {
    const Kind kind = kind_of(value);
    if (kind == Kind::number) {
      into = read_number(value, name);
    } else if (kind == Kind::absent || kind == Kind::array || kind == Kind::string) {
      mismatch(value, name, "a Tensor or a number");
    } else {
      into = from_js<Tensor>(value, name);
    }
  }
};

EMSCRIPTEN_BINDINGS(elementwise) {
  define("add", &add, "a, b");
  define("sub", &sub, "a, b");
  define("mul", &mul, "a, b");
  define("div", &div, "a, b");
  define("pow", &pow, "a, b");
  define("minimum", &minimum, "a, b");
  define("maximum", &maximum, "a, b");
  define("matmul", &matmul, "a, b");
  define("abs", &abs, "x");
  define("exp", &exp, "x");
  define("log", &log, "x");
  define("sqrt", &sqrt, "x");
  define("clamp", &clamp, "x, options");
  define("relu", &relu, "x");
  define("leakyRelu", &leaky_relu, "x, options");
  define("elu", &elu, "x, options");
  define("gelu", &gelu, "x, options");
  define("silu", &silu, "x");
  define("sigmoid", &sigmoid, "x");
  define("hardSigmoid", &hard_sigmoid, "x");
  define("hardSwish", &hard_swish, "x");
  define("tanh", &tanh, "x");
}

}  // namespace convkit::wasm
