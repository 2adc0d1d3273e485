// All of convkit.
#pragma once

#include "convkit/autodiff.h"
#include "convkit/axis_ops.h"
#include "convkit/context.h"
#include "convkit/conv.h"
#include "convkit/elementwise.h"
#include "convkit/error.h"
#include "convkit/model.h"
#include "convkit/normalization.h"
#include "convkit/options.h"
#include "convkit/pool.h"
#include "convkit/spatial.h"
#include "convkit/tensor.h"
#include "convkit/window_ops.h"
