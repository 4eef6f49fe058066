#pragma once

#include "dsl/kernel/window/chain.h"

namespace weft::window {

bool has_borders(const Chain& chain);

/// The chain for warps that a border crosses. There each border picks among the taps around the point.
Chain with_borders(const Chain& chain);

/// The condition under which those taps include every point that a border reads, when the Func is computed over these
/// ranges of the two axes. It holds unless the ranges lie well outside a border.
Expr borders_stay_near(const Chain& chain, const std::array<ir::Interval, 2>& ranges);

/// A condition that implies that no border crosses these ranges.
Expr is_within_borders(const Chain& chain, const std::array<ir::Interval, 2>& ranges);

}  // namespace weft::window
