#pragma once

#include <array>
#include <optional>
#include <span>

#include "runtime/cuda/matrix_arguments.h"
#include "runtime/cuda/matrix_package.h"

namespace weft::matrix {

/// A view's axes: the one that should be contiguous, the other, and the batches. Strides are in elements.
struct Axes {
  std::array<long long, 4> extents, strides;
};

Axes axes_of(const Problem& problem, const View& view, const ViewUse& use);

/// Of the tiles that a cluster takes.
long long count_tiles(const Problem& problem, const Variant& variant);

/// The cheapest variant whose needs the arguments meet, if there is one. `uses` has each variant's in turn.
std::optional<std::size_t> choose_variant(std::span<const Variant> variants, std::span<const ViewUse> uses,
                                          const long long* words, int multiprocessors);

}  // namespace weft::matrix
