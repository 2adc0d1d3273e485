// Copies between views: every change of layout or type goes through here.
#pragma once

#include "core/view.h"
#include "kernels/magnitudes.h"

namespace convkit::detail {

class Engine;

/// Copies `from` to `to`, which have one shape and do not overlap, converting as `Tensor::cast`
/// does. The copy is blocked and vectorised, and a large one is split over threads.
void copy(Engine& engine, const View& to, const View& from);
/// Does the same on this thread alone, so that a task may call it.
void copy_here(const Engine& engine, const View& to, const View& from) noexcept;

/// These copy as the two above do, but an integer that does not fit another integer type keeps its
/// low bits, as in C and in ONNX's Cast. Floats still saturate, and bool still means "not zero".
void copy_wrapping(Engine& engine, const View& to, const View& from);
void copy_wrapping_here(const Engine& engine, const View& to, const View& from) noexcept;

/// Sets every element to `value`.
void fill(Engine& engine, const View& to, double value);
void fill_here(const Engine& engine, const View& to, double value) noexcept;

/// `to += scale * from`, for float views of one shape and type that are the same or do not overlap.
void add_scaled(Engine& engine, const View& to, const View& from, double scale);
void add_scaled_here(const Engine& engine, const View& to, const View& from, double scale) noexcept;

/// The smallest and the largest magnitude in a float view. An empty one gives infinity and 0.
Magnitudes magnitudes_of(const Engine& engine, const View& view) noexcept;
Magnitudes merged(const Magnitudes& a, const Magnitudes& b);
/// Whether a float view holds neither a NaN nor an infinity.
bool all_finite(const Engine& engine, const View& view) noexcept;

/// A new row-major tensor of `dtype` with the elements of `from`.
Tensor copy_of(Engine& engine, const View& from, DType dtype);
/// A tensor of a file's row-major elements, which need no alignment. Any byte but 0 is true.
Tensor from_bytes(Engine& engine, const char* bytes, const Shape& shape, DType dtype);

}  // namespace convkit::detail
