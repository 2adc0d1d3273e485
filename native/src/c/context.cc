// Contexts in the C API.
#include "call.h"

using namespace convkit;
using namespace convkit::c;

namespace {

class LentPool final : public ThreadPool {
 public:
  explicit LentPool(const convkit_context_options& options) : options_(options) {}

  [[nodiscard]] int threads() const override { return options_.threads; }
  void run(int count, Task task, void* argument) override {
    options_.run_tasks(options_.user, count, task, argument);
  }

 private:
  convkit_context_options options_;
};

}  // namespace

convkit_status convkit_context_create(const convkit_context_options* options,
                                      convkit_context** context) {
  return create(__func__, context, [&] {
    const convkit_context_options given = or_defaults(options);
    std::shared_ptr<ThreadPool> pool;
    if (given.run_tasks != nullptr) {
      if (given.threads == 0) misuse("threads is required with run_tasks");
      pool = std::make_shared<LentPool>(given);
    }
    return convkit_context{pool, Context({.threads = given.threads, .pool = pool.get()})};
  });
}

convkit_status convkit_context_describe(convkit_context* context, convkit_context_info* info) {
  return guard(__func__, [&] {
    const Info found = context_of(context).info();
    required(info, "info") = {to_string(found.simd), found.threads};
  });
}

void convkit_context_destroy(convkit_context* context) { delete context; }
