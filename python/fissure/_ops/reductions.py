"""Reductions, scans and normalization."""

from collections.abc import Sequence
from typing import Any, Protocol, overload

from fissure._arguments import as_axes, as_axis, as_bool, as_dtype
from fissure._dtypes import COMPLEX, NARROW, DataType, category, to_floating, widen_half
from fissure._ops.base import named, op
from fissure._ops.shapes import ShapeOps
from fissure._values import EXPANDED, Extent, Number, Scalar, Tensor
from fissure.errors import UserError

Dims = int | Sequence[int] | None


class Reduction(Protocol):
    @overload
    def __call__(self, arg: Tensor, dtype: DataType = ...) -> Tensor: ...
    @overload
    def __call__(
        self, arg: Tensor, dim: int, keepdim: bool = False, dtype: DataType = ...
    ) -> Tensor: ...
    @overload
    def __call__(
        self, arg: Tensor, dims: Sequence[int], keepdim: bool = False, dtype: DataType = ...
    ) -> Tensor: ...


class Scan(Protocol):
    def __call__(self, arg: Tensor, dim: int, init: Scalar | Number | None = None) -> Tensor: ...


class ArgReduction(Protocol):
    def __call__(self, arg: Tensor, dim: int, keepdim: bool = False) -> Tensor: ...


def _reduction(name: str) -> Any:
    def method(
        self: "ReductionOps",
        arg: Tensor,
        dims: Dims | DataType = None,
        keepdim: bool = False,
        dtype: DataType | None = None,
    ) -> Tensor:
        if isinstance(dims, DataType):
            dims, dtype = None, dims
        default = self._fusion.tensor(arg)._dtype
        if name == "mean":
            default = default if category(default) > 1 else DataType.Float
        elif name in ("sum", "prod"):
            default = (
                default if category(default) > 1 or default is DataType.Index else DataType.Int
            )
        elif dtype not in (None, DataType.Null):
            raise UserError("the result has the dtype of arg, so dtype must be Null")
        return self._reduce(name, arg, dims, keepdim, as_dtype(dtype, default))

    return named(name, method, dim="dims", axis="dims", axes="dims")


def _arg_reduction(name: str) -> Any:
    def method(self: "ReductionOps", arg: Tensor, dim: int, keepdim: bool = False) -> Tensor:
        fusion = self._fusion
        axis = as_axis(dim, fusion.tensor(arg).ndim)
        x = fusion.convert(arg, widen_half(arg._dtype))
        result = fusion.apply(name, [x], [axis], DataType.Int)
        return fusion.broadcast(result, [axis] if as_bool(keepdim, "keepdim") else [])

    return named(name, method)


def _scan(name: str, combine: str) -> Any:
    def method(
        self: "ReductionOps", arg: Tensor, dim: int, init: Scalar | Number | None = None
    ) -> Tensor:
        fusion = self._fusion
        axis = as_axis(dim, max(fusion.tensor(arg).ndim, 1))
        dtype = widen_half(arg._dtype)
        if arg.ndim == 0:
            self._require_lenient("the tensor has no dimensions")
            result = fusion.copy(arg)
        else:
            if arg._origins[axis] == EXPANDED:
                self._require_lenient(f"dimension {axis} is expanded")
            result = fusion.apply_in(dtype, name, [arg], [axis], arg._origins)
        if init is not None:
            result = fusion.apply_in(dtype, combine, [result, fusion.scalar(init, "init")])
        return fusion.convert(result, arg._dtype)

    return named(name, method)


