"""Factorisations and solutions for batches of small matrices, a column at a time. LAPACK is faster on larger ones."""

from typing import Any

from weft.torch_backend.lowering import Call, lowers
from weft.torch_backend.types import UnsupportedError
from weft.torch_backend.values import Value

LARGEST_SIDE = 32


def _sides(a: Value) -> tuple[int, int]:
    rows, columns = a.shape[-2:]
    if not isinstance(rows, int) or not isinstance(columns, int) or max(rows, columns) > LARGEST_SIDE:
        raise UnsupportedError(f"Weft has it only for matrices that are known to have sides of at most {LARGEST_SIDE}")
    return rows, columns


def _places(a: Value) -> tuple[Value, Value]:
    """The numbers of its rows, as a column, and those of its columns."""
    return a.builder.arange(a.shape[-2]).unsqueeze(1), a.builder.arange(a.shape[-1]).unsqueeze(0)


def _row(a: Value, k: int) -> Value:
    return a.narrow(a.rank - 2, k, 1)


def _column(a: Value, k: int) -> Value:
    return a.narrow(a.rank - 1, k, 1)


def _transposed(a: Value) -> Value:
    return a.move(-1, -2)


def _identity(a: Value, rows: Any, columns: Any) -> Value:
    ones = a.builder.arange(rows).unsqueeze(1).eq(a.builder.arange(columns))
    return ones.to(a.type).expand([*a.shape[:-2], rows, columns])


def _diagonal(a: Value) -> Value:
    rows, columns = _places(a)
    return rows.eq(columns).where(a, 0).reduce("sum", [-1]).narrow(a.rank - 2, 0, min(_sides(a)))


def _joined(a: Value, numbers: list[Value], element: str) -> Value:
    """Numbers of the shape [..., 1, 1] as one vector for each matrix."""
    if not numbers:
        return a.builder.of(0, element).expand([*a.shape[:-2], 0])
    return a.builder.add("concat", *(x.to(element).reshape([*a.shape[:-2], 1]) for x in numbers), axis=-1)


def _first(is_bad: Value) -> Value:
    """LAPACK's `info`: the place of the first that is true along the last axis, counted from 1, or else 0."""
    none = is_bad.builder.of(False, "bool").expand([*is_bad.shape[:-1], 1])
    return is_bad.builder.add("concat", none, is_bad, axis=-1).reduce("argmax", [-1])


def _swapped(a: Value, k: int, other: Value) -> Value:
    is_other = _places(a)[0].eq(other)
    theirs = is_other.where(a, 0).reduce("sum", [-2], keepdims=True)
    return _places(a)[0].eq(k).where(theirs, is_other.where(_row(a, k), a))


def _lu(a: Value, pivots_rows: bool = True) -> tuple[Value, Value, Value]:
    """L and U in one matrix, the row that each step exchanged, counted from 1, and `info`."""
    (rows, columns), pivots = _places(a), []
    for k in range(min(_sides(a))):
        sizes = ((rows >= k) if pivots_rows else rows.eq(k)).where(_column(a, k).abs(), -1)
        pivots.append(sizes.reduce("argmax", [-2], keepdims=True))
        a = _swapped(a, k, pivots[-1])
        pivot = _row(_column(a, k), k)
        factors = pivot.eq(0).where(_column(a, k), _column(a, k) / pivot)
        a = ((rows > k) & (columns >= k)).where(columns.eq(k).where(factors, a - factors * _row(a, k)), a)
    return a, _joined(a, pivots, "i32") + 1, _first(_diagonal(a).eq(0))


def _broadcast(a: Value, b: Value) -> Value:
    """b, with the batches of both."""
    batches = (a.like(0).expand([*a.shape[:-2], 1, 1]) + b.like(0).expand([*b.shape[:-2], 1, 1])).shape[:-2]
    return b.expand([*batches, *b.shape[-2:]])


def _substitute(a: Value, b: Value, is_upper: bool, is_unit: bool = False) -> Value:
    """Solves a·x = b, reading one triangle of a."""
    side, rows, b = _sides(a)[0], _places(b)[0], _broadcast(a, b)
    for k in reversed(range(side)) if is_upper else range(side):
        known = _row(b, k) if is_unit else _row(b, k) / _row(_column(a, k), k)
        b = rows.eq(k).where(known, ((rows < k) if is_upper else (rows > k)).where(b - _column(a, k) * known, b))
    return b


