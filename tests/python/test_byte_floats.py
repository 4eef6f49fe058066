"""The 8-bit floats, against ml-dtypes on every value."""

import json

import ml_dtypes
import numpy as np
import pytest
import torch
import weft

TYPES = {
    "e4m3": (torch.float8_e4m3fn, ml_dtypes.float8_e4m3fn),
    "e5m2": (torch.float8_e5m2, ml_dtypes.float8_e5m2),
}


def cast(x, to, folder):
    nodes = [{"op": "cast", "inputs": ["x"], "outputs": ["y"], "attrs": {"type": to}}]
    path = folder / f"{to}.json"
    path.write_text(json.dumps({"inputs": ["x"], "outputs": ["y"], "nodes": nodes}))
    return weft.compile(path, target=x.device.type)(x).cpu()


def assert_same_values(found, wanted):
    np.testing.assert_array_equal(found, wanted)
    np.testing.assert_array_equal(np.signbit(found[~np.isnan(wanted)]), np.signbit(wanted[~np.isnan(wanted)]))


@pytest.mark.parametrize("name", TYPES)
def test_every_byte_widens(name, device, tmp_path):
    own, theirs = TYPES[name]
    bits = np.arange(256, dtype=np.uint8)
    found = cast(torch.from_numpy(bits).to(device).view(own), "f32", tmp_path)
    assert_same_values(found.numpy(), bits.view(theirs).astype(np.float32))


@pytest.mark.parametrize("name", TYPES)
@np.errstate(invalid="ignore", over="ignore")
def test_every_half_and_its_neighbours_round(name, device, tmp_path):
    theirs = TYPES[name][1]
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
    x = np.concatenate([halves, np.nextafter(halves, np.inf), np.nextafter(halves, -np.inf), halves * 2**100])
    found = cast(torch.from_numpy(x).to(device), name, tmp_path).view(torch.uint8).numpy()
    assert_same_values(found.view(theirs).astype(np.float32), x.astype(theirs).astype(np.float32))
