// A task takes one direction of a block of sequences through all the steps. It multiplies the
// inputs of many steps at once, so that each step is left with the product of the state alone.
// Where there are too few such tasks for the threads, the threads share each product instead.
#include "math/recurrent.h"

#include <algorithm>
#include <cstring>

#include "conv/panels.h"
#include "core/copy.h"
#include "core/engine.h"
#include "math/staging_buffer.h"

namespace convkit::detail {
namespace {

/// The most rows, steps times sequences, in one product of the inputs.
constexpr Offset kProductRows = 120;
/// The most sequences in one task.
constexpr Index kBlockSequences = 60;
constexpr double kCyclesForAGate = 3;

bool present(const View& view) { return view.data != nullptr; }

/// A product of a few rows takes as long as reading the matrix does.
double product_cycles(Offset rows, Offset depth, Offset columns) {
  return static_cast<double>(rows + 2) * static_cast<double>(depth) * static_cast<double>(columns) /
         12;
}

}  // namespace

/// `weights` is `[gates, hidden, depth]`.
RecurrentLayer::Matrix RecurrentLayer::pack(Engine& engine, const View& weights) const {
  const Index depth = weights.shape[2];
  const Index columns = weights.shape[0] * padded_;
  const Scratch padded(engine, dtype_, {weights.shape[0], padded_, depth});
  fill(engine, padded.view().sliced(1, hidden_, padded_ - hidden_), 0);
  copy(engine, padded.view().sliced(1, 0, hidden_), weights);
  const Shape shape = {ceil_div(columns, gemm_->panel), depth, gemm_->panel};
  Buffer panels(checked_mul(element_count(shape), element_size(dtype_)));
  copy_to_panels(View::dense(panels.data(), dtype_, shape),
                 {padded.view().data, dtype_, {depth, columns}, {1, depth}},
                 [&](const View& to, const View& from) { copy(engine, to, from); });
  return {std::move(panels), nullptr, static_cast<Offset>(depth), static_cast<Offset>(columns)};
}

RecurrentLayer::Matrix RecurrentLayer::pack_transposed(Engine& engine, const View& weights) const {
  const Index gates = weights.shape[0];
  const Scratch padded(engine, dtype_, {hidden_, gates, padded_});
  fill(engine, padded.view(), 0);
  copy(engine, padded.view().sliced(2, 0, hidden_), weights.permuted({2, 0, 1}));
  return pack(engine, View::dense(padded.view().data, dtype_, {1, hidden_, gates * padded_}));
}

RecurrentLayer::RecurrentLayer(Engine& engine, const RecurrentWeights& weights, bool goes_back)
    : dtype_(compute_type(weights.recurrent.dtype)),
      gemm_(&engine.kernels<GemmTable>().of[dtype_ == DType::float64 ? 1 : 0]),
      kernels_(&engine.kernels<RecurrentTable>().of[dtype_ == DType::float64 ? 1 : 0]),
      hidden_(static_cast<Offset>(weights.recurrent.shape[2])),
      padded_(static_cast<Offset>(round_up(hidden_, goes_back ? kTermUnit : gemm_->lanes))) {
  const Index directions = weights.recurrent.shape[0];
  const Index gates = weights.recurrent.shape[1] / hidden_;
  const bool gru = gates == gate_count(RecurrentCell::gru);
  // The recurrent bias joins the input's, except for a GRU's candidate, where a gate may scale it.
  const Index joined = gru ? 2 : gates;
  const Shape shape = {directions, 2 * gates + 3, padded_};
  vectors_ = Buffer(element_count(shape) * element_size(dtype_));
  const View padded = View::dense(vectors_.data(), dtype_, shape);
  fill(engine, padded, 0);
  const View vectors = padded.sliced(2, 0, hidden_);
  if (present(weights.bias)) {
    copy(engine, vectors.sliced(1, 0, 2 * gates), weights.bias.split(1, 2 * gates));
    add_scaled(engine, vectors.sliced(1, 0, joined), vectors.sliced(1, gates, joined), 1);
  }
  if (present(weights.peepholes)) {
    copy(engine, vectors.sliced(1, 2 * gates, 3), weights.peepholes.split(1, 3));
  }
  for (Index d = 0; d < directions; ++d) {
    const auto by_gate = [&](const View& all) {
      return all.sliced(0, d, 1).permuted({1, 2}).split(0, gates);
    };
    const auto vector = [&](Index row) { return padded.at((d * shape[1] + row) * padded_); };
    Direction& direction = directions_[static_cast<std::size_t>(d)];
    direction.input = pack(engine, by_gate(weights.input));
    direction.input.bias = vector(0);
    direction.recurrent = pack(engine, by_gate(weights.recurrent).sliced(0, 0, joined));
    if (gru) {
      direction.candidate = pack(engine, by_gate(weights.recurrent).sliced(0, 2, 1));
      direction.candidate.bias = vector(gates + 2);
    }
    if (goes_back) {
      direction.recurrent_back =
          pack_transposed(engine, by_gate(weights.recurrent).sliced(0, 0, joined));
      if (gru)
        direction.candidate_back =
            pack_transposed(engine, by_gate(weights.recurrent).sliced(0, 2, 1));
    }
    if (present(weights.peepholes)) direction.peepholes = vector(2 * gates);
  }
}

/// One call of `RecurrentLayer::run`.
class RecurrentLayer::Run {
 public:
  Run(const RecurrentLayer& layer, Engine& engine, const RecurrentOptions& options,
      const RecurrentViews& views, const View& x, const View* y, const std::int64_t* lengths)
      : layer_(layer),
        engine_(engine),
        options_(options),
        views_(views),
        x_(x),
        y_(y),
        lengths_(lengths),
        element_bytes_(static_cast<Offset>(element_size(layer.dtype_))),
        steps_(static_cast<Offset>(x.shape[0])) {}

