"""Writes a PyTorch module as a graph's file."""

from typing import Any

import torch
from torch.export.graph_signature import InputKind, OutputKind

from weft._error import refusal
from weft._native import Graph
from weft._options import FilePath
from weft.torch_backend.decompositions import decompositions
from weft.torch_backend.partition import Partition, linked, permutation
from weft.torch_backend.types import stored_as
from weft.torch_backend.values import Input


def write_graph(model: torch.nn.Module, example_inputs: Any, path: FilePath, dynamic_shapes: Any) -> None:
    if isinstance(example_inputs, dict):
        args, kwargs = (), example_inputs
    else:
        args, kwargs = (example_inputs,) if isinstance(example_inputs, torch.Tensor) else tuple(example_inputs), {}
    with torch.no_grad():
        exported = torch.export.export(model, args, kwargs, dynamic_shapes=dynamic_shapes)
        exported = exported.run_decompositions(decompositions())
    signature = exported.graph_signature
    if any(spec.kind != OutputKind.USER_OUTPUT for spec in signature.output_specs):
        raise refusal("the model changes its inputs or its buffers", "call model.eval() first", "bad_graph")
    partition = Partition(exported.graph, {})
    if partition.fallbacks:
        listed = "".join(dict.fromkeys(f"\n  {node.target}: {why}" for node, why in partition.fallbacks.items()))
        raise refusal(
            f"a graph cannot have these ops:{listed}", "use torch.compile, which leaves them to PyTorch", "bad_graph"
        )

    parts = dict.fromkeys(partition.part_of.values())
    if any(not isinstance(read.meta["val"], torch.Tensor) for part in parts for read in part.inputs()):
        raise refusal(
            "the model computes with a number that is known only at run time", "make it a tensor", "bad_graph"
        )
    results = exported.graph.output_node().args[0]
    results = [
        node for node in results if isinstance(node, torch.fx.Node) and isinstance(node.meta["val"], torch.Tensor)
    ]
    outputs = ["output"] if len(results) == 1 else [f"output_{i}" for i in range(len(results))]
    named = [
        permutation(node.name, name, sorted(stored_as(node.meta["val"])[2]))
        for node, name in zip(results, outputs, strict=True)
    ]
    nodes = linked([member for part in parts for member in part.members], named, {})

    weights = exported.state_dict | exported.constants
    read = {name for node in nodes for name in node[1]}
    inputs: list[Input] = []
    params = {}
    for spec, node in zip(signature.input_specs, exported.graph.find_nodes(op="placeholder"), strict=True):
        value = node.meta["val"]
        if spec.kind != InputKind.USER_INPUT and node.name in read:
            params[node.name] = (
                torch.view_as_real(weights[spec.target].resolve_conj()) if value.is_complex() else weights[spec.target]
            )
        elif spec.kind == InputKind.USER_INPUT and isinstance(value, torch.Tensor):
            inputs.append((node.name, *stored_as(value)[:2]))
    Graph.make(inputs, params, nodes, outputs).write(path)
