// The program around a native contender. It serves the requests of lib/hosts.js, or runs one layer
// in a loop for a profiler.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <ctime>
#include <fstream>
#include <iostream>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>
#include <thread>

#include "contender.h"
#include "peak.h"

namespace bench {
namespace {

using nlohmann::json;

constexpr int kReplyDescriptor = 3;

Layer parse_layer(const json& fields) {
  Layer layer;
  layer.input = fields.at("input").get<Sizes>();
  layer.folder = fields.value("folder", "");
  layer.output_names = fields.value("outputNames", layer.output_names);
  for (const json& input : fields.value("inputs", json::array()))
    layer.inputs.push_back({input.at("name"), input.at("dtype"), input.at("shape").get<Sizes>()});
  if (!layer.folder.empty()) return layer;
  layer.op = fields.at("op");
  layer.backward = fields.at("group") == "backward";
  layer.kernel = fields.at("kernel").get<Sizes>();
  layer.stride = fields.value("stride", 1);
  layer.dilation = fields.value("dilation", 1);
  const std::int64_t inputs = layer.input.back();
  const std::int64_t outputs = fields.value("outputs", inputs);
  const bool dense = layer.op == "conv" || layer.transposed();
  layer.groups = dense ? fields.value("groups", 1) : inputs;

  layer.output = layer.input;
  layer.output.back() = outputs;
  for (std::size_t axis = 0; axis < layer.kernel.size(); ++axis) {
    const std::int64_t size = layer.input.at(axis + 1);
    const std::int64_t wide = layer.transposed() ? size * layer.stride : size;
    const std::int64_t narrow = (wide + layer.stride - 1) / layer.stride;
    const std::int64_t padding =
        (narrow - 1) * layer.stride + (layer.kernel[axis] - 1) * layer.dilation + 1 - wide;
    layer.output[axis + 1] = layer.transposed() ? wide : narrow;
    layer.before.push_back(std::max<std::int64_t>(padding, 0) / 2);
    layer.after.push_back(padding - layer.before.back());
  }
  layer.weight = layer.kernel;
  layer.weight.push_back((layer.transposed() ? outputs : inputs) / layer.groups);
  layer.weight.push_back(layer.transposed() || layer.separable() ? inputs : outputs);
  return layer;
}

Variant parse_variant(const json& fields) {
  return {.algorithm = fields.value("algorithm", "auto"),
          .layout = fields.value("layout", ""),
          .one_shot = fields.value("oneShot", false)};
}

class Peak final : public Case {
 public:
  void run() override { run_peak(); }
  Arrays results() override { return {}; }
};

/// Milliseconds for each of `calls` calls.
double time_calls(Case& subject, int calls) {
  const auto begin = std::chrono::steady_clock::now();
  for (int call = 0; call < calls; ++call) subject.run();
  const std::chrono::duration<double, std::milli> spent = std::chrono::steady_clock::now() - begin;
  return spent.count() / calls;
}

json check(Case& subject, const json& indices) {
  const double ms = time_calls(subject, 1);
  const Arrays results = subject.results();
  json outputs = json::array();
  for (std::size_t which = 0; which < results.size(); ++which) {
    const std::vector<float>& result = results[which];
    json samples = json::array();
    for (const std::size_t index : indices.at(which)) samples.push_back(result.at(index));
    const auto finite = std::count_if(result.begin(), result.end(),
                                      [](float value) { return std::isfinite(value); });
    outputs.push_back({{"finite", finite}, {"samples", samples}});
  }
  return {{"ms", ms}, {"outputs", outputs}};
}

json idle(Case& subject, int pause_ms) {
  const std::chrono::milliseconds pause(pause_ms);
  std::this_thread::sleep_for(pause);
  const std::clock_t begin = std::clock();
  const double ms = time_calls(subject, 1);
  std::this_thread::sleep_for(pause);
  return {{"ms", ms}, {"cpuMs", 1e3 * static_cast<double>(std::clock() - begin) / CLOCKS_PER_SEC}};
}

json answer(const json& request, std::map<int, std::unique_ptr<Case>>& cases) {
  const std::string method = request.at("method");
  if (method == "start") return start(request.at("threads"));
  if (method == "release") return cases.erase(request.at("id"));
  if (method == "peak") {
    cases[request.at("id")] = std::make_unique<Peak>();
    return run_peak();
  }
  if (method == "prepare") {
    auto made = prepare(parse_layer(request.at("layer")), parse_variant(request.at("variant")));
    return (cases[request.at("id")] = std::move(made))->note();
  }
  Case& subject = *cases.at(request.at("id"));
  if (method == "check") return check(subject, request.at("indices"));
  if (method == "idle") return idle(subject, request.at("pauseMs"));
  json rounds = json::array();
  for (const int calls : request.at("rounds")) rounds.push_back(time_calls(subject, calls));
  return rounds;
}

void serve() {
  std::map<int, std::unique_ptr<Case>> cases;
  for (std::string line; std::getline(std::cin, line);) {
    json reply;
    try {
      reply["result"] = answer(json::parse(line), cases);
    } catch (const Unsupported& error) {
      reply = {{"error", error.what()}, {"unsupported", true}};
    } catch (const std::exception& error) {
      reply = {{"error", error.what()}};
    }
    dprintf(kReplyDescriptor, "%s\n", reply.dump().c_str());
  }
}

void profile(const std::vector<std::string>& arguments) {
  const auto argument = [&](std::size_t index, const char* fallback) {
    return index < arguments.size() ? arguments[index] : fallback;
  };
  std::ifstream file(arguments[0]);
  if (!file) throw std::runtime_error("cannot read " + arguments[0]);
  const json layers = json::parse(file);
  const auto found = std::find_if(layers.begin(), layers.end(), [&](const json& layer) {
    return layer.at("name") == arguments[1];
  });
  if (found == layers.end()) throw std::runtime_error("no layer is named " + arguments[1]);

  const std::string version = start(std::stoi(argument(3, "1")));
  const auto subject = prepare(parse_layer(*found), {.algorithm = argument(2, "auto")});
  double best = std::numeric_limits<double>::infinity();
  for (double left = 1e3 * std::stod(argument(4, "1")); left > 0;) {
    const double ms = time_calls(*subject, 1);
    best = std::min(best, ms);
    left -= ms;
  }
  std::cout << arguments[1] << ": " << best << " ms at best, unchecked (" << version << ") "
            << subject->note() << '\n';
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() == 1 && arguments[0] == "--serve") {
    bench::serve();
  } else if (arguments.size() >= 2) {
    bench::profile(arguments);
  } else {
    std::cerr << "usage: " << argv[0] << " LAYERS.json NAME [ALGORITHM [THREADS [SECONDS]]]\n";
    return 2;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
