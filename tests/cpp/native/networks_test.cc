// Networks against their recorded results: those in CONVKIT_NETWORKS, or else in ../shared/models.
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>

#include "convkit/model.h"
#include "support/tensors.h"

namespace convkit::test {
namespace {

namespace fs = std::filesystem;

/// A row-major, little-endian .npy file of version 1, in the shape and type that `about` gives.
Tensor read_npy(const fs::path& path, const nlohmann::json& about) {
  std::ifstream stream(path, std::ios::binary);
  std::string header(10, '\0');
  stream.read(header.data(), 10);
  header.resize(static_cast<unsigned char>(header[8]) +
                256U * static_cast<unsigned char>(header[9]));
  stream.read(header.data(), std::ssize(header));
  const std::map<std::string, DType> types = {
      {"f4", DType::float32}, {"f8", DType::float64}, {"i8", DType::int64}};
  const DType stored = types.at(header.substr(header.find("'<") + 2, 2));
  const Tensor tensor = zeros(about["shape"].get<std::vector<std::int64_t>>(), stored);
  stream.read(static_cast<char*>(tensor.data<void>()),
              tensor.size() * (stored == DType::float32 ? 4 : 8));
  EXPECT_TRUE(stream.good()) << path;
  auto dtype = DType::float32;
  while (about["dtype"] != to_string(dtype))
    dtype = static_cast<DType>(static_cast<int>(dtype) + 1);
  return tensor.cast(dtype);
}

/// Runs a model on the inputs that about.json lists. Each output is within `share` of its largest
/// magnitude or, where about.json gives "rtol" and "atol", within those element by element.
void check_network(const fs::path& folder, const char* file, double share) {
  SCOPED_TRACE(folder / file);
  const nlohmann::json about = nlohmann::json::parse(std::ifstream(folder / "about.json"));
  const auto read = [&](const nlohmann::json& each) {
    return read_npy(folder / each["file"].get<std::string>(), each);
  };
  NamedTensors inputs;
  for (const auto& input : about["inputs"]) inputs[input["name"]] = read(input);
  NamedTensors outputs;
  const auto error = error_of([&] { outputs = load_model((folder / file).string()).run(inputs); });
  ASSERT_FALSE(error) << error->what();
  for (const auto& output : about["outputs"]) {
    const Tensor expected = read(output);
    const Tensor& actual = outputs.at(output["name"]);
    ASSERT_EQ(actual.shape(), expected.shape());
    const Values wanted = values(expected);
    if (!about.contains("rtol")) {
      EXPECT_TRUE(within(actual, wanted, share * largest_finite(wanted))) << output["name"];
      continue;
    }
    ASSERT_EQ(actual.dtype(), expected.dtype());
    const Values got = values(actual);
    for (std::size_t i = 0; i < got.size(); ++i) {
      const double limit =
          about["atol"].get<double>() + about["rtol"].get<double>() * std::abs(wanted[i]);
      ASSERT_TRUE(got[i] == wanted[i] ||
                  (std::isfinite(limit) && std::abs(got[i] - wanted[i]) <= limit) ||
                  (std::isnan(got[i]) && std::isnan(wanted[i])))
          << "element " << i << " is " << got[i] << ", not " << wanted[i];
    }
  }
}

TEST(Networks, MatchTheirRecordedResults) {
  const char* named = std::getenv("CONVKIT_NETWORKS");  // NOLINT(concurrency-mt-unsafe)
  const fs::path root = named != nullptr ? named : "../shared/models";
  if (!fs::exists(root)) GTEST_SKIP() << "there is no folder of networks at " << root;
  int count = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(root)) {
    if (!entry.is_directory()) continue;
    check_network(entry.path(), "model.onnx", 1e-3);
    // The same weights in float16, as published.
    if (entry.path().filename() == "squeezenet") check_network(entry.path(), "original.onnx", 1e-3);
    ++count;
  }
  EXPECT_GT(count, 0);
  std::cout << count << " networks were run\n";
}

}  // namespace
}  // namespace convkit::test
