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
  /// A product with no views.
  explicit LaunchArguments(const Problem& product) : problem(product) {}

  Problem problem;
  const View* views = nullptr;
  std::optional<Heads> heads;  ///< For attention.

  /// The number of key-value heads, or for a product the extent of the first batch.
  long long shared_heads() const;
};

Axes axes_of(const LaunchArguments& call, const View& view, const ViewUse& use);

/// The number of output tiles, where a tile is what one cluster computes.
long long count_tiles(const LaunchArguments& call, const Variant& variant);

/// The bytes from one row of a packed operand to the next.
long long packed_row_bytes(const Axes& axes, const ViewUse& use);
/// The rows of a packed operand. A batch along which it is broadcast is copied once.
long long packed_rows(const Axes& axes);

/// The size of the scratch memory for the sums of each part of k.
long long part_bytes(const LaunchArguments& call, const Variant& variant);

/// How to run a product.
struct Choice {
  std::size_t variant = 0;
  unsigned packed = 0;  ///< A bit for each operand that is first copied into aligned rows.
  int parts = 1;        ///< Of k.
};

/// The cheapest way whose needs the arguments and the GPU meet, if there is one. `uses` has each variant's in turn.
std::optional<Choice> choose_variant(std::span<const Variant> variants, std::span<const ViewUse> uses,
                                     const long long* words, int multiprocessors, std::uint32_t block_shared_bytes);

/// The same for a product whose buffers fit every variant, and of whose operands `straddling` have rows that are not
/// aligned to cache lines.
Choice cheapest_variant(std::span<const Variant> variants, const Problem& problem, int straddling, int multiprocessors);

}  // namespace weft::matrix
