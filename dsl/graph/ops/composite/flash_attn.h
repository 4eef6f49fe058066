#pragma once

#include <weft/dim.h>

#include <optional>

namespace weft::graph {

/// How many query heads share each head of k and v, or nothing if the heads simply broadcast.
std::optional<Dim> head_group_size(const Dims& q, const Dims& k, const Dims& v);

}  // namespace weft::graph
