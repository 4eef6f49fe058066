// What flash_attn, causal_mask, their passes and the attention kernel share.

#pragma once

#include <weft/graph.h>

#include <optional>

namespace weft::graph {

/// What flash_attn does with the keys that it hides. Only `skip` keeps their NaNs and infinities from the result.
enum class Hiding { skip, replace, add };

Hiding hiding_of(const Attributes& attrs);

/// Whether the fourth input is a bias, and not a position.
bool has_bias(const Attributes& attrs);

/// What replaces a hidden score, or is added to it.
double fill_of(const Attributes& attrs);

/// How many query heads share each head of k and v, or nothing if the heads simply broadcast.
std::optional<Dim> head_group_size(const Dims& q, const Dims& k, const Dims& v);

}  // namespace weft::graph
