// Runs a model on overlapping patches, and blends their results.
//
// The patches advance slowest along one axis, so only a slab of one patch's thickness is still
// being summed. That slab is a ring: rows are turned into results and reused as soon as no later
// patch can reach them. All the views here have their channels first, and that axis next.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "api/model_state.h"
#include "core/copy.h"
#include "core/tensor_state.h"
#include "math/map.h"
#include "math/staging_buffer.h"

namespace convkit {
namespace detail {
namespace {

constexpr const char* kRunPatches = "runPatches";
constexpr std::size_t kSlabAxis = 2;

/// The patches along one axis. They start `step` apart, but for the last, which ends with the
/// input.
struct PatchAxis {
  Index extent = 0;
  Index size = 0;
  Index step = 0;
  /// How many inputs make one element of the smallest output. Patches start at its multiples.
  Index unit = 1;
  /// The patch that is running.
  Index start = 0;

  /// The part of the input that has outputs. As in a pool, a rest of less than a unit has none.
  [[nodiscard]] Index used() const { return std::max(extent / unit, Index{1}) * unit; }
  /// How much of a patch has outputs, and how much padding comes before that.
  [[nodiscard]] Index covered() const { return std::min(size, used()); }
  [[nodiscard]] Index before() const { return (size - covered()) / 2 / unit * unit; }
  [[nodiscard]] Index last() const { return used() - covered(); }
  [[nodiscard]] Index next() const {
    return start == last() ? used() : std::min(start + step, last());
  }
  [[nodiscard]] std::size_t patches() const {
    return static_cast<std::size_t>(ceil_div(last(), step) + 1);
  }
};

/// An output of the whole run.
struct Blended {
  Tensor result;
  /// The ring. Without `argmax`, one more channel sums the weights.
  Tensor sums;
  /// Of the size of a patch's output.
  Tensor weights;
};

/// MONAI's importance map, whose floor keeps the corners of the input from dividing by nearly 0.
void fill_gaussian(Engine& engine, const View& weights) {
  for (std::size_t axis = kSlabAxis; axis < weights.rank(); ++axis) {
    const Index size = weights.shape[axis];
    const Scratch bell(engine, DType::float64,
                       joined({size}, repeated(weights.rank() - axis - 1, 1)));
    for (Index i = 0; i < size; ++i) {
      const double deviations =
          static_cast<double>(8 * i - 4 * (size - 1)) / static_cast<double>(size);
      bell.as<double>()[i] = -deviations * deviations / 2;
    }
    map(engine, weights, ElementOp::add, weights, bell.view());
  }
  const Step steps[] = {{ElementOp::exp}, {ElementOp::max, 1e-3}};
  map(engine, weights, weights, steps);
}

class PatchRun final : public model::Steps {
 public:
  PatchRun(Engine& engine, Model model, const NamedTensors& inputs, const PatchOptions& options,
           const Context& context)
      : model_(std::move(model)),
        context_(context),
        inputs_(inputs),
        patches_(inputs),
        blend_(options.blend),
        argmax_(options.argmax) {
    const View whole = plan_axes(options);
    for (auto& [name, patch] : patches_) {
      if (!patch || patch.shape().size() != order_.size()) continue;
      Shape shape = permuted(patch.shape(), order_);
      if (part(shape, kSlabAxis) != part(whole.shape, kSlabAxis)) continue;
      for (std::size_t i = kSlabAxis; i < shape.size(); ++i) shape[i] = axes_[i].size;
      patch = allocate(permuted(shape, inverse_axes(order_)), patch.dtype());
    }
    begin_patch(engine);
    settle(engine);
  }

  [[nodiscard]] bool finished() const override { return !run_; }
  [[nodiscard]] Progress upcoming() const override { return overall(run_->upcoming()); }
  Progress advance(bool to_end) override {
    return entry(kRunPatches, context_, [&](Engine& engine) {
      Progress progress;
      do {
        const Progress own = run_->advance(to_end);
        progress = overall(own);
        if (run_->finished()) earlier_layers_ += own.done;
        settle(engine);
      } while (to_end && run_);
      return progress;
    });
  }

 private:
  NamedTensors take_outputs() override {
    NamedTensors results;
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      results[model_.outputs()[i].name] = outputs_[i].result;
    }
    return results;
  }

