// convkit for C99, and for any language that can call C. docs/c.md is its manual.
//
// These rules hold throughout:
// - A function that can fail returns a status. `convkit_last_error` then gives the message.
// - A function that makes a handle stores it in its last argument, or stores NULL if it fails. Each
//   handle has a `…_destroy` function, which accepts NULL. Handles may be destroyed in any order.
// - In a struct of options, zero is the default of each field. NULL options are all defaults.
// - A NULL context is the default context.
// - Text is UTF-8. No array, text or struct is kept after a call, except a wrapped tensor's memory.
// - A pixel or window operator writes into `out` of its options where that is given. Its `result`
//   may then be NULL; otherwise it receives a new handle.
#pragma once

#include "convkit/c/core.h"
#include "convkit/c/model.h"
#include "convkit/c/vision.h"
#include "convkit/c/window.h"
