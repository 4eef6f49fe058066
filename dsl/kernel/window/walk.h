#pragma once

#include "dsl/kernel/window/rows.h"

namespace weft::window {

/// A lane's walk down the rows from `first` to `last`, with its warm-up. It stores them if `stores` holds.
ir::Stmt walk(const Lane& lane, const Chain& chain, const Expr& first, const Expr& last, const Expr& stores);

}  // namespace weft::window
