// Turns the definitions of js/bindings into Embind's functions and classes.
//
// Embind passes a method's object. The other arguments arrive as `val`s, and go through the
// bindings' own reader, because Embind would accept an unknown option, refuse a missing one, and
// word its errors in C++'s terms.
#pragma once

#include <emscripten/bind.h>
#include <emscripten/threading.h>

#include <initializer_list>
#include <utility>

#include "entries.h"

namespace convkit::bindings {

extern "C" {
/// Takes a `val` over, and gives it as a `Value`.
Value convkit_adopt(emscripten::EM_VAL handle);
emscripten::EM_VAL convkit_handle_of(Value value);
}

/// Makes a call behind the exception guard, and takes the arguments over.
emscripten::val call_with(const Definition& definition, const void* self,
                          std::initializer_list<emscripten::EM_VAL> arguments);
/// As `read_self`, and takes both values over.
void* borrow_self(const ClassDefinition& owner, emscripten::EM_VAL name, emscripten::EM_VAL value);

/// Embind takes plain functions, so each definition gets its own.
template <class Key, class Places>
struct Entry;
template <class Key, std::size_t... kPlaces>
struct Entry<Key, std::index_sequence<kPlaces...>> {
  template <std::size_t>
  using Argument = emscripten::val;

  static emscripten::val function(Argument<kPlaces>... arguments) {
    return call_with(definition, nullptr, {arguments.release_ownership()...});
  }
  template <class Class>
  static emscripten::val method(const Class& self, Argument<kPlaces>... arguments) {
    return call_with(definition, &self, {arguments.release_ownership()...});
  }

  static inline Definition definition;
};

template <class Key, std::size_t kArity>
void bind_function(const Definition& definition) {
  using Own = Entry<Key, std::make_index_sequence<kArity>>;
  Own::definition = definition;
  emscripten::function(definition.name, &Own::function);
}

template <class Class>
class ClassBinder {
 public:
  explicit ClassBinder(const ClassDefinition& owner) : class_(owner.name) {
    owner_ = owner;
    class_.class_function("borrow", &borrow, emscripten::allow_raw_pointers());
  }

  template <class Key, std::size_t kArity>
  void bind_method(const Definition& definition) {
    using Own = Entry<Key, std::make_index_sequence<kArity>>;
    Own::definition = definition;
    class_.function(definition.name, &Own::template method<Class>);
  }

 private:
  /// Gives Embind's handle of the object that a public handle owns. To make one takes longer than a
  /// small operator, so it waits until a method needs it.
  static Class* borrow(emscripten::val name, emscripten::val value) {
    return static_cast<Class*>(
        borrow_self(owner_, name.release_ownership(), value.release_ownership()));
  }

  static inline ClassDefinition owner_;
  emscripten::class_<Class> class_;
};

/// Embind would run the block after this on each thread, but the engine's own threads only compute.
#define CONVKIT_BINDINGS(name)                                \
  static void define_##name();                                \
  EMSCRIPTEN_BINDINGS(name) {                                 \
    if (emscripten_is_main_runtime_thread()) define_##name(); \
  }                                                           \
  static void define_##name()

}  // namespace convkit::bindings
