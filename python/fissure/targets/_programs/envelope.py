"""How far from eager's each element may lie: the spread of eager's own jittered runs."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from fissure.targets import Contract
from fissure.targets._programs.domains import CheckedDomains
from fissure.targets._programs.jitter import REACH, Jitter, Signs
from fissure.targets._programs.observation import Observation, Setup
from fissure.targets._programs.repeated import wide
from fissure.targets._programs.scalar_loops import ScalarLoops
from fissure.targets._programs.unrounded import Casts, as_single, unrounded

# Small steps find the values that are exactly equal after another rounding.
_AMPLITUDES = (1.0, 1.0, 1 / 16, 1.0, 1 / 4)
_RUNS_AT_ONCE = 3
_FEWEST_RUNS, _MOST_RUNS = 24, 120
_MOST_OPS = 2000  # In all runs together, unless the fewest need more.
_FEWEST_WHOLE_RUNS = 3  # That move every op by its full error, and come to their end.


def as_numbers(x: torch.Tensor) -> torch.Tensor:
    x = x.detach().resolve_conj().resolve_neg()
    return x.to(wide(x.dtype)) if x.is_floating_point() or x.is_complex() else x.to(torch.int64)


def differ(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """Of two results of `as_numbers`. All NaNs are alike, and so are both zeros."""
    if a.is_complex():
        return (a != b) & (a.isfinite() | b.isfinite())
    return (a != b) & ~(a.isnan() & b.isnan())


class Envelope:
    def __init__(
        self, setup: Setup, function: Callable[..., Any], eager: Observation, contract: Contract
    ) -> None:
        self._setup, self._function, self._contract = setup, function, contract
        self._eager = {name: (x.dtype, as_numbers(x)) for name, _, x in eager.parts()}
        self._reach = {
            name: torch.zeros_like(x, dtype=torch.float64) for name, (_, x) in self._eager.items()
        }
        self._on_gpu = any(x.is_cuda for _, x in self._eager.values())
        self._runs = self._run_again()
        self.sizes_vary = self.may_raise = False

    def reach(self, name: str) -> torch.Tensor:
        """Infinite for an element of which nothing can be said."""
        return self._reach[name]

    def widen(self) -> bool:
        """Makes a few more runs. False once there are enough."""
        return len(list(itertools.islice(self._runs, _RUNS_AT_ONCE))) > 0

    def widen_until(self, holds: Callable[[], bool]) -> bool:
        """False if the runs end first."""
        while not holds() and self.widen():
            pass
        return holds()

    def _run_again(self) -> Iterator[None]:
        ops, whole_runs = 0, 0
        signs: Signs = {}
        for run in range(_MOST_RUNS):
            if run >= _FEWEST_RUNS and ops > _MOST_OPS:
                break
            jitter = Jitter(self._contract, run, _AMPLITUDES[run % len(_AMPLITUDES)], signs)
            # A compiled backward pass gives zeros to the outputs that have no gradient, and a zero
            # times an infinity is a NaN.
            has_run = self._add(jitter, jitter.flushed, fills_in_zeros=run % 3 == 1)
            whole_runs += has_run and jitter.moves_all
            self.may_raise |= not has_run
            ops += jitter.ops
            if run < 2 and jitter.met_halves and not self._contract.rounds_casts:
                with Casts() as casts:
                    self._function(*self._setup.start().inputs)
                whole_runs += self._add(unrounded(casts), as_single, fills_in_zeros=run == 1)
            yield
        if whole_runs < _FEWEST_WHOLE_RUNS:  # Without a spread, nothing can be called wrong.
            for reach in self._reach.values():
                reach.fill_(torch.inf)
            yield
        elif not self._on_gpu:
            self._add(ScalarLoops(), lambda x: x, fills_in_zeros=False)
            yield

    def _add(
        self,
        mode: contextlib.AbstractContextManager[Any],
        convert: Callable[[torch.Tensor], torch.Tensor],
        fills_in_zeros: bool,
    ) -> bool:
        """Whether the run came to its end."""
        try:
            seen = self._setup.start(convert)
            with CheckedDomains(), mode:
                seen.finish(self._function, fills_in_zeros)
        except (RuntimeError, IndexError, ValueError):  # An index or a matrix has left its domain.
            return False
        for name, _, other in seen.parts():
            if name not in self._eager:
                continue
            dtype, eager = self._eager[name]
            if other.shape != eager.shape:
                self.sizes_vary = True
                self._reach[name].fill_(torch.inf)
                continue
            other = as_numbers(other.detach().to(dtype))
            distance = REACH * (other - eager).abs().double().nan_to_num(torch.inf, torch.inf)
            if not (dtype.is_floating_point or dtype.is_complex):
                distance = torch.full_like(distance, torch.inf)
            else:
                # One rounding is so large only of terms that another order may let overflow.
                limits = torch.finfo(dtype if dtype.itemsize >= 4 else torch.float32)
                distance = distance.masked_fill(distance > limits.max * limits.eps, torch.inf)
            self._reach[name] = self._reach[name].maximum(distance.where(differ(other, eager), 0))
        return True
