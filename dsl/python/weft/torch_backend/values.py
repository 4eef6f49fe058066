"""The values of a Weft graph that is being built, with the operators in which the lowerings are written."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from weft._native import Dim, Graph
from weft.torch_backend.types import E4M3_SATURATES, TORCH_TYPES, Extent, UnsupportedError, computed_in, plain, product

Node: TypeAlias = tuple[str, list[str], str, dict[str, Any]]
"""An op, its inputs, its output and its attributes."""
Input: TypeAlias = tuple[str, str, list[Extent]]
Operand: TypeAlias = "Value | Dim | float"


def symbols_in(extents: Iterable[Any]) -> set[str]:
    found: set[str] = set()
    for extent in extents:
        found |= (
            extent.symbols if isinstance(extent, Dim) else symbols_in(extent) if isinstance(extent, list) else set()
        )
    return found


def carriers(inputs: Sequence[Input], nodes: Sequence[Node]) -> dict[str, Input]:
    """An empty input for each symbol that is not an input's extent, since a graph's symbols get their values there."""
    extents = [extent for _, _, shape in inputs for extent in shape]
    used = symbols_in([*extents, *(value for node in nodes for value in node[3].values())])
    missing = used - {str(extent) for extent in extents}
    return {symbol: (f"size_{symbol}", "u8", [Dim(symbol), 0]) for symbol in sorted(missing)}


class Builder:
    """Collects the nodes that one of PyTorch's becomes."""

    def __init__(self, prefix: str, hints: dict[str, int], is_on_gpu: bool) -> None:
        self.nodes: list[Node] = []
        self.is_on_gpu = is_on_gpu
        self._prefix = prefix
        self._hints = hints

    def hint(self, extent: Extent) -> int:
        """Its value in the call that is being traced. Decide by it only what PyTorch has guarded."""
        return extent if isinstance(extent, int) else extent.evaluate(self._hints)

    def add(self, op: str, *inputs: "Value", **attrs: Any) -> "Value":
        """Throws Weft's Error if the op does not take these."""
        if any(isinstance(value, Value) for value in attrs.values()):
            raise UnsupportedError("a number is known only at run time")
        node = (op, [value.name for value in inputs], f"{self._prefix}.{len(self.nodes)}", attrs)
        typed = list({value.name: (value.name, value.type, value.shape) for value in inputs}.values())
        element, shape = Graph.make([*typed, *carriers(typed, [node]).values()], {}, [node], [node[2]]).type_of(node[2])
        self.nodes.append(node)
        return Value(self, node[2], element, [plain(extent) for extent in shape])

    def of(self, operand: Operand, element: str) -> "Value":
        """An operand as a value of this type."""
        if isinstance(operand, Dim):
            operand = self.arange(1, operand).reshape([])
        if isinstance(operand, Value):
            return operand.to(element)
        if element == "bool":
            return self.add("constant", value=bool(operand))
        if TORCH_TYPES[element].is_floating_point:
            return self.add("constant", value=float(operand), type=element)
        if isinstance(operand, float) and not operand.is_integer():
            raise UnsupportedError(f"{operand} is not an integer")
        return self.add("constant", value=int(operand), type=element)

    def arange(self, count: Extent, start: Extent = 0, step: Extent = 1) -> "Value":
        return self.add("arange", self.of(step, "i64"), start=start, count=count)