def _permuted(b: Value, pivots: Value, backwards: bool = False) -> Value:
    count = _sides(pivots.unsqueeze(0))[1]
    for k in reversed(range(count)) if backwards else range(count):
        b = _swapped(b, k, _column(pivots, k).unsqueeze(-1) - 1)
    return b


def _solve(lu: Value, pivots: Value, b: Value, is_transposed: bool = False) -> Value:
    b = _broadcast(lu, b)
    if not is_transposed:
        return _substitute(lu, _substitute(lu, _permuted(b, pivots), False, True), True)
    lu = _transposed(lu)
    return _permuted(_substitute(lu, _substitute(lu, b, False), True, True), pivots, backwards=True)


def _unchecked(check_errors: bool) -> None:
    if check_errors:
        raise UnsupportedError("it is to raise PyTorch's own errors")


@lowers("aten.linalg_lu_factor_ex")
def lu_factor(call: Call, a: Value, pivot: bool = True, check_errors: bool = False) -> tuple[Value, Value, Value]:
    _unchecked(check_errors)
    return _lu(a, pivot)


@lowers("aten.lu_unpack")
def lu_unpack(call: Call, lu: Value, pivots: Value, data: bool = True, order: bool = True) -> tuple[Value, ...]:
    (height, width), (rows, columns), nothing = _sides(lu), _places(lu), lu.like(0).expand([0])
    lower = rows.eq(columns).where(1, (rows > columns).where(lu, 0)).narrow(lu.rank - 1, 0, min(height, width))
    upper = (rows <= columns).where(lu, 0).narrow(lu.rank - 2, 0, min(height, width))
    permutation = _permuted(_identity(lu, height, height), pivots, backwards=True) if order else nothing
    return (permutation, lower, upper) if data else (permutation, nothing, nothing)


@lowers("aten.linalg_lu")
def lu_in_parts(call: Call, a: Value, pivot: bool = True) -> tuple[Value, ...]:
    return lu_unpack(call, *_lu(a, pivot)[:2], order=pivot)


@lowers("aten.linalg_lu_solve")
def lu_solve(call: Call, lu: Value, pivots: Value, b: Value, left: bool = True, adjoint: bool = False) -> Value:
    return _solve(lu, pivots, b, adjoint) if left else _transposed(_solve(lu, pivots, _transposed(b), not adjoint))


@lowers("aten._linalg_solve_ex")
def solve(call: Call, a: Value, b: Value, left: bool = True, check_errors: bool = False) -> list[Value | None]:
    _unchecked(check_errors)
    lu, pivots, info = _lu(a)
    is_vector = b.rank == 1 or (b.rank == a.rank - 1 and b.shape == a.shape[:-1])
    x = lu_solve(call, lu, pivots, b.unsqueeze(-1) if is_vector else b, left).reshape(call.shape)
    # PyTorch's backward pass may expect the factors of the transpose.
    return [x, None, None, info]


@lowers("aten.linalg_inv_ex")
def inverse(call: Call, a: Value, check_errors: bool = False) -> tuple[Value, Value]:
    _unchecked(check_errors)
    lu, pivots, info = _lu(a)
    return _solve(lu, pivots, _identity(a, *_sides(a))), info


def _signed_diagonal(a: Value) -> Value:
    """Its product is the determinant."""
    lu, pivots, _ = _lu(a)
    return pivots.eq(a.builder.arange(a.shape[-1], 1)).where(_diagonal(lu), -_diagonal(lu))


@lowers("aten._linalg_det")
def determinant(call: Call, a: Value) -> list[Value]:
    return call.first_alone(_signed_diagonal(a).reduce("prod", [-1]))


@lowers("aten._linalg_slogdet")
def log_determinant(call: Call, a: Value) -> list[Value | None]:
    diagonal = _signed_diagonal(a)
    signs = (diagonal > 0).to(a.type) - (diagonal < 0).to(a.type)
    return [signs.reduce("prod", [-1]), diagonal.abs().log().reduce("sum", [-1]), None, None]


