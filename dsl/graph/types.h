#pragma once

#include <weft/dim.h>

#include <string>
#include <vector>

namespace weft::graph {

using Types = std::vector<TensorType>;

constexpr std::size_t max_rank = 8;

/// Throws unless a graph can hold elements of this type.
void check_element_type(DType type);
/// Throws for too many axes, an extent that is never positive, or a size that overflows.
void check_shape(const Dims& shape);
void check_type(const TensorType& type);
/// The same for a tensor's type. It must have memory too.
void check_tensor(const Tensor& tensor);

/// The type with a name such as "f16", if a graph can hold it.
DType type_named(const std::string& name);

/// Whether a size is known to be 0 or more, given that every symbol is 1 or more.
bool is_never_negative(const Dim& dim);

/// NumPy's rule, or nothing if the shapes clash.
std::optional<Dims> broadcast(const Dims& a, const Dims& b);

/// PyTorch's rule, in which a tensor of rank 0 does not widen one of higher rank of the same category.
DType promote(Types::const_iterator begin, Types::const_iterator end);

/// A shape without its last `count` axes.
Dims leading(const Dims& shape, std::size_t count);

/// As in "[tokens, 128]".
std::string describe_dims(const Dims& dims);
/// As in "f32[2, 3] and i32[3]".
std::string describe_types(const Types& types);

}  // namespace weft::graph
