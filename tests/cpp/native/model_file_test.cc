// Models that are loaded from the file system.
#include <filesystem>
#include <fstream>
#include <random>

#include "support/onnx.h"

namespace convkit::test {
namespace {

namespace fs = std::filesystem;

class ModelFile : public testing::Test {
 protected:
  void SetUp() override { fs::create_directories(root_ / "model" / "weights"); }
  void TearDown() override { fs::remove_all(root_); }

  /// Writes a model whose weight is the number 2.5 in the file `location`, and returns its path.
  std::string write(const std::string& location, const fs::path& data) {
    const float number = 2.5;
    std::ofstream(root_ / data, std::ios::binary).write(reinterpret_cast<const char*>(&number), 4);
    const Bytes bytes = Onnx("-> w", "").initializer(external_tensor("w", {}, location)).bytes();
    const fs::path path = root_ / "model" / "net.onnx";
    std::ofstream(path, std::ios::binary) << std::string(bytes.begin(), bytes.end());
    return path.string();
  }
  [[nodiscard]] const fs::path& root() const { return root_; }

 private:
  fs::path root_ = fs::temp_directory_path() / ("convkit" + std::to_string(std::random_device()()));
};

TEST_F(ModelFile, ReadsExternalDataBesideTheModel) {
  const Model model = load_model(write("weights/w.bin", "model/weights/w.bin"));
  EXPECT_EQ(values(model.run({}).at("w")), Values({2.5}));
}

#ifndef _WIN32  // Its file names can hold no colon.
TEST_F(ModelFile, ReadsExternalDataWithAColonInItsName) {
  const Model model = load_model(write("run-10:15.onnx.data", "model/run-10:15.onnx.data"));
  EXPECT_EQ(values(model.run({}).at("w")), Values({2.5}));
}
#endif

TEST_F(ModelFile, NamesAFileThatCannotBeRead) {
  const std::string path = write("absent.bin", "model/w.bin");
  EXPECT_TRUE(fails([&] { load_model(path); }, {"absent.bin"}, ErrorCode::load_failed));
  EXPECT_TRUE(fails([&] { load_model(path + "x"); }, {"net.onnxx"}, ErrorCode::load_failed));
  EXPECT_TRUE(fails([&] { load_model(root().string()); }, {}, ErrorCode::load_failed));
}

TEST_F(ModelFile, StaysInTheModelsFolder) {
  EXPECT_TRUE(fails([&] { load_model(write("../w.bin", "w.bin")); }, {}, ErrorCode::bad_model));
  std::error_code error;
  fs::create_symlink(root() / "w.bin", root() / "model" / "link.bin", error);
  if (error) GTEST_SKIP() << "no symbolic links here: " << error.message();
  EXPECT_TRUE(
      fails([&] { load_model(write("link.bin", "w.bin")); }, {"link"}, ErrorCode::bad_model));
}

TEST_F(ModelFile, ALinkedModelAlsoReadsFromTheFolderOfItsRealPath) {
  const fs::path link = root() / "snapshot" / "net.onnx";
  fs::create_directory(link.parent_path());
  std::error_code error;
  fs::create_symlink("../model/net.onnx", link, error);
  if (error) GTEST_SKIP() << "no symbolic links here: " << error.message();
  const auto weight = [&] { return values(load_model(link.string()).run({}).at("w")); };

  // As in Hugging Face's cache, where the model and its data both lead into one folder of blobs.
  write("w.bin", "model/blob");
  fs::create_symlink("../model/blob", root() / "snapshot" / "w.bin");
  EXPECT_EQ(weight(), Values({2.5}));
  write("beside-link.bin", "snapshot/beside-link.bin");
  EXPECT_EQ(weight(), Values({2.5}));
  write("beside-target.bin", "model/beside-target.bin");
  EXPECT_EQ(weight(), Values({2.5}));

  write("out.bin", "model.bin");
  fs::create_symlink("../model.bin", root() / "snapshot" / "out.bin");
  EXPECT_TRUE(fails(weight, {"out.bin", "leads out"}, ErrorCode::bad_model));
}

}  // namespace
}  // namespace convkit::test
