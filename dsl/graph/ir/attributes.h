#pragma once

#include <weft/graph.h>

#include <cstdint>
#include <optional>
#include <string>

namespace weft::graph {

// Each of these reads an attribute in any accepted form, such as 1 for true, and stores it back in its normal form. An
// absent attribute takes the fallback, and is an Error if there is none.

bool normal_bool(Attributes& attrs, const std::string& name, bool fallback);
std::int64_t normal_integer(Attributes& attrs, const std::string& name, std::int64_t fallback);
double normal_double(Attributes& attrs, const std::string& name, double fallback);
DType normal_type(Attributes& attrs, const std::string& name, std::optional<DType> fallback = std::nullopt);
Dims& normal_dims(Attributes& attrs, const std::string& name, const std::optional<Dims>& fallback = std::nullopt);
/// A single extent or position, which is stored as a list of one.
Dim& normal_dim(Attributes& attrs, const std::string& name, const Dim& fallback);
/// The attribute `axis`, as an axis of `of` that is not negative.
std::size_t normal_axis(Attributes& attrs, const TensorType& of, std::int64_t fallback);
/// A list of different axes of `of`.
std::vector<std::size_t> normal_axes(Attributes& attrs, const std::string& name, const TensorType& of,
                                     const Dims& fallback);

/// Gives the attribute `other`, if it is there, its usual name. Having both names is an Error.
void rename_attribute(Attributes& attrs, const std::string& other, std::string_view usual);

/// An attribute as a printed graph or a message shows it.
std::string describe_attribute(const Attribute& attribute);

}  // namespace weft::graph
