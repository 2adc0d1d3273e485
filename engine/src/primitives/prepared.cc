#include "primitives/prepared.h"

#include <algorithm>
#include <cstring>

#include "core/copy.h"
#include "core/tensor_state.h"

namespace convkit::detail {
namespace {

std::vector<double> with_versions(std::initializer_list<double> settings, Inputs constants) {
  std::vector<double> numbers = settings;
  for (const Value& constant : constants) numbers.push_back(version_of(constant));
  return numbers;
}

}  // namespace

void PreparedCache::enter(Engine& engine, const Origin* origin) {
  engine_ = &engine;
  origin_ = origin;
}

std::shared_ptr<const Prepared> PreparedCache::find(const Primitive& primitive, Inputs constants,
                                                    std::initializer_list<double> settings,
                                                    FunctionRef<std::unique_ptr<Prepared>()> make) {
  std::vector<std::weak_ptr<const Prepared>>& entries = entries_[origin_];
  std::erase_if(entries, [](const auto& entry) { return entry.expired(); });
  const auto same = [&](const Value& a, const Value& b) { return same_elements(engine(), a, b); };
  for (const auto& entry : entries) {
    std::shared_ptr<const Prepared> earlier = entry.lock();
    if (earlier && earlier->kind_ == primitive.name() &&
        earlier->numbers_ == with_versions(settings, earlier->constants_) &&
        std::ranges::equal(earlier->constants_, constants, same)) {
      return earlier;
    }
  }
  std::unique_ptr<Prepared> made = make();
  made->kind_ = primitive.name();
  made->constants_.assign(constants.begin(), constants.end());
  made->numbers_ = with_versions(settings, constants);
  std::shared_ptr<const Prepared> shared = std::move(made);
  entries.emplace_back(shared);
  return shared;
}

bool are_constants(Inputs values) {
  return std::ranges::none_of(values, [](const Value& x) { return x && is_placeholder(x); });
}

bool same_elements(Engine& engine, const Tensor& a, const Tensor& b) {
  if (!a || !b) return !a && !b;
  const View& first = view_of(a);
  const View& second = view_of(b);
  if (first.shape != second.shape || first.dtype != second.dtype) return false;
  if (first.size() == 0 || (first.data == second.data && first.strides == second.strides)) {
    return true;
  }
  const Tensor dense_a = first.is_dense() ? a : copy_of(engine, first, first.dtype);
  const Tensor dense_b = second.is_dense() ? b : copy_of(engine, second, first.dtype);
  const auto bytes = static_cast<std::size_t>(first.size() * element_size(first.dtype));
  return std::memcmp(view_of(dense_a).data, view_of(dense_b).data, bytes) == 0;
}

}  // namespace convkit::detail
