import random

import op_db
import pytest
import torch

NAMES = sorted(op_db.entries("cpu", torch.float32))
FEW = [
    "diagonal_scatter",
    "fmod",
    "gather",
    "scatter_add",
    "nn.functional.conv_transpose2d",
    "nn.functional.max_pool2d",
    "fft.irfft",
    "frexp",
    "linalg.lu_solve",
    "linalg.qr",
    "sort",
    "var_mean",
]


@pytest.mark.parametrize("name", FEW)
def test_these_run_wholly_on_weft(name):
    assert op_db.run_entry(name, count=1) == ("right", "")


@pytest.mark.parametrize("name", random.Random(1).sample(NAMES, 20))
def test_a_seeded_few_are_not_wrong(name):
    verdict, reason = op_db.run_entry(name, count=1)
    assert verdict != "wrong", reason
