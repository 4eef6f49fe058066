// More ops for tracing, beside those of <weft/trace.h>. They have a namespace of their own, so that a program which
// says `using namespace weft` may still define its own `log` or `pad` of a Value.

#pragma once

#include <weft/trace.h>

#include <optional>
#include <string>
#include <vector>

namespace weft::functional {

/// The windows of a pooling op. `stride`, `padding` and `dilation` have an entry for each axis, or one for all.
struct Pooling {
  Shape kernel;                ///< The window's size on each of 1 to 3 axes.
  Shape stride = {};           ///< By default the kernel's size.
  Shape padding = {};          ///< On both sides. Or two for each axis: all those before, and then all those after.
  Shape dilation = {};         ///< The distance between a window's elements, by default 1.
  std::vector<int> axes = {};  ///< By default the last ones.
  bool ceil_mode = false;  ///< Adds a last window that passes the end of the padding, if it starts inside the input.
};

/// How a convolution's windows move. The lists are like those of `Pooling`.
struct Convolving {
  Shape stride = {1};
  Shape padding = {0};
  Shape dilation = {1};
  std::int64_t groups = 1;
  bool channels_last = false;  ///< Whether the channels follow the pixels, in the input, the weight and the result.
};

/// The natural logarithm.
Value log(const Value& x);

/// These follow C, and turn integers into f32. `round` takes a tie to the even number.
Value tan(const Value& x);
Value asin(const Value& x);
Value acos(const Value& x);
Value sinh(const Value& x);
Value cosh(const Value& x);
Value asinh(const Value& x);
Value acosh(const Value& x);
Value atanh(const Value& x);
Value floor(const Value& x);
Value round(const Value& x);
Value pow(const Value& a, const Value& b);
Value atan2(const Value& a, const Value& b);

Value abs(const Value& x);

/// For integers and bools. `floor_divide` rounds down, and gives 0 for a divisor of 0.
Value bitwise_and(const Value& a, const Value& b);
Value bitwise_or(const Value& a, const Value& b);
Value bitwise_xor(const Value& a, const Value& b);
Value floor_divide(const Value& a, const Value& b);
/// A distance that is negative, or is not less than the width, shifts every bit out.
Value shift_left(const Value& a, const Value& b);
Value shift_right(const Value& a, const Value& b);

/// x, broadcast to a shape.
Value expand(const Value& x, const Dims& shape);

/// `count` i64 numbers from `start` on, each `step` more than the last.
Value arange(const Dim& start, const Dim& count, const Value& step);

/// The product over some axes, by default all. That of bools and of integers other than u64 is an i64.
Value prod(const Value& x, const std::vector<int>& axes = {}, bool keepdims = false);

/// The op `min`: the lesser of each pair of elements, or NaN if either is NaN.
Value minimum(const Value& a, const Value& b);

/// Adds elements of `value` before and after x along each of `axes`, by default the last ones. A negative amount crops.
Value pad(const Value& x, const Dims& before, const Dims& after, double value = 0, const std::vector<int>& axes = {});
/// The same with the nearest element of `x` in the place of a value.
Value repeat_edges(const Value& x, const Dims& before, const Dims& after, const std::vector<int>& axes = {});

/// Convolves x [N, C, ...] over 1 to 3 axes of pixels with K filters [K, C/groups, ...], which are not flipped.
Value conv(const Value& x, const Value& weight, const Convolving& how = {});

/// The greatest element of each window, or NaN if it has one. Padding never wins.
Value max_pool(const Value& x, const Pooling& windows);

/// The position of the first greatest element along an axis, as an i64, where NaN is the greatest. With no axis it is
/// the position among all the elements, in row-major order.
Value argmax(const Value& x, std::optional<int> axis = std::nullopt, bool keepdims = false);

/// The running sums and products along an axis. Those of bools and of integers other than u64 are i64.
Value cumsum(const Value& x, int axis);
Value cumprod(const Value& x, int axis);

/// The greatest element so far, which is NaN from the first NaN on.
Value cummax(const Value& x, int axis);

/// The logarithms of the running sums of exp(x), which overflow nowhere.
Value logcumsumexp(const Value& x, int axis);

/// The i64 positions of the elements in rising order along an axis, or in falling order. Equal elements keep their
/// order, and NaN is the greatest. With `count` it gives only the first so many, and sorts no more than those need.
Value argsort(const Value& x, int axis, bool descending = false, const std::optional<Dim>& count = std::nullopt);

/// `gather`, with each index clamped to the axis and not checked. So the indices need not be stored.
Value gather_clipped(const Value& data, const Value& indices, int axis = 0);

/// x, with slice i of `updates` along an axis combined into the slice that element i of a vector of indices names. The
/// combiner is "sum", "prod" or "max". An index that is negative or too large drops its slice.
Value scatter(const Value& x, const Value& indices, const Value& updates, int axis, const std::string& combiner);

/// The same bits as another type of the same size, where neither is a bool or a 16-bit float.
Value bitcast(const Value& x, DType type);

/// Attention with a bias, of any float type, that is added to the scaled scores [..., Q, K] and broadcasts to them.
Value biased_attn(const Value& q, const Value& k, const Value& v, const Value& bias, bool causal = false,
                  std::optional<double> scale = std::nullopt);

}  // namespace weft::functional
