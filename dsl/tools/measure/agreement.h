#pragma once

#include <weft/schedule.h>
#include <weft/tensor.h>

#include <optional>

namespace weft {

struct Mismatch {
  Shape index;
  double actual = 0;
  double expected = 0;
};

struct Agreement {
  double max_abs_diff = 0;  ///< Infinite if only one side has an infinity or a NaN somewhere.
  /// The first element, in the reference's order in memory, that is further off than the design allows.
  std::optional<Mismatch> mismatch;
};

/// With `epsilon` 0 every element must have the reference's bits, any NaN counting as any other. Otherwise it may be
/// off by epsilon·(|reference| + scale), and by one rounding to its type. The scale is the reference's root mean
/// square, or `min_scale` if that is more. With `by_row` it is at least that of the element's own row. An integer may
/// be off by 1, whatever its size. Booleans have no rounding, so of them a share `epsilon` may differ.
Agreement compare_tensors(const Tensor& actual, const Tensor& reference, double epsilon, double min_scale = 0,
                          bool by_row = false);

/// Whether a schedule's results are compared `by_row`. Flash attention's errors follow the size of each row, and a
/// query that sees few keys has far larger values than the rest.
bool errs_by_row(const Schedule& schedule);

/// Over the finite elements.
double root_mean_square(const Tensor& tensor);

/// Fills a tensor with NaN, or a pattern of bits, so that an element left unwritten shows.
void poison(const Tensor& tensor);

}  // namespace weft