  void all_tasks() {
    const Index batch = x_.shape[1];
    const Index directions = options_.directions();
    const Offset columns = layer_.directions_[0].input.columns;
    const auto rows = static_cast<Offset>(std::min(batch, kBlockSequences));
    const Offset steps = std::clamp<Offset>(steps_, 1, kProductRows / rows);
    const double inputs = product_cycles(rows * steps, static_cast<Offset>(x_.shape[2]), columns);
    const double state = product_cycles(rows, layer_.hidden_, columns);
    const double gates = kCyclesForAGate * static_cast<double>(rows) * static_cast<double>(columns);
    const double step = inputs / static_cast<double>(steps) + state + gates;
    const int threads =
        engine_.threads_for(step * static_cast<double>(steps_) *
                            static_cast<double>(directions * ceil_div(batch, rows)));
    // Smaller blocks give each thread a task, but every task reads all the weights in each step.
    // A quantised state has one range for a block, so its blocks must not depend on the threads.
    const Index most_blocks = options_.quantize_state ? 1 : ceil_div(batch, 4);
    const Index blocks =
        std::max(ceil_div(batch, rows), std::min(ceil_div(threads, directions), most_blocks));
    const Index block = ceil_div(batch, blocks);
    const Index tasks = directions * ceil_div(batch, block);
    const double shared_step = inputs / engine_.threads_for(inputs) / static_cast<double>(steps) +
                               state / engine_.threads_for(state) + gates;
    share_products_ = tasks < threads && shared_step * static_cast<double>(tasks) < step;
    steps_at_once_ = std::clamp<Offset>(steps_, 1, kProductRows / static_cast<Offset>(block));

    const Index bytes =
        block * (2 * layer_.padded_ + Index{steps_at_once_} * columns) * element_bytes_;
    const auto task = [&](Index index, std::byte* scratch) {
      const Index first = index / directions * block;
      one_task(index % directions, first, static_cast<Offset>(std::min(block, batch - first)),
               scratch);
    };
    if (!share_products_) return engine_.parallel(tasks, threads, bytes, task);
    const Temporary scratch(engine_, bytes);
    const platform::FloatMode as_in_a_task(true);
    for (Index index = 0; index < tasks; ++index) task(index, scratch.data());
  }

 private:
  static constexpr Offset kOrigin = 0;

  /// A product with `matrix`, whose rows are still to be given. Without a bias it accumulates.
  [[nodiscard]] Gemm product_with(const Matrix& matrix) const {
    return {.b = matrix.panels.data(),
            .columns = matrix.columns,
            .b_panel = matrix.depth * layer_.gemm_->panel,
            .segments = matrix.depth > 0 ? 1 : 0,
            .a_segments = &kOrigin,
            .b_segments = &kOrigin,
            .depth = matrix.depth,
            .b_step = layer_.gemm_->panel,
            .accumulate = matrix.bias == nullptr,
            .bias = matrix.bias};
  }

  void multiply(const Gemm& gemm) const {
    const auto kernel = gemm.rows == 1 ? layer_.kernels_->multiply_row : layer_.gemm_->multiply;
    if (!share_products_) return kernel(gemm);
    const Offset group = 4 * gemm.b_step;
    engine_.parallel_ranges(
        ceil_div(gemm.columns, group), product_cycles(gemm.rows, gemm.depth, group),
        [&](Index begin, Index end) {
          const Offset first = static_cast<Offset>(begin) * group;
          Gemm part = gemm;
          part.b += first * gemm.depth * element_bytes_;
          part.c += first * element_bytes_;
          if (part.bias != nullptr) part.bias += first * element_bytes_;
          part.columns = std::min(static_cast<Offset>(end) * group, gemm.columns) - first;
          kernel(part);
        });
  }