  [[nodiscard]] Progress overall(const Progress& own) const {
    return {earlier_layers_ + own.done, earlier_layers_ + own.total * patches_left_, own.layer};
  }

  /// Sets `order_` and `axes_`, and returns the input with the most axes in that order.
  View plan_axes(const PatchOptions& options) {
    const TensorInfo* info = nullptr;
    View whole;
    for (const TensorInfo& each : model_.inputs()) {
      const auto found = inputs_.find(each.name);
      if (found == inputs_.end() || !found->second) {
        static_cast<void>(
            state_of(model_).planner->network().checked_inputs(inputs_));  // It words the error.
      } else if (found->second.shape().size() > whole.rank()) {
        info = &each;
        whole = view_of(found->second);
      }
    }
    const std::size_t rank = whole.rank();
    if (rank <= kSlabAxis || whole.size() == 0) {
      fail("it needs an input with a batch, a channel and spatial axes, none of them empty, got {}",
           {whole.shape});
    }
    const bool is_share = options.overlap >= 0 && options.overlap < 1;  // False for a NaN, too.
    if (!is_share) {
      fail("overlap must be at least 0 and below 1, got {}", {options.overlap});
    }
    const Dims& sizes = options.size.values();
    if (!sizes.empty() && !options.size.uniform() && sizes.size() != rank - 2) {
      fail("size is {}, but the input {} has {} spatial axes", {sizes, whole.shape, rank - 2});
    }
    order_ = identity_axes(rank);
    if (options.layout == Layout::channels_last) {
      order_ = joined({0, order_.back()}, part(order_, 1, rank - 1));
    }
    std::size_t thinnest = kSlabAxis;
    double least_share = 2;
    for (std::size_t i = kSlabAxis; i < rank; ++i) {
      const auto own = static_cast<std::size_t>(order_[i]);
      const Index declared = info->shape.size() == rank ? info->shape[own].size : -1;
      if (sizes.empty() && declared < 0) fail("size is required, since the model leaves it open");
      const Index size = sizes.empty() ? declared : sizes[options.size.uniform() ? 0 : i - 2];
      if (size < 1 || size > kMaxExtent) {
        fail("size must be from 1 to {}, got {}", {kMaxExtent, size});
      }
      const auto step = static_cast<Index>(static_cast<double>(size) * (1 - options.overlap));
      const PatchAxis& axis = axes_[i] = {whole.shape[own], size, std::max<Index>(step, 1)};
      patches_left_ *= axis.patches();
      // A slab across the last axis transposes every patch, so it has to halve the memory.
      const double share = static_cast<double>(axis.covered() * (i + 1 == rank ? 2 : 1)) /
                           static_cast<double>(axis.extent);
      if (share < least_share) thinnest = i;
      least_share = std::min(least_share, share);
    }
    for (std::size_t i = thinnest; i > kSlabAxis; --i) {
      std::swap(order_[i], order_[i - 1]);
      std::swap(axes_[i], axes_[i - 1]);
    }
    return whole.permuted(order_);
  }

  void begin_patch(Engine& engine) {
    for (const auto& [name, patch] : patches_) {
      if (!patch || is_same(patch, inputs_[name])) continue;
      View from = view_of(inputs_[name]).permuted(order_);
      View to = view_of(patch).permuted(order_);
      if (outputs_.empty()) fill(engine, to, 0);
      for (std::size_t i = kSlabAxis; i < order_.size(); ++i) {
        const Index count = std::min(axes_[i].size, axes_[i].extent);
        from = from.sliced(i, axes_[i].start, count);
        to = to.sliced(i, axes_[i].before(), count);
      }
      copy(engine, to, from);
    }
    run_ = start_run(model_, patches_, context_);
  }

  /// Moves the patches onto the grid of the outputs, which only the first results tell. Returns
  /// whether the first patch has moved within its padding.
  bool align_to(const NamedTensors& results) {
    bool has_moved = false;
    patches_left_ = 1;
    for (std::size_t i = kSlabAxis; i < order_.size(); ++i) {
      PatchAxis& axis = axes_[i];
      const Index before = axis.before();
      for (const auto& [name, y] : results) {
        if (y.shape().size() != order_.size() || y.size() == 0) continue;
        const Index size = y.shape()[static_cast<std::size_t>(order_[i])];
        if (axis.size % size == 0) axis.unit = std::lcm(axis.unit, axis.size / size);
      }
      axis.step = std::max(axis.step / axis.unit, Index{1}) * axis.unit;
      patches_left_ *= axis.patches();
      has_moved = has_moved || axis.before() != before;
    }
    return has_moved;
  }

