#pragma once

#include <weft/graph.h>

namespace weft::graph {

/// What flash_attn does with the keys that it hides. Only `skip` keeps their NaNs and infinities from the result.
enum class Hiding { skip, replace, add };

Hiding hiding_of(const Attributes& attrs);

/// What replaces a hidden score, or is added to it.
double fill_of(const Attributes& attrs);

}  // namespace weft::graph
