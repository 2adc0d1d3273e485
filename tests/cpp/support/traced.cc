#include "support/traced.h"

#include <cstdlib>
#include <fstream>

#include "convkit/safetensors.h"

namespace convkit::test {
namespace {

void keep(const Model& model, const NamedTensors& inputs, const NamedTensors& outputs) {
  const char* folder = std::getenv("CONVKIT_TRACES");  // NOLINT(concurrency-mt-unsafe)
  if (folder == nullptr) return;
  static int count = 0;
  const std::string stem = std::string(folder) + '/' +
                           testing::UnitTest::GetInstance()->current_test_info()->name() + '-' +
                           std::to_string(count++);
  const auto write = [&](const char* ending, const std::vector<std::uint8_t>& bytes) {
    std::ofstream(stem + ending, std::ios::binary) << std::string(bytes.begin(), bytes.end());
  };
  write(".onnx", model.save());
  write(".inputs", save_tensors(inputs));
  write(".outputs", save_tensors(outputs));
}

}  // namespace

testing::AssertionResult follows(const Model& model, const TracedFunction& function,
                                 const NamedTensors& inputs) {
  const NamedTensors expected = function(inputs);
  for (const Model& each : {model, load_model(model.save())}) {
    const NamedTensors outputs = each.run(inputs);
    if (outputs.size() != expected.size()) return testing::AssertionFailure() << "other outputs";
    for (const auto& [name, y] : expected) {
      if (outputs.at(name).dtype() != y.dtype()) {
        return testing::AssertionFailure() << name << " has another type";
      }
      if (auto result = matches(outputs.at(name), y); !result) return result << " in " << name;
    }
  }
  keep(model, inputs, expected);
  return testing::AssertionSuccess();
}

}  // namespace convkit::test
