#include "window/chain.h"

#include <algorithm>
#include <cstring>

#include "core/copy.h"
#include "window/staging.h"

namespace convkit::detail {
namespace {

/// What a band may take in all of its images, which is most of a small L2 cache. With 128 KB,
/// setting up the bands cost mobile networks 3%.
constexpr Index kBandBytes = 352 << 10;
/// The images between the links, and before them the staged input.
constexpr std::size_t kMostBuffers = kMostLinks;

/// The part of each buffer's image that one thread holds.
using Held = std::array<Tile, kMostBuffers>;

/// Returns the inputs that `outputs` read. They may be none.
Tile inputs_of(const Window& window, Tile outputs) {
  const bool is_empty = product(outputs.count) == 0;
  for (std::size_t i = 1; i < 4; ++i) {
    const Axis& axis = window.axes[i - 1];
    const Index start = outputs.first[i] * axis.stride - axis.before;
    const Index end = start + (outputs.count[i] - 1) * axis.stride + axis.span();
    outputs.first[i] = std::clamp<Index>(start, 0, axis.in);
    outputs.count[i] = is_empty ? 0 : std::clamp(end, outputs.first[i], axis.in) - outputs.first[i];
  }
  return outputs;
}

/// Makes `buffer`, which holds `held`, the place of `wanted`. It moves the rows that both have to
/// the front, and returns the rest of `wanted`.
Tile slide(const View& buffer, Tile& held, const Tile& wanted) {
  const Tile old = std::exchange(held, wanted);
  Tile rest = wanted;
  const Index dropped = wanted.first[2] - old.first[2];
  bool follows = dropped >= 0 && dropped < old.count[2] && wanted.count[0] * wanted.count[1] == 1;
  for (const std::size_t i : {0, 1, 3})
    follows = follows && old.first[i] == wanted.first[i] && old.count[i] == wanted.count[i];
  if (!follows) return rest;
  const Index kept = std::min(old.count[2] - dropped, wanted.count[2]);
  std::memmove(buffer.data, buffer.at(dropped * buffer.strides[2]),
               static_cast<std::size_t>(kept * buffer.strides[2] * element_size(buffer.dtype)));
  rest.first[2] += kept;
  rest.count[2] -= kept;
  return rest;
}

}  // namespace

void run_chain(Engine& engine, std::span<const Link> links, const View& x, const View& y,
               double cycles, Index scratch_bytes, ComputeLink compute) {
  const Extent size = extent_of(y);
  const Index element = element_size(y.dtype);
  // Buffer `i` is the input of link `i`.
  const auto channels_of = [&](std::size_t i) {
    return i == 0 ? x.shape[4] : links[i - 1].channels;
  };
  const std::size_t first_buffer = is_ready(x) ? 1 : 0;
  Index elements = y.size();
  for (std::size_t i = 0; i < links.size(); ++i)
    elements += size[0] * links[i].window.in_pixels() * channels_of(i);
  const int threads = engine.threads_for(cycles);
  const Index count = round_up(ceil_div(elements * element, kBandBytes), threads);
  // A band has at least two rows, so that fewer rows are moved than computed.
  const Tiling bands =
      Tiling::of_about(std::max<Index>(ceil_div(product(size), count), 12), size, {1, 1, 2, 1});

  std::array<Index, kMostBuffers + 1> offsets = {};
  Extent extent = bands.tile();
  for (std::size_t i = links.size(); i-- > first_buffer;) {
    for (std::size_t axis = 1; axis < 4; ++axis)
      extent[axis] = inputs_for(links[i].window.axes[axis - 1], false, extent[axis]);
    offsets[i] = offsets[i + 1] + round_up(product(extent) * channels_of(i) * element, kCacheLine);
  }
  // The buffers are no scratch memory, which a progress listener may use between two tasks.
  const Index thread_bytes = offsets[first_buffer] + round_up(sizeof(Held), kCacheLine);
  const Temporary memory(engine, checked_mul(thread_bytes, threads));
  const auto held_by = [&](std::size_t thread) {
    return memory.data() + static_cast<Index>(thread) * thread_bytes + offsets[first_buffer];
  };
  for (std::size_t i = 0; i < static_cast<std::size_t>(threads); ++i) new (held_by(i)) Held();

  const Index rows = bands.counts()[2];
  const Index columns = bands.counts()[3];
  engine.parallel(bands.count(), threads, scratch_bytes, [&](Index task, std::byte* scratch) {
    std::byte* const own = held_by(engine.thread_of(scratch));
    Held& held = *reinterpret_cast<Held*>(own);
    // Consecutive tasks lie below each other.
    const Index within = task % (rows * columns);
    std::array<Tile, kMostBuffers + 1> missing = {};
    std::array<View, kMostBuffers + 1> images;
    missing[links.size()] = bands[task - within + within % rows * columns + within / rows];
    for (std::size_t i = links.size(); i-- > first_buffer;) {
      const Tile wanted = inputs_of(links[i].window, missing[i + 1]);
      const auto [n, d, h, w] = wanted.count;
      images[i] = View::dense(own - offsets[i], y.dtype, {n, d, h, w, channels_of(i)});
      missing[i] = slide(images[i], held[i], wanted);
    }
    const auto missing_part = [&](std::size_t i) {
      if (i == links.size()) return crop(y, missing[i]);
      return images[i].sliced(2, missing[i].first[2] - held[i].first[2], missing[i].count[2]);
    };
    if (first_buffer == 0) copy_here(engine, missing_part(0), crop(x, missing[0]));
    for (std::size_t i = 0; i < links.size(); ++i) {
      const Tile& tile = missing[i + 1];
      if (product(tile.count) == 0) continue;
      const View part = missing_part(i + 1);
      compute(i, i < first_buffer ? Image(x) : Image(images[i], held[i]), {part, tile}, tile,
              scratch);
      if (!links[i].epilogue) continue;
      const auto& [d, h, w] = links[i].window.axes;
      apply_epilogue_to_tile(links[i].epilogue, part, tile, {size[0], d.out, h.out, w.out},
                             {0, links[i].channels});
    }
  });
}

}  // namespace convkit::detail