  /// Takes the results of a patch that has finished, and begins the next.
  void settle(Engine& engine) {
    while (run_ && run_->finished()) {
      NamedTensors results = run_->finish();
      run_.reset();
      if (outputs_.empty() && align_to(results)) {
        begin_patch(engine);
        continue;
      }
      std::size_t axis = order_.size() - 1;
      while (axis > kSlabAxis && axes_[axis].start == axes_[axis].last()) --axis;
      for (std::size_t i = 0; i < model_.outputs().size(); ++i) {
        const std::string& name = model_.outputs()[i].name;
        const Tensor y = std::move(results[name]);
        if (i == outputs_.size()) outputs_.push_back(new_output(engine, name, y));
        add(engine, outputs_[i], y);
        if (axis == kSlabAxis) close_rows(engine, outputs_[i]);
      }
      axes_[axis].start = axes_[axis].next();
      while (++axis < order_.size()) axes_[axis].start = 0;
      if (--patches_left_ > 0) begin_patch(engine);
    }
  }

  /// A position on an axis of the input, on that axis of an output whose patches have `shape`.
  [[nodiscard]] Index scaled(const Shape& shape, std::size_t axis, Index position) const {
    const Index product = checked_mul(position, shape[axis]);
    if (product % axes_[axis].size == 0) return product / axes_[axis].size;
    fail(
        "a patch of {} gives an output of {}, so the input's position {} falls between two of its "
        "elements; choose another size or overlap, or pad the input",
        {axes_[axis].size, shape[axis], position});
  }

  Blended new_output(Engine& engine, const std::string& name, const Tensor& y) const {
    if (!is_float(y.dtype()) || y.shape().size() != order_.size() || y.size() == 0) {
      fail(
          "output '{}' is {} {}, but only floats with the input's {} axes can be blended; choose "
          "others with loadModel's outputs",
          {model::printable(name), y.dtype(), y.shape(), order_.size()});
    }
    const Shape patch = permuted(y.shape(), order_);
    Shape whole = patch;
    for (std::size_t i = kSlabAxis; i < patch.size(); ++i) {
      const PatchAxis& axis = axes_[i];
      whole[i] = scaled(patch, i, axis.used());
      // A mismatch is reported now, and not many patches later.
      static_cast<void>(scaled(patch, i, std::min(axis.step, axis.last())));
    }
    Shape ring = whole;
    ring[kSlabAxis] = std::min(whole[kSlabAxis], patch[kSlabAxis]);
    ring[1] += argmax_ ? 0 : 1;
    const Shape shape = permuted(whole, inverse_axes(order_));
    const DType labels = patch[1] <= 256 ? DType::uint8 : DType::int32;
    const DType dtype = compute_type(y.dtype());
    Blended output;
    try {
      const CallName unnamed(nullptr);
      output = {argmax_ ? allocate(without_axes(shape, 1U << order_[1]), labels)
                        : allocate(shape, y.dtype()),
                allocate(ring, dtype), allocate(joined({1, 1}, part(patch, kSlabAxis)), dtype)};
    } catch (const Error& error) {
      fail(error.code(), "output '{}' is {} in all: {}; {}",
           {model::printable(name), shape, error.what(),
            argmax_ ? "smaller patches need less" : "argmax keeps only the labels"});
    }
    fill(engine, view_of(output.sums), 0);
    fill(engine, view_of(output.weights), blend_ == Blend::gaussian ? 0 : 1);
    if (blend_ == Blend::gaussian) fill_gaussian(engine, view_of(output.weights));
    return output;
  }

  /// Visits `count` rows from `first` on in at most two pieces, with their distance from `first`.
  static void for_ring_rows(const View& ring, Index first, Index count,
                            FunctionRef<void(const View&, Index)> visit) {
    const Index rows = ring.shape[kSlabAxis];
    const Index head = std::min(count, rows - first % rows);
    visit(ring.sliced(kSlabAxis, first % rows, head), 0);
    if (head < count) visit(ring.sliced(kSlabAxis, 0, count - head), head);
  }

