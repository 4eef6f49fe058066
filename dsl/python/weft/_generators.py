"""Lets the library run a generator that is written in Halide's Python."""

import functools
from collections.abc import Mapping
from typing import Any

from weft import _native
from weft._error import refusal


class Instance:
    """One run of a generator, as the library drives it."""

    def __init__(self, generator: type, params: Mapping[str, object], target: str, autoscheduler: str) -> None:
        import halide

        chosen = halide.AutoschedulerParams()
        chosen.name = autoscheduler
        self._context = halide.GeneratorContext(halide.Target(target), chosen)
        self._generator = generator
        self._params = dict(params)
        self._built: Any = None

    def _buffers(self) -> dict[str, tuple[Any, Any, list[Any], int]]:
        """The direction, kind, types and rank of each buffer that the class declares."""
        import halide

        members = {name: getattr(self._generator, name) for name in dir(self._generator)}
        return {
            name: (*member._get_direction_and_kind(), *member._get_types_and_dimensions())
            for name, member in members.items()
            if isinstance(member, halide.InputBuffer | halide.OutputBuffer)
        }

    def _create(self) -> Any:
        """Halide needs every type and rank at once. Any that is still open is that of the first input that was."""
        import halide

        params = dict(self._params)
        for field, place, usual in (("type", 2, halide.Float(32)), ("dim", 3, 2)):
            names = [f"{name}.{field}" for name, declared in self._buffers().items() if declared[place] in ([], -1)]
            like = next((value for name, value in self._params.items() if name in names), usual)
            params |= {name: like for name in names if name not in params}
        with self._context:
            return self._generator(params)

    def set(self, name: str, value: str) -> None:
        self._params.setdefault(name, value)

    def arguments(self) -> list[Any]:
        import halide

        if self._built:
            return list(self._built._get_arginfos())
        # The library sets what is open, so it is told of the arguments as they are declared.
        declared = self._buffers()
        return [
            halide.ArgInfo(each.name, *declared[each.name]) if each.name in declared else each
            for each in self._create()._get_arginfos()
        ]

    def build(self) -> Any:
        self._built = self._create()
        return self._built._build_pipeline()

    def parameter(self, name: str) -> Any:
        return self._built._get_input_parameter(name)

    def func(self, name: str) -> Any:
        return self._built._get_output_func(name)


@functools.cache
def _key_of(generator: type, params: tuple[tuple[str, object], ...]) -> str:
    name = generator._halide_registered_name  # type: ignore[attr-defined]
    return _native.register_generator(name, functools.partial(Instance, generator, dict(params)))


def register(generator: type, params: Mapping[str, object]) -> tuple[str, dict[str, object]]:
    """Returns the library's name for the generator with its own parameters set, and the parameters that are left."""
    import halide

    if not issubclass(generator, halide.Generator) or not hasattr(generator, "_halide_registered_name"):
        raise refusal(f"{generator.__name__} is not a generator", "decorate the class with @halide.generator()")
    own = {name for name in params if isinstance(getattr(generator, name, None), halide.GeneratorParam)}
    own |= {name for name in params if name.endswith((".type", ".dim"))}
    key = _key_of(generator, tuple((name, params[name]) for name in sorted(own)))
    return key, {name: value for name, value in params.items() if name not in own}
