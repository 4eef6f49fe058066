// What most definitions of ops need. A pointwise op needs only pointwise.h, which compiles faster.

#pragma once

#include "dsl/graph/ir/attributes.h"
#include "dsl/graph/ir/elements.h"
#include "dsl/graph/ir/tracing.h"
#include "dsl/graph/ops/index_map.h"
#include "dsl/graph/ops/op.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/element.h"
