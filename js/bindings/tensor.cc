// Binds convkit/tensor.h. A JavaScript tensor holds a C++ handle, so handing a result over copies
// no elements.
#include "convkit/tensor.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "autodiff/recording.h"
#include "convkit/elementwise.h"
#include "core/copy.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "core/tensor_state.h"
#include "function.h"

namespace convkit::bindings {
namespace {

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

/// The first `count` elements, for printing. No recording takes that for a read.
Tensor first_elements(const Tensor& tensor, std::int64_t count) {
  return detail::entry("toString", context(), [&](detail::Engine& engine) {
    detail::View view = detail::view_of(tensor);
    for (std::size_t axis = view.rank(); axis-- > 0;) {
      view = view.sliced(axis, 0, std::min(view.shape[axis], count));
      count = detail::ceil_div(count, std::max<std::int64_t>(view.shape[axis], 1));
    }
    return detail::copy_of(
        engine, view, detail::is_float(view.dtype) ? detail::compute_type(view.dtype) : view.dtype);
  });
}

}  // namespace

Tensor tensor_at(Address address) { return address != 0 ? object_at<Tensor>(address) : Tensor(); }

std::optional<std::span<std::byte>> dense_elements(Address address, bool writing) {
  std::optional<std::span<std::byte>> elements;
  const char* name = writing ? "write" : "data";
  guard(name, [&] {
    detail::run_named(name, [&] {
      const Tensor tensor = object_at<Tensor>(address);
      const detail::View& view = detail::view_of(tensor);
      if (!view.is_dense()) return;
      if (writing) {
        detail::writable_view(tensor, "the tensor");
        detail::record_write(tensor, {});
      } else if (const detail::Recording* recording = detail::active_recording()) {
        recording->note_read(tensor);
      }
      const auto bytes = static_cast<std::size_t>(view.size() * detail::element_size(view.dtype));
      elements.emplace(static_cast<std::byte*>(view.data), bytes);
    });
  });
  return elements;
}

void Convert<Tensor>::read(Value value, Name name, Tensor& into) {
  if (kind_of(value) == Kind::absent) return;
  into = *static_cast<Tensor*>(read_handle(value, name, kHandleType<Tensor>));
}

Value Convert<Tensor>::write(const Tensor& tensor) {
  if (!tensor) return {};
  const detail::View& view = detail::view_of(tensor);
  std::array<double, Dims::kCapacity> shape{};
  std::ranges::copy(view.shape, shape.begin());
  return convkit_new_tensor(&kHandleType<Tensor>, new Tensor(tensor), static_cast<int>(view.dtype),
                            shape.data(), static_cast<int>(view.rank()));
}

void Convert<Dims>::read(Value value, Name name, Dims& into) {
  into = {};
  if (kind_of(value) == Kind::number) mismatch(value, name, "an array with a number for each axis");
  read_items(value, name, [&](Value each) {
    if (into.size() == Dims::kCapacity) mismatch(value, name, "an array of at most 8 numbers");
    const double number = kind_of(each) == Kind::number ? read_number(each, name) : NAN;
    if (number != std::floor(number)) mismatch(value, name, "an array of whole numbers");
    into.push_back(from_js<std::int64_t>(each, name));
  });
}

Value Convert<Dims>::write(const Dims& dims) {
  const Value array = new_array({});
  for (const std::int64_t size : dims) append(array, to_js(size));
  return array;
}

CONVKIT_BINDINGS(tensor) {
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
        return zeros(shape, dtype.value_or(DType::float32), context());
      },
      "shape, dtype");

  define_class<Tensor>("Tensor", "the tensor")
      .method(
          "write", [](This t, const Tensor& from) { t.write(from, context()); }, "source")
      .method(
          "addScaled",
          [](This t, const Tensor& other, double scale) { t.add_scaled(other, scale, context()); },
          "other, scale")
      .method(
          "reshape", [](This t, const Shape& shape) { return t.reshape(shape, context()); },
          "shape")
      .method(
          "permute", [](This t, const Dims& axes) { return t.permute(axes); }, "axes")
      .method(
          "slice",
          [](This t, int64_t axis, int64_t start, std::optional<int64_t> stop,
             std::optional<int64_t> step) {
            return t.slice(axis, start, stop.value_or(INT64_MAX), step.value_or(1));
          },
          "axis, start, stop, step")
      .method(
          "cast",
          [](This t, DType dtype, const ElementwiseOptions& options) {
            return cast(t, dtype, options, context());
          },
          "dtype, options")
      .method(
          "head", [](This t, int64_t count) { return first_elements(t, count); }, "count")
      .method("clone", [](This t) { return t.clone(context()); })
      .method("contiguous", [](This t) { return t.contiguous(context()); });
}

}  // namespace convkit::bindings