  /// Copies a task's rows between `state` and `all`, which has all directions and sequences.
  void move_state(std::byte* state, const View& all, Index direction, Index first, Index rows,
                  bool store) const {
    if (!present(all)) return;
    const View own = {state, layer_.dtype_, {rows, layer_.hidden_}, {layer_.padded_, 1}};
    const View outer = {all.at(direction * all.strides[0] + first * all.strides[1]),
                        all.dtype,
                        own.shape,
                        {all.strides[1], all.strides[2]}};
    copy_here(engine_, store ? outer : own, store ? own : outer);
  }

  void one_task(Index d, Index first, Offset rows, std::byte* scratch) const {
    const RecurrentOptions& options = options_;
    const RecurrentKernels& kernels = *layer_.kernels_;
    const Direction& weights = layer_.directions_[static_cast<std::size_t>(d)];
    const bool reverse = d == 1 || options.direction == RecurrentDirection::reverse;
    const View& terms = views_.terms;
    const Offset columns =
        present(terms) ? static_cast<Offset>(terms.shape[3]) : weights.input.columns;
    // The distance between the gates of one step and those of the next.
    const Offset gates_step =
        present(terms) ? static_cast<Offset>(reverse ? -terms.strides[1] : terms.strides[1])
                       : rows * columns;
    const Offset row_bytes = layer_.padded_ * element_bytes_;
    RecurrentStep step = {.rows = rows,
                          .hidden = layer_.hidden_,
                          .padded = layer_.padded_,
                          .gates_stride = columns,
                          .h = scratch,
                          .c = scratch + rows * row_bytes,
                          .activations = options.activations[static_cast<std::size_t>(d)].data(),
                          .clip = options.clip,
                          .peepholes = weights.peepholes,
                          .input_forget = options.input_forget,
                          .linear_before_reset = options.linear_before_reset,
                          .lengths = lengths_ != nullptr ? lengths_ + first : nullptr,
                          .y_stride = y_ != nullptr ? static_cast<Offset>(y_->strides[2]) : 0,
                          .keeps_terms = present(terms)};
    std::memset(scratch, 0, static_cast<std::size_t>(2 * rows * row_bytes));
    move_state(step.h, views_.initial_h, d, first, rows, false);
    move_state(step.c, views_.initial_c, d, first, rows, false);

    Offset x_rows[kProductRows];
    Offset gate_rows[kProductRows];
    Offset state_rows[kProductRows];
    const auto x_step = static_cast<Offset>(reverse ? -x_.strides[0] : x_.strides[0]);
    for (Offset t = 0, i = 0; t < steps_at_once_; ++t) {
      for (Offset row = 0; row < rows; ++row, ++i) {
        x_rows[i] = t * x_step + row * static_cast<Offset>(x_.strides[1]);
        gate_rows[i] = t * gates_step + row * columns;
        state_rows[i] = i * layer_.padded_;
      }
    }
    Gemm inputs = product_with(weights.input);
    inputs.a_rows = x_rows;
    inputs.a_step = static_cast<Offset>(x_.strides[2]);
    inputs.c = step.c + rows * row_bytes;
    inputs.c_rows = gate_rows;
    Gemm state = product_with(weights.recurrent);
    state.rows = rows;
    state.a = step.h;
    state.a_rows = state_rows;
    state.c_rows = gate_rows;
    Gemm candidate = product_with(weights.candidate);
    candidate.rows = rows;
    candidate.a_rows = options.linear_before_reset ? state_rows : gate_rows;
    candidate.c = step.c;
    candidate.c_rows = state_rows;

    for (Offset done = 0, ready = 0; done < steps_; ++done, --ready) {
      step.time = reverse ? steps_ - 1 - done : done;
      if (ready == 0) {
        ready = std::min(steps_at_once_, steps_ - done);
        inputs.rows = ready * rows;
        if (inputs.depth > 0) inputs.a = x_.at(step.time * x_.strides[0] + first * x_.strides[1]);
        if (present(terms))
          inputs.c =
              terms.at(d * terms.strides[0] + step.time * terms.strides[1] + first * columns);
        multiply(inputs);
        step.gates = inputs.c;
      }
      if (!present(terms)) step.y = output_at(step.time, d, first);
      state.c = step.gates;
      if (options.quantize_state) kernels.quantize_state(step);
      multiply(state);
      switch (options.cell) {
        case RecurrentCell::rnn:
          kernels.rnn(step);
          break;
        case RecurrentCell::lstm:
          kernels.lstm(step);
          break;
        case RecurrentCell::gru:
          kernels.gru_gates(step);
          candidate.a = options.linear_before_reset ? step.h : step.gates + row_bytes;
          multiply(candidate);
          kernels.gru_state(step);
          break;
      }
      if (done + 1 < steps_) step.gates += gates_step * element_bytes_;
    }

    if (present(terms)) go_back(step, d, first, gates_step, gate_rows, state_rows);

    for (Offset row = 0; row < rows; ++row) {
      if ((step.lengths != nullptr ? step.lengths[row] : steps_) > 0) continue;
      for (std::byte* ended : {step.h, step.c}) {
        std::memset(ended + row * row_bytes, 0, static_cast<std::size_t>(row_bytes));
      }
    }
    move_state(step.h, present(terms) ? views_.initial_h_gradient : views_.final_h, d, first, rows,
               true);
    move_state(step.c, present(terms) ? views_.initial_c_gradient : views_.final_c, d, first, rows,
               true);
  }

