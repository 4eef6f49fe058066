"""The rules for ATen's ops, which register themselves."""

from weft.torch_backend.ops import (
    arithmetic,
    creation,
    functions,
    indexing,
    layers,
    orderings,
    reductions,
    views,
    windows,
)

__all__ = ["arithmetic", "creation", "functions", "indexing", "layers", "orderings", "reductions", "views", "windows"]
