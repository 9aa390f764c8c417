"""Runs eager as another sound implementation might: each op off by its own rounding.

Interval bounds need a rule for each op, and hundreds of ops can't have one. Jitter needs only to
know which ops round at all. It shows cancellation and flipped comparisons, and as a dispatch mode
it reaches the ops of the backward pass too.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map

from fissure.targets import Contract
from fissure.targets._programs import op_kinds, tf32
from fissure.targets._programs.interposer import Interposer
from fissure.targets._programs.repeated import (
    Repeated,
    as_probability,
    is_inexact,
    wide,
    widened,
    written,
)
from fissure.targets._programs.unrounded import is_half

REACH = 4
"""A result passes within this many times the farthest that jitter has moved it."""

Signs = dict[tuple[int, str, torch.Size], torch.Tensor]
"""Where each op has been negative and positive in any run, by its position, name and sizes."""


def _overflowed(x: torch.Tensor, limit: float, factor: float = math.nan) -> torch.Tensor:
    """Scaled past `limit`. An infinity stays, so that a later op can still meet it."""
    return torch.where((x.abs() > limit) & x.isfinite(), x * factor, x)


def _squarable(x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """NaN where a sum of squared differences may overflow `dtype`, and 0 where squares vanish."""
    limits = torch.finfo(dtype)
    x = _overflowed(x, math.sqrt(limits.max / (4 * max(x.numel(), 1))))
    return x.masked_fill(x.abs() < math.sqrt(limits.tiny), 0)


def _scale_of(gradient: torch.Tensor) -> torch.Tensor:
    """An op may mix the elements, so a small one counts as the largest does, up to 1."""
    sizes = gradient.abs().nan_to_num(1, 1)
    return sizes.maximum(sizes.max().clamp(max=1)) if sizes.numel() else sizes


def _name_of(op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> str:
    """As `op_kinds` knows it. Some overloads round quite unlike the others of their op."""
    name: str = op.overloadpacket.__name__.removeprefix("_foreach_").removesuffix("_")
    if kwargs.get("rounding_mode") == "floor":
        return "floor_divide"
    if name in ("abs", "sgn") and any(x.is_complex() for x in tree_leaves(args)):
        return f"complex {name}"  # It takes a square root.
    return "scaled round" if "decimals" in kwargs else name


def _signs_its_zeros(name: str, args: Sequence[Any]) -> bool:
    # Adding a zero changes only the sign of one, and so may be dropped.
    is_identity = name in ("add", "sub") and isinstance(args[1], int | float) and args[1] == 0
    return name in op_kinds.SIGNED_ARITHMETIC | op_kinds.CASTS and not is_identity


class Jitter(Interposer):
    def __init__(self, contract: Contract, seed: int, amplitude: float, signs: Signs) -> None:
        super().__init__()
        self._contract, self._amplitude, self._signs = contract, amplitude, signs
        self._generator = torch.Generator().manual_seed(seed)
        self._flushes = not contract.keeps_subnormals and seed % 2 == 1
        self._changes_formulas = seed % 4 >= 2
        self._shrinks = seed % 6 == 4
        self._cuts = seed % 3 == 1
        self._loses_overflows = seed % 4 == 2
        # The share of ops that snap to whole numbers. A later op may need its noise all the same.
        self._snaps = {2: 1, 5: 0.5}.get(seed % 6, 0)
        # An op may also round just as eager's does, and only a later one otherwise.
        self._spares = seed % 12 == 8
        self.moves_all = amplitude == 1 and not (self._snaps or self._spares)
        self.ops = 0
        self.met_halves = False

    def flushed(self, x: torch.Tensor) -> torch.Tensor:
        if not self._flushes or not x.is_floating_point() or x.itemsize == 1:
            return x
        return torch.where(x.abs() < torch.finfo(x.dtype).tiny, x * 0, x)

    def _noise(self, like: torch.Tensor) -> torch.Tensor:
        draw = torch.rand(like.shape, dtype=wide(like.dtype), generator=self._generator)
        return (2 * draw - (1 + 1j if like.is_complex() else 1)).to(like.device)

    def _happens(self, chance: float) -> bool:
        return float(torch.rand((), generator=self._generator)) < chance

    def _moved(
        self, x: torch.Tensor, relative: float, absolute: Any = 0, tiny: float = 0
    ) -> torch.Tensor:
        """Below `tiny`, numbers lie no closer together than they do at it."""
        return torch.where(
            x.isfinite() & ((x != 0) | (absolute != 0)),
            x + self._noise(x) * (x.abs().clamp(min=tiny) * (x != 0) * relative + absolute),
            x,
        )

    def call(self, op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        name = _name_of(op, args, kwargs)
        if name == "binary_cross_entropy":  # It raises if its operand has been moved past 1.
            args = [as_probability(args[0]), *args[1:]]
        self.ops += 1
        self.met_halves |= any(is_half(getattr(x, "dtype", x)) for x in tree_leaves((args, kwargs)))
        moves = op.is_view or torch.Tag.inplace_view in op.tags or name.endswith("_copy")
        if name in op_kinds.EXACT or (moves and name not in op_kinds.CASTS):
            return op(*args, **kwargs)
        if self._spares and self._happens(0.5):
            return op(*args, **kwargs)
        before = None if name in op_kinds.SELECTING else tree_map(widened, (args, kwargs))
        result = op(*args, **kwargs)
        if name.startswith(op_kinds.INTERPOLATIONS) and not is_inexact(result):
            return self._up_or_down(op(args[0].double(), *args[1:], **kwargs), result)
        results = tree_leaves((result, written(op, args, kwargs)))
        # Autograd stands in for zeros with tensors that have no elements to move.
        if any(is_inexact(y) and not y.is_meta and not y._is_zerotensor() for y in results):
            keeps_signs = self._contract.signs_zeros or _signs_its_zeros(name, args)
            for y, other in zip(results, self._others(op, name, before, results), strict=False):
                self._overwrite(y, other, keeps_signs)
        return result

    def _others(self, op: Any, name: str, operands: Any, results: list[Any]) -> list[Any]:
        """What another implementation might have given in place of `results`."""
        if "empty" in name:
            return [self._noise(results[0]) * 1e4]
        if name == "floor_divide" and is_half(results[0].dtype):
            # From here on, the steps that lead to a whole number round by a half or more.
            y, step = results[0].double(), torch.finfo(results[0].dtype).eps
            return [y.where(y.abs() * step < 1, self._moved(y, step)), *results[1:]]
        if name in op_kinds.SELECTING:
            return results
        if (bits := tf32.dropped_bits(name, next(filter(is_inexact, results)))) and self._cuts:
            rounds = self._happens(0.5)
            operands = tree_map(
                lambda x: tf32.cut(x, bits, rounds) if is_inexact(x) else x, operands
            )
        call = Repeated(op, name, operands, results)
        others = self._rounded_otherwise(call)
        if self._changes_formulas and name in ("prod", "cumprod"):
            overflows, error = call.may_overflow(), call.error_of_underflow()
            return [
                (other + self._noise(other) * error).masked_fill(overflows, torch.nan)
                for other in others
            ]
        if self._changes_formulas and name in op_kinds.SUMS and call.has_real_infinity():
            return [other.masked_fill(call.may_lose_an_infinity(), torch.nan) for other in others]
        return others

    def _overwrite(self, y: Any, other: Any, keeps_signs: bool) -> None:
        if not is_inexact(y) or any(
            step == 0 and size > 1 for size, step in zip(y.shape, y.stride(), strict=True)
        ):
            return
        if not keeps_signs and y.is_floating_point() and y.itemsize > 1:
            other = torch.where(other == 0, other.copysign(self._noise(other)), other)
        y.copy_(self._with_other_nans(self.flushed(other.to(y.dtype))))

    def _with_other_nans(self, x: torch.Tensor) -> torch.Tensor:
        """Nobody promises the sign or the payload of a computed NaN, which a view can read."""
        if x.itemsize == 1 or not x.isnan().any():
            return x
        if x.is_complex():
            return torch.complex(self._with_other_nans(x.real), self._with_other_nans(x.imag))
        quiet = torch.full([x.numel()], torch.nan, dtype=x.dtype).view(torch.uint8)
        bits = torch.randint(256, quiet.shape, dtype=torch.uint8, generator=self._generator)
        return x.where(~x.isnan(), (bits | quiet).view(x.dtype).view(x.shape).to(x.device))

    def _up_or_down(self, exact: torch.Tensor, result: torch.Tensor) -> torch.Tensor:
        """Bytes are interpolated in fixed point, with as many bits as the kernel can spare."""
        limits = torch.iinfo(result.dtype)
        rounded = exact.floor().where(self._noise(exact) < 0, exact.ceil())
        return result.copy_(rounded.clamp(limits.min, limits.max))

    def _errors(self, call: Repeated) -> tuple[float, Any]:
        """The relative error inside the op, and the absolute error of its result."""
        roundings = 2.0
        if not call.is_pointwise:
            results = max(call.first.numel(), 1)
            terms = [max(x.numel() // results, *x.shape, 1) for x in call.tensors]
            roundings += math.sqrt(max(terms, default=results))
        unit = self._amplitude * torch.finfo(call.inner_dtype()).eps
        relative = roundings * unit
        if call.is_arithmetic:
            return relative, 0
        single = torch.finfo(torch.float32).eps
        unit = min(unit, self._amplitude * single)  # The contract's errors are never a half's.
        relative += unit * self._contract.extra_ulps / REACH
        absolute = (
            0
            if call.name in op_kinds.RELATIVE
            else unit * self._contract.absolute_error / REACH / single
        )
        if call.name in op_kinds.LOGARITHMS_OF_SUMS:
            return relative, absolute + relative
        if call.name in op_kinds.GATED:
            return relative, absolute * call.tensors[0].abs().nan_to_num(1, 1)
        if call.name in op_kinds.COMPLEMENTS_OF_SQUARES:
            absolute += relative
        # A backward op multiplies its function's error by the gradient.
        if call.name.endswith("_backward") and call.tensors[0].shape == call.first.shape:
            return relative, absolute * _scale_of(call.tensors[0])
        return relative, absolute

    def _cancelled(self, name: str, z: torch.Tensor, snaps: bool) -> torch.Tensor:
        """Where the rounding of earlier ops decides the sign, it may leave little or nothing."""
        signs = torch.stack([z < 0, z > 0])
        seen = self._signs.setdefault((self.ops, name, z.shape), signs).logical_or_(signs)
        if not (snaps or self._shrinks):
            return z
        left = 0 if snaps else z.clamp(-1, 1) * self._noise(z)
        return torch.where(seen.all(0) & z.isfinite(), left, z)

    def _by_another_formula(
        self, eager: torch.Tensor, z: torch.Tensor, is_undecided: torch.Tensor
    ) -> torch.Tensor:
        """One formula may lose an infinity, and another only avoid eager's NaNs."""
        instead = self._noise(z) * (math.inf if self._happens(0.6) else 1)
        if self._happens(0.6):
            return z.where(~is_undecided, instead).masked_fill(z.isinf(), torch.nan)
        return z.where(~z.isnan(), eager).where(~is_undecided, instead)

    def _rounded_otherwise(self, call: Repeated) -> list[Any]:
        """The op in 64 bits, on operands and with results that are off by a few roundings."""
        exact, is_exact = call.exact_results()
        if exact and all(mask is None or mask.all() for mask in is_exact):
            return call.results
        inner, absolute = self._errors(call)
        # A Python number may be rounded to the tensors' dtype.
        factor = 1 + torch.finfo(call.first.dtype).eps * float(self._noise(torch.tensor(0.0)))
        squares = self._changes_formulas and call.name in op_kinds.SQUARING

        # A mean of subnormals is rounded by a whole step, which the op may then magnify.
        tiny = torch.finfo(call.inner_dtype()).tiny if call.name in op_kinds.SQUARING else 0

        def moved(x: torch.Tensor) -> torch.Tensor:
            y = self._moved(x, inner, tiny=tiny)
            if self._changes_formulas and call.name in op_kinds.MULTIPLY_ADDS:
                # A NaN says that any result may come, but an op such as fmax ignores it.
                scale = math.nan if self._loses_overflows else (1, math.inf)[self._happens(0.5)]
                return _overflowed(y, torch.finfo(call.inner_dtype()).max / 16, scale)
            return _squarable(y, call.inner_dtype()) if squares and x is call.tensors[0] else y

        others = [*exact] if exact and call.name in op_kinds.CASTS else call.run(moved, factor)
        # Each op decides for itself, or the first would leave no infinity for the later ones.
        changes_formula = (
            self._changes_formulas and call.is_formula_of_an_infinity() and self._happens(0.5)
        )
        snaps = self._happens(self._snaps)
        undecided = call.without_nans() if changes_formula else None
        for i, (y, z) in enumerate(zip(call.results, others, strict=True)):
            if is_inexact(y):
                # A narrow result may be left unrounded, so its own rounding is never scaled down.
                outer = torch.finfo(y.dtype).eps if y.itemsize < 4 else 0
                own = absolute if y.shape == call.first.shape else 0
                z = self._moved(z, inner + outer, own, torch.finfo(call.inner_dtype()).tiny)
                if snaps and y.is_floating_point():
                    # Noise all but never lands on a zero, as another formula well may.
                    whole = y.double().round()
                    z = whole.where((y.double() - whole).abs() <= REACH * (z - y.double()).abs(), z)
                if i == 0 and y.is_floating_point():
                    z = self._cancelled(call.name, z, snaps)
                if undecided:
                    z = self._by_another_formula(y, z, undecided[i].isnan())
                others[i] = exact[i].where(is_exact[i], z) if exact else z
        return others
