// Tensors: strided arrays of rank 0 to 8, and views of them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <ranges>
#include <span>
#include <type_traits>
#include <vector>

#include "convkit/context.h"
#include "convkit/dims.h"
#include "convkit/export.h"

namespace convkit {

enum class DType {
  float32,
  float64,
  float16,
  bfloat16,
  uint8,
  int32,
  int64,
  boolean,
  int8,
  int16,
  uint16
};

/// The type as JavaScript spells it; `boolean` is "bool".
CONVKIT_API const char* to_string(DType dtype) noexcept;

namespace detail {
struct TensorState;

template <class T>
consteval DType dtype_of() {
  using U = std::remove_cv_t<T>;
  if constexpr (std::is_same_v<U, float>) {
    return DType::float32;
  } else if constexpr (std::is_same_v<U, double>) {
    return DType::float64;
  } else if constexpr (std::is_same_v<U, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_same_v<U, std::uint8_t>) {
    return DType::uint8;
  } else if constexpr (std::is_same_v<U, std::int8_t>) {
    return DType::int8;
  } else if constexpr (std::is_same_v<U, std::int16_t>) {
    return DType::int16;
  } else if constexpr (std::is_same_v<U, std::uint16_t>) {
    return DType::uint16;
  } else {
    static_assert(std::is_integral_v<U> && std::is_signed_v<U> && sizeof(U) >= 4,
                  "elements are float, double, bool, uint8_t, uint16_t, or int8_t to int64_t");
    return sizeof(U) == 4 ? DType::int32 : DType::int64;
  }
}
}  // namespace detail

/// A handle: copies and views share the elements and keep them alive, so `const` protects the
/// handle and not the elements. `Tensor{}` is "no tensor", for an absent bias or `out`.
class CONVKIT_API Tensor {
 public:
  Tensor() noexcept = default;
  Tensor(const Tensor& other) noexcept;
  Tensor(Tensor&& other) noexcept : state_(other.state_) { other.state_ = nullptr; }
  Tensor& operator=(const Tensor& other) noexcept;
  Tensor& operator=(Tensor&& other) noexcept;
  ~Tensor();

  /// Uses the caller's memory, which must outlive every view. Strides count elements, default to
  /// row-major, and may be negative. A const pointer gives a read-only tensor.
  template <class T>
  static Tensor wrap(T* pointer, const Shape& shape, const Dims& strides = {}) {
    return wrap(pointer, detail::dtype_of<T>(), shape, strides);
  }
  static Tensor wrap(void* pointer, DType dtype, const Shape& shape, const Dims& strides = {});
  static Tensor wrap(const void* pointer, DType dtype, const Shape& shape,
                     const Dims& strides = {});

  explicit operator bool() const noexcept { return state_ != nullptr; }
  [[nodiscard]] const Shape& shape() const;
  [[nodiscard]] const Dims& strides() const;
  [[nodiscard]] DType dtype() const;
  /// The number of elements.
  [[nodiscard]] std::int64_t size() const;

  /// The first element, without a copy; `strides()` leads to the others. `T` is the tensor's own
  /// type, or `void` for any type, and is `const` for a read-only tensor.
  template <class T>
  [[nodiscard]] T* data() const {
    if constexpr (std::is_void_v<T>) {
      return address(std::nullopt, !std::is_const_v<T>);
    } else {
      return static_cast<T*>(address(detail::dtype_of<T>(), !std::is_const_v<T>));
    }
  }
  /// A row-major copy, converted as `cast` does.
  template <class T>
  [[nodiscard]] std::vector<T> to_vector(Context& context = default_context()) const {
    std::vector<T> values(static_cast<std::size_t>(size()));
    wrap(values.data(), shape()).write(*this, context);
    return values;
  }

  /// Overwrites the elements from a tensor of the same shape, which may overlap and have any type.
  void write(const Tensor& source, Context& context = default_context()) const;
  /// Overwrites the elements from a row-major array.
  template <std::ranges::contiguous_range Range>
  void write(const Range& values, Context& context = default_context()) const {
    const auto count = static_cast<std::int64_t>(std::ranges::size(values));
    write(wrap(std::ranges::data(values), {count}).reshape(shape(), context), context);
  }
  /// In place, `*this += scale * other`, for float tensors of one shape and type.
  void add_scaled(const Tensor& other, double scale, Context& context = default_context()) const;

  /// A view where the strides allow one, else a copy. One size may be -1.
  [[nodiscard]] Tensor reshape(const Shape& shape, Context& context = default_context()) const;
  /// A view whose axis `i` is this tensor's `axes[i]`. Negative axes count from the end.
  [[nodiscard]] Tensor permute(const Dims& axes) const;
  /// A view, as NumPy's `start:stop:step` with a positive step. `stop` defaults to the end.
  [[nodiscard]] Tensor slice(std::int64_t axis, std::int64_t start, std::int64_t stop = INT64_MAX,
                             std::int64_t step = 1) const;

  [[nodiscard]] Tensor clone(Context& context = default_context()) const;
  /// Always copies. A cast to an integer type truncates and saturates, and NaN gives 0.
  [[nodiscard]] Tensor cast(DType dtype, Context& context = default_context()) const;
  /// Shares the elements if they are row-major without gaps, else copies them.
  [[nodiscard]] Tensor contiguous(Context& context = default_context()) const;

 private:
  friend struct detail::Access;
  [[nodiscard]] void* address(std::optional<DType> dtype, bool writing) const;
  detail::TensorState* state_ = nullptr;
};

CONVKIT_API Tensor zeros(const Shape& shape, DType dtype = DType::float32,
                         Context& context = default_context());

namespace detail {
CONVKIT_API Tensor copy_array(const void* values, std::size_t count, DType from, const Shape& shape,
                              DType to, Context& context);
}

/// Copies a row-major array. Without `dtype` the tensor has the array's own type.
template <std::ranges::contiguous_range Range>
Tensor tensor(const Range& values, const Shape& shape, std::optional<DType> dtype = std::nullopt,
              Context& context = default_context()) {
  constexpr DType kOwn = detail::dtype_of<std::ranges::range_value_t<Range>>();
  return detail::copy_array(std::ranges::data(values), std::ranges::size(values), kOwn, shape,
                            dtype.value_or(kOwn), context);
}

/// Copies a list of numbers, row-major.
inline Tensor tensor(std::initializer_list<double> values, const Shape& shape,
                     DType dtype = DType::float32, Context& context = default_context()) {
  return detail::copy_array(values.begin(), values.size(), DType::float64, shape, dtype, context);
}

}  // namespace convkit
