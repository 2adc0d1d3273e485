// Attention and embeddings, as ONNX and ONNX Runtime's optimiser write them. Each is lowered to its
// parts, which have gradients, and a plan joins those of attention again.
#include <cmath>

#include "onnx/operators/definition.h"
#include "primitives/gather.h"
#include "primitives/normalize.h"
#include "primitives/pad.h"
#include "primitives/softmax.h"

namespace convkit::detail::onnx {
namespace {

using Op = ElementOp;

/// `[batch, heads, length, size]`, from that or from `[batch, length, heads * size]`.
Value by_heads(Builder& b, const Value& x, Index heads) {
  const Shape& shape = x.shape();
  if (shape.size() == 4) return x;
  if (shape.size() != 3 || heads < 1 || shape[2] % heads != 0)
    fail("{} is no batch of sequences with {} heads", {shape, heads});
  return b.permute(b.reshape(x, {shape[0], shape[1], heads, shape[2] / heads}), {0, 2, 1, 3});
}

Value joined_heads(Builder& b, const Value& x) {
  const Shape& shape = x.shape();
  return b.reshape(b.permute(x, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

/// What is added to the scores.
class Mask {
 public:
  Mask(Builder& b, DType dtype, double hidden) : b_(b), dtype_(dtype), hidden_(hidden) {}

  void add(const Value& term) {
    if (term) sum = sum ? b_.map(Op::add, sum, term) : term;
  }
  /// Hides the keys where `shown` is 0.
  void show(const Value& shown) {
    add(b_.map(Op::where, shown, b_.filled(0, dtype_, {}), hidden_));
  }
  /// Shows the first keys of each sequence, by their number.
  void show_first(const Value& counts, Index keys) {
    const Value list = b_.reshape(b_.cast(counts, DType::int64), {counts.size(), 1, 1, 1});
    show(b_.map(Op::less, b_.counting(keys), list));
  }
  /// Lets query `i` see the keys up to `i + past`.
  void make_causal(Index queries, Index keys, Index past) {
    const Value last = b_.map(Op::add, b_.reshape(b_.counting(queries), {queries, 1}), 1.0 * past);
    show(b_.map(Op::less_equal, b_.counting(keys), last));
  }

  Value sum;

 private:
  Builder& b_;
  DType dtype_;
  double hidden_;
};

/// The scores as they are at first, capped, masked and as weights, and then the result.
std::array<Value, 5> attention_steps(Call& call, const Value& queries, Value keys, Value values,
                                     const Value& mask) {
  Builder& b = call.b;
  const Index heads = queries.shape()[1];
  for (Value* shared : {&keys, &values}) {
    const Shape shape = shared->shape();
    if (shape[1] == heads || shape[1] == 1) continue;
    if (shape[1] == 0 || heads % shape[1] != 0) fail("{} heads cannot share {}", {heads, shape[1]});
    const Value each = b.reshape(*shared, {shape[0], shape[1], 1, shape[2], shape[3]});
    *shared = b.reshape(b.broadcast(each, {heads / shape[1], 1, 1}),
                        {shape[0], heads, shape[2], shape[3]});
  }
  double scale = call.real("scale", 0);
  if (scale == 0) scale = 1 / std::sqrt(static_cast<double>(queries.shape()[3]));
  const Value scores = b.map(Op::mul, b.matmul(queries, b.permute(keys, {0, 1, 3, 2})), scale);
  const double cap = call.real("softcap", 0);
  const Value capped =
      cap > 0 ? b.map(Op::mul, b.map(Op::tanh, b.map(Op::div, scores, cap)), cap) : scores;
  const Value masked = mask ? b.map(Op::add, capped, mask) : capped;
  if (masked.shape() != scores.shape())
    fail("the mask {} does not suit the scores {}", {mask.shape(), scores.shape()});
  const Value weights = b.apply(Softmax(-1, false), {masked});
  return {scores, capped, masked, weights, b.matmul(weights, values)};
}

Value standard_attention(Call& call) {
  enum : std::uint8_t { kMask = 3, kPastKeys, kPastValues, kLengths };
  Builder& b = call.b;
  const Value queries = by_heads(b, call[0], call.integer("q_num_heads"));
  std::array<Value, 2> both;
  for (std::size_t i = 0; i < 2; ++i) {
    both[i] = by_heads(b, call[1 + i], call.integer("kv_num_heads"));
    if (call[kPastKeys + i]) both[i] = b.concat({call[kPastKeys + i], both[i]}, 2);
    if (call.wants(1 + i)) call.give(1 + i, both[i]);
  }
  const Index keys = both[0].shape()[2];
  Mask mask(b, call.dtype(), -HUGE_VAL);
  if (Value given = call[kMask]) {
    const std::size_t rank = given.shape().size();
    const bool is_bool = given.dtype() == DType::boolean;
    if (rank > 0 && given.shape().back() < keys) {
      const Dims after = joined(repeated(rank - 1, 0), {keys - given.shape().back()});
      given = b.apply(Pad(repeated(rank, 0), after, PadMode::constant, is_bool ? 0 : -HUGE_VAL),
                      {given});
    }
    is_bool ? mask.show(given) : mask.add(b.cast(given, call.dtype()));
  }
  if (call.integer("is_causal") != 0)
    mask.make_causal(queries.shape()[2], keys, call[kPastKeys] ? call.shape(kPastKeys)[2] : 0);
  if (call[kLengths]) mask.show_first(call[kLengths], keys);
  const auto steps = attention_steps(call, queries, both[0], both[1], mask.sum);
  const Index mode = call.integer("qk_matmul_output_mode");
  if (mode < 0 || mode > 3) fail("qk_matmul_output_mode is {}", {mode});
  // The specification's reference gives the capped scores in the first mode too.
  if (call.wants(3)) call.give(3, steps[static_cast<std::size_t>(std::max<Index>(mode, 1))]);
  return call.rank() == 3 ? joined_heads(b, steps[4]) : steps[4];
}

/// `padding` has each sequence's length, or 0 for each hidden key, or for each query and key.
Value encoder_attention(Call& call, const std::array<Value, 3>& parts, const Value& padding,
                        const Value& bias) {
  Builder& b = call.b;
  const Index heads = call.integer("num_heads");
  const Value queries = by_heads(b, parts[0], heads);
  const Value keys = by_heads(b, parts[1], heads);
  const Index batch = queries.shape()[0];
  const Index length = keys.shape()[2];
  Mask mask(b, call.dtype(), call.real("mask_filter_value", -10000));
  mask.add(bias);
  const Shape shape = padding ? padding.shape() : Shape();
  if (shape == Shape{batch}) {
    mask.show_first(padding, length);
  } else if (shape.size() == 2 || shape.size() == 3) {
    mask.show(b.reshape(padding, {shape[0], 1, shape.size() == 3 ? shape[1] : 1, shape.back()}));
  } else if (padding) {
    fail(ErrorCode::unsupported, "a mask of {} is not supported", {shape});
  }
  if (call.integer("unidirectional") != 0) mask.make_causal(queries.shape()[2], length, 0);
  return joined_heads(
      b, attention_steps(call, queries, keys, by_heads(b, parts[2], heads), mask.sum)[4]);
}

void refuse_cache(const Call& call, std::size_t place) {
  if (call[place]) fail(ErrorCode::unsupported, "a cache of earlier keys is not supported");
}

Value projected_attention(Call& call) {
  Builder& b = call.b;
  refuse_cache(call, 4);
  Value all = b.matmul(call[0], call[1]);
  if (call[2]) all = b.map(Op::add, all, call[2]);
  if (all.shape().size() != 3) fail("input {} is no batch of sequences", {call.shape()});
  std::vector<Index> sizes = call.integers("qkv_hidden_sizes");
  if (sizes.empty()) sizes.assign(3, all.shape()[2] / 3);
  expect_count("qkv_hidden_sizes", sizes.size(), 3);
  std::array<Value, 3> parts;
  Index start = 0;
  for (std::size_t i = 0; i < 3; start += sizes[i++]) {
    if (sizes[i] < 0 || sizes[i] > all.shape()[2] - start)
      fail("qkv_hidden_sizes exceed the weight");
    parts[i] = b.slice(all, 2, start, sizes[i]);
  }
  return encoder_attention(call, parts, call[3], call[5]);
}

Value multi_head_attention(Call& call) {
  Builder& b = call.b;
  refuse_cache(call, 6);
  if (!call[1] || !call[2] || call.rank() != 3)
    fail(ErrorCode::unsupported, "packed queries, keys and values are not supported");
  std::array parts = {call[0], call[1], call[2]};
  Index start = 0;
  for (Value& part : parts) {
    if (!call[3] || part.shape().size() != 3) break;
    const Index size = part.shape()[2];
    part = b.map(Op::add, part, b.slice(b.reshape(call[3], {-1}), 0, {start, start + size}));
    start += size;
  }
  return encoder_attention(call, parts, call[4], call[5]);
}

Value rotary_embedding(Call& call) {
  Builder& b = call.b;
  const Value x = by_heads(b, call[0], call.integer("num_heads"));
  const Index size = x.shape()[3];
  Index turned = call.integer("rotary_embedding_dim");
  if (turned == 0) turned = size;
  if (turned < 0 || turned > size || turned % 2 != 0)
    fail("cannot turn {} of {} features in pairs", {turned, size});
  const auto angles = [&](std::size_t place) {
    const Value table = call[3] ? b.apply(Gather(0), {call[place], call[3]}) : call[place];
    return b.reshape(table, {-1, 1, x.shape()[2], turned / 2});
  };
  const Value cosines = angles(1);
  const Value sines = angles(2);
  const bool alternates = call.integer("interleaved") != 0;
  const Value first = b.slice(x, 3, 0, turned / 2, alternates ? 2 : 1);
  const Value second = b.slice(x, 3, alternates ? 1 : turned / 2, turned / 2, alternates ? 2 : 1);
  const Values pair = {
      b.map(Op::sub, b.map(Op::mul, first, cosines), b.map(Op::mul, second, sines)),
      b.map(Op::add, b.map(Op::mul, first, sines), b.map(Op::mul, second, cosines))};
  Value y = b.reshape(b.stack(pair, alternates ? 4 : 3), joined(part(x.shape(), 0, 3), {turned}));
  if (turned < size) y = b.concat({y, b.slice(x, 3, turned, size - turned)}, 3);
  return call.rank() == 3 ? joined_heads(b, y) : y;
}

Value embed_layer_norm(Call& call) {
  enum : std::uint8_t { kSegments = 1, kWords, kPlaces, kKinds, kScale, kShift, kMask, kPositions };
  Builder& b = call.b;
  if (call.rank() != 2) fail("input {} is no batch of sequences", {call.shape()});
  const auto rows = [&](std::size_t table, const Value& indices) {
    if (call.shape(table).size() != 2) fail("the table {} is not a matrix", {call.shape(table)});
    return b.apply(Gather(0), {call[table], indices});
  };
  const Value positions = call[kPositions] ? call[kPositions] : b.counting(call.shape()[1]);
  Value sum = b.map(Op::add, rows(kWords, call[0]), rows(kPlaces, positions));
  if (call[kSegments] && call[kKinds]) sum = b.map(Op::add, sum, rows(kKinds, call[kSegments]));
  if (call.wants(1)) {
    const Value lengths = call[kMask] ? b.reduce(Reduction::sum, call[kMask], 2)
                                      : b.filled(0, DType::int32, {call.shape()[0]});
    call.give(1, b.reshape(lengths, {call.shape()[0]}));
  }
  if (call.wants(2)) call.give(2, sum);
  return b.apply(Normalize::layer({2}, call.real("epsilon", 1e-12)),
                 {sum, call[kScale], call[kShift]});
}

constexpr InputRule kQueries = in::floating("Q");
constexpr InputRule kSomeFloats = in::optional(in::floating("bias"));
constexpr InputRule kSomeMask = in::optional(in::setting(in::any("mask")));
constexpr InputRule kCache = in::optional(in::floating("past"));
constexpr AttributeRule kHeads = attr::integer("num_heads");
constexpr AttributeRule kScoreScale = attr::real("scale");
constexpr AttributeRule kHiddenScore = attr::real("mask_filter_value");
constexpr AttributeRule kOneWay = attr::flag("unidirectional");

constexpr OperatorDefinition kAttentionOperators[] = {
    // The softmax is in float32 or wider, which `softmax_precision` can only ask for.
    {"Attention",
     standard_attention,
     {kQueries, in::floating("K"), in::floating("V"), kSomeMask, kCache, kCache, kSomeMask},
     {attr::flag("is_causal"), attr::integer("q_num_heads"), attr::integer("kv_num_heads"),
      attr::integer("qk_matmul_output_mode"), kScoreScale, attr::real("softcap"),
      attr::integer("softmax_precision")},
     4},
    {"RotaryEmbedding",
     rotary_embedding,
     {in::floating("X"), in::setting(in::floating("cos_cache")),
      in::setting(in::floating("sin_cache")), in::optional(in::any("position_ids"))},
     {attr::flag("interleaved"), kHeads, attr::integer("rotary_embedding_dim")}},
    {"com.microsoft.Attention",
     projected_attention,
     {in::floating("input"), in::floating("weights"), kSomeFloats, kSomeMask, kCache, kSomeFloats},
     {attr::required(kHeads), kScoreScale, kHiddenScore, kOneWay,
      attr::integers("qkv_hidden_sizes"), attr::only("do_rotary", 0),
      attr::only("past_present_share_buffer", 0)}},
    {"com.microsoft.MultiHeadAttention",
     multi_head_attention,
     {kQueries, kSomeFloats, kSomeFloats, kSomeFloats, kSomeMask, kSomeFloats, kCache, kCache},
     {attr::required(kHeads), kScoreScale, kHiddenScore, kOneWay}},
    {"com.microsoft.EmbedLayerNormalization",
     embed_layer_norm,
     {in::any("input_ids"), in::optional(in::any("segment_ids")), in::floating("word_embedding"),
      in::floating("position_embedding"), kSomeFloats, in::floating("gamma"), in::floating("beta"),
      kSomeMask, in::optional(in::any("position_ids"))},
     {attr::real("epsilon"), attr::integer("mask_index_type")},
     3},
};

}  // namespace

OperatorTable attention_operators() { return kAttentionOperators; }

}  // namespace convkit::detail::onnx
