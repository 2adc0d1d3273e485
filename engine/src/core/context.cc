#include "convkit/context.h"

#include <array>

#include "core/engine.h"

namespace convkit {

const char* to_string(Simd simd) noexcept {
  static constexpr std::array kNames = {"auto", "sse2",    "avx2",    "avx512",
                                        "neon", "simd128", "relaxed", "portable"};
  const auto index = static_cast<std::size_t>(simd);
  return index < kNames.size() ? kNames[index] : "unknown";
}

ThreadPool::~ThreadPool() = default;

Context::Context(const ContextOptions& options) {
  detail::run_named("Context", [&] { engine_ = std::make_shared<detail::Engine>(options); });
}

Context::Context(const Context& other) noexcept = default;
Context& Context::operator=(const Context& other) noexcept = default;
Context::~Context() = default;

Info Context::info() const noexcept { return engine_->info(); }

Context& default_context() {
  // This context is never destroyed. The host's own statics may use it after ours are gone, and
  // joining threads while a process or a DLL is being unloaded can hang.
  alignas(Context) static std::array<std::byte, sizeof(Context)> place;
  static auto* const context = new (place.data()) Context();
  return *context;
}

Info info() { return default_context().info(); }

}  // namespace convkit
