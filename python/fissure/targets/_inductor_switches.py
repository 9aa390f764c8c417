"""Parts of Inductor that can be left out, by which a finding names the pass that causes it."""

import contextlib
import importlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any
from unittest import mock

import torch._inductor.config


def _nothing(*_: object, **__: object) -> None:
    pass


def _never(*_: object, **__: object) -> bool:
    return False


@contextlib.contextmanager
def _replacing(module: str, path: str, replace: Callable[[Any], object]) -> Iterator[None]:
    """Does nothing in a release that has no such function."""
    owner: object = importlib.import_module(f"torch._inductor.{module}")
    *classes, name = path.split(".")
    for part in classes:
        owner = getattr(owner, part, None)
    if not hasattr(owner, name):
        yield
        return
    with mock.patch.object(owner, name, replace(getattr(owner, name))):
        yield


@contextlib.contextmanager
def _setting(**options: object) -> Iterator[None]:
    present = {key: value for key, value in options.items() if hasattr(torch._inductor.config, key)}
    with torch._inductor.config.patch(present):
        yield


def _tiling_at_most(axes: int) -> AbstractContextManager[None]:
    def replace(select: Callable[..., tuple[Any, ...]]) -> object:
        def fewer(*arguments: object) -> tuple[Any, ...]:
            factors, indices, *more = select(*arguments)
            return (factors, indices, *more) if len(indices) <= axes else ([], [], *more)

        return fewer

    return _replacing("codegen.cpp", "TilingSelect.select_tiling", replace)


def _of_copies(concatenate: Callable[[list[Any], int], object]) -> object:
    """Then no operand is computed straight into its part of the result."""
    clone = importlib.import_module("torch._inductor.lowering").clone
    return lambda operands, dim: concatenate([*map(clone, operands)], dim)


def switches() -> dict[str, AbstractContextManager[None]]:
    """Those that change the least come first, since the last ones hide the bugs of many others."""
    return {
        "remove_noop_ops": _replacing("fx_passes.post_grad", "remove_noop_ops", lambda _: _nothing),
        "reinplace_inplaceable_ops": _replacing(
            "fx_passes.post_grad", "reinplace_inplaceable_ops", lambda _: _nothing
        ),
        "joint_graph_constant_folding": _setting(joint_graph_constant_folding=False),
        "pattern_matcher": _setting(pattern_matcher=False),
        "ConcatKernel.realize_into": _replacing("ir", "ConcatKernel.create", _of_copies),
        "inplace_buffers": _setting(inplace_buffers=False, allow_buffer_reuse=False),
        "fusable_weak_dep": _replacing("scheduler", "Scheduler.fusable_weak_dep", lambda _: _never),
        "outer_loop_fusion": _replacing(
            "codegen.cpp", "CppScheduling.can_fuse_vertical_outer_loop", lambda _: _never
        ),
        "CppTile2DKernel": _tiling_at_most(1),
        "CppVecKernel": _tiling_at_most(0),
        "unroll_reductions": _setting(unroll_reductions_threshold=1),
        "split_reductions": _setting(split_reductions=False),
        "Scheduler.fuse_nodes": _replacing(
            "scheduler", "Scheduler.fuse_nodes", lambda _: lambda _scheduler, nodes: nodes
        ),
    }
