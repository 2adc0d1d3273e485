// The engine's way into the public handle classes, each of which names it as a friend.
#pragma once

namespace convkit::detail {

struct Access {
  template <class Handle>
  static auto& state(Handle& handle) {
    return handle.state_;
  }
  template <class Handle>
  static auto& engine(Handle& context) {
    return context.engine_;
  }
};

}  // namespace convkit::detail
