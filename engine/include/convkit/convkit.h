// All of convkit.
#pragma once

#include "convkit/context.h"
#include "convkit/conv.h"
#include "convkit/error.h"
#include "convkit/options.h"
#include "convkit/pool.h"
#include "convkit/tensor.h"
#include "convkit/window_ops.h"
