// Networks from ONNX files.
#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "convkit/autodiff.h"
#include "convkit/context.h"
#include "convkit/options.h"
#include "convkit/stream.h"
#include "convkit/tensor.h"

namespace convkit {

/// An input or output of a model, as its file declares it.
struct TensorInfo {
  struct Axis {
    /// -1 for a dynamic axis.
    std::int64_t size = -1;
    /// A dynamic axis's name, or "?" where the file gives none.
    std::string name = {};
  };

  std::string name = {};
  DType dtype = DType::float32;
  std::vector<Axis> shape = {};
  /// False where the file does not even give the rank.
  bool has_shape = false;
};

/// An axis of an input: a size such as `256`, or a name such as `"height"` for a dynamic one.
class AxisSize {
 public:
  AxisSize() = default;
  AxisSize(std::integral auto size) : size_(static_cast<std::int64_t>(size)) {}
  AxisSize(const char* name) : name_(name) {}
  AxisSize(std::string name) : name_(std::move(name)) {}

  /// -1 for a dynamic axis.
  [[nodiscard]] std::int64_t size() const noexcept { return size_; }
  [[nodiscard]] const std::string& name() const noexcept { return name_; }

 private:
  std::int64_t size_ = -1;
  std::string name_;
};

struct LoadOptions {
  /// External data files, under the names that the model uses for them. They are copied. Those that
  /// are not given here are read from beside the model, if it comes from a path or a URL.
  std::map<std::string, std::span<const std::uint8_t>> external_data = {};
  /// Gives the model `parameters` and `buffers`, and runs that `value_and_grad` can record.
  bool trainable = false;
  /// Values of the graph, inner ones too, that become the outputs in place of the file's own. What
  /// they do not need is dropped before it is checked. A model's `values` lists the names.
  std::vector<std::string> outputs = {};
  /// Shapes that replace those that the file declares, by input name. An axis is a size, or a name
  /// for a dynamic one.
  std::map<std::string, std::vector<AxisSize>> input_shapes = {};
  /// With `direct`, no convolution uses Winograd or the FFT, so packed weights stay small. With
  /// `xnnpack`, in a build that has it, each layer that it serves runs on it.
  Algorithm algorithm = Algorithm::automatic;
};

struct SaveOptions {
  /// The type in which the parameters and buffers are stored: float32 or float16. By default each
  /// keeps the file's type, unless that would round its present values; then it is float32.
  std::optional<DType> weights = {};
};

/// Options of `Model::quantize`.
struct QuantizeOptions {
  /// The layers that stay in floats, by the names that a profile gives them.
  std::vector<std::string> keep_float = {};
};

/// A layer is one step of a model's plan: a node of the file and those that were fused into it.
struct Progress {
  /// The number of layers that have finished.
  std::size_t done = 0;
  /// The number of all the layers.
  std::size_t total = 0;
  /// The name of the layer that has just finished, or with `partial`, of the one that is running.
  /// In C++ it is valid during the callback only.
  std::string_view layer = {};
  /// Optional. Inside a long layer, an estimate of the share of it that is done: above 0 and below
  /// 1. After a layer it is 0 in C++, and absent in JavaScript.
  double partial = 0;
};

struct RunOptions {
  /// Called on the caller's thread after each layer, and ten times a second inside a long one. What
  /// it throws ends the run.
  std::function<void(const Progress&)> on_progress = {};
  /// C++ only. Read as often as `on_progress` is called. Once any thread has set it, the run ends
  /// with `aborted`.
  const std::atomic<bool>* cancel = nullptr;
  /// For a trainable model: batch normalisation uses the batch's statistics and updates the running
  /// ones, and dropout drops.
  bool training = false;
  /// Dropout's seed. The default is the number of training runs so far.
  std::optional<std::uint64_t> seed = {};
  /// Tensors to write outputs into, by name, each of the output's shape and type. One may be an
  /// input too, as a recurrent network's state is.
  NamedTensors out = {};
  /// The most bytes of working memory, beyond weights, inputs and outputs. A run that needs more
  /// goes band by band. By default a run does so where it would need more than 512 MB.
  std::optional<std::int64_t> max_memory = {};
};

/// How overlapping patches are averaged. `gaussian` trusts the centre of a patch most, with a
/// standard deviation of an eighth of its size, and `constant` trusts all of it alike.
enum class Blend { gaussian, constant };

struct PatchOptions {
  /// The size of a patch on the spatial axes. The default is the size that the model declares.
  PerAxis size = {};
  /// The share of a patch that the next one repeats: from 0 up to, but not including, 1.
  double overlap = 0.25;
  Blend blend = Blend::gaussian;
  /// Gives the index of the largest channel in place of the channels, whose axis it drops. The type
  /// is uint8, or int32 for more than 256 channels.
  bool argmax = false;
  /// Where the model's inputs and outputs have their channels.
  Layout layout = Layout::channels_first;
  /// As for `run`. It counts the layers of all the patches.
  std::function<void(const Progress&)> on_progress = {};
  /// C++ only. As for `run`.
  const std::atomic<bool>* cancel = nullptr;
};

/// One layer of a `Profile`.
struct LayerProfile {
  /// The name of its first node.
  std::string name = {};
  /// Its operators, as in "Conv+Relu".
  std::string op = {};
  /// The shape of its result.
  Shape shape = {};
  /// The type that it computes in. It is `int8` for each product or pool of 8-bit integers.
  DType dtype = DType::float32;
  /// What ran its convolution or pool. It is `direct` for other layers.
  Algorithm algorithm = Algorithm::direct;
  /// Its time in milliseconds.
  double ms = 0;
  /// The multiplications and additions of its convolutions and matrix products, by their
  /// definition. It is 0 for other layers, and in a run that goes band by band.
  double flops = 0;
};

/// A run with the time of each layer.
struct Profile {
  /// What `run` returns.
  NamedTensors outputs = {};
  /// The layers in the order in which they ran.
  std::vector<LayerProfile> layers = {};
  /// The bytes of memory that the results between the layers share.
  std::int64_t arena_bytes = 0;
};

namespace detail {
struct ModelState;
}

/// A handle: copies share the weights and the plans.
class CONVKIT_API Model {
 public:
  Model() = default;

