// Stand-ins for views whose type or strides do not suit a kernel.
#pragma once

#include <optional>

#include "core/engine.h"
#include "core/view.h"

namespace convkit::detail {

/// A row-major array in temporary memory.
class Scratch {
 public:
  Scratch(Engine& engine, DType dtype, const Shape& shape);

  [[nodiscard]] const View& view() const { return view_; }
  template <class T>
  [[nodiscard]] T* as() const {
    return reinterpret_cast<T*>(view_.data);
  }

 private:
  Temporary memory_;
  View view_;
};

/// A view in another shape and type: its own elements where its strides allow that, else a copy.
class StagingBuffer {
 public:
  enum class Use : std::uint8_t { read, write };
  /// What the strides of the new view must be.
  enum class Strides : std::uint8_t { any, adjacent_last };

  StagingBuffer(Engine& engine, Use use, const View& original, DType dtype, const Shape& shape,
                Strides strides);

  [[nodiscard]] const View& view() const { return view_; }
  /// Brings what was written to a copy into the original.
  void commit() const;

 private:
  Engine& engine_;
  View original_;
  std::optional<Scratch> copy_;
  View view_;
};

}  // namespace convkit::detail
