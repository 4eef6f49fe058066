"""A user's script, in an environment that has only the wheel and its dependencies."""

from importlib.metadata import entry_points
from importlib.resources import files
from pathlib import Path

import halide as hl
import numpy as np
import weft


@hl.generator(name="twice")
class Twice:
    values = hl.InputBuffer(hl.Int(32), 1)
    out = hl.OutputBuffer(hl.Int(32), 1)

    def generate(self):
        x = hl.Var("x")
        self.out[x] = 2 * self.values[x]


Path("thrice.cpp").write_text("""#include "Halide.h"
struct Thrice : Halide::Generator<Thrice> {
  Input<Buffer<int, 1>> values{"values"};
  Output<Buffer<int, 1>> out{"out"};
  void generate() { Var x; out(x) = 3 * values(x); }
};
HALIDE_REGISTER_GENERATOR(Thrice, thrice)""")

values = np.arange(5, dtype=np.int32)
np.testing.assert_array_equal(weft.compile(Twice)(values), 2 * values)
np.testing.assert_array_equal(weft.compile("thrice.cpp")(values), 3 * values)
np.testing.assert_array_equal(weft.compile("blur")(np.eye(3, dtype=np.uint8) * 9)[1, 1], 3)
assert entry_points(group="torch_dynamo_backends").names == {"weft"}
assert (files("weft") / "_native.pyi").is_file()
