"""The checks that need no values. Each raises Wrong."""

import itertools

import torch

from fissure.targets import Contract
from fissure.targets._programs.finding import Wrong
from fissure.targets._programs.observation import Observation, Part


def check_types(actual: Observation, eager: Observation) -> None:
    """The other checks rely on this one."""
    if (given := len(actual.outputs)) != (count := len(eager.outputs)):
        raise Wrong(
            "wrong-shape", f"there are {given} outputs, not {count}", f"len(outputs) == {count}"
        )
    for (name, source, a), (_, _, e) in zip(actual.parts(), eager.parts(), strict=False):
        for aspect, attribute in [("sizes", "shape"), ("dtype", "dtype"), ("device", "is_cuda")]:
            got, wanted = (_plain(getattr(x, attribute)) for x in (a, e))
            if got != wanted:
                message = f"{name} has the {aspect} {got}, where eager gives {wanted}"
                raise Wrong("wrong-shape", message, f"{source}.{attribute} == {wanted}")
        last = a.storage_offset() + sum(
            (n - 1) * step for n, step in zip(a.shape, a.stride(), strict=True)
        )
        if a.numel() and (last + 1) * a.itemsize > a.untyped_storage().nbytes():
            holds = f"{source}.untyped_storage().nbytes() > {last * a.itemsize}"
            raise Wrong("wrong-layout", f"{name} reaches past the end of its storage", holds)
        if name.startswith("output") and e.requires_grad and not a.requires_grad:
            raise Wrong("wrong-shape", f"{name} has lost its gradient", f"{source}.requires_grad")


def _plain(value: object) -> object:
    return tuple(value) if isinstance(value, torch.Size) else value


def _bytes_of(x: torch.Tensor) -> torch.Tensor:
    size = x.itemsize
    geometry = (*x.shape, size), (*(size * s for s in x.stride()), 1), size * x.storage_offset()
    return torch.arange(x.untyped_storage().nbytes()).as_strided(*geometry).contiguous()


def _overlap(a: torch.Tensor, b: torch.Tensor) -> bool:
    if a.untyped_storage().data_ptr() != b.untyped_storage().data_ptr():
        return False
    return bool(torch.isin(_bytes_of(a), _bytes_of(b)).any())


def _visible(call: Observation) -> list[Part]:
    return list(itertools.islice(call.parts(), len(call.outputs) + len(call.tensor_inputs())))


def check_aliases(actual: Observation, eager: Observation, contract: Contract, draws: int) -> None:
    """The copies of the draws are the fuzzer's, and none of the program's own results."""
    got, wanted = _visible(actual), _visible(eager)
    outputs = len(actual.outputs) - draws
    for i, j in itertools.combinations([*range(outputs), *range(len(actual.outputs), len(got))], 2):
        if i >= outputs:
            return
        (name, source, a), (other_name, other, b) = got[i], got[j]
        shares = _overlap(a, b)
        if shares == _overlap(wanted[i].tensor, wanted[j].tensor):
            continue
        if contract.separates_results if shares else contract.shares_views:
            message = (
                f"{name} shares memory with {other_name}, and in eager it does not"
                if shares
                else f"{name} does not share memory with {other_name}, as it does in eager"
            )
            if shares:
                holds = "{0}.{2} != {1}.{2}".format(source, other, "untyped_storage().data_ptr()")
            else:
                distance = wanted[i].tensor.data_ptr() - wanted[j].tensor.data_ptr()
                holds = f"{source}.data_ptr() - {other}.data_ptr() == {distance}"
            raise Wrong("wrong-alias", message, holds)


def check_layouts(actual: Observation, eager: Observation, contract: Contract) -> None:
    for (name, source, a), (_, _, e) in zip(_visible(actual), _visible(eager), strict=True):
        if a.requires_grad and not e.requires_grad:
            message = f"{name} requires a gradient, and in eager it does not"
            raise Wrong("wrong-shape", message, f"not {source}.requires_grad")
        is_promised = contract.keeps_strides or name.startswith("input")
        axes = [axis for axis, size in enumerate(e.shape) if size > 1 and e.numel() and is_promised]
        if any(a.stride(axis) != e.stride(axis) for axis in axes):
            message = f"{name} has the strides {a.stride()}, where eager gives {e.stride()}"
            strides = [e.stride(axis) for axis in axes]
            holds = f"[{source}.stride(axis) for axis in {axes}] == {strides}"
            raise Wrong("wrong-layout", message, holds)
