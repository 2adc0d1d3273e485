// One pthreadpool, whose threads run XNNPACK's operators and the engine's kernels.
//
// pthreadpool's own loop suits the engine badly. After a call its threads either spin for 30 ms or
// sleep at once. Each call also waits for every thread, which on a busy machine takes a time slice.
// So between XNNPACK's calls the threads stay inside one long pthreadpool job, where they serve a
// `WorkerPool`. One more thread, the keeper, starts that job and sleeps until it ends.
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
  /// Ends the long job and calls `use` with the idle pthreadpool. Its threads rejoin the worker
  /// pool at the next `run`, or after a millisecond without use. `use` must not throw.
  void borrow(FunctionRef<void(pthreadpool_t)> use);
  /// XNNPACK may use this handle to plan an operator. Running one needs `borrow`.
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
