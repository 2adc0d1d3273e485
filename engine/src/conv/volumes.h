// Convolutions between volumes of few channels, which stay planar: each channel is an image of its
// own, and vectors run along the width. Five channels then fill every lane, and nothing is
// transposed between two such layers.
//
// Depth and height take Winograd's transforms, which need no shuffles there. The taps along the
// width are shifted reads of the transformed rows.
#pragma once

#include <memory>

#include "conv/winograd_plan.h"

namespace convkit::detail {

/// Whether the convolution is faster on planar images than on those with adjacent channels.
bool wants_planes(const Filter& filter, const Window& window);

/// Whether the elements of an image's rows are adjacent float32.
bool is_planar(const View& image);

/// Returns the points that take the fewest products on each axis. A kernel of one tap takes 1.
WinogradPoints points_for_planes(const Window& window);

std::unique_ptr<Convolver> pack_planes(Engine& engine, const Filter& filter, const Window& window,
                                       WinogradPoints points);

}  // namespace convkit::detail
