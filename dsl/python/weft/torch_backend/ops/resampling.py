"""Resampling that PyTorch has no decomposition for."""

import itertools
from collections.abc import Sequence
from typing import Any

from weft.torch_backend.lowering import Call, lowers
from weft.torch_backend.types import Extent, UnsupportedError, plain, product
from weft.torch_backend.values import Value


def _triangle(distance: Value) -> Value:
    return (1 - distance).op("max", 0)


def _cubic(distance: Value) -> Value:
    near = (distance * 1.5 - 2.5) * distance * distance + 1
    return (distance < 1).where(near, (distance < 2).where((((distance - 5) * distance + 8) * distance - 4) * -0.5, 0))


@lowers("aten._upsample_bilinear2d_aa.default", "aten._upsample_bicubic2d_aa.default")
def antialiased(call: Call, x: Value, sizes: Sequence[Extent], align_corners: bool, *scales: float | None) -> Value:
    """Each axis is a product with a matrix of weights, whose filter widens as the picture shrinks."""
    builder, weigh = call.builder, _cubic if "cubic" in str(call.node.target) else _triangle
    if not x.is_float:
        raise UnsupportedError("PyTorch resizes bytes in fixed point")
    x = x.wide()
    for size, given in zip(sizes, (*scales, None, None), strict=False):
        old, new = x.like(x.shape[2]), x.like(size)
        if align_corners:
            scale = (new > 1).where((old - 1) / (new - 1), 0)
        else:
            scale = x.like(1 / given) if given else old / new
        centres = (builder.arange(size).to(x.type) + 0.5) * scale
        distances = (builder.arange(x.shape[2]).to(x.type).unsqueeze(1) + 0.5 - centres).abs()
        weights = weigh(distances / scale.op("max", 1))
        x = x.move(2, 3).op("matmul", weights / weights.reduce("sum", [0], keepdims=True))
    return x


def _source(coordinate: Value, size: Extent, padding: int, align_corners: bool) -> Value:
    """A position among the elements of an axis, from one between -1 and 1. Padding is zeros, the border or a mirror."""
    last = coordinate.like(plain(size - 1))
    place = (coordinate + 1) / 2 * last if align_corners else ((coordinate + 1) * size - 1) / 2
    if padding == 2:
        start, span = (0.0, last) if align_corners else (-0.5, last + 1)
        distance = (place - start).abs()
        folded = distance - (distance / (span * 2)).op("floor") * (span * 2)
        place = span.eq(0).where(0, span - (folded - span).abs() + start)
    return place if padding == 0 else place.op("max", 0).op("min", last)


@lowers("aten.grid_sampler_3d")
def grid_sample(call: Call, x: Value, grid: Value, mode: int, padding: int, align_corners: bool) -> Any:
    builder, total = call.builder, None
    places = [
        _source(grid.wide().narrow(4, 2 - i, 1).move(4, 1), x.shape[2 + i], padding, align_corners) for i in range(3)
    ]
    planes = builder.arange(product(x.shape[:2])).reshape([*x.shape[:2], 1, 1, 1])
    for corner in itertools.product((0,) if mode == 1 else (0, 1), repeat=3):
        index, weight, is_inside = planes, grid.like(1), builder.of(True, "bool")
        for place, step, size in zip(places, corner, x.shape[2:], strict=True):
            near = place.op("round") if mode == 1 else place.op("floor") + step
            weight = weight if mode == 1 else weight * (1 - (place - near).abs())
            index, is_inside = index * size + near.to("i64"), is_inside & (near >= 0) & (near < size)
        term = is_inside.where(x.flat().look_up(0, index) * weight, 0)
        total = term if total is None else total + term
    return total