  [[nodiscard]] const std::vector<TensorInfo>& inputs() const;
  [[nodiscard]] const std::vector<TensorInfo>& outputs() const;
  /// The names of all that the file's nodes compute, any of which `LoadOptions::outputs` may name.
  [[nodiscard]] const std::vector<std::string>& values() const;
  /// The file's `metadata_props`, such as the names of a detector's classes. `save` keeps them.
  [[nodiscard]] const std::map<std::string, std::string>& metadata() const;

  /// Takes and returns tensors in the file's own layout and types; a 16-bit float input may also be
  /// given as float32. The first run at each input size plans the work. It is safe from several
  /// threads at once, and without `context` uses the one that the model was loaded on.
  NamedTensors run(const NamedTensors& inputs, const RunOptions& options = {}) const;
  NamedTensors run(const NamedTensors& inputs, const RunOptions& options, Context& context) const;
  /// Runs as `run` does with `out`, and drops the outputs that `out` does not name. From the second
  /// call at a size on, it allocates nothing, and waits for no lock unless another thread is using
  /// the context. docs/streams.md lists the models for which this does not hold.
  void run_into(const NamedTensors& inputs, const NamedTensors& out,
                const RunOptions& options = {}) const;
  void run_into(const NamedTensors& inputs, const NamedTensors& out, const RunOptions& options,
                Context& context) const;
  /// Runs on overlapping patches and blends the results, as MONAI's sliding-window inference does.
  /// It cuts the input with the most axes, and all others of that spatial size. An input that is
  /// smaller than a patch is padded with zeros. Outputs must be floats with as many axes.
  NamedTensors run_patches(const NamedTensors& inputs, const PatchOptions& options = {}) const;
  NamedTensors run_patches(const NamedTensors& inputs, const PatchOptions& options,
                           Context& context) const;
  /// Starts to run piece by piece. A network that cannot is `unsupported`, with the node that
  /// prevents it.
  [[nodiscard]] Stream stream(const StreamOptions& options) const;
  [[nodiscard]] Stream stream(const StreamOptions& options, Context& context) const;
  /// The bytes of working memory that a whole run on inputs of these shapes takes. Where a shape or
  /// a branch depends on data, it counts the layers before that.
  [[nodiscard]] std::int64_t memory_for(const std::map<std::string, Shape>& shapes) const;
  /// Runs once, and times each layer. The first run at a size also packs weights, so time a later
  /// one.
  [[nodiscard]] Profile profile(const NamedTensors& inputs) const;

  /// The learnable weights and the running statistics, under the file's names: the very tensors
  /// that `run` and `save` read. Both are empty unless the model is trainable.
  [[nodiscard]] const NamedTensors& parameters() const;
  [[nodiscard]] const NamedTensors& buffers() const;
  /// The model's ONNX file, with their present values and with any external data inside it.
  [[nodiscard]] std::vector<std::uint8_t> save(const SaveOptions& options = {}) const;
  /// A new model whose convolutions and dense layers compute in 8 bits, with a scale for each
  /// channel of a weight. The ranges of the activations are learnt from `samples`, which are inputs
  /// as for `run`. Without any, they are found on each run.
  [[nodiscard]] Model quantize(std::span<const NamedTensors> samples = {},
                               const QuantizeOptions& options = {}) const;

 private:
  friend struct detail::Access;
  std::shared_ptr<detail::ModelState> state_;
};

/// Reads an ONNX file's bytes, which it does not keep. A damaged file is `bad_model`, and one with
/// operators, attributes or types that convkit lacks is `unsupported`, with a list of them all.
CONVKIT_API Model load_model(std::span<const std::uint8_t> bytes, const LoadOptions& options = {},
                             Context& context = default_context());

/// Reads the file at `path`, which is UTF-8, and its external data from that file's folder. A file
/// that cannot be read is `load_failed`.
CONVKIT_API Model load_model(const std::string& path, const LoadOptions& options = {},
                             Context& context = default_context());

}  // namespace convkit
