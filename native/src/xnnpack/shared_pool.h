// One pthreadpool, whose threads run XNNPACK's operators and the engine's kernels.
//
// pthreadpool's own loop suits the engine badly. After a call its threads either spin for 30 ms or
// sleep at once, and each call waits for every one of them, which on a busy machine takes a time
// slice. So between XNNPACK's calls they are kept inside one long pthreadpool job, in which they
// serve a `WorkerPool`. A further thread, the keeper, starts that job and sleeps through it.
#pragma once

#include <pthreadpool.h>

#include <cstdint>
#include <thread>

#include "core/function_ref.h"
#include "core/worker_pool.h"

namespace convkit::detail {

class SharedPool final : public WorkerPool {
 public:
  /// Null if the system does not grant the threads.
  static std::unique_ptr<SharedPool> make(int threads);
  explicit SharedPool(int threads);
  ~SharedPool() override;

  [[nodiscard]] int threads() const override { return threads_; }
  void run(int count, Task task, void* argument) override;
  /// Calls `use` with the pthreadpool free. Its threads rejoin the pool at the next `run`, or when
  /// they have been left alone for a millisecond. `use` does not throw.
  void borrow(FunctionRef<void(pthreadpool_t)> use);
  /// For planning work, not for running it.
  [[nodiscard]] pthreadpool_t handle() const { return handle_.get(); }

 private:
  void keep();
  void take_part(std::size_t place);

  int threads_;
  std::unique_ptr<pthreadpool, decltype(&pthreadpool_destroy)> handle_;
  std::mutex state_;
  std::condition_variable changed_;
  bool in_job_ = false;
  bool borrowed_ = false;
  bool closing_ = false;
  std::uint64_t borrowings_ = 0;
  std::thread keeper_;
};

}  // namespace convkit::detail
