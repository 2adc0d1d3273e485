// A convolution on images: picks an algorithm for each size, and packs the weights for it once.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>

#include "conv/filter_kind.h"
#include "conv/transform.h"
#include "window/chain.h"

namespace convkit::detail {

class WeightBudget;

/// An algorithm, with everything else that its packed weights depend on. It is their cache key.
struct Method {
  /// Where the images' strides, the shapes or the weights call for a variant of the algorithm.
  enum class Variant : std::uint8_t { plain, blocks, rows, planes, in_float64 };

  Algorithm algorithm = Algorithm::automatic;
  Simd simd = Simd::automatic;
  TransformSizes sizes = {};
  /// The size of the packed weights, but for the padding of the direct algorithm's.
  Index bytes = 0;
  Variant variant = Variant::plain;

  bool operator==(const Method&) const = default;
};

class Convolution {
 public:
  /// The filter's memory must stay alive and unchanged. All calls must use the same stride and
  /// dilation, since the packed weights depend on them. Without a `budget`, it keeps every form
  /// that it packs.
  explicit Convolution(const Filter& filter, Algorithm algorithm = Algorithm::automatic,
                       std::shared_ptr<WeightBudget> budget = nullptr);
  Convolution(const Convolution&) = delete;
  Convolution& operator=(const Convolution&) = delete;
  virtual ~Convolution();

  [[nodiscard]] const Filter& filter() const { return filter_; }
  /// Returns what `run` would use, which is never `automatic`. Throws `unsupported` if the
  /// algorithm that was asked for cannot run the call.
  [[nodiscard]] Method choose(const Engine& engine, const Window& window, Index batch) const;
  /// Whether `run` keeps images planar that are. It then takes no epilogue.
  [[nodiscard]] bool keeps_planes(const Engine& engine, const Window& window) const;

  /// `x` and `y` are images, [N, D, H, W, C], of any strides and float type. Adjacent channels are
  /// fastest. Several threads may call it at once if each uses its own engine. It takes no lock
  /// unless it has to pack. `chosen` is what `choose` has returned for this call, if anything.
  void run(Engine& engine, const Window& window, const View& x, const View& y,
           Epilogue epilogue = {}, const Method* chosen = nullptr) const;

  /// Runs this depthwise convolution and then the 1×1 convolution `pointwise`, as a chain where
  /// their algorithms allow it.
  void run_then(Engine& engine, const Window& window, const Convolution& pointwise, const View& x,
                const View& y) const;
  /// Runs one convolution for each link of a chain, with the direct algorithm. Each must satisfy
  /// `is_tileable`.
  static void run_linked(Engine& engine, const Convolution* const* convolutions,
                         std::span<const Link> links, const View& x, const View& y);

  /// Whether it will run only once, so that nothing is worth preparing for later calls.
  bool runs_once = false;
  /// With `automatic`: whether XNNPACK gets each call that it serves.
  bool prefers_xnnpack = false;

 protected:
  /// The filter to pack, of the shape of `filter()`. An override may compute it into `memory`.
  virtual Filter filter_to_pack(Engine& engine, Buffer& memory) const;

 private:
  friend class WeightBudget;
  struct Form;
  struct Release {
    void operator()(Form* form) const;
  };
  /// Keeps a form from being evicted.
  using Lease = std::unique_ptr<Form, Release>;

  [[nodiscard]] FilterKind kind(const Engine& engine) const;
  [[nodiscard]] Method choose_automatically(const Engine& engine, const Window& window,
                                            Index batch) const;
  /// Runs a transform, and then the direct algorithm on the outputs that are in doubt.
  void run_guarded(Engine& engine, const Form& form, const Window& window, const View& x,
                   const View& y, Epilogue epilogue) const;
  [[nodiscard]] Form* find(const Method& method) const;
  Lease lease(Engine& engine, const Method& method, const Window& window) const;
  /// Evicts forms that are not in use until the rest take at most `bytes`. It needs the lock.
  void evict_down_to(Index bytes) const;

  Filter filter_;
  Algorithm algorithm_;
  std::shared_ptr<WeightBudget> budget_;
  /// The filter's `FilterKind` once it has been needed, and -1 before that.
  mutable std::atomic<int> kind_ = -1;
  /// Guards changes to the forms where there is no budget, whose mutex does that otherwise.
  mutable std::mutex mutex_;
  /// A list that only grows, so that it can be read without the lock.
  mutable std::atomic<Form*> forms_ = nullptr;
};

}  // namespace convkit::detail
