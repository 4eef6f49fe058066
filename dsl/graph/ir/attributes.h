#pragma once

#include <weft/graph.h>

#include <cstdint>
#include <optional>
#include <string>

namespace weft::graph {

// Each of these reads an attribute in any natural spelling, and stores it back in its normal one. An absent attribute
// takes the fallback, and is an Error if there is none.

bool normal_bool(Attributes& attrs, const std::string& name, bool fallback);
std::int64_t normal_integer(Attributes& attrs, const std::string& name, std::int64_t fallback);
double normal_double(Attributes& attrs, const std::string& name, double fallback);
DType normal_type(Attributes& attrs, const std::string& name, std::optional<DType> fallback = std::nullopt);
Dims& normal_dims(Attributes& attrs, const std::string& name, const std::optional<Dims>& fallback = std::nullopt);
/// A list of one size.
Dim& normal_dim(Attributes& attrs, const std::string& name, const Dim& fallback);
/// The attribute `axis`, as an axis of `of` that is not negative.
std::size_t normal_axis(Attributes& attrs, const TensorType& of, std::int64_t fallback);
/// A list of different axes of `of`.
std::vector<std::size_t> normal_axes(Attributes& attrs, const std::string& name, const TensorType& of,
                                     const Dims& fallback);

/// An attribute as a printed graph or a message shows it.
std::string describe_attribute(const Attribute& attribute);

}  // namespace weft::graph