@dataclass(eq=False)
class Value:
    builder: Builder
    name: str
    type: str
    shape: list[Extent]

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_float(self) -> bool:
        return bool(TORCH_TYPES[self.type].is_floating_point)

    @property
    def compute_type(self) -> str:
        return computed_in(self.type)

    def axis(self, dim: int) -> int:
        return dim % max(self.rank, 1)

    def op(self, name: str, *others: Operand, **attrs: Any) -> "Value":
        """A number among the others takes the type in which this value is computed."""
        values = [other if isinstance(other, Value) else self.builder.of(other, self.compute_type) for other in others]
        return self.builder.add(name, self, *values, **attrs)

    def to(self, element: str) -> "Value":
        if element == self.type:
            return self
        saturates = element == "e4m3" and E4M3_SATURATES
        return (self.op("max", -448).op("min", 448) if saturates else self).op("cast", type=element)

    def wide(self) -> "Value":
        return self.to(self.compute_type)

    def like(self, operand: Operand) -> "Value":
        return self.builder.of(operand, self.compute_type)

    def reshape(self, shape: Sequence[Extent]) -> "Value":
        return self if list(shape) == self.shape else self.op("reshape", shape=list(shape))

    def flat(self) -> "Value":
        return self.reshape([product(self.shape)])

    def expand(self, shape: Sequence[Extent]) -> "Value":
        return self if list(shape) == self.shape else self.op("expand", shape=list(shape))

    def permute(self, order: Sequence[int]) -> "Value":
        return self if list(order) == sorted(order) else self.op("transpose", perm=list(order))

    def move(self, source: int, destination: int) -> "Value":
        order = [axis for axis in range(self.rank) if axis != source % self.rank]
        order.insert(destination % self.rank, source % self.rank)
        return self.permute(order)

    def unsqueeze(self, axis: int) -> "Value":
        axis %= self.rank + 1
        return self.reshape([*self.shape[:axis], 1, *self.shape[axis:]])

    def along(self, axis: int, rank: int) -> "Value":
        """A vector as a value of this rank that lies along one axis."""
        return self.reshape([self.shape[0] if each == axis % rank else 1 for each in range(rank)])

    def narrow(self, axis: int, start: Extent, count: Extent, step: int = 1) -> "Value":
        stop = start if count == 0 else plain(start + (count - 1) * step + 1)
        return self.op("slice", axis=axis, start=start, stop=stop, step=step)

    def take(self, axis: int, indices: "Value") -> "Value":
        return self.op("gather", indices, axis=axis)

    def look_up(self, axis: int, indices: "Value") -> "Value":
        """For indices that are known to be in range, and so need no check."""
        return self.op("gather", indices, axis=axis, clip=True)

    def abs(self) -> "Value":
        return self.op("abs")

    def sqrt(self) -> "Value":
        return self.op("sqrt")

    def exp(self) -> "Value":
        return self.op("exp")

    def log(self) -> "Value":
        return self.op("log")

    def log1p(self) -> "Value":
        # The rounding error of 1 + x cancels in the quotient.
        near = self + 1
        return near.eq(1).where(self, near.eq(math.inf).where(near, near.log() * (self / (near - 1))))

    def reduce(self, op: str, axes: Iterable[int], keepdims: bool = False) -> "Value":
        """With no axes it reduces nothing."""
        chosen = sorted({self.axis(axis) for axis in axes}) if self.rank > 0 else []
        return self.op(op, axes=chosen, keepdims=keepdims) if chosen else self.unsqueeze(0).reduce(op, [0])

    def where(self, then: Operand, otherwise: Operand) -> "Value":
        """Chooses by these bools. At least one of the two must be a value, whose type the result has."""
        element = next(each.type for each in (then, otherwise) if isinstance(each, Value))
        return self.op("select", self.builder.of(then, element), self.builder.of(otherwise, element))

    def eq(self, other: Operand) -> "Value":
        return self.op("eq", other)

    def ne(self, other: Operand) -> "Value":
        return self.op("ne", other)

    def __add__(self, other: Operand) -> "Value":
        return self.op("add", other)

    def __sub__(self, other: Operand) -> "Value":
        return self.op("sub", other)

    def __rsub__(self, other: Operand) -> "Value":
        return self.like(other) - self

    def __mul__(self, other: Operand) -> "Value":
        return self.op("mul", other)

    def __truediv__(self, other: Operand) -> "Value":
        return self.op("div", other)

    def __rtruediv__(self, other: Operand) -> "Value":
        return self.like(other) / self

    def __neg__(self) -> "Value":
        return self.op("neg")

    def __lt__(self, other: Operand) -> "Value":
        return self.op("lt", other)

    def __le__(self, other: Operand) -> "Value":
        return self.op("le", other)

    def __gt__(self, other: Operand) -> "Value":
        return self.op("gt", other)

    def __ge__(self, other: Operand) -> "Value":
        return self.op("ge", other)

    def __and__(self, other: "Value") -> "Value":
        return self.op("bitwise_and", other)

    def __or__(self, other: "Value") -> "Value":
        return self.op("bitwise_or", other)

    def __invert__(self) -> "Value":
        return self.eq(0)


@dataclass
class Complex:
    """In a graph it is one value, with a last axis of two."""

    real: Value
    imag: Value

    @staticmethod
    def of_pairs(x: Value) -> "Complex":
        return Complex(*(x.narrow(x.rank - 1, part, 1).reshape(x.shape[:-1]) for part in (0, 1)))

    def pairs(self) -> Value:
        return self.real.builder.add("concat", self.real.unsqueeze(-1), self.imag.unsqueeze(-1), axis=-1)

    def each(self, function: Callable[..., Value], *arguments: Any) -> "Complex":
        return Complex(function(self.real, *arguments), function(self.imag, *arguments))

    def times(self, other: "Complex", multiply: Callable[[Value, Value], Value]) -> "Complex":
        real = multiply(self.real, other.real) - multiply(self.imag, other.imag)
        return Complex(real, multiply(self.real, other.imag) + multiply(self.imag, other.real))

    def __mul__(self, other: "Complex") -> "Complex":
        return self.times(other, Value.__mul__)
