// Loads the audio plug-in, and counts the allocations, locks and system calls of a new audio
// thread. This program's functions take the place of glibc's, and a filter traps the thread's
// system calls.
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace {

constexpr int kMaxBlock = 512;

struct Counts {
  int allocations = 0;
  int locks = 0;
  int system_calls = 0;
};

thread_local Counts counts;

template <class Function>
Function* find(void* module, const char* name) {
  return reinterpret_cast<Function*>(dlsym(module, name));
}

/// From here on, each system call of this thread is counted in place of being made.
bool trap_system_calls() {
  std::signal(SIGSYS, [](int) { ++counts.system_calls; });
  std::array<sock_filter, 4> steps = {{{BPF_LD | BPF_W | BPF_ABS, 0, 0, 0},
                                       {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, SYS_rt_sigreturn},
                                       {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
                                       {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_TRAP}}};
  const sock_fprog filter = {steps.size(), steps.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming,
// readability-inconsistent-declaration-parameter-name)
extern "C" {
void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_memalign(size_t, size_t);
void __libc_free(void*);

void* malloc(size_t size) noexcept {
  ++counts.allocations;
  return __libc_malloc(size);
}
void* calloc(size_t count, size_t size) noexcept {
  ++counts.allocations;
  return __libc_calloc(count, size);
}
void* aligned_alloc(size_t alignment, size_t size) noexcept {
  ++counts.allocations;
  return __libc_memalign(alignment, size);
}
void free(void* block) noexcept {
  if (block != nullptr) ++counts.allocations;
  __libc_free(block);
}
int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  static auto* const real = find<int(pthread_mutex_t*)>(RTLD_NEXT, "pthread_mutex_unlock");
  ++counts.locks;
  return real(mutex);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming,
// readability-inconsistent-declaration-parameter-name)

int main(int argc, char** argv) {
  void* const module = argc == 2 ? dlopen(argv[1], RTLD_NOW) : nullptr;
  if (module == nullptr) return EXIT_FAILURE;
  void* const stream = find<void*(int)>(module, "effect_prepare")(kMaxBlock);
  auto* const process = find<int(void*, float*, int, float)>(module, "effect_process");
  auto* const reset = find<void(void*)>(module, "effect_reset");

  Counts of_plugin;
  Counts of_control;
  bool is_sound = true;
  std::atomic<bool> is_done = false;
  std::vector<float> samples(kMaxBlock);
  std::vector<float> spare;
  std::thread([&] {
    // The thread's heap must exist before the filter does.
    spare.resize(1);
    is_sound = trap_system_calls();
    counts = {};
    for (int call = 1; call <= 2 * kMaxBlock; ++call) {
      const int length = call * 37 % (kMaxBlock + 1);
      samples.assign(kMaxBlock, 0.5F);
      const int made = process(stream, samples.data(), length, static_cast<float>(call % 3));
      is_sound = is_sound && made == length && std::isfinite(samples[0]) &&
                 (samples[0] != 0.5F) == (length > 0);
      if (call % 100 == 0) reset(stream);
    }
    of_plugin = std::exchange(counts, {});
    // One call of each kind shows that the counting works.
    std::mutex mutex;
    mutex.lock();
    mutex.unlock();
    spare.resize(100);
    syscall(SYS_getppid);
    of_control = counts;
    // Under its filter, the thread cannot end.
    for (;;) is_done = true;
  }).detach();
  while (!is_done) usleep(1000);

  std::fprintf(stderr, "%d allocations, %d locks, %d system calls\n", of_plugin.allocations,
               of_plugin.locks, of_plugin.system_calls);
  const bool counts_work =
      of_control.allocations > 0 && of_control.locks > 0 && of_control.system_calls > 0;
  if (!counts_work) std::fprintf(stderr, "the counting does not work\n");
  const bool is_free = of_plugin.allocations + of_plugin.locks + of_plugin.system_calls == 0;
  std::_Exit(is_sound && counts_work && is_free ? EXIT_SUCCESS : EXIT_FAILURE);
}
