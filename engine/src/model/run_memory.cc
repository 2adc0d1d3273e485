#include "model/run_memory.h"

#include <utility>

#include "core/dtype.h"

namespace convkit::detail::model {

struct RunMemories::Slot {
  Slot* next = nullptr;
  std::atomic<bool> is_taken = true;
  std::atomic<const Engine*> engine = nullptr;
  /// Tells when the slot is free for another context. The list's mutex guards it.
  std::weak_ptr<Engine> owner = {};
  RunMemory memory = {};
};

void RunMemory::drop_old_sizes() {
  Index bytes = 0;
  for (std::size_t kept = 0; kept < sizes.size(); ++kept) {
    const Size& size = sizes[sizes.size() - 1 - kept];
    bytes += size.plan->bytes;
    for (const Tensor& staged : size.staged)
      bytes += staged ? staged.size() * element_size(staged.dtype()) : 0;
    if (are_too_many(kept + 1, bytes))
      sizes.erase(sizes.begin(), sizes.end() - static_cast<std::ptrdiff_t>(kept));
  }
}

RunMemories::Lease::Lease(RunMemories* memories, const Context& context) {
  if (memories == nullptr) return;
  run_named("run", [&] { slot_ = &memories->take_slot(context); });
  memory_ = &slot_->memory;
}

RunMemories::Lease::~Lease() {
  if (slot_ == nullptr) return;
  memory_->frames.clear();
  for (auto* list : {&memory_->operands, &memory_->inputs, &memory_->outputs}) list->clear();
  slot_->is_taken = false;
}

RunMemories::~RunMemories() {
  for (const Slot* slot = slots_; slot != nullptr;) delete std::exchange(slot, slot->next);
}

RunMemories::Slot& RunMemories::take_slot(const Context& context) {
  const std::shared_ptr<Engine>& engine = Access::engine(context);
  for (Slot* slot = slots_; slot != nullptr; slot = slot->next) {
    if (slot->engine == engine.get() && !slot->is_taken.exchange(true)) return *slot;
  }
  const std::scoped_lock lock(mutex_);
  Slot* slot = slots_;
  while (slot != nullptr && (!slot->owner.expired() || slot->is_taken.exchange(true))) {
    slot = slot->next;
  }
  if (slot == nullptr) slots_ = slot = new Slot{slots_};
  slot->owner = engine;
  slot->engine = engine.get();
  return *slot;
}

}  // namespace convkit::detail::model
