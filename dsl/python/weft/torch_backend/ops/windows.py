"""Convolution and pooling. What Weft has no op for is a gather of windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from weft.torch_backend.lowering import Call, lowers
from weft.torch_backend.ops.reductions import least
from weft.torch_backend.types import Extent, UnsupportedError, plain, product
from weft.torch_backend.values import Builder, Value


@dataclass
class Axis:
    """The windows along one axis. Both have a row for each window, and a column for each of its taps."""

    places: Value
    is_inside: Value | None  # None if all are.


def _each(given: int | Sequence[Any], count: int) -> list[Any]:
    values = [given] if isinstance(given, int) else list(given)
    return values * count if len(values) == 1 else values


def _clipped(places: Value, size: Extent) -> Axis:
    return Axis(places.op("max", 0).op("min", plain(size - 1)), (places >= 0) & (places < size))


def _sliding(
    builder: Builder, size: Extent, count: Extent, taps: Extent, stride: Any, padding: Any, dilation: Any
) -> Axis:
    places = builder.arange(count, plain(0 - padding), stride).unsqueeze(1) + builder.arange(taps, 0, dilation)
    room = plain(size - 1 - (count - 1) * stride - (taps - 1) * dilation)
    return Axis(places, None) if padding == 0 and isinstance(room, int) and room >= 0 else _clipped(places, size)


def _reaching(
    builder: Builder, count: Extent, size: Extent, taps: Extent, stride: Any, padding: Any, dilation: Any
) -> Axis:
    """The reverse of `_sliding`: for each point and each tap, the window in which that tap reads the point."""
    distances = builder.arange(size, padding).unsqueeze(1) - builder.arange(taps, 0, dilation)
    windows = distances.op("floor_divide", stride)
    return _clipped((windows * stride).eq(distances).where(windows, -1), count)


def _windows(x: Value, axes: Sequence[Axis], outside: float) -> Value:
    """Replaces x's last axes with one for each axis's windows, followed by one for each axis's taps."""
    first = x.rank - len(axes)
    for i, axis in enumerate(axes):
        x = x.look_up(first + 2 * i, axis.places)
        if axis.is_inside is not None:
            x = axis.is_inside.reshape([*axis.places.shape, *([1] * (len(axes) - 1 - i))]).where(x, outside)
    return x.permute([*range(first), *range(first, x.rank, 2), *range(first + 1, x.rank, 2)])


