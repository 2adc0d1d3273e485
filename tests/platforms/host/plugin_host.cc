// Loads, runs and unloads the plug-in 200 times on a context of its own, and 200 times on the
// default one. It must really be unloaded each time, and leave no thread behind.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <thread>

#if defined(_WIN32)
#include <windows.h>
#else
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

namespace {

using Entry = bool (*)(bool on_default_context);

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "expected that %s\n", what);
  std::_Exit(EXIT_FAILURE);
}

#if defined(_WIN32)

HMODULE load(const char* path) { return LoadLibraryA(path); }
Entry entry_of(HMODULE module) {
  return reinterpret_cast<Entry>(reinterpret_cast<void*>(GetProcAddress(module, "plugin_run")));
}
void unload(HMODULE module) { FreeLibrary(module); }
/// There, the default context's threads keep their DLL loaded.
bool is_settled(const char* path, bool on_default_context) {
  return (GetModuleHandleA(path) != nullptr) == on_default_context;
}

#else

void* load(const char* path) { return dlopen(path, RTLD_NOW); }
Entry entry_of(void* module) { return reinterpret_cast<Entry>(dlsym(module, "plugin_run")); }
void unload(void* module) { dlclose(module); }

#if defined(__GLIBC__)
bool is_settled(const char* path, bool /*on_default_context*/) {
  // A thread that has been joined stays in this list for a moment longer.
  const auto threads = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  for (int tries = 0; tries < 10'000 && threads() > 1; ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return threads() == 1 && dlopen(path, RTLD_NOW | RTLD_NOLOAD) == nullptr;
}
#else
/// macOS and musl keep such a library loaded.
bool is_settled(const char* /*path*/, bool /*on_default_context*/) { return true; }
#endif

/// The child has none of the plug-in's threads, so it must not wait for them as it exits.
void exit_in_a_child(const char* path) {
  require(entry_of(load(path))(true), "the result is right");
  // Asleep, the workers hold no lock that the child could inherit.
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    std::exit(EXIT_SUCCESS);
  }
  int status = -1;
  require(waitpid(child, &status, 0) == child && status == 0, "a forked child exits");
}

#endif

}  // namespace

int main(int argc, char** argv) {
  require(argc == 2, "the plug-in's path is given");
  for (const bool on_default_context : {false, true}) {
    for (int cycle = 0; cycle < 200; ++cycle) {
      const auto module = load(argv[1]);
      require(module != nullptr, "the plug-in loads");
      require(entry_of(module)(on_default_context), "the result is right");
      unload(module);
      require(is_settled(argv[1], on_default_context), "the plug-in and its threads are gone");
    }
  }
#if !defined(_WIN32)
  exit_in_a_child(argv[1]);
#endif
}
