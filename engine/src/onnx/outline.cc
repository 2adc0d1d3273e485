#include <algorithm>

#include "onnx/file.h"
#include "onnx/write.h"

namespace convkit::detail::onnx {

Outline::Outline(std::string_view file, const std::vector<StoredWeight>& weights) {
  std::map<std::size_t, std::size_t> places;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (weights[i].elements_end > weights[i].elements_begin)
      places.emplace(weights[i].elements_begin, i);
  }
  std::size_t next = 0;
  for (const auto& [begin, index] : places) {
    rest_ += file.substr(next, begin - next);
    next = weights[index].elements_end;
    cut_.push_back(index);
  }
  rest_ += file.substr(next);
  rest_.shrink_to_fit();
}

std::string Outline::filled(Engine& engine, const std::vector<StoredWeight>& weights) const {
  std::string file;
  std::string_view rest = rest_;
  if (!cut_.empty()) file.reserve(weights[cut_.back()].elements_end + rest.size());
  for (const std::size_t index : cut_) {
    const StoredWeight& weight = weights[index];
    const std::size_t between = weight.elements_begin - file.size();
    file += rest.substr(0, between);
    rest.remove_prefix(between);
    if (weight.tensor) file += raw_data(engine, weight.tensor, weight.stored, weight.packed_bits);
    file.resize(weight.elements_end);
  }
  return std::move(file.append(rest));
}

}  // namespace convkit::detail::onnx
