// What pooling ops share. A pooling op is a reduction whose index map has a window on each of 1 to 3 axes. A
// convolution has such windows too.

#pragma once

#include <weft/functional.h>

#include "dsl/graph/ops/reductions.h"

namespace weft::graph {

/// The usual names, and then PyTorch's and ONNX's.
inline constexpr NameList pooling_attributes = {"kernel",  "stride",    "padding",     "dilation",
                                                "axes",    "ceil_mode", "kernel_size", "kernel_shape",
                                                "strides", "pads",      "dilations"};

inline constexpr std::size_t max_window_axes = 3;

/// Gives ONNX's names for the windows' steps the usual ones.
void respell_windows(Attributes& attrs);

/// A list of `count` numbers, each at least `least`. A list of one, or of one for each of the `axes`, is repeated.
Shape normal_window_numbers(Attributes& attrs, const std::string& name, const std::optional<Dims>& fallback,
                            std::int64_t least, std::size_t axes, std::size_t count);

/// The elements from a window's first to its last. Too many are an Error.
std::int64_t window_span(std::int64_t taps, std::int64_t dilation, std::size_t axis);

/// The windows along an axis that has this much padding in all. It is an Error if there is known to be none.
Dim count_windows(const TensorType& input, std::size_t axis, std::int64_t span, std::int64_t stride,
                  std::int64_t padding);

/// The shape rule, for a result of this type.
Types infer_pooling(const TensorType& input, DType type, Attributes& attrs);

/// The index map.
IndexMap read_windows(const TypedNode& node);

/// The tracing function.
Value call_pooling(const Op& op, const Value& x, const functional::Pooling& windows);

/// The row-major positions in the input of the elements of one result's window, less those in the padding.
Shape window_positions(const Shape& input, const Shape& output, const Attributes& attrs, std::int64_t result);

/// For a reference: stores what `reduce` makes of the elements of each window, which it gets as a span. A window that
/// has only padding is empty.
template <class Number, class Function>
void reduce_windows(const std::vector<Number>& elements, const Shape& input, const Tensor& output,
                    const Attributes& attrs, const Function& reduce) {
  std::vector<std::invoke_result_t<Function, std::span<const Number>>> results;
  for (std::int64_t result = 0; result < output.size(); ++result) {
    std::vector<Number> window;
    for (const std::int64_t at : window_positions(input, output.shape(), attrs, result)) window.push_back(elements[at]);
    results.push_back(reduce(std::span<const Number>(window)));
  }
  store_elements(results, output);
}

}  // namespace weft::graph
