// Reads the tensors that training.js has staged.
#pragma once

#include <convkit/convkit.h>

#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace bench {

inline convkit::NamedTensors read_tensors(const std::string& path) {
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::vector<std::uint8_t> bytes(file.tellg());
  file.seekg(0).read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes));
  return convkit::load_tensors(bytes);
}

}  // namespace bench
