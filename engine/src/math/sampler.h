// What grid sampling and RoiAlign share: an image and its samples, staged for the sampling kernels.
#pragma once

#include "kernels/sampling.h"
#include "math/staging_buffer.h"

namespace convkit::detail {

class Sampler {
 public:
  /// Which of the two views the kernels write.
  enum class Writes : std::uint8_t { samples, image, neither };

  /// Both views are `[batch, channels, spatial…]` of a float type, and neither is empty. An image
  /// that is written starts as zeros.
  Sampler(Engine& engine, Writes writes, const View& image, const View& samples);

  [[nodiscard]] const SamplingKernels& kernels() const { return kernels_; }
  /// The type that the kernels compute in, which coordinates must have too.
  [[nodiscard]] DType dtype() const { return dtype_; }
  /// The samples of one item of the batch.
  [[nodiscard]] Index points() const { return samples_.view().shape[1]; }

  /// A part of the work: a range of the batch's points, or of its channels.
  struct Task {
    Index item;
    Index first_point;
    Index end_point;
    Index first_channel;
    Index channels;
    SampleTaps& taps;
  };
  /// Covers every item, point and channel once. Where the image is written, tasks divide only the
  /// channels, and the items too if each has an image of its own.
  void parallel(double taps_a_point, bool items_share_images,
                FunctionRef<void(const Task&)> run) const;
  /// The operands of `task` from `point` on, reading or writing the image numbered `image`.
  [[nodiscard]] SampleOperands operands(const Task& task, Index image, Index point) const;

  /// Brings what was written into the original view.
  void commit() const;

 private:
  Engine& engine_;
  Writes writes_;
  DType dtype_;
  const SamplingKernels& kernels_;
  /// Both are `[batch, pixels, channels]`.
  StagingBuffer image_;
  StagingBuffer samples_;
  Scratch zeros_;
};

}  // namespace convkit::detail
