// Networks against their recorded results. CONVKIT_NETWORKS may list other folders of them.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "convkit/convkit.h"
#include "support/tensors.h"

namespace convkit::test {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr const char* kDefaultFolders =
    "../shared/models,../shared/zoo,../shared/cases/onnx,../shared/cases/defaults,out/networks/"
    "packaged";

DType dtype_named(const std::string& name) {
  for (int i = 0; i < 16; ++i) {
    if (name == to_string(static_cast<DType>(i))) return static_cast<DType>(i);
  }
  throw std::invalid_argument("there is no type " + name);
}

/// A row-major, little-endian .npy file of version 1, in the shape and type that `about` gives.
Tensor read_npy(const fs::path& path, const Json& about) {
  std::ifstream stream(path, std::ios::binary);
  std::string header(10, '\0');
  stream.read(header.data(), 10);
  header.resize(static_cast<unsigned char>(header[8]) +
                256U * static_cast<unsigned char>(header[9]));
  stream.read(header.data(), std::ssize(header));
  const std::map<std::string, DType> types = {
      {"f4", DType::float32}, {"f8", DType::float64}, {"i8", DType::int64},
      {"i4", DType::int32},   {"i2", DType::int16},   {"u2", DType::uint16},
      {"i1", DType::int8},    {"u1", DType::uint8},   {"b1", DType::boolean}};
  const std::string type = header.substr(header.find_first_of("<|") + 1, 2);
  const DType stored = types.at(type);
  const Tensor tensor = zeros(about["shape"].get<std::vector<std::int64_t>>(), stored);
  stream.read(static_cast<char*>(tensor.data<void>()), tensor.size() * (type[1] - '0'));
  EXPECT_TRUE(stream.good()) << path;
  return tensor.cast(dtype_named(about["dtype"]));
}

double root_mean_square_error(const Values& got, const Values& wanted) {
  double error = 0;
  double total = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    error += (got[i] - wanted[i]) * (got[i] - wanted[i]);
    total += wanted[i] * wanted[i];
  }
  return std::sqrt(error / total);
}

/// What is wrong with an output, or nothing. docs/development.md gives the rules.
std::string fault_of(Tensor actual, Tensor expected, const Json& about) {
  if (actual.shape() != expected.shape() || actual.dtype() != expected.dtype()) {
    const auto type = [](const Tensor& t) {
      return to_string(t.dtype()) + testing::PrintToString(t.shape());
    };
    return "is " + type(actual) + ", not " + type(expected);
  }
  const Json tolerance = about.value("tolerance", Json::object());
  if (tolerance.contains("rows")) {
    actual = actual.slice(1, 0, tolerance["rows"]);
    expected = expected.slice(1, 0, tolerance["rows"]);
  }
  const Values got = values(actual);
  const Values wanted = values(expected);
  if (tolerance.contains("rms")) {
    const double error = root_mean_square_error(got, wanted);
    // ONNX Runtime's integer kernels gave the results of a published network, and ours must agree.
    const double most =
        std::min(tolerance["rms"].get<double>(), about.contains("source") ? 0.005 : 1);
    return error <= most ? "" : "has a relative RMS error of " + std::to_string(error);
  }
  const bool exact = std::ranges::count(kFloatTypes, expected.dtype()) == 0;
  const double absolute = exact ? 0 : about.value("atol", 1e-3 * largest_finite(wanted));
  const double relative = exact ? 0 : about.value("rtol", 0.0);
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
    const double limit = absolute + relative * std::abs(wanted[i]);
    if (std::isfinite(limit) && std::abs(got[i] - wanted[i]) <= limit) continue;
    return "has " + Json(got[i]).dump() + " at " + std::to_string(i) + ", not " +
           Json(wanted[i]).dump();
  }
  // Doubles do not tell all 64-bit integers apart.
  return exact && !same_bits(actual, expected) ? "differs in the low bits of an integer" : "";
}

/// Runs a model on the inputs that about.json lists. Returns what is wrong, or nothing.
std::string fault_of(const fs::path& model) {
  const fs::path folder = model.parent_path();
  const Json about = Json::parse(std::ifstream(folder / "about.json"));
  const auto read = [&](const Json& each) {
    return read_npy(folder / each["file"].get<std::string>(), each);
  };
  NamedTensors inputs;
  for (const Json& input : about["inputs"]) inputs[input["name"]] = read(input);
  NamedTensors outputs;
  if (const auto error = error_of([&] { outputs = load_model(model.string()).run(inputs); }))
    return error->what();
  for (const Json& output : about["outputs"]) {
    Tensor expected = read(output);
    const Json unsaturated = Json::parse(std::ifstream("tests/onnx/unsaturated.json"));
    if (const auto exact = unsaturated.find(folder.filename().string()); exact != unsaturated.end())
      expected = tensor(exact->at("output").get<Values>(), expected.shape(), expected.dtype());
    Tensor actual = outputs.at(output["name"]);
    // Another file of the folder is the same network in another float type.
    if (model.filename() != "model.onnx") actual = actual.cast(expected.dtype());
    const std::string fault = fault_of(actual, expected, about);
    if (!fault.empty()) return output["name"].dump() + " " + fault;
  }
  return "";
}

class Network : public testing::Test {
 public:
  Network(fs::path model, std::string known_failure)
      : model_(std::move(model)), known_failure_(std::move(known_failure)) {}

  void TestBody() override {
    if (!fs::exists(model_)) GTEST_SKIP() << "there are no networks at " << model_.parent_path();
    const std::string fault = fault_of(model_);
    if (fault.empty()) {
      EXPECT_EQ(known_failure_, "") << "It passes now, so take it out of known-failures.json.";
      return;
    }
    if (!known_failure_.empty()) GTEST_SKIP() << known_failure_ << " Now: " << fault;
    FAIL() << fault;
  }

 private:
  fs::path model_;
  std::string known_failure_;
};

void add_test(std::string name, const fs::path& model, const std::string& known_failure = "") {
  std::ranges::replace(name, '-', '_');  // A dash would start the negative part of a filter.
  testing::RegisterTest("Networks", name.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                        [=]() -> testing::Test* { return new Network(model, known_failure); });
}

std::string variable(const char* name, const char* fallback) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : fallback;
}

/// Adds a test for each network, named after its folder.
bool add_tests() {
  std::ifstream list("tests/onnx/known-failures.json");
  const Json known = list ? Json::parse(list) : Json::object();
  std::istringstream roots(variable("CONVKIT_NETWORKS", kDefaultFolders));
  for (std::string root; std::getline(roots, root, ',');) {
    if (!fs::exists(root)) {
      add_test(fs::path(root).filename().string(), fs::path(root) / "model.onnx");
      continue;
    }
    for (const fs::path& folder : std::set<fs::path>(fs::directory_iterator(root), {})) {
      if (!fs::exists(folder / "about.json")) continue;
      const std::string name = folder.filename().string();
      add_test(name, folder / "model.onnx", known.value(name, ""));
      // The same weights in float16, as published.
      if (name == "squeezenet") add_test("squeezenet_float16", folder / "original.onnx");
    }
  }
  return true;
}

[[maybe_unused]] const bool kAdded = add_tests();

}  // namespace
}  // namespace convkit::test
