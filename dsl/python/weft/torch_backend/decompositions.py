"""Which of PyTorch's decompositions run before the lowering."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, decomposition_table

import weft.torch_backend.ops  # noqa: F401
from weft.torch_backend.lowering import RULES

# Ops that Core ATen keeps, or that it does not mention, and that PyTorch can express in those that have rules.
FURTHER = """
    _native_batch_norm_legit _native_batch_norm_legit_functional _native_batch_norm_legit_no_training
    _batch_norm_with_update _batch_norm_with_update_functional _batch_norm_no_update native_batch_norm
    batch_norm_backward native_group_norm _log_softmax addmv addr dot vdot mv dist norm linalg_vector_norm renorm elu
    leaky_relu hardtanh upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d
    _upsample_nearest_exact2d _upsample_nearest_exact3d upsample_linear1d upsample_bilinear2d upsample_trilinear3d
    upsample_bicubic2d grid_sampler_2d reflection_pad1d reflection_pad2d reflection_pad3d
    repeat col2im bucketize logaddexp logaddexp2 linspace logspace tril_indices
    triu_indices aminmax all masked_fill std std_mean nansum frac deg2rad rad2deg isin pixel_shuffle pixel_unshuffle
    channel_shuffle _euclidean_dist multi_margin_loss multilabel_margin_loss_forward max_unpool2d max_unpool3d
"""


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    table: dict[Any, Callable[..., Any]] = dict(core_aten_decompositions())
    further = set(FURTHER.split())
    table |= {
        op: rule
        for op, rule in decomposition_table.items()
        if getattr(op, "namespace", "") == "aten" and op._opname in further
    }
    # What has a rule stays whole.
    return {
        op: rule
        for op, rule in table.items()
        if str(op) not in RULES and str(op.overloadpacket) not in RULES and isinstance(op, torch._ops.OpOverload)
    }
