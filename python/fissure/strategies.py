"""Hypothesis strategies over the fuzzer's own generator.

Each choice of the generator is one draw, and a smaller choice gives a simpler case, so Hypothesis
shrinks what fails.
"""

import functools
from collections.abc import Callable, Iterable

import torch
from hypothesis import assume, reject
from hypothesis import strategies as st

from fissure import _C
from fissure._case import Case
from fissure._dtypes import DataType, graph_name, torch_dtype_named
from fissure._options import as_names
from fissure.errors import UserError
from fissure.pytorch_utils import torch_dtype_to_nvfuser_dtype

__all__ = ["TRAITS", "cases", "programs", "strided_tensors"]

TRAITS = frozenset(_C.traits())
"""What a case may do beyond the plainest, such as "symbolic-sizes" and "updates"."""

_DTypes = Iterable[torch.dtype | DataType | str] | None
_Names = Iterable[str] | None


def cases(
    *,
    ops: _Names = None,
    dtypes: _DTypes = None,
    traits: _Names = None,
    max_ops: int = 12,
    max_calls: int = 3,
    max_rank: int = 4,
    max_elements: int = 512,
) -> st.SearchStrategy[Case]:
    """Cases for `fissure.check`. With "invalid-calls", some have calls that must be refused.

    Args:
        ops: The only ops to use, by their names in case files. By default all, as for the next two.
        dtypes: The only dtypes of tensors.
        traits: The only ones of TRAITS to use.
        max_ops: The most ops in the fusion.
        max_calls: The most calls of it.
        max_rank: The most dimensions of any tensor.
        max_elements: The most elements of any tensor.
    """
    settings = _settings(ops, dtypes, traits, max_ops, max_calls, max_rank, max_elements)

    @st.composite
    def case(draw: st.DrawFn) -> Case:
        return Case._wrap(_C.generate(_choices(draw), settings))

    return case()


def programs(
    *,
    ops: _Names = None,
    dtypes: _DTypes = None,
    traits: _Names = None,
    max_ops: int = 8,
    max_calls: int = 2,
    max_rank: int = 4,
    max_elements: int = 512,
) -> st.SearchStrategy[Case]:
    """PyTorch programs for `fissure.check`. Each has one of `ops`; the rest is as for `cases`."""
    focus = set() if ops is None else set(as_names(ops, "ops"))
    if unknown := focus - _C.program_ops():
        raise UserError(f"programs have no op named {min(unknown)!r}")
    settings = _settings(None, dtypes, traits, max_ops, max_calls, max_rank, max_elements)

    @st.composite
    def program(draw: st.DrawFn) -> Case:
        try:
            case = Case._wrap(_C.generate_program(_choices(draw), settings, focus))
        except UserError:
            reject()
        assume(not focus or any(f"op:{op}" in case.features for op in focus))
        return case

    return program()


def strided_tensors(
    *,
    dtypes: _DTypes = None,
    traits: _Names = None,
    max_rank: int = 4,
    max_elements: int = 512,
    device: torch.device | str = "cpu",
) -> st.SearchStrategy[torch.Tensor]:
    """Tensors with permuted axes, gaps, offsets and zero strides, as far as `traits` allow."""
    settings = _settings(None, dtypes, traits, 1, 1, max_rank, max_elements)

    @st.composite
    def strided_tensor(draw: st.DrawFn) -> torch.Tensor:
        storage, sizes, strides, offset = _C.generate_tensor(_choices(draw), settings)
        memory = torch.empty(storage.elements, dtype=torch_dtype_named(storage.dtype), device="cpu")
        storage.fill(memory.data_ptr())
        return memory.to(device).as_strided(sizes, strides, offset)

    return strided_tensor()


@functools.lru_cache(maxsize=1024)
def _below(count: int) -> st.SearchStrategy[int]:
    # The shrinker tries to reorder draws that look alike, as all of `st.integers` would.
    return st.sampled_from(range(count))


def _choices(draw: st.DrawFn) -> Callable[[int], int]:
    return lambda count: draw(_below(count))


def _dtype_name(dtype: torch.dtype | DataType | str) -> str:
    if isinstance(dtype, torch.dtype):
        dtype = torch_dtype_to_nvfuser_dtype(dtype)
    return graph_name(dtype) if isinstance(dtype, DataType) else dtype


def _settings(ops: _Names, dtypes: _DTypes, traits: _Names, *limits: int) -> _C.GeneratorSettings:
    op_names = [] if ops is None else list(as_names(ops, "ops"))
    dtype_names = [] if dtypes is None else [_dtype_name(dtype) for dtype in dtypes]
    if (ops is not None and not op_names) or (dtypes is not None and not dtype_names):
        raise UserError("ops and dtypes can't be empty; leave them out for all")
    wanted = TRAITS if traits is None else frozenset(as_names(traits, "traits"))
    if unknown := wanted - TRAITS:
        raise UserError(f"{min(unknown)!r} is not one of {', '.join(sorted(TRAITS))}")
    max_ops, max_calls, max_rank, max_elements = limits
    return _C.GeneratorSettings(
        max_ops, max_calls, max_rank, max_elements, op_names, dtype_names, [*(TRAITS - wanted)]
    )
