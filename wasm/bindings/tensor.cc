// Binds convkit/tensor.h. A JavaScript tensor holds one count of a `TensorState`, so handing a
// result over allocates nothing and cannot fail.
#include "convkit/tensor.h"

#include <emscripten/em_macros.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "autodiff/recording.h"
#include "core/fail.h"
#include "core/tensor_state.h"
#include "function.h"

namespace convkit::wasm {
namespace {

using detail::Access;
using detail::TensorState;

/// Takes over one count of `state`.
Tensor adopt(void* state) {
  Tensor tensor;
  Access::state(tensor) = static_cast<TensorState*>(state);
  return tensor;
}

/// Gives up one count of the state.
void* abandon(Tensor tensor) { return std::exchange(Access::state(tensor), nullptr); }

Tensor share(void* state) {
  Tensor held = adopt(state);
  Tensor copy = held;
  abandon(std::move(held));
  return copy;
}

constexpr HandleType kTensorType = {[](void* state) noexcept { adopt(state); }};

/// An uninitialised tensor for JavaScript to fill with `count` values.
Tensor stage(const char* name, std::int64_t count, const Shape& shape, DType dtype) {
  Tensor staged;
  detail::run_named(name, [&] {
    if (const auto size = detail::element_count(shape); size != count) {
      detail::fail("shape {} has {} elements but the data has {}", {shape, size, count});
    }
    staged = detail::allocate(shape, dtype);
  });
  return staged;
}

}  // namespace

Tensor tensor_from(std::uint32_t pointer) { return share(pointer_from<void>(pointer)); }

/// Where JavaScript may copy the elements from or to in one piece, or null where it may not.
extern "C" EMSCRIPTEN_KEEPALIVE void* dense_address(void* state, bool writing) {
  const Tensor tensor = share(state);
  const detail::View& view = detail::view_of(tensor);
  if (!view.is_dense()) return nullptr;
  if (writing) {
    guard("write", [&] {
      detail::run_named("write", [&] {
        detail::writable_view(tensor, "the tensor");
        detail::record_write(tensor, {});
      });
    });
  } else if (const detail::Recording* recording = detail::active_recording()) {
    guard("data", [&] { detail::run_named("data", [&] { recording->note_read(tensor); }); });
  }
  return view.data;
}

void Convert<Tensor>::read(const Value& value, Name name, Tensor& into) {
  if (kind_of(value) == Kind::absent) return;
  into = share(read_handle(value, name, kTensorType, "a Tensor"));
}

Value Convert<Tensor>::write(const Tensor& tensor) {
  if (!tensor) return {};
  const detail::View& view = detail::view_of(tensor);
  std::array<double, Dims::kCapacity> shape{};
  std::ranges::copy(view.shape, shape.begin());
  return Value::take_ownership(convkit_new_tensor(&kTensorType, abandon(tensor),
                                                  static_cast<int>(view.dtype), shape.data(),
                                                  static_cast<int>(view.rank())));
}

void Convert<Dims>::read(const Value& value, Name name, Dims& into) {
  into = {};
  if (kind_of(value) == Kind::number) mismatch(value, name, "an array with a number for each axis");
  read_items(value, name, [&](const Value& each) {
    if (into.size() == Dims::kCapacity) mismatch(value, name, "an array of at most 8 numbers");
    const double number = kind_of(each) == Kind::number ? read_number(each, name) : NAN;
    if (number != std::floor(number)) mismatch(value, name, "an array of whole numbers");
    into.push_back(from_js<std::int64_t>(each, name));
  });
}

Value Convert<Dims>::write(const Dims& dims) {
  Value array = Value::array();
  for (const std::int64_t size : dims) append(array, to_js(size));
  return array;
}

EMSCRIPTEN_BINDINGS(tensor) {
  using std::int64_t;
  using This = const Tensor&;
  define(
      "stage.tensor",
      [](int64_t count, const Shape& shape, DType dtype) {
        return stage("tensor", count, shape, dtype);
      },
      "count, shape, dtype");
  define(
      "stage.write",
      [](int64_t count, const Shape& shape, DType dtype) {
        return stage("write", count, shape, dtype);
      },
      "count, shape, dtype");
  define(
      "zeros",
      [](const Shape& shape, std::optional<DType> dtype) {
        return dtype ? zeros(shape, *dtype) : zeros(shape);
      },
      "shape, dtype");

  define("Tensor.write", [](This t, const Tensor& from) { t.write(from); }, "the tensor, source");
  define(
      "Tensor.addScaled",
      [](This t, const Tensor& other, double scale) { t.add_scaled(other, scale); },
      "the tensor, other, scale");
  define(
      "Tensor.reshape", [](This t, const Shape& shape) { return t.reshape(shape); },
      "the tensor, shape");
  define(
      "Tensor.permute", [](This t, const Dims& axes) { return t.permute(axes); },
      "the tensor, axes");
  define(
      "Tensor.slice",
      [](This t, int64_t axis, int64_t start, std::optional<int64_t> stop,
         std::optional<int64_t> step) {
        return t.slice(axis, start, stop.value_or(INT64_MAX), step.value_or(1));
      },
      "the tensor, axis, start, stop, step");
  define("Tensor.clone", [](This t) { return t.clone(); }, "the tensor");
  define("Tensor.contiguous", [](This t) { return t.contiguous(); }, "the tensor");
}

}  // namespace convkit::wasm