def _correlate(x: Value, weight: Value, axes: Sequence[Axis], groups: Extent) -> Value:
    """A product of each group's filters with its windows, in the type in which it is computed."""
    rank, batch = len(axes), x.shape[0]
    windows = _windows(x, axes, 0)
    counts = windows.shape[2 : 2 + rank]
    depth, filters = product(weight.shape[1:]), plain(weight.shape[0] // groups)
    columns = windows.permute([0, 1, *range(2 + rank, 2 + 2 * rank), *range(2, 2 + rank)])
    columns = columns.reshape([batch, groups, depth, product(counts)])
    weight = weight.reshape([groups, filters, depth])
    if filters == 1 or not x.is_float:
        total = (weight.wide().unsqueeze(-1) * columns.wide().unsqueeze(2)).reduce("sum", [3])
    else:
        total = weight.op("matmul", columns, type=x.compute_type)
    return total.reshape([batch, plain(groups * filters), *counts])


def _transposed(
    call: Call, x: Value, weight: Value, sizes: Sequence[Extent], steps: Sequence[tuple[Any, Any, Any]], groups: Extent
) -> Value:
    along = zip(x.shape[2:], sizes, weight.shape[2:], steps, strict=True)
    axes = [_reaching(call.builder, given, size, taps, *step) for given, size, taps, step in along]
    inputs, outputs, *taps_along = weight.shape
    swapped = weight.reshape([groups, plain(inputs // groups), outputs, *taps_along]).move(1, 2)
    return _correlate(x, swapped.reshape([plain(groups * outputs), plain(inputs // groups), *taps_along]), axes, groups)


def _steps(rank: int, *lists: Sequence[Any]) -> list[Any]:
    return list(zip(*(_each(given, rank) for given in lists), strict=True))


@lowers("aten.convolution")
def convolution(
    call: Call,
    x: Value,
    weight: Value,
    bias: Value | None,
    stride: Sequence[Extent],
    padding: Sequence[Extent],
    dilation: Sequence[Extent],
    transposed: bool,
    output_padding: Sequence[Extent],
    groups: Extent,
) -> Value:
    steps, sizes = _steps(x.rank - 2, stride, padding, dilation), call.shape[2:]
    if transposed:
        total = _transposed(call, x, weight, sizes, steps, groups)
    elif (
        x.is_float
        and all(isinstance(n, int) for n in (*x.shape[1:2], *weight.shape, groups, *chain(*steps)))
        and 0 not in weight.shape
    ):
        lists = dict(zip(("stride", "padding", "dilation"), map(list, zip(*steps, strict=True)), strict=True))
        total = x.op("conv", weight, groups=groups, type=x.type if bias is None else x.compute_type, **lists)
    else:
        along = zip(x.shape[2:], sizes, weight.shape[2:], steps, strict=True)
        total = _correlate(x, weight, [_sliding(call.builder, *axis, *step) for *axis, step in along], groups)
    return total if bias is None else total + bias.along(1, x.rank)


@lowers("aten.convolution_backward")
def convolution_backward(
    call: Call,
    gradient: Value,
    x: Value,
    weight: Value,
    bias_sizes: Any,
    stride: Sequence[Extent],
    padding: Sequence[Extent],
    dilation: Sequence[Extent],
    transposed: bool,
    output_padding: Sequence[Extent],
    groups: Extent,
    wanted: Sequence[bool],
) -> tuple[Value, Value, Value]:
    rank, steps = x.rank - 2, _steps(x.rank - 2, stride, padding, dilation)
    # A transposed convolution is the same sum, with the roles of its input and its result exchanged.
    large, small = (gradient, x) if transposed else (x, gradient)
    along = zip(large.shape[2:], small.shape[2:], weight.shape[2:], steps, strict=True)
    axes = [_sliding(call.builder, *axis, *step) for *axis, step in along]
    if transposed:
        of_input = _correlate(gradient, weight, axes, groups)
    else:
        of_input = _transposed(call, gradient, weight, x.shape[2:], steps, groups)
    points, depth = product([x.shape[0], *small.shape[2:]]), product(weight.shape[1:])
    windows = _windows(large, axes, 0).permute([1, *range(2 + rank, 2 + 2 * rank), 0, *range(2, 2 + rank)])
    rows = small.move(1, 0).reshape([groups, plain(weight.shape[0] // groups), points])
    of_weight = rows.op("matmul", windows.reshape([groups, depth, points]).move(1, 2)).reshape(weight.shape)
    return of_input, of_weight, gradient.reduce("sum", [0, *range(2, x.rank)])


def _rank_of(call: Call) -> int:
    return 3 if "3d" in str(call.node.target) else 2


def _pooled_axes(
    call: Call, sizes: Sequence[Extent], counts: Sequence[Extent], kernel: Any, stride: Any, *more: Any
) -> list[Axis]:
    rank = _rank_of(call)
    along = zip(sizes[-rank:], counts[-rank:], _steps(rank, kernel, stride or kernel, *more), strict=True)
    return [_sliding(call.builder, size, count, *step) for size, count, step in along]


def _greatest_and_place(x: Value, axes: Sequence[Axis]) -> tuple[Value, Value]:
    rank, builder = len(axes), x.builder
    windows = _windows(x, axes, least(x))
    taps = range(windows.rank - rank, windows.rank)
    greatest = windows.reduce("reduce_max", taps, keepdims=True)
    area = product(x.shape[-rank:])
    places = _windows(builder.arange(area).reshape(x.shape[-rank:]), axes, -1)
    # PyTorch keeps the first of equal numbers, but the last NaN.
    first = -(windows.eq(greatest) & (places >= 0)).where(-places, plain(0 - area)).reduce("reduce_max", taps)
    last_nan = windows.ne(windows).where(places, -1).reduce("reduce_max", taps)
    return greatest.reshape(first.shape), (last_nan >= 0).where(last_nan, first)


@lowers("aten.max_pool2d_with_indices", "aten.max_pool3d_with_indices")
def max_pool(
    call: Call, x: Value, kernel: Any, stride: Any = (), padding: Any = 0, dilation: Any = 1, ceil_mode: bool = False
) -> tuple[Value, Value | None]:
    if call.uses(1):
        return _greatest_and_place(x, _pooled_axes(call, x.shape, call.shape, kernel, stride, padding, dilation))
    lists = {"kernel": kernel, "stride": stride or kernel, "padding": padding, "dilation": dilation}
    return x.op("max_pool", ceil_mode=ceil_mode, **{k: _each(v, _rank_of(call)) for k, v in lists.items()}), None


def _summed(x: Value, axes: Sequence[Axis]) -> Value:
    windows = _windows(x.wide(), axes, 0)
    return windows.reduce("sum", range(windows.rank - len(axes), windows.rank))


def _counts(axes: Sequence[Axis]) -> Value:
    """How many taps of each window are inside."""
    count = axes[0].places.builder.of(1, "i32")
    for i, axis in enumerate(axes):
        is_inside = axis.places >= 0 if axis.is_inside is None else axis.is_inside
        count *= is_inside.reduce("sum", [1]).along(i, len(axes))
    return count


def _divisors(call: Call, sizes: Sequence[Extent], counts: Sequence[Extent], *arguments: Any) -> Value:
    kernel, stride, padding, count_include_pad, divisor = arguments
    if divisor is not None:
        return call.builder.of(divisor, "i64")
    if count_include_pad:
        rank = _rank_of(call)
        sizes, padding = [plain(n + 2 * more) for n, more in zip(sizes[-rank:], _each(padding, rank), strict=True)], 0
    return _counts(_pooled_axes(call, sizes, counts, kernel, stride, padding, 1))


@lowers("aten.avg_pool2d", "aten.avg_pool3d")
def avg_pool(
    call: Call,
    x: Value,
    kernel: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Value:
    if not x.is_float:
        raise UnsupportedError("it averages integers")
    total = _summed(x, _pooled_axes(call, x.shape, call.shape, kernel, stride, padding, 1))
    return total / _divisors(call, x.shape, call.shape, kernel, stride, padding, count_include_pad, divisor_override)


def _spread(call: Call, gradient: Value, kernel: Any, stride: Any, *more: Any) -> list[Axis]:
    rank = _rank_of(call)
    along = zip(gradient.shape[-rank:], call.shape[-rank:], _steps(rank, kernel, stride or kernel, *more), strict=True)
    return [_reaching(call.builder, count, size, *step) for count, size, step in along]


@lowers("aten.avg_pool2d_backward", "aten.avg_pool3d_backward")
def avg_pool_backward(
    call: Call, gradient: Value, x: Value, kernel: Any, stride: Any, padding: Any, ceil_mode: bool, *counting: Any
) -> Value:
    shares = gradient.wide() / _divisors(call, x.shape, gradient.shape, kernel, stride, padding, *counting)
    return _summed(shares, _spread(call, gradient, kernel, stride, padding, 1))


@lowers("aten.max_pool2d_with_indices_backward", "aten.max_pool3d_with_indices_backward")
def max_pool_backward(
    call: Call,
    gradient: Value,
    x: Value,
    kernel: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    _: bool,
    winners: Value,
) -> Value:
    rank, axes = _rank_of(call), _spread(call, gradient, kernel, stride, padding, dilation)
    own = call.builder.arange(product(x.shape[-rank:])).reshape([*x.shape[-rank:], *([1] * rank)])
    terms = _windows(winners, axes, -1).eq(own).where(_windows(gradient, axes, 0), 0)
    return terms.reduce("sum", range(x.rank, terms.rank))


def _adaptive_bounds(builder: Builder, size: Extent, count: Extent) -> tuple[Value, Value]:
    """Where each window starts, and where it has ended."""
    starts = builder.arange(count, 0, size).op("floor_divide", count)
    return starts, builder.arange(count, plain(size + count - 1), size).op("floor_divide", count)


def _adaptive_axes(call: Call, x: Value) -> list[Axis]:
    builder, rank, axes = call.builder, _rank_of(call), []
    for size, count in zip(x.shape[-rank:], call.shape[-rank:], strict=True):
        if not isinstance(count, int) or count == 0:
            raise UnsupportedError("the number of windows is not a positive constant")
        starts, ends = (bound.unsqueeze(1) for bound in _adaptive_bounds(builder, size, count))
        is_even = isinstance(size, int) and size % count == 0
        places = starts + builder.arange(plain(size // count + (0 if is_even else 2)))
        axes.append(_clipped((places < ends).where(places, -1), size))
    return axes


@lowers("aten._adaptive_avg_pool2d", "aten._adaptive_avg_pool3d")
def adaptive_avg_pool(call: Call, x: Value, _: Any) -> Value:
    axes = _adaptive_axes(call, x)
    return _summed(x, axes) / _counts(axes)


@lowers("aten._adaptive_avg_pool2d_backward", "aten._adaptive_avg_pool3d_backward")
def adaptive_avg_pool_backward(call: Call, gradient: Value, x: Value) -> Value:
    builder, shares = call.builder, gradient.wide()
    for axis in range(x.rank - _rank_of(call), x.rank):
        starts, ends = _adaptive_bounds(builder, x.shape[axis], gradient.shape[axis])
        points = builder.arange(x.shape[axis]).unsqueeze(1)
        terms = (shares.move(axis, -1) / (ends - starts)).unsqueeze(-2)
        shares = ((points >= starts) & (points < ends)).where(terms, 0).reduce("sum", [-1]).move(-1, axis)
    return shares


@lowers("aten.adaptive_max_pool2d", "aten.adaptive_max_pool3d")
def adaptive_max_pool(call: Call, x: Value, _: Any) -> tuple[Value, Value]:
    return _greatest_and_place(x, _adaptive_axes(call, x))
