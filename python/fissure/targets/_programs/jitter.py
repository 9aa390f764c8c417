"""Runs eager as another sound implementation might: each op off by its own rounding.

Interval bounds need a rule for each op, and hundreds of ops can't have one. Jitter needs only to
know which ops round at all. It shows cancellation and flipped comparisons, and as a dispatch mode
it reaches the ops of the backward pass too.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from fissure.targets import Contract
from fissure.targets._programs.unrounded import is_half

REACH = 4
"""A result passes within this many times the farthest that jitter has moved it."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These never round, and IEEE 754 or the copying of bits gives their zeros a sign.
_EXACT = _names("""
    abs neg ceil floor trunc copysign nextafter frexp clone cat stack flip roll repeat
    repeat_interleave constant_pad_nd where masked_fill index index_select gather take embedding
    index_fill index_copy masked_scatter masked_select slice_scatter select_scatter diagonal_scatter
    as_strided_scatter tril triu diag_embed fill zero zeros ones full eye zeros_like ones_like
    full_like new_zeros new_ones new_full scalar_tensor lift_fresh lift_fresh_copy _unsafe_view
    _unsafe_index reflection_pad1d reflection_pad2d replication_pad1d replication_pad2d
    pixel_shuffle pixel_unshuffle channel_shuffle im2col slice_backward select_backward
    diagonal_backward complex _conj_physical conj_physical rot90 _local_scalar_dense histc
    bernoulli
""")
# These never round either, but which zero they give is nobody's promise.
_SELECTING = _names("""
    max min amax amin aminmax maximum minimum fmax fmin clamp clamp_min clamp_max relu hardtanh
    threshold hardshrink sign sgn heaviside nan_to_num round frac floor_divide sort topk kthvalue
    median nanmedian mode cummax cummin max_pool2d_with_indices max_pool3d_with_indices
    adaptive_max_pool2d adaptive_max_pool3d threshold_backward hardtanh_backward
""")
# On short numbers, these are exact in any order.
_SIGNED_ARITHMETIC = _names("add sub rsub mul")
_SCATTERS = _names("""
    index_put _index_put_impl index_add scatter scatter_add put embedding_dense_backward
    unfold_backward col2im max_pool2d_with_indices_backward
""")
_ARITHMETIC = (
    _SIGNED_ARITHMETIC
    | _SCATTERS
    | _names("""
    sum nansum prod cumsum cumprod addcmul mm bmm mv dot vdot addmm addmv addr addbmm baddbmm trace
    convolution convolution_backward arange
""")
)
# With the scatters, these may keep what is under way in the tensors' own dtype.
_IN_STEPS = _names("index_reduce scatter_reduce lerp addcdiv")
# Near the largest number, their product may overflow unless it is fused with the addition.
_MULTIPLY_ADDS = _names("lerp addcmul addcdiv")
_REMAINDERS = _names("fmod remainder")
# What these make of an infinity is IEEE 754's to say, or is relied on by masks.
_ELEMENTARY = _names("div pow atan2 hypot mean _softmax _log_softmax")
_CASTS = _names("_to_copy copy")
_INTERPOLATIONS = ("upsample_bi", "_upsample_bi")
# These are right to a few ulps even where their result is tiny.
_RELATIVE = _names("""
    div reciprocal sqrt rsqrt exp exp2 pow mean var std var_mean _softmax leaky_relu _prelu_kernel
""")
# These sum squares, which eager may do in f64 on the CPU, and a compiler in f32.
_SQUARING = _names("""
    var std var_mean std_mean linalg_vector_norm native_layer_norm native_group_norm
    native_batch_norm _native_batch_norm_legit
""")
# The relative error of their sum is an absolute error of their result.
_LOGARITHMS_OF_SUMS = _names("_log_softmax logsumexp logcumsumexp logaddexp logaddexp2")
# These multiply their operand by a function of it, and so that function's error too.
_GATED = _names("silu gelu mish hardswish")


def _is_inexact(x: object) -> bool:
    return isinstance(x, torch.Tensor) and (x.is_floating_point() or x.is_complex())


def wide(dtype: torch.dtype) -> torch.dtype:
    return torch.complex128 if dtype.is_complex else torch.float64


def _widened(x: Any) -> Any:
    if isinstance(x, torch.dtype) and (x.is_floating_point or x.is_complex):
        return wide(x)
    if isinstance(x, torch.Tensor):
        return x.to(wide(x.dtype) if _is_inexact(x) else x.dtype, copy=True)
    return x


