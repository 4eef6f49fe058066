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

/// The words of a launch's `Arguments`, decoded with the help of its views' uses.
struct LaunchArguments {
  LaunchArguments(const long long* words, std::span<const ViewUse> uses);

  Problem problem;
  const View* views;
  std::optional<Heads> heads;  ///< For attention.

  /// The number of key-value heads, or for a product the extent of the first batch.
  long long shared_heads() const;
};

Axes axes_of(const LaunchArguments& call, const View& view, const ViewUse& use);

/// The number of output tiles, where a tile is what one cluster computes.
long long count_tiles(const LaunchArguments& call, const Variant& variant);

/// The cheapest variant whose needs the arguments and the GPU meet, if there is one. `uses` has each variant's in turn.
std::optional<std::size_t> choose_variant(std::span<const Variant> variants, std::span<const ViewUse> uses,
                                          const long long* words, int multiprocessors,
                                          std::uint32_t block_shared_bytes);

}  // namespace weft::matrix
