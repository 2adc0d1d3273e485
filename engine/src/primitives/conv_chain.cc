#include "primitives/backward.h"
#include "primitives/conv.h"
#include "window/staging.h"

namespace convkit::detail {
namespace {

Views inputs_of(const ConvChain& chain, std::size_t i, Views inputs) {
  return inputs.part(chain.firsts[i], chain.firsts[i + 1] - chain.firsts[i]);
}

/// Sets the links from `i` on, and then runs the chain. Returns false, having done nothing, if some
/// post-ops cannot be an epilogue.
bool run_from(Engine& engine, const ConvChain& chain, std::size_t i, std::span<Link> links,
              Views inputs, const View& y) {
  if (i == links.size()) {
    std::array<const Convolution*, kMostLinks> convolutions = {};
    for (std::size_t k = 0; k < i; ++k) convolutions[k] = chain.convs[k].packed.get();
    Convolution::run_linked(engine, convolutions.data(), links,
                            chain.convs[0].geometry.images.image(inputs[0]), y);
    return true;
  }
  const Conv& conv = chain.convs[i];
  bool has_run = false;
  with_epilogue(engine, conv, inputs_of(chain, i, inputs), [&](Epilogue epilogue) {
    links[i] = {conv.geometry.window, outputs_of(conv.packed->filter()), epilogue};
    has_run = run_from(engine, chain, i + 1, links, inputs, y);
  });
  return has_run;
}

/// Runs the convolutions from `i` on one after the other, with `x` as the first one's input.
void run_apart(Engine& engine, const ConvChain& chain, std::size_t i, const View& x, Views inputs,
               const View& y) {
  const Conv& conv = chain.convs[i];
  const Views own = inputs_of(chain, i, inputs);
  std::array<const View*, Conv::kPostOps + 2 * kMaxSteps> views = {&x};
  for (std::size_t k = 1; k < own.size(); ++k) views[k] = own.has(k) ? &own[k] : nullptr;
  const bool is_last = i + 1 == chain.convs.size();
  const Shape& shape = conv.geometry.output;
  const Temporary memory(engine, is_last ? 0 : element_count(shape) * element_size(y.dtype));
  const View between = View::dense(memory.data(), y.dtype, shape);
  const View* result = is_last ? &y : &between;
  conv.eval(engine, {views.data(), own.size()}, {&result, 1});
  if (!is_last) run_apart(engine, chain, i + 1, between, inputs, y);
}

}  // namespace

Types ConvChain::infer(Views inputs) const {
  return {{inputs[0].dtype, convs.back().geometry.output}};
}

void ConvChain::eval(Engine& engine, Views inputs, Views outputs) const {
  const View y = convs.back().geometry.images.image(outputs[0]);
  std::array<Link, kMostLinks> links;
  if (convs[0].packed && is_ready(y) &&
      run_from(engine, *this, 0, std::span(links).first(convs.size()), inputs, y)) {
    return;
  }
  run_apart(engine, *this, 0, inputs[0], inputs, outputs[0]);
}

void ConvChain::vjp(Backward& back) const { back.refuse(); }

double ConvChain::flops(Views inputs, const Shape& result) const {
  double sum = 0;
  for (std::size_t i = 0; i < convs.size(); ++i)
    sum += convs[i].flops(inputs_of(*this, i, inputs), result);
  return sum;
}

std::shared_ptr<const Primitive> ConvChain::prepare(PreparedCache& cache, Inputs inputs) const {
  ConvChain prepared = *this;
  for (std::size_t i = 0; i < convs.size(); ++i) {
    const Inputs own = inputs.subspan(firsts[i], firsts[i + 1] - firsts[i]);
    prepared.convs[i] = *convs[i].prepare(cache, own)->as<Conv>();
  }
  return prepared.clone();
}

}  // namespace convkit::detail