  [[nodiscard]] std::byte* output_at(Offset time, Index d, Index first) const {
    if (y_ == nullptr) return nullptr;
    return y_->at(time * y_->strides[0] + d * y_->strides[1] + first * y_->strides[2]);
  }

  /// Goes from the last `step` to the first, and leaves the first states' gradients in it.
  void go_back(RecurrentStep& step, Index d, Index first, Offset gates_step,
               const Offset* gate_rows, const Offset* state_rows) const {
    const auto& kernels = engine_.kernels<RecurrentGradientTable>().of[element_bytes_ == 8 ? 1 : 0];
    const Direction& weights = layer_.directions_[static_cast<std::size_t>(d)];
    const Offset row_bytes = layer_.padded_ * element_bytes_;
    std::memset(step.h, 0, static_cast<std::size_t>(2 * step.rows * row_bytes));
    move_state(step.h, views_.final_h, d, first, step.rows, false);
    move_state(step.c, views_.final_c, d, first, step.rows, false);
    const auto add_product = [&](std::byte* to, Offset term, const Matrix& matrix) {
      Gemm gemm = product_with(matrix);
      gemm.rows = step.rows;
      gemm.a = step.gates + term * row_bytes;
      gemm.a_rows = gate_rows;
      gemm.c = to;
      gemm.c_rows = state_rows;
      gemm.accumulate = to == step.h;
      multiply(gemm);
    };
    for (Offset left = steps_; left > 0; --left) {
      step.y = output_at(step.time, d, first);
      if (options_.cell != RecurrentCell::gru) {
        (options_.cell == RecurrentCell::lstm ? kernels.lstm_back : kernels.rnn_back)(step);
      } else if (options_.linear_before_reset) {
        kernels.gru_back(step);
        add_product(step.h, 3, weights.candidate_back);
      } else {
        kernels.gru_back(step);
        add_product(step.c, 2, weights.candidate_back);
        kernels.gru_reset_back(step);
      }
      add_product(step.h, 0, weights.recurrent_back);
      step.time -= gates_step < 0 ? -1 : 1;
      if (left > 1) step.gates -= gates_step * element_bytes_;
    }
  }

  const RecurrentLayer& layer_;
  Engine& engine_;
  const RecurrentOptions& options_;
  const RecurrentViews& views_;
  const View& x_;
  const View* y_;
  const std::int64_t* lengths_;
  Offset element_bytes_;
  Offset steps_;
  Offset steps_at_once_ = 1;
  bool share_products_ = false;
};

void RecurrentLayer::run(Engine& engine, const RecurrentOptions& options,
                         const RecurrentViews& views) const {
  using Use = StagingBuffer::Use;
  using Strides = StagingBuffer::Strides;
  const Index steps = views.x.shape[0];
  const Index batch = views.x.shape[1];
  if (batch == 0) return;
  std::optional<StagingBuffer> x;
  std::optional<Scratch> lengths;
  std::optional<StagingBuffer> y;
  // After a convolution, each feature would have a cache line of its own.
  if (views.x.dtype != dtype_ || views.x.strides[2] >= 16) {
    x.emplace(engine, Use::read, views.x, dtype_, views.x.shape, Strides::adjacent_last);
  }
  if (present(views.lengths)) {
    copy(engine, lengths.emplace(engine, DType::int64, views.lengths.shape).view(), views.lengths);
    for (Index i = 0; i < batch; ++i) {
      const std::int64_t length = lengths->as<std::int64_t>()[i];
      if (length < 0 || length > steps) {
        fail("each sequence's length must be from 0 to {}, got {}", {steps, length});
      }
    }
  }
  if (present(views.y) && (views.y.dtype != dtype_ || views.y.strides[3] != 1)) {
    y.emplace(engine, present(views.terms) ? Use::read : Use::write, views.y, dtype_, views.y.shape,
              Strides::adjacent_last);
  }
  const View* output = y ? &y->view() : &views.y;
  Run(*this, engine, options, views, x ? x->view() : views.x, present(views.y) ? output : nullptr,
      lengths ? lengths->as<std::int64_t>() : nullptr)
      .all_tasks();
  if (y && !present(views.terms)) y->commit();
}

}  // namespace convkit::detail
