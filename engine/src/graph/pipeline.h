// A graph that advances along one axis, band by band. Each node keeps only the rows that will be
// read again, and computes none twice. Streams and runs in bounded memory are both made of this.
#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "core/buffer.h"
#include "graph/conditions.h"
#include "primitives/prepared.h"
#include "primitives/reach.h"

namespace convkit::detail::graph {

/// Why a graph cannot advance along an axis. The reason continues a sentence about the node, which
/// is null for the copy into an output.
struct Unsupported {
  /// With `length`, the graph could advance if its total length were known.
  enum class Cause : std::uint8_t { structure, emptiness, length };

  const Origin* origin;
  const char* reason;
  Cause cause = Cause::structure;
};

/// A multiple of the strides and hops of most networks: 2¹⁰ × 3 × 5.
inline constexpr Index kCommonPeriod = 15360;

class Pipeline {
 public:
  struct StageOperand {
    /// The stage that computes it, or `kNone`.
    Id stage = kNone;
    /// The axis along which it is cut, or `kNoAxis`.
    std::size_t axis = kNoAxis;
    Tensor constant = {};
    /// What the primitive is given.
    View view = {};
    bool is_present = true;
    /// Whether `constant` may change between two pieces.
    bool is_condition = false;
  };

  /// A node, or the copy of an input, with the rows of its result.
  struct Stage {
    /// Null for an input.
    std::shared_ptr<const Primitive> primitive;
    const Origin* origin = nullptr;
    Reach reach = {};
    /// The inputs and then the outputs.
    std::vector<StageOperand> operands = {};
    std::size_t inputs = 0;
    std::vector<const View*> views = {};
    std::vector<Id> readers = {};
    /// Its length in the graph, and its rows for each row of the longest input.
    Index length = 0;
    double rate = 1;
    /// True if the node could emit rows past its final length.
    bool may_overrun = false;

    /// Its final length, or `kEndless`, and how many rows are sure to exist.
    Index total = kEndless;
    Index limit = kEndless;
    /// How many rows it has computed, and will have when the present piece is done.
    Index done = 0;
    Index target = 0;

    /// The caller's piece of an input or an output, which starts at row `first_outside`.
    View outside = {};
    Index first_outside = 0;
    bool is_output = false;

    /// The rows from `first` on. The axis is the slowest in memory, so they move as one block.
    View rows = {};
    Index first = 0;
    /// Where row `first` lies: at the start of its own buffer, or of a shared one.
    std::byte* data = nullptr;
    Buffer buffer = {};
    Index row_bytes = 0;
    /// The most rows that it computes at once, and that its own buffer holds at once.
    Index quota = 0;
    Index peak = 0;
    /// The primitive's further outputs, and a recurrent layer's state between two bands.
    Buffer spare = {};

    [[nodiscard]] std::size_t axis() const { return reach.axis; }
  };

  /// The inputs that `graph` reads arrive along `axis`, but for those that `conditions` has a
  /// tensor for. Throws `Unsupported`.
  Pipeline(const Graph& graph, std::size_t axis, Inputs conditions = {});
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  /// Throws `Unsupported` unless `other`, the same network at another length, computes each row as
  /// this one does.
  void check_same_rows(Engine& engine, const Pipeline& other) const;
  /// A distance at which the network repeats itself, even where it rounds a size to a multiple that
  /// none of its strides shows.
  [[nodiscard]] Index long_period() const;
  /// The rows of `stage` that `rows` of the input amount to, which is a whole number of periods.
  [[nodiscard]] Index rows_of(const Stage& stage, Index rows) const;
  /// Packs the weights, and lets mirrored padding at the end be `slack` input rows longer.
  void prepare(Engine& engine, PreparedCache& cache, Index slack = 0);
  /// Chooses the size of the bands, and returns the bytes that they take. Those exceed `max_memory`
  /// if the smallest bands do. Without a bound it weighs memory against speed.
  Index fit(std::optional<Index> max_memory, Index wanted_band = 0);
  /// Allocates those bytes now, and not as the pieces need them.
  void allocate();
  /// The same, with room for pieces that end anywhere, and with every page touched.
  void allocate_for_real_time();
  /// Goes back to the first row. With `is_endless`, the graph's lengths do not hold.
  void reset(bool is_endless);

  /// Works out each stage's `target` for when `rows` of the longest input have arrived.
  void aim(Index rows);
  /// Starts on those targets. The caller has set `outside` on the inputs and outputs.
  void start();
  [[nodiscard]] bool finished() const { return pending_ == 0; }
  /// Goes on to the stage whose turn is next, if there is work left.
  Stage& upcoming();
  /// Computes one band of that stage. Without an engine it only counts.
  void step(Engine* engine);

  Conditions conditions;
  /// Each stage follows those that it reads.
  std::vector<Stage> stages;
  /// The stage of each of the graph's inputs and outputs; `kNone` for an input that it never reads.
  std::vector<Id> inputs;
  std::vector<Id> outputs;
  /// The length of the longest input.
  Index length = 0;
  /// The fewest input rows that make a whole number of rows in every stage, or 0 above 65,536.
  Index period = 1;
  /// How many steps the graph's own length takes, once `fit` has been called.
  std::size_t steps = 0;

 private:
  /// A buffer that the stages take turns to compute their bands in.
  struct Shared {
    Buffer buffer = {};
    Stage* holder = nullptr;
    Index peak_bytes = 0;
  };

  Stage& add_stage(const Value& value, const Dims& strides, Reach reach);
  void add_node(const Node& node, const Graph& graph, const Dims& strides,
                const std::vector<Id>& stage_of);
  [[nodiscard]] Index available(const Stage& stage, Index Stage::* progress) const;
  [[nodiscard]] Index ready_rows(const Stage& stage) const;
  [[nodiscard]] Index first_needed(const Stage& stage) const;
  Index bytes_with(Index band);
  void make_room(Stage& stage, Index keep, Index count) const;
  void borrow_room(Stage& stage, Index count, bool only_counts);
  void vacate(Shared& shared, bool only_counts);
  void compute(Engine& engine, Stage& stage, Index count);

  /// Where memory is short, a stage keeps only the rows that outlive a band, and copies them to and
  /// from one of these. Otherwise each has room for its own band.
  bool shares_ = false;
  std::array<Shared, 2> shared_ = {};
  std::size_t next_ = 0;
  std::size_t pending_ = 0;
  /// Whether a stage has left work undone in this sweep, and in the one before it.
  bool lags_ = false;
  bool lagged_ = false;
  /// The rows of the longest input so far, and before the present piece.
  Index aimed_ = 0;
  Index arrived_ = 0;
  Index piece_ = 0;
};

/// The rows of `stage` that `rows` of the longest input amount to, rounded up.
inline Index scaled(const Pipeline::Stage& stage, Index rows) {
  return static_cast<Index>(std::ceil(static_cast<double>(rows) * stage.rate * (1 - 1e-12)));
}

}  // namespace convkit::detail::graph
