// The one exception that convkit throws.
#pragma once

#include <exception>
#include <memory>
#include <string>

#include "convkit/export.h"

namespace convkit {

enum class ErrorCode {
  invalid_argument,
  unsupported,
  out_of_memory,
  disposed,
  not_initialized,
  bad_model,
  load_failed,
  aborted,
  internal,
};

/// The code as JavaScript spells it, such as "invalid-argument".
CONVKIT_API const char* to_string(ErrorCode code) noexcept;

/// After an error the engine keeps working and no argument has changed, `out` aside.
class CONVKIT_API Error : public std::exception {
 public:
  /// Without a message it allocates nothing, and `what()` is the code's name.
  explicit Error(ErrorCode code) noexcept : code_(code) {}
  Error(ErrorCode code, std::string message);

  [[nodiscard]] ErrorCode code() const noexcept { return code_; }
  [[nodiscard]] const char* what() const noexcept override;

 private:
  ErrorCode code_;
  std::shared_ptr<const std::string> message_;
};

}  // namespace convkit