@lowers("aten.linalg_solve_triangular")
def solve_triangular(
    call: Call, a: Value, b: Value, upper: bool, left: bool = True, unitriangular: bool = False
) -> Value:
    if left:
        return _substitute(a, b, upper, unitriangular)
    return _transposed(_substitute(_transposed(a), _transposed(b), not upper, unitriangular))


@lowers("aten.triangular_solve")
def triangular_solve(
    call: Call, b: Value, a: Value, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> tuple[Value, Value]:
    return _substitute(_transposed(a) if transpose else a, b, upper != transpose, unitriangular), _broadcast(b, a)


@lowers("aten.linalg_cholesky_ex")
def cholesky(call: Call, a: Value, upper: bool = False, check_errors: bool = False) -> tuple[Value, Value]:
    _unchecked(check_errors)
    a, (rows, columns) = _transposed(a) if upper else a, _places(a)
    for k in range(_sides(a)[0]):
        factors = _column(a, k) / _row(_column(a, k), k).sqrt()
        a = columns.eq(k).where(factors, (columns > k).where(a - factors * _transposed(factors), a))
    lower = (rows >= columns).where(a, 0)
    return _transposed(lower) if upper else lower, _first(~(_diagonal(a) > 0))


@lowers("aten.cholesky_solve")
def cholesky_solve(call: Call, b: Value, factor: Value, upper: bool = False) -> Value:
    lower = _transposed(factor) if upper else factor
    return _substitute(_transposed(lower), _substitute(lower, b, False), True)


def _reflected(b: Value, reflectors: Value, scale: Value, k: int) -> Value:
    """Applies the Householder reflection that lies below the diagonal in column k."""
    rows = _places(reflectors)[0]
    vector = rows.eq(k).where(1, (rows > k).where(_column(reflectors, k), 0))
    return b - scale * vector * (vector * b).reduce("sum", [-2], keepdims=True)


@lowers("aten.geqrf")
def householder_factors(call: Call, a: Value) -> tuple[Value, Value]:
    (rows, columns), scales = _places(a), []
    for k in range(min(_sides(a))):
        top, below = _row(_column(a, k), k).to("f64"), (rows > k).where(_column(a, k), 0).to("f64")
        rest = (below * below).reduce("sum", [-2], keepdims=True)
        length = (top * top + rest).sqrt()
        corner = rest.eq(0).where(top, (top < 0).where(length, -length))
        scales.append(rest.eq(0).where(0, (corner - top) / corner).to(a.type))
        column = rows.eq(k).where(corner, rest.eq(0).where(0, below / (top - corner))).to(a.type)
        a = ((rows >= k) & columns.eq(k)).where(
            column, (columns > k).where(_reflected(a, column.expand(a.shape), scales[-1], k), a)
        )
    return a, _joined(a, scales, a.type)


def _times_q(b: Value, reflectors: Value, scales: Value, is_transposed: bool = False) -> Value:
    count = _sides(scales.unsqueeze(0))[1]
    for k in range(count) if is_transposed else reversed(range(count)):
        b = _reflected(b, reflectors, _column(scales, k).unsqueeze(-1), k)
    return b


@lowers("aten.linalg_householder_product")
def householder_product(call: Call, reflectors: Value, scales: Value) -> Value:
    return _times_q(_identity(reflectors, *_sides(reflectors)), reflectors, scales)


@lowers("aten.ormqr")
def ormqr(call: Call, reflectors: Value, scales: Value, b: Value, left: bool = True, transpose: bool = False) -> Value:
    if left:
        return _times_q(b, reflectors, scales, transpose)
    return _transposed(_times_q(_transposed(b), reflectors, scales, not transpose))


@lowers("aten.linalg_qr")
def qr(call: Call, a: Value, mode: str = "reduced") -> tuple[Value, Value]:
    (height, width), (rows, columns), (both, scales) = _sides(a), _places(a), householder_factors(call, a)
    count = height if mode == "complete" else min(height, width)
    q = a.like(0).expand([0]) if mode == "r" else _times_q(_identity(a, height, count), both, scales)
    return q, (rows <= columns).where(both, 0).narrow(a.rank - 2, 0, count)
