#pragma once

#include "dsl/kernel/window/rows.h"

namespace weft::window {

enum class Direction { downwards, upwards };

/// A lane's walk over the rows from `top` to `bottom`, with its warm-up. It stores them if `stores` holds.
ir::Stmt walk(const Lane& lane, const Chain& chain, Direction direction, const Expr& top, const Expr& bottom,
              const Expr& stores);

}  // namespace weft::window