def _fraction_bits(x: object) -> float:
    """About how many it has after the point. Infinite if those are too many to stay exact."""
    if isinstance(x, float):
        x = torch.tensor(x, dtype=torch.float64)
    if not isinstance(x, torch.Tensor) or not _is_inexact(x):
        return 0
    parts = torch.view_as_real(x.resolve_conj()) if x.is_complex() else x
    return next(
        (n for n in (0, 1, 2, 4, 10) if not (parts * 2**n).frac().nan_to_num().any()), math.inf
    )


def _as_probability(x: torch.Tensor) -> torch.Tensor:
    return x.nan_to_num().clamp(0, 1)


def _squarable(x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """NaN where a sum of squared differences may overflow `dtype`, and 0 where squares vanish."""
    limits = torch.finfo(dtype)
    overflows = x.abs() > math.sqrt(limits.max / (4 * max(x.numel(), 1)))
    return x.masked_fill(overflows, torch.nan).masked_fill(x.abs() < math.sqrt(limits.tiny), 0)


def _is_power_of_two(x: torch.Tensor | complex) -> bool:
    x = torch.as_tensor(x, dtype=None if isinstance(x, torch.Tensor | complex) else torch.float64)
    return not x.is_complex() and bool((x.double().frexp().mantissa.abs() == 0.5).all())


def _written(op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    """Batch norm's schema does not tell that it updates its statistics."""
    given = {**dict(zip((a.name for a in op._schema.arguments), args, strict=False)), **kwargs}
    return [
        given.get(a.name)
        for a in op._schema.arguments
        if (a.alias_info and a.alias_info.is_write)
        or (a.name.startswith("running_") and given.get("training") is True)
    ]


class Jitter(TorchDispatchMode):
    def __init__(self, contract: Contract, seed: int, amplitude: float) -> None:
        super().__init__()
        self._contract, self._amplitude = contract, amplitude
        self._generator = torch.Generator().manual_seed(seed)
        self._flushes = not contract.keeps_subnormals and seed % 2 == 1
        self._snaps, self._changes_formulas = seed % 3 == 2, seed % 4 >= 2
        self.ops = 0
        self.met_halves = False

    def flushed(self, x: torch.Tensor) -> torch.Tensor:
        if not self._flushes or not x.is_floating_point() or x.itemsize == 1:
            return x
        return torch.where(x.abs() < torch.finfo(x.dtype).tiny, x * 0, x)

    def _noise(self, like: torch.Tensor) -> torch.Tensor:
        draw = torch.rand(like.shape, dtype=wide(like.dtype), generator=self._generator)
        return (2 * draw - (1 + 1j if like.is_complex() else 1)).to(like.device)

    def _moved(
        self, x: torch.Tensor, relative: float, absolute: Any = 0, tiny: float = 0
    ) -> torch.Tensor:
        """Below `tiny`, numbers lie no closer together than they do at it."""
        return torch.where(
            x.isfinite() & ((x != 0) | (absolute != 0)),
            x + self._noise(x) * (x.abs().clamp(min=tiny) * (x != 0) * relative + absolute),
            x,
        )

    def __torch_dispatch__(
        self, op: Any, types: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        name = op.overloadpacket.__name__.removeprefix("_foreach_").removesuffix("_")
        if kwargs.get("rounding_mode") == "floor":
            name = "floor_divide"
        elif name in ("abs", "sgn") and any(x.is_complex() for x in tree_leaves(args)):
            name = f"complex {name}"  # It takes a square root.
        elif "decimals" in kwargs:
            name = "scaled round"
        elif name == "binary_cross_entropy":  # It raises if its operand has been moved past 1.
            args = [_as_probability(args[0]), *args[1:]]
        self.ops += 1
        self.met_halves |= any(is_half(getattr(x, "dtype", x)) for x in tree_leaves((args, kwargs)))
        moves = op.is_view or torch.Tag.inplace_view in op.tags or name.endswith("_copy")
        if name in _EXACT or (moves and name not in _CASTS):
            return op(*args, **kwargs)
        rounds = name not in _SELECTING
        before = tree_map(_widened, (args, kwargs)) if rounds else None
        result = op(*args, **kwargs)
        if name.startswith(_INTERPOLATIONS) and not _is_inexact(result):
            return self._up_or_down(op(args[0].double(), *args[1:], **kwargs), result)
        results = tree_leaves((result, _written(op, args, kwargs)))
        # Autograd stands in for zeros with tensors that have no elements to move.
        if not any(_is_inexact(y) and not y.is_meta and not y._is_zerotensor() for y in results):
            return result
        others = results
        if "empty" in name:
            others = [self._noise(results[0]) * 1e4]
        elif rounds:
            call = _Repeated(op, name, before, results)
            others = self._rounded_otherwise(call)
            if self._changes_formulas and name in ("prod", "cumprod"):
                others = [others[0].masked_fill(call.may_overflow(), torch.nan), *others[1:]]
        elif name == "floor_divide" and is_half(results[0].dtype):
            # From here on, the steps that lead to a whole number round by a half or more.
            y, step = results[0].double(), torch.finfo(results[0].dtype).eps
            others = [y.where(y.abs() * step < 1, self._moved(y, step)), *results[1:]]
        # Adding a zero changes only the sign of one, and so may be dropped.
        is_identity = name in ("add", "sub") and isinstance(args[1], int | float) and args[1] == 0
        keeps_signs = self._contract.signs_zeros or (
            name in _SIGNED_ARITHMETIC | _CASTS and not is_identity
        )
        for y, other in zip(results, others, strict=False):
            if _is_inexact(y) and all(
                step or size < 2 for size, step in zip(y.shape, y.stride(), strict=True)
            ):
                if not keeps_signs and y.is_floating_point() and y.itemsize > 1:
                    other = torch.where(other == 0, other.copysign(self._noise(other)), other)
                y.copy_(self.flushed(other.to(y.dtype)))
        return result

    def _up_or_down(self, exact: torch.Tensor, result: torch.Tensor) -> torch.Tensor:
        """Bytes are interpolated in fixed point, with as many bits as the kernel can spare."""
        limits = torch.iinfo(result.dtype)
        rounded = exact.floor().where(self._noise(exact) < 0, exact.ceil())
        return result.copy_(rounded.clamp(limits.min, limits.max))

    def _errors(self, call: "_Repeated") -> tuple[float, Any]:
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
            0 if call.name in _RELATIVE else unit * self._contract.absolute_error / REACH / single
        )
        if call.name in _LOGARITHMS_OF_SUMS:
            return relative, absolute + relative
        if call.name in _GATED:
            return relative, absolute * call.tensors[0].abs().nan_to_num(1, 1)
        # A backward op multiplies its function's error by the gradient.
        if call.name.endswith("_backward") and call.tensors[0].shape == call.first.shape:
            return relative, absolute * call.tensors[0].abs().nan_to_num(1, 1).clamp(min=1)
        return relative, absolute

    def _rounded_otherwise(self, call: "_Repeated") -> list[Any]:
        """The op in 64 bits, on operands and with results that are off by a few roundings."""
        exact, is_exact = call.exact_results()
        if exact and all(mask is None or mask.all() for mask in is_exact):
            return call.results
        inner, absolute = self._errors(call)
        # A Python number may be rounded to the tensors' dtype.
        factor = 1 + torch.finfo(call.first.dtype).eps * float(self._noise(torch.tensor(0.0)))
        squares = self._changes_formulas and call.name in _SQUARING

        def moved(x: torch.Tensor) -> torch.Tensor:
            y = self._moved(x, inner)
            if self._changes_formulas and call.name in _MULTIPLY_ADDS:
                return y.masked_fill(y.abs() > torch.finfo(call.inner_dtype()).max / 16, torch.nan)
            return _squarable(y, call.inner_dtype()) if squares and x is call.tensors[0] else y

        others = [*exact] if exact and call.name in _CASTS else call.run(moved, factor)
        # Each op decides for itself, or the first would leave no infinity for the later ones.
        changes_formula = (
            self._changes_formulas
            and call.is_formula_of_an_infinity()
            and bool(self._noise(torch.tensor(0.0)) < 0)
        )
        undecided = call.without_nans() if changes_formula else None
        for i, (y, z) in enumerate(zip(call.results, others, strict=True)):
            if _is_inexact(y):
                # A narrow result may be left unrounded, so its own rounding is never scaled down.
                outer = torch.finfo(y.dtype).eps if y.itemsize < 4 else 0
                own = absolute if y.shape == call.first.shape else 0
                z = self._moved(z, inner + outer, own, torch.finfo(call.inner_dtype()).tiny)
                if self._snaps and y.is_floating_point():
                    # Noise all but never lands on a zero, as another formula well may.
                    whole = y.double().round()
                    z = whole.where((y.double() - whole).abs() <= REACH * (z - y.double()).abs(), z)
                if undecided:
                    z = torch.where(z.isinf(), torch.nan, z.where(~undecided[i].isnan(), 1))
                others[i] = exact[i].where(is_exact[i], z) if exact else z
        return others


class _Repeated:
    """An op that has run, with copies of its operands in 64 bits."""

    def __init__(self, op: Any, name: str, operands: Any, results: list[Any]) -> None:
        self._op, self._operands = op, operands
        self.name, self.results = name, results
        self.tensors = [x for x in tree_leaves(operands) if isinstance(x, torch.Tensor)]
        self.first = next(y for y in results if _is_inexact(y))
        self.is_pointwise = torch.Tag.pointwise in op.tags or name in _CASTS
        self._scales = name == "div" and self.is_pointwise and _is_power_of_two(operands[0][1])
        # A convolution may multiply an infinity by its padding, or by the zeros of a transform.
        is_open = name.startswith("convolution") and self._has_infinity()
        self.is_arithmetic = self._scales or (
            name in _ARITHMETIC | _REMAINDERS | _CASTS and not is_open
        )

    def _has_infinity(self) -> bool:
        return any(_is_inexact(x) and x.isinf().any() for x in self.tensors)

    def inner_dtype(self) -> torch.dtype:
        """What its steps may be rounded to."""
        dtype: torch.dtype = self.first.dtype
        if dtype.itemsize < 4 and self.name in _SCATTERS | _IN_STEPS:
            return dtype
        # Eager's sixth is an f32 in every dtype.
        has_sixth = self.name.startswith(("hardsigmoid", "hardswish"))
        return torch.float64 if dtype == wide(dtype) and not has_sixth else torch.float32

    def exact_results(self) -> tuple[list[Any], list[Any]]:
        """The results in 64 bits, and where any order of steps gives those. None if nowhere."""
        if not self.is_arithmetic:
            return [], []
        bits = 0 if self.name in _CASTS else sum(map(_fraction_bits, tree_leaves(self._operands)))
        if bits == math.inf:
            return [], []
        exact = self.run(torch.clone)
        is_one_step = (
            self._scales
            or self.name in _CASTS | _REMAINDERS
            or (self.name in _SIGNED_ARITHMETIC and not self._operands[1])
        )
        largest = exact if is_one_step else self.run(lambda x: x.abs().to(x.dtype))
        epsilon = max(torch.finfo(self.inner_dtype()).eps, torch.finfo(torch.float32).eps)
        limit = math.inf if is_one_step else 2 ** (1 - bits) / epsilon
        return exact, [
            _agree(y, z) & ~(top.abs().nan_to_num(0, 0) > limit) if _is_inexact(y) else None
            for y, z, top in zip(self.results, exact, largest, strict=True)
        ]

    def run(self, change: Callable[[torch.Tensor], torch.Tensor], factor: float = 1) -> list[Any]:
        """`factor` is for the Python numbers that would be rounded."""

        def changed(x: Any) -> Any:
            if isinstance(x, float) and self.is_pointwise and _fraction_bits(x) == math.inf:
                return x * factor
            return change(x) if _is_inexact(x) else _widened(x)

        args, kwargs = tree_map(changed, self._operands)
        if self.name == "binary_cross_entropy":
            args = [*map(_as_probability, args[:2]), *args[2:]]
        try:
            found = tree_leaves((self._op(*args, **kwargs), _written(self._op, args, kwargs)))
        except RuntimeError:  # It has no kernel for doubles, or its operands left its domain.
            found = self.results
        return [
            _widened(z if _is_inexact(y) and _is_inexact(z) and y.shape == z.shape else y)
            for y, z in zip(self.results, found, strict=True)
        ]

    def is_formula_of_an_infinity(self) -> bool:
        """Equal formulas differ there: a * (x - m) has a sign where a * x - a * m is NaN."""
        is_function = self.is_pointwise and len(self.tensors) == 1
        if self.is_arithmetic or is_function or self.name in _ELEMENTARY:
            return False
        return self._has_infinity()

    def may_overflow(self) -> torch.Tensor:
        """Of a product: where its large factors do, if they meet before the small ones."""
        largest = self.run(lambda x: x.abs().clamp(min=1).to(x.dtype))[0]
        overflows: torch.Tensor = largest.abs() > torch.finfo(self.inner_dtype()).max
        return overflows

    def without_nans(self) -> list[Any]:
        """A NaN here is the formula's own. Any other was handed on, as every formula must."""
        return self.run(lambda x: x.where(~x.isnan(), 1))


def _agree(y: torch.Tensor, exact: torch.Tensor) -> torch.Tensor:
    """Where a result holds its exact value, and would in f32 too."""
    narrow = torch.complex64 if exact.is_complex() else torch.float32
    return ((y.to(exact.dtype) == exact) & (exact.to(narrow) == exact)) | exact.isnan()
