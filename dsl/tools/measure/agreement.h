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
  /// The first element, in the reference's memory order, that is outside the tolerance.
  std::optional<Mismatch> mismatch;
};

/// If `epsilon` is 0, every element must have the reference's bits, except that all NaNs are equal. Otherwise a float
/// may differ by epsilon·(|reference| + scale) plus one rounding to its type. The scale is the largest of the
/// reference's RMS, `min_scale` and, with `by_row`, the RMS of the element's row. An integer may then differ by 1, and
/// a fraction `epsilon` of booleans may differ.
Agreement compare_tensors(const Tensor& actual, const Tensor& reference, double epsilon, double min_scale = 0,
                          bool by_row = false);

/// Whether a schedule's results are compared `by_row`. Flash attention's errors follow the size of each row, and a
/// query that sees few keys has far larger values than the rest.
bool errs_by_row(const Schedule& schedule);

/// The RMS of the finite elements.
double root_mean_square(const Tensor& tensor);

/// Fills a tensor with NaN, or a pattern of bits, so that an element left unwritten shows.
void poison(const Tensor& tensor);

}  // namespace weft