class ReductionOps(ShapeOps):
    sum: Reduction = _reduction("sum")
    prod: Reduction = _reduction("prod")
    max: Reduction = _reduction("max")
    min: Reduction = _reduction("min")
    mean: Reduction = _reduction("mean")
    argmax: ArgReduction = _arg_reduction("argmax")
    argmin: ArgReduction = _arg_reduction("argmin")
    cumsum: Scan = _scan("cumsum", "add")
    cumprod: Scan = _scan("cumprod", "mul")
    cummax: Scan = _scan("cummax", "maximum")
    cummin: Scan = _scan("cummin", "minimum")

    def _axes(self, x: Tensor, dims: Any) -> list[int]:
        """A tensor of rank 0 counts as having one axis."""
        rank = x.ndim or 1
        axes = [*range(rank)]
        if dims is not None:
            axes = sorted(as_axes([dims] if hasattr(dims, "__index__") else dims, rank))
        if not axes and x.ndim:
            raise UserError("dims is empty; leave it out to reduce over every dimension")
        return axes or [0]

    def _reduce(
        self,
        primitive: str,
        x: Tensor,
        dims: Any,
        keepdim: bool,
        dtype: DataType,
        correction: Scalar | None = None,
    ) -> Tensor:
        fusion = self._fusion
        axes = self._axes(x, dims)
        kept = axes if as_bool(keepdim, "keepdim") and x.ndim else []
        origins = [origin for axis, origin in enumerate(x._origins) if axis not in axes]
        operand = fusion.with_rank(x, 1)
        if correction is None:
            result = fusion.apply_in(dtype, primitive, [operand], axes, origins)
        else:
            operands = [fusion.convert(operand, dtype), correction]
            result = fusion.apply(primitive, operands, axes, origins=origins)
        result._has_dims = x.ndim > 0
        return fusion.broadcast(result, kept)

    def _count(self, x: Tensor, dims: Any) -> Scalar:
        sizes = [self.size(self._fusion.with_rank(x, 1), axis) for axis in self._axes(x, dims)]
        count = sizes.pop()
        for size in sizes:
            count = self.mul(count, size)
        return count

    @op(dim="dims", axis="dims", axes="dims")
    def var(self, arg: Tensor, dims: Dims, correction: Extent = 1, keepdim: bool = False) -> Tensor:
        """Divides by max(count - correction, 0)."""
        fusion = self._fusion
        dtype = to_floating(fusion.tensor(arg)._dtype)
        if dtype in COMPLEX:
            real, imag = (
                self.var(part(arg), dims, correction, keepdim) for part in (self.real, self.imag)
            )
            return self.add(real, imag)
        return self._reduce(
            "var", arg, dims, keepdim, dtype, fusion.extent(correction, "correction")
        )

    @op(dim="dims", axis="dims", axes="dims")
    def var_mean(
        self, arg: Tensor, dims: Dims, correction: Extent = 1, keepdim: bool = False
    ) -> tuple[Tensor, Tensor]:
        if self._fusion.tensor(arg)._dtype in NARROW:
            raise UserError(f"{arg._dtype} is too narrow; cast the tensor to Float first")
        x = self._fusion.convert(arg, to_floating(arg._dtype))
        return self.var(x, dims, correction, keepdim), self._reduce(
            "mean", x, dims, keepdim, x._dtype
        )

    @op(dim="dims", axis="dims", axes="dims")
    def welford(self, arg: Tensor, dims: Dims) -> tuple[Tensor, Tensor, Tensor]:
        """The mean, the sum of squared deviations from it, and the count."""
        count = self._count(self._fusion.tensor(arg), dims)
        x = self._fusion.convert(arg, to_floating(arg._dtype))
        squares, mean = self.var_mean(x, dims, self.maximum(self.sub(count, 1), 0))
        return mean, squares, self.full(self.shape(mean), count, DataType.Index)

    @op()
    def batch_norm(
        self,
        arg: Tensor,
        weight: Tensor | None,
        bias: Tensor | None,
        running_mean: Tensor | None,
        running_var: Tensor | None,
        momentum: Scalar | float,
        eps: Scalar | float,
        training: bool,
        channels_last: bool = False,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The result, the mean and 1 / deviation. Training updates the running values in place."""
        fusion = self._fusion
        x = fusion.convert(fusion.tensor(arg), to_floating(arg._dtype))
        channel = as_axis(-1 if as_bool(channels_last, "channels_last") else 1, x.ndim, "channel")
        others = [axis for axis in range(x.ndim) if axis != channel]
        if (running_mean is None) != (running_var is None):
            raise UserError("running_mean and running_var go together")
        if running_mean is not None and running_var is not None and not training:
            var, mean = fusion.copy(fusion.tensor(running_var)), fusion.copy(running_mean)
        else:
            var, mean = self.var_mean(x, others, 0)
            if running_mean is not None and running_var is not None:
                for running, batch in ((running_mean, mean), (running_var, self.var(x, others))):
                    moved = self.lerp(fusion.tensor(running), batch, momentum)
                    fusion.update(running, fusion.convert(moved, running._dtype))
        scale = self.rsqrt(self.add(var, eps))
        result: Tensor = x
        for step, term in (
            (self.sub, mean),
            (self.mul, scale),
            (self.mul, weight),
            (self.add, bias),
        ):
            if term is not None:
                result = step(result, fusion.broadcast(fusion.tensor(term), others))
        return result, mean, scale
