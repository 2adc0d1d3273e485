// Loads a model, and its external data, from the file system.
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

#include "api/model_state.h"
#include "core/engine.h"

#ifndef _WIN32
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace convkit {
namespace {

namespace fs = std::filesystem;
using detail::fail;
using detail::model::printable;
using detail::onnx::Source;
using UseSource = detail::FunctionRef<void(const Source&)>;

fs::path path_of(const std::string& utf8) { return std::u8string(utf8.begin(), utf8.end()); }

void check(const std::error_code& error, const std::string& name) {
  if (error)
    fail(ErrorCode::load_failed, "cannot read '{}': {}", {printable(name), error.message()});
}

#ifdef _WIN32

void with_contents(std::FILE* file, std::size_t size, const std::string& name, UseSource use) {
  const detail::Buffer bytes(static_cast<detail::Index>(size));
  if (std::fread(bytes.data(), 1, size, file) != size)
    check(std::make_error_code(std::errc::io_error), name);
  use({{reinterpret_cast<const char*>(bytes.data()), size}});
}

#else

void release_pages(std::string_view part) {
  const std::size_t before = reinterpret_cast<std::uintptr_t>(part.data()) %
                             static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  madvise(const_cast<char*>(part.data()) - before, before + part.size(), MADV_DONTNEED);
}

/// The file is mapped only while its weights are copied, so it may change afterwards.
void with_contents(std::FILE* file, std::size_t size, const std::string& name, UseSource use) {
  if (size == 0) return use({});
  void* const first = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(file), 0);
  if (first == MAP_FAILED) check({errno, std::generic_category()}, name);
  const auto unmap = [size](void* address) { munmap(address, size); };
  const std::unique_ptr<void, decltype(unmap)> mapping(first, unmap);
  use({{static_cast<const char*>(first), size}, release_pages});
}

#endif

void read_file(const fs::path& path, const std::string& name, UseSource use) {
  std::error_code error;
  const auto size =
      static_cast<std::size_t>(fs::file_size(path, error));  // Refuses all but plain files.
  check(error, name);
#ifdef _WIN32
  std::FILE* opened = _wfopen(path.c_str(), L"rb");
#else
  std::FILE* opened = std::fopen(path.c_str(), "rb");
#endif
  if (opened == nullptr) check({errno, std::generic_category()}, name);
  const auto close = [](std::FILE* file) { static_cast<void>(std::fclose(file)); };
  const std::unique_ptr<std::FILE, decltype(close)> file(opened, close);
  with_contents(opened, size, name, use);
}

fs::path real_path(const fs::path& path, const std::string& name) {
  std::error_code error;
  fs::path real = fs::canonical(path, error);
  check(error, name);
  return real;
}

bool is_under(const fs::path& path, const fs::path& folder) {
  const fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

/// Finds the external file `name`, which must lie under the model's folder. If the model is a link,
/// as in Hugging Face's cache, the folder of the file that it leads to counts too.
fs::path find_data(const fs::path& model, const std::string& name) {
  const fs::path folder = real_path(model.parent_path() / ".", name);
  const fs::path real_folder = real_path(model, name).parent_path();
  std::error_code ignored;
  const bool beside = fs::exists(folder / path_of(name), ignored);
  fs::path path = real_path((beside ? folder : real_folder) / path_of(name), name);
  if (!is_under(path, folder) && !is_under(path, real_folder)) {
    fail(ErrorCode::bad_model,
         "external data '{}' is a link that leads out of the model's folder; if you trust it, pass "
         "its bytes in externalData",
         {printable(name)});
  }
  return path;
}

}  // namespace

void detail::with_file(const std::string& path, UseSource use) {
  read_file(path_of(path), path, use);
}

Model load_model(const std::string& path, const LoadOptions& options, Context& context) {
  return detail::entry("loadModel", context, [&](detail::Engine& engine) {
    const fs::path model = path_of(path);
    detail::onnx::File file;
    read_file(model, path, [&](const Source& source) {
      file = detail::begin_loading(source, options, context);
    });
    while (const std::string* name = file.missing_data()) {
      read_file(find_data(model, *name), *name,
                [&](const Source& source) { file.attach_data(engine, *name, source); });
    }
    return detail::finish_loading(std::move(file), context);
  });
}

}  // namespace convkit
