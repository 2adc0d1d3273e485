#include "instance.h"

#include <algorithm>
#include <limits>
#include <new>
#include <utility>

#include "core/fail.h"

namespace convkit::bindings {
namespace {

thread_local Instance* current = nullptr;

void make_current(Instance* instance) noexcept {
  current = instance;
  detail::set_heap_account(instance != nullptr ? &instance->heap : nullptr);
}

}  // namespace

HandleTable::~HandleTable() {
  for (Address address = 1; address < slots_.size(); ++address) release(address);
}

Address HandleTable::add(const HandleType& type, void* object) {
  if (first_free_ == 0) {
    try {
      if (slots_.size() == std::numeric_limits<Address>::max()) throw std::bad_alloc();
      slots_.emplace_back();
    } catch (...) {
      type.release(object);
      throw;
    }
    first_free_ = static_cast<Address>(slots_.size() - 1);
  }
  const Address address = first_free_;
  first_free_ = std::exchange(slots_[address], {&type, object}).next_free;
  return address;
}

void* HandleTable::find(Address address, const HandleType& type) const {
  if (address >= slots_.size() || slots_[address].type != &type) {
    detail::fail("a handle is of another class than the call needs");
  }
  return slots_[address].object;
}

void HandleTable::release(Address address) noexcept {
  if (address >= slots_.size() || slots_[address].type == nullptr) return;
  const Slot freed = std::exchange(slots_[address], {.next_free = first_free_});
  first_free_ = address;
  freed.type->release(freed.object);
}

std::uint32_t HandleTable::number_of(const HandleType& type) {
  const auto place = std::ranges::find(types_, &type) - types_.begin();
  if (place == std::ssize(types_)) types_.push_back(&type);
  return static_cast<std::uint32_t>(place);
}

Instance& instance() { return *current; }

Entered::Entered(Instance& entered) noexcept : outer_(current) { make_current(&entered); }

Entered::~Entered() { make_current(outer_); }

Context& context() {
  if (!current->context) detail::fail(ErrorCode::not_initialized, "await init() first");
  return *current->context;
}

void start_context(int threads) {
  if (!current->context) current->context.emplace(ContextOptions{.threads = threads});
}

void* object_at(Address address, const HandleType& type) {
  return current->handles.find(address, type);
}

}  // namespace convkit::bindings
