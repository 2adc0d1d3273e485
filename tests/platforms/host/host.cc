// A host that lends convkit its threads and its buffers. It prints "ok", and nothing else does.
#include <convkit/convkit.h>

#include <algorithm>
#include <cstdio>
#include <thread>
#include <vector>

namespace ck = convkit;

namespace {

class Threads final : public ck::ThreadPool {
 public:
  [[nodiscard]] int threads() const override { return 2; }
  void run(int count, Task task, void* argument) override {
    ++calls;
    std::vector<std::thread> started(count);
    for (int i = 0; i < count; ++i) started[i] = std::thread(task, argument, i);
    for (std::thread& thread : started) thread.join();
  }

  int calls = 0;
};

bool convolves_in_place() {
  Threads threads;
  ck::Context context({.pool = &threads});
  const std::vector<float> ones(64 * 64 * 32, 1);
  std::vector<float> sums(62 * 62 * 32);
  ck::conv(ck::Tensor::wrap(ones.data(), {64, 64, 32}),
           ck::Tensor::wrap(ones.data(), {3, 3, 32, 32}),
           {.algorithm = ck::Algorithm::direct, .out = ck::Tensor::wrap(sums.data(), {62, 62, 32})},
           context);
  return threads.calls > 0 && std::ranges::count(sums, 3 * 3 * 32) == std::ssize(sums);
}

bool catches_errors() {
  try {
    ck::conv(ck::zeros({4, 3}), ck::zeros({1, 2, 1}));
  } catch (const ck::Error& error) {
    return error.code() == ck::ErrorCode::invalid_argument;
  }
  return false;
}

}  // namespace

int main() {
  const bool passed = convolves_in_place() && catches_errors();
  std::puts(passed ? "ok" : "wrong");
  return passed ? 0 : 1;
}
