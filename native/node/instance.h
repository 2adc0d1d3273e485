// What the addon holds for one JavaScript thread: its context, its heap and its handles' objects.
#pragma once

#include <node_api.h>

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "backend.h"
#include "core/heap_account.h"

namespace convkit::bindings {

/// JavaScript holds indices into this table, never pointers, so a wrong number is only an error.
class HandleTable {
 public:
  HandleTable() = default;
  HandleTable(const HandleTable&) = delete;
  HandleTable& operator=(const HandleTable&) = delete;
  ~HandleTable();

  /// Takes `object` over, also if it throws.
  Address add(const HandleType& type, void* object);
  /// Fails unless a live object of `type` is at `address`.
  [[nodiscard]] void* find(Address address, const HandleType& type) const;
  /// Frees the object at `address`, if there is one.
  void release(Address address) noexcept;
  /// The number by which JavaScript knows `type`.
  std::uint32_t number_of(const HandleType& type);

 private:
  struct Slot {
    /// Null in a free slot.
    const HandleType* type = nullptr;
    void* object = nullptr;
    Address next_free = 0;
  };

  std::vector<Slot> slots_ = std::vector<Slot>(1);
  Address first_free_ = 0;
  std::vector<const HandleType*> types_;
};

/// A `list` of backend.h, read once.
struct NameList {
  napi_ref array = nullptr;
  std::vector<std::string> names;
  /// The bridge's functions of these names, once they have been called.
  std::vector<napi_ref> functions;
};

struct Instance {
  napi_env env = nullptr;
  /// js/src/runtime/bridge.ts.
  napi_ref bridge = nullptr;
  std::unordered_map<const char*, NameList> lists;
  detail::HeapAccount heap;
  /// The bytes that the garbage collector has been told of.
  detail::Index reported_bytes = 0;
  std::optional<Context> context;
  HandleTable handles;
};

/// The instance whose call is running on this thread.
Instance& instance();

/// Makes `instance()` give `entered` while it lives. Calls nest, and a test runner may load several
/// instances into one thread.
class Entered {
 public:
  explicit Entered(Instance& entered) noexcept;
  Entered(const Entered&) = delete;
  Entered& operator=(const Entered&) = delete;
  ~Entered();

 private:
  Instance* outer_;
};

}  // namespace convkit::bindings
