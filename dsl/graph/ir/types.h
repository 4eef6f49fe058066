#pragma once

#include <weft/dim.h>

#include <string>
#include <vector>

namespace weft::graph {

using Types = std::vector<TensorType>;

constexpr std::size_t max_rank = 8;

/// Throws for too many axes, an extent that is always negative, or a size that overflows.
void check_shape(const Dims& shape);
/// The same for a tensor's shape. It must have memory too.
void check_tensor(const Tensor& tensor);

/// The type with a name such as "f16".
DType type_named(const std::string& name);

/// Whether a size is known to be 0 or more, given that no symbol is less than `least_symbol`.
bool is_never_negative(const Dim& dim, std::int64_t least_symbol = 1);

/// NumPy's rule, or nothing if the shapes clash.
std::optional<Dims> broadcast(const Dims& a, const Dims& b);

/// The type of the higher category (bool, then integer, then float), and within one category the narrowest type that
/// holds both. A u64 with a signed integer is an Error.
DType promote_pair(DType a, DType b);

/// PyTorch's rule, in which a tensor of rank 0 does not widen one of higher rank of the same category. But an integer
/// of 64 bits does, so that it is never narrowed.
DType promote(Types::const_iterator begin, Types::const_iterator end);

/// A shape without its last `count` axes.
Dims leading(const Dims& shape, std::size_t count);

/// As in "[tokens, 128]".
std::string describe_dims(const Dims& dims);
/// As in "f32[2, 3] and i32[3]".
std::string describe_types(const Types& types);

}  // namespace weft::graph
