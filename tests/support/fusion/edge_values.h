#pragma once

#include <weft/dispatch.h>

#include <vector>

/// Kernels against the interpreter on the values at which they are most likely to part.
namespace weft::test {

inline const std::vector<DType> integer_types = {DType::u8, DType::u16, DType::u32, DType::u64,
                                                 DType::i8, DType::i16, DType::i32, DType::i64};

/// Every op that takes integers of this type, at and near its limits, and casts to and from `others`. To the bit.
void check_integers(DType type, const std::vector<DType>& others, const GraphOptions& options);

/// Causal attention, as one op and written out, with a NaN or an infinity in q, k or v.
void check_masked_specials(DType type, const GraphOptions& options);

/// Attention that is written out with a finite mask, which one score overcomes.
void check_finite_masks(DType type, const GraphOptions& options);

/// Attention with no mask, where all the scores of one query are -inf.
void check_empty_rows(DType type, const GraphOptions& options);

/// `reduce_max` of rows of -0, with a +0 at each place in turn or at none.
void check_greatest_zeros(DType type, const GraphOptions& options);

/// Ops that pick or move elements, on NaN, infinities, zeros, limits and ties. To the bit.
void check_picks(DType type, const GraphOptions& options);

/// Running sums that cross the ends of chunks, at one level and at two.
void check_long_scans(const GraphOptions& options);

/// Indices and positions of this type, given or computed, on the host or where the Program is. One that is out of range
/// must give the interpreter's error, and leave the next call unharmed.
void check_index_faults(DType type, const GraphOptions& options);

}  // namespace weft::test
