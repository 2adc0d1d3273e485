#include "call.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <new>
#include <stdexcept>

#include "convkit/error.h"

namespace convkit::c {
namespace {

// An array, because a thread-local string's destructor would keep the library from being unloaded.
thread_local std::array<char, 4096> last_error;

class Misuse : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

convkit_status keep(convkit_status status, const char* function, const char* message) {
  const int length = std::snprintf(last_error.data(), last_error.size(), "%s%s%s", function,
                                   *function != '\0' ? ": " : "", message);
  if (length >= std::ssize(last_error)) {
    // The cut must not fall within a UTF-8 character.
    char* cut = last_error.data() + last_error.size() - sizeof "...";
    while (cut > last_error.data() && (*cut & 0xC0) == 0x80) --cut;
    std::ranges::copy("...", cut);
  }
  return status;
}

convkit_status status_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument:
    case ErrorCode::disposed:
    case ErrorCode::not_initialized:
      return CONVKIT_INVALID_ARGUMENT;
    case ErrorCode::unsupported:
      return CONVKIT_UNSUPPORTED;
    case ErrorCode::out_of_memory:
      return CONVKIT_OUT_OF_MEMORY;
    case ErrorCode::bad_model:
      return CONVKIT_BAD_MODEL;
    case ErrorCode::load_failed:
      return CONVKIT_LOAD_FAILED;
    case ErrorCode::aborted:
      return CONVKIT_ABORTED;
    case ErrorCode::internal:
      break;
  }
  return CONVKIT_INTERNAL;
}

}  // namespace

void misuse(const std::string& message) { throw Misuse(message); }

convkit_status report(const char* function) noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return keep(status_of(error.code()), "", error.what());
  } catch (const Misuse& error) {
    return keep(CONVKIT_INVALID_ARGUMENT, function, error.what());
  } catch (const std::bad_alloc&) {
    return keep(CONVKIT_OUT_OF_MEMORY, function, "out of memory");
  } catch (const std::length_error&) {
    return keep(CONVKIT_OUT_OF_MEMORY, function, "out of memory");
  } catch (const std::exception& error) {
    return keep(CONVKIT_INTERNAL, function, error.what());
  } catch (...) {
    return keep(CONVKIT_INTERNAL, function, "a callback threw an exception");
  }
}

std::int32_t in_range(std::int32_t value, std::int32_t last, const char* name) {
  if (value < 0 || value > last) {
    misuse(std::string(name) + " must be from 0 to " + std::to_string(last) + ", got " +
           std::to_string(value));
  }
  return value;
}

Dims dims_of(std::int32_t rank, const std::int64_t* values, const char* name) {
  static_assert(Dims::kCapacity == CONVKIT_MAX_RANK);
  return array_of(values, static_cast<std::size_t>(in_range(rank, CONVKIT_MAX_RANK, "rank")), name);
}

void refuse_if(bool is_set, const char* name) {
  if (is_set) misuse(std::string(name) + " does not apply to this function, and must be 0");
}

}  // namespace convkit::c

int32_t convkit_version() { return CONVKIT_VERSION; }

const char* convkit_last_error() { return convkit::c::last_error.data(); }