  void add(Engine& engine, const Blended& output, const Tensor& y) const {
    View ring = view_of(output.sums);
    View weights = view_of(output.weights);
    const Index channels = ring.shape[1] - (argmax_ ? 0 : 1);
    const Shape patch = joined({ring.shape[0], channels}, part(weights.shape, kSlabAxis));
    if (y.shape() != permuted(patch, inverse_axes(order_))) {
      fail("an output's shape differs from patch to patch, and is now {}", {y.shape()});
    }
    View values = view_of(y).permuted(order_);
    for (std::size_t i = kSlabAxis; i < patch.size(); ++i) {
      const Index before = scaled(patch, i, axes_[i].before());
      const Index count = scaled(patch, i, axes_[i].covered());
      values = values.sliced(i, before, count);
      weights = weights.sliced(i, before, count);
      if (i != kSlabAxis) ring = ring.sliced(i, scaled(patch, i, axes_[i].start), count);
    }
    const Index first = scaled(patch, kSlabAxis, axes_[kSlabAxis].start);
    for_ring_rows(ring, first, values.shape[kSlabAxis], [&](const View& rows, Index offset) {
      const View factors = weights.sliced(kSlabAxis, offset, rows.shape[kSlabAxis]);
      const View sums = rows.sliced(1, 0, channels);
      map(engine, sums, ElementOp::add_product, sums,
          values.sliced(kSlabAxis, offset, rows.shape[kSlabAxis]), factors);
      if (argmax_) return;
      const View totals = rows.sliced(1, channels, 1);
      map(engine, totals, ElementOp::add, totals, factors);
    });
  }

  /// Turns the rows before the next patch along the slab's axis into results.
  void close_rows(Engine& engine, const Blended& output) const {
    Dims order = order_;
    if (argmax_) {
      // The labels lack the channel axis, which the view adds back.
      for (Index& axis : order) axis = axis == order_[1] ? -1 : axis - (axis > order_[1] ? 1 : 0);
    }
    const View result = view_of(output.result).permuted(order);
    const PatchAxis& axis = axes_[kSlabAxis];
    const Index first = scaled(output.weights.shape(), kSlabAxis, axis.start);
    const Index end = scaled(output.weights.shape(), kSlabAxis, axis.next());
    for_ring_rows(view_of(output.sums), first, end - first, [&](const View& rows, Index offset) {
      const View to = result.sliced(kSlabAxis, first + offset, rows.shape[kSlabAxis]);
      const Index channels = to.shape[1];
      // Dividing all the classes by one weight would not change which is largest.
      if (argmax_) {
        arg_max(engine, to, rows, 1, false);
      } else {
        map(engine, to, ElementOp::div, rows.sliced(1, 0, channels), rows.sliced(1, channels, 1));
      }
      if (axis.start != axis.last()) fill(engine, rows, 0);
    });
  }

  Model model_;
  Context context_;
  NamedTensors inputs_;
  /// What the model is given: a buffer for each input that is cut, and the others themselves.
  NamedTensors patches_;
  Blend blend_;
  bool argmax_;
  /// The model's axes in the order that the views here have.
  Dims order_;
  std::array<PatchAxis, Dims::kCapacity> axes_ = {};
  std::vector<Blended> outputs_;
  std::unique_ptr<model::Steps> run_;
  /// The running patch counts too.
  std::size_t patches_left_ = 1;
  std::size_t earlier_layers_ = 0;
};

}  // namespace

std::unique_ptr<model::Steps> start_patches(const Model& model, const NamedTensors& inputs,
                                            const PatchOptions& options, const Context& context) {
  std::unique_ptr<model::Steps> run;
  entry(kRunPatches, context, [&](Engine& engine) {
    run = std::make_unique<PatchRun>(engine, model, inputs, options, context);
  });
  return run;
}

}  // namespace detail

NamedTensors Model::run_patches(const NamedTensors& inputs, const PatchOptions& options) const {
  return run_patches(inputs, options, detail::state_of(*this).context);
}

NamedTensors Model::run_patches(const NamedTensors& inputs, const PatchOptions& options,
                                Context& context) const {
  NamedTensors outputs;
  detail::run_named(detail::kRunPatches, [&] {
    outputs = detail::start_patches(*this, inputs, options, context)
                  ->finish({.on_progress = options.on_progress, .cancel = options.cancel});
  });
  return outputs;
}

}  // namespace convkit
