// Collects the definitions of js/bindings in a table, which JavaScript calls by index.
#pragma once

#include <vector>

#include "entries.h"

namespace convkit::bindings {

/// It is filled while the addon is loaded, and only read afterwards.
inline constinit std::vector<Definition> definitions;

template <class Key, std::size_t kArity>
void bind_function(const Definition& definition) {
  definitions.push_back(definition);
}

template <class Class>
struct ClassBinder {
  explicit ClassBinder(const ClassDefinition& /*owner*/) {}

  template <class Key, std::size_t kArity>
  void bind_method(const Definition& definition) {
    definitions.push_back(definition);
  }
};

/// The block after this runs once, when the addon is loaded.
#define CONVKIT_BINDINGS(name)                                                 \
  static void define_##name();                                                 \
  [[maybe_unused]] static const bool name##_defined = (define_##name(), true); \
  static void define_##name()

}  // namespace convkit::bindings
