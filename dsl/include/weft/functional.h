// More ops for tracing, beside those of <weft/trace.h>. They have a namespace of their own, so that a program which
// says `using namespace weft` may still define its own `log` or `pad` of a Value.

#pragma once

#include <weft/trace.h>

#include <optional>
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

/// The greatest element of each window, or NaN if it has one. Padding never wins.
Value max_pool(const Value& x, const Pooling& windows);

/// The position of the first greatest element along an axis, as an i64, where NaN is the greatest. With no axis it is
/// the position among all the elements, in row-major order.
Value argmax(const Value& x, std::optional<int> axis = std::nullopt, bool keepdims = false);

/// The running sums along an axis. Those of bools and of integers other than u64 are i64.
Value cumsum(const Value& x, int axis);

}  // namespace weft::functional
