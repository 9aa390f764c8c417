"""Random ops. A compiler has a generator of its own, so its draws are not eager's.

A program returns a copy of each draw after its outputs. Those are held to what any draw must
satisfy. Eager is then given the same draws, so that all that is computed from them, forward and
backward, is judged as in any other program.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch.overrides import TorchFunctionMode

from fissure.targets._programs.finding import Wrong
from fissure.targets._programs.jitter import REACH
from fissure.targets._programs.repeated import as_probability
from fissure.targets._programs.unrounded import is_half

# Those of reports/python_program.cpp.
_REAL = {"rand", "rand_like", "randn", "randn_like"}
_RANDOM = {*_REAL, "randint", "randint_like", "randperm", "bernoulli", "dropout"}

# A sound generator fails a test of its mean once in e ** this many times.
_SURPRISE = 22
_BITS_THAT_NEVER_REPEAT = 64


class Draw(NamedTuple):
    op: str
    args: Sequence[Any]
    kwargs: dict[str, Any]

    def dropout_rate(self) -> float:
        named = {
            "p": 0.5,
            **dict(zip(("input", "p", "training"), self.args, strict=False)),
            **self.kwargs,
        }
        return float(named["p"]) if named.get("training", named.get("train", True)) else 0.0


class Given(TorchFunctionMode):
    """Makes the random ops of one run give these results.

    With `unrounds`, a real number in half precision is replaced by one that rounds to about it,
    since a compiler may have computed with the f32 that it drew. `references` are the draws of the
    first run, if this is a later one.
    """

    def __init__(
        self, results: Sequence[torch.Tensor], references: Sequence[Draw], seed: int, unrounds: bool
    ) -> None:
        super().__init__()
        self._references = iter(references)
        self._unrounds = unrounds
        self._results = iter(results)
        self._generator = torch.Generator().manual_seed(seed)
        self.draws: list[Draw] = []

    def __torch_function__(
        self,
        function: Any,
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if (op := getattr(function, "__name__", "")) == "bernoulli":
            args = [as_probability(args[0]), *args[1:]]  # It may have been jittered.
        own = function(*args, **(kwargs or {}))
        if op not in _RANDOM:
            return own
        copies = [x.detach().clone() if isinstance(x, torch.Tensor) else x for x in args]
        self.draws.append(draw := Draw(op, copies, kwargs or {}))
        result, reference = next(self._results), next(self._references, draw)
        if result.shape != own.shape or (op == "dropout" and not 0 < draw.dropout_rate() < 1):
            return own
        if self._unrounds and op in _REAL and is_half(result.dtype):
            noise = 2 * torch.rand(result.shape, generator=self._generator).to(result.device) - 1
            result = result.float() * (1 + torch.finfo(result.dtype).eps * noise)
        if op != "dropout":
            own.detach().copy_(result)
            return own
        x, known = args[0], reference.args[0]
        if known.shape != x.shape:
            return own
        # What rounding can move by its own size may have been a zero in the compiled function.
        known.masked_fill_(REACH * (draw.args[0] - known).abs() > known.abs(), 0)
        # Whether a zero was dropped shows only in its gradient.
        guess = torch.rand(x.shape, generator=self._generator).to(x.device) < 0.5
        kept = (result != 0).where(_shows_mask(known, result), guess)
        return x * torch.empty_like(x).copy_(kept).div_(1 - draw.dropout_rate())


def _shows_mask(x: torch.Tensor, result: torch.Tensor) -> torch.Tensor:
    size = x.detach().abs().nan_to_num(0, 0)
    noise = 8 * torch.finfo(x.dtype).eps * size.max() if x.numel() else 0
    return result.isfinite() & ((result != 0) | (size > noise))


class Replay:
    """The plain function, with the draws of a compiled call. Its first run is the reference."""

    def __init__(
        self, function: Callable[..., Any], results: Sequence[torch.Tensor], rounds_casts: bool
    ) -> None:
        self._function, self._results, self._rounds_casts = function, results, rounds_casts
        self._seeds = itertools.count()
        self.draws: list[Draw] = []

    def __call__(self, *inputs: Any) -> Any:
        seed = next(self._seeds)
        with Given(self._results, self.draws, seed, seed > 0 and not self._rounds_casts) as given:
            outputs = self._function(*inputs)
        self.draws = self.draws or given.draws
        return outputs


def _properties(draw: Draw, y: torch.Tensor, name: str) -> Iterator[tuple[str, str]]:
    """What would be wrong, and Python that is true if it is not."""
    values = f"{name}.double()"
    count, mean, width = y.numel(), 0.5, 1.0
    if draw.op.startswith("randn"):
        yield "lies too far out for a normal draw", f"{values}.abs().max() < 8"
        if count >= 1000:
            yield "has the wrong variance", f"0.7 < {values}.var() < 1.4"
        mean, width = 0.0, 2.0
    elif draw.op == "randperm":
        yield "is no permutation", f"{name}.sort().values.tolist() == list(range({count}))"
        return
    elif draw.op.startswith("rand"):
        ends = [0, 1] + [end for end in draw.args if isinstance(end, int) and "int" in draw.op]
        low, high = ends[-2:] if len(ends) != 3 else (0, ends[2])
        yield (
            f"is not from {low} to below {high}",
            f"{low} <= {values}.min() and {values}.max() < {high}",
        )
        mean, width = (low + high - ("int" in draw.op)) / 2, high - low
    elif draw.op == "bernoulli":
        yield "is neither 0 nor 1", f"(({name} == 0) | ({name} == 1)).all()"
        mean = float(draw.args[0].double().mean()) if len(draw.args) == 1 else float(draw.args[1])
    else:
        shown = int(_shows_mask(draw.args[0], y).sum())
        values = f"(({name} != 0) & {name}.isfinite()).double()"
        mean = (1 - draw.dropout_rate()) * shown / count
        if shown < count:
            return
    margin = width * math.sqrt(_SURPRISE / (2 * count))  # By Hoeffding's inequality.
    yield "has the wrong mean", f"abs({values}.mean() - {mean}) <= {margin:.3g}"


def _pattern(draw: Draw, y: torch.Tensor) -> torch.Tensor | None:
    """What two independent draws are all but sure to differ in."""
    if draw.op in _REAL:
        return y if 4 * y.numel() >= _BITS_THAT_NEVER_REPEAT else None
    if draw.op != "dropout":
        return None
    rate = draw.dropout_rate()
    bits = -math.log2(rate**2 + (1 - rate) ** 2) * int(_shows_mask(draw.args[0], y).sum())
    return y != 0 if bits >= _BITS_THAT_NEVER_REPEAT else None


def check_draws(
    draws: Sequence[Draw],
    outputs: Sequence[torch.Tensor],
    later: Sequence[torch.Tensor],
    same: Sequence[torch.Tensor],
) -> None:
    """`later` are the outputs of the next call, and `same` those of one from the same seed."""
    first = len(outputs) - len(draws)
    for i, draw in enumerate(draws, first):
        y, name = outputs[i], f"outputs[{i}]"
        if not y.numel() or y.is_complex():
            continue
        for problem, holds in _properties(draw, y, name):
            if not eval(holds, {"outputs": outputs}):
                raise Wrong("wrong-value", f"the result of {draw.op} {problem}", holds)
        if not torch.equal(y.double().nan_to_num(), same[i].double().nan_to_num()):
            holds = f"torch.equal({name}.clone(), (torch.manual_seed(0), call(*inputs))[1][{i}])"
            raise Wrong("nondeterministic", f"{draw.op} draws otherwise from the same seed", holds)
        if (pattern := _pattern(draw, y)) is None:
            continue
        twins = [(later[i], f"call(*inputs)[{i}]", "in the next call")]
        twins += [
            (outputs[j], f"outputs[{j}]", "twice")
            for j in range(first, i)
            if draws[j - first].op == draw.op
        ]
        mask = " != 0" if draw.op == "dropout" else ""
        for twin, source, when in twins:
            if torch.equal(pattern, twin != 0 if mask else twin.to(y.dtype)):
                holds = f"not torch.equal({name}.clone(){mask}, {source}{mask})"
                raise Wrong("wrong-value", f"{draw.op} draws the same numbers {when}", holds)
