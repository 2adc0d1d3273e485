#include "convkit/context.h"

#include <array>
#include <atomic>

#include "core/engine.h"

namespace convkit {
namespace {

std::atomic<Context*> made_default = nullptr;

}  // namespace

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
  // This context is never destroyed. The host's own statics may use it after ours are gone,
  // and its threads while the process exits. Its engine is retired instead.
  alignas(Context) static std::array<std::byte, sizeof(Context)> place;
  static auto* const context = made_default = new (place.data()) Context();
  return *context;
}

detail::Engine* detail::default_engine() noexcept {
  Context* const context = made_default;
  return context != nullptr ? Access::engine(*context).get() : nullptr;
}

Info info() { return default_context().info(); }

}  // namespace convkit
