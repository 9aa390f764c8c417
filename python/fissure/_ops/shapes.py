"""Views, sizes, resizing ops and factories."""

import math
from collections.abc import Sequence
from typing import Any

from fissure._arguments import (
    INT64_MAX,
    as_axes,
    as_axis,
    as_bool,
    as_dtype,
    as_ints,
    as_list,
    as_permutation,
    require_length,
)
from fissure._dtypes import DataType, category, part_of, widen_half
from fissure._ops.base import op
from fissure._ops.pointwise import PointwiseOps
from fissure._values import EXPANDED, Extent, Number, Origin, Scalar, Tensor, Vector
from fissure.errors import NotSupported, UserError


def _without(origins: Sequence[Origin], axes: Sequence[int]) -> list[Origin]:
    """What is known of a tensor's axes once these have been resized."""
    return [None if axis in axes else origin for axis, origin in enumerate(origins)]


class ShapeOps(PointwiseOps):
    def _apply(self, primitive: str, *args: Any, **kwargs: Any) -> Tensor:
        result: Tensor = self._fusion.apply(primitive, *args, **kwargs)
        return result

    def _require_lenient(self, what: str) -> None:
        if self._fusion.strict:
            raise UserError(f"{what}; FusionDefinition(strict=False) allows it")

    @op()
    def size(self, arg: Tensor, dim: int) -> Scalar:
        fusion = self._fusion
        axis = as_axis(dim, fusion.tensor(arg).ndim)
        if fusion.strict and arg._shape[axis] != -1:
            return fusion.constant(arg._shape[axis], DataType.Index)
        result: Scalar = fusion.apply("size", [arg], [axis], DataType.Index)
        return result

    @op()
    def shape(self, arg: Tensor) -> Vector:
        return Vector(self.size(arg, axis) for axis in range(self._fusion.tensor(arg).ndim))

    @op()
    def tensor_sizes(self, arg: Tensor) -> Vector:
        return self.shape(arg)

    @op()
    def at(self, arg: Sequence[Scalar], index: int) -> Scalar:
        entries = as_list(arg, "arg")
        return self._fusion.scalar(entries[as_axis(index, len(entries), "index")], "each of arg")

    @op()
    def permute(self, arg: Tensor, dims: Sequence[int]) -> Tensor:
        order = as_permutation(dims, self._fusion.tensor(arg).ndim, "dims")
        return self._apply("permute", [arg], order, origins=[arg._origins[axis] for axis in order])

    @op()
    def flip(self, arg: Tensor, dims: Sequence[int]) -> Tensor:
        axes = sorted(as_axes(dims, self._fusion.tensor(arg).ndim))
        return self._apply("flip", [arg], axes, origins=arg._origins) if axes else arg

    @op()
    def reshape(
        self,
        arg: Tensor,
        *shapes: Sequence[Extent],
        new_shape: Sequence[Extent] | None = None,
        original_shape: Sequence[int] | None = None,
    ) -> Tensor:
        """reshape(arg, new_shape), or as in 2023, reshape(arg, original_shape, new_shape)."""
        fusion = self._fusion
        given = [*shapes] + ([] if new_shape is None else [new_shape])
        given = ([] if original_shape is None else [original_shape]) + given
        if not 1 + (original_shape is not None) <= len(given) <= 2:
            raise TypeError("reshape() takes a tensor and new_shape")
        if len(given) == 2:
            self._original_shape(arg, given[0])
        return self._apply("reshape", [fusion.tensor(arg), *fusion.shape(given[-1], "new_shape")])

    def _original_shape(self, arg: Tensor, sizes: Any) -> list[int]:
        shape = as_ints(sizes, "original_shape")
        require_length(shape, self._fusion.tensor(arg).ndim, "original_shape")
        return shape

    @op()
    def squeeze(
        self,
        arg: Tensor,
        *args: Any,
        dims: Sequence[int] | None = None,
        squeeze_expanded: bool = False,
        original_shape: Sequence[int] | None = None,
    ) -> Tensor:
        """squeeze(arg, dims, squeeze_expanded), or as in 2023, squeeze(arg, original_shape, dims).

        Unlike torch, it refuses a dimension that is not a broadcast.
        """
        fusion = self._fusion
        given = list(args)
        if len(given) == 2 and isinstance(given[1], int):
            squeeze_expanded = given.pop()
        given += [] if dims is None else [dims]
        if len(given) == 2 and original_shape is None:
            original_shape = given.pop(0)
        if len(given) != 1:
            raise TypeError("squeeze() takes a tensor and dims")
        axes = sorted(as_axes(given[0], fusion.tensor(arg).ndim))
        expanded = [axis for axis in axes if arg._origins[axis] == EXPANDED]
        if original_shape is not None:
            sizes = self._original_shape(arg, original_shape)
            if any(sizes[axis] != 1 for axis in axes):
                return fusion.copy(arg)
        elif expanded and as_bool(squeeze_expanded, "squeeze_expanded"):
            arg = self._slice(arg, dict.fromkeys(expanded, (0, 1, 1)))
        elif expanded:
            self._require_lenient(
                f"dimension {expanded[0]} is expanded, and needs squeeze_expanded"
            )
        if original_shape is None and (
            symbolic := [a for a in axes if arg._origins[a] and arg._shape[a] == -1]
        ):
            self._require_lenient(f"dimension {symbolic[0]} was declared as -1, so is no broadcast")
        return self._squeeze(arg, axes)

    def _squeeze(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        origins = [origin for axis, origin in enumerate(x._origins) if axis not in axes]
        return self._apply("squeeze", [x], axes, origins=origins) if axes else x

    @op()
    def broadcast(self, arg: Tensor, is_broadcast_dim: Sequence[bool]) -> Tensor:
        flags = as_list(is_broadcast_dim, "is_broadcast_dim")
        new = [a for a, flag in enumerate(flags) if as_bool(flag, "each of is_broadcast_dim")]
        kept, rank = len(flags) - len(new), self._fusion.tensor(arg).ndim
        if kept != rank:
            raise UserError(f"is_broadcast_dim has {kept} False entries for {rank} dimensions")
        return self._fusion.broadcast(arg, new)

    @op()
    def expand(self, arg: Tensor, shape: Sequence[Extent]) -> Tensor:
        """-1 keeps a size. A longer shape adds leading dimensions."""
        fusion = self._fusion
        extents = fusion.shape(shape, "shape")
        if len(extents) < fusion.tensor(arg).ndim:
            require_length(extents, arg.ndim, "shape")
        x = fusion.with_rank(arg, len(extents))
        origins = [
            EXPANDED if size == 1 and extent._constant not in (1, -1) else origin
            for size, origin, extent in zip(x._shape, x._origins, extents, strict=True)
        ]
        return self._apply("expand", [x, *extents], origins=origins)

    @op(output_shape="shape")
    def broadcast_in_dim(
        self, arg: Tensor, shape: Sequence[Extent], broadcast_dims: Sequence[int]
    ) -> Tensor:
        """`broadcast_dims` are the dimensions of the result that come from `arg`, in its order."""
        fusion = self._fusion
        extents = fusion.shape(shape, "shape")
        old = as_axes(broadcast_dims, len(extents), "broadcast_dims")
        require_length(old, fusion.tensor(arg).ndim, "broadcast_dims")
        if fusion.is_legacy and old != sorted(old):
            raise UserError(f"broadcast_dims must ascend, unlike {old}")
        x = fusion.broadcast(arg, [axis for axis in range(len(extents)) if axis not in old])
        if x is not arg and all(e._constant == n for e, n in zip(extents, x._shape, strict=True)):
            return x
        return self.expand(x, extents)

    @op()
    def slice(
        self,
        arg: Tensor,
        start_indices: Sequence[Extent],
        end_indices: Sequence[Extent | None],
        strides: Sequence[Extent] | None = None,
        manual_normalization: bool = False,
    ) -> Tensor:
        """Bounds wrap and clamp as Python's do, and an end of None is the size."""
        fusion = self._fusion
        rank = fusion.tensor(arg).ndim
        as_bool(manual_normalization, "manual_normalization")
        starts = fusion.extents(start_indices, "start_indices")
        given_ends = as_list(end_indices, "end_indices")
        ends = fusion.extents([INT64_MAX if e is None else e for e in given_ends], "end_indices")
        steps = fusion.extents([1] * rank if strides is None else strides, "strides")
        for name, values in (("start_indices", starts), ("end_indices", ends), ("strides", steps)):
            require_length(values, rank, name)
        bounds = {}
        for axis, (start, end, step) in enumerate(zip(starts, ends, steps, strict=True)):
            first, last, size = start._constant, end._constant, arg._shape[axis]
            if step._constant is None:
                raise NotSupported("strides must be constants")
            if first is not None and (first < 0 or (last is not None and last < first)):
                self._require_lenient(f"dimension {axis} has a start below 0 or past its end")
            if step._constant != 1:
                self._require_lenient(f"dimension {axis} has a stride of {step._constant}, not 1")
            to_the_end = given_ends[axis] is None or (
                fusion.strict and last is not None and last >= (INT64_MAX if size < 0 else size)
            )
            if not (first == 0 and to_the_end and step._constant == 1):
                bounds[axis] = (start, end, int(step._constant))
        return self._slice(arg, bounds)

    def _slice(self, x: Tensor, bounds: dict[int, tuple[Any, Any, int]]) -> Tensor:
        if not bounds:
            return x
        ends = self._fusion.extents([end for axis in bounds for end in bounds[axis][:2]], "bounds")
        attributes = [number for axis in bounds for number in (axis, bounds[axis][2])]
        return self._apply("slice", [x, *ends], attributes, origins=_without(x._origins, [*bounds]))

    @op()
    def select(self, arg: Tensor, index: Extent, dim: int) -> Tensor:
        fusion = self._fusion
        axis = as_axis(dim, fusion.tensor(arg).ndim)
        start = fusion.extent(index, "index")
        if start._constant is None:
            end = self.where(self.eq(start, -1), INT64_MAX, self.add(start, 1))
        else:
            end = start._constant + 1 or INT64_MAX
        return self._squeeze(self._slice(arg, {axis: (start, end, 1)}), [axis])

    @op()
    def pad(
        self,
        arg: Tensor,
        pad_widths: Sequence[Extent | None],
        value: Scalar | complex | None = None,
    ) -> Tensor:
        """(before, after) pairs from the last dimension on, as torch has them. Negatives crop.

        A pair of None leaves its dimension out. So does one of zeros, unless `strict` is off.
        """
        fusion = self._fusion
        rank, dtype = fusion.tensor(arg).ndim, arg._dtype
        given = as_list(pad_widths, "pad_widths")
        widths = fusion.extents([0 if width is None else width for width in given], "pad_widths")
        if len(widths) % 2 or len(widths) > 2 * rank:
            raise UserError(f"pad_widths needs up to {rank} pairs, not {len(widths)} entries")
        part = part_of(dtype)
        fill = fusion.constant(0, part) if value is None else fusion.scalar(value, "value")
        may_be_real = value is None or not fusion.strict
        if category(fill._dtype) not in (category(dtype), category(part if may_be_real else dtype)):
            raise UserError(f"a tensor of {dtype} can't be padded with a value of {fill._dtype}")
        if not fusion.is_host_scalar(fill):
            inside = self.pad(self.full(self.shape(arg), True, DataType.Bool), given)
            filled: Tensor = self.where(inside, self.pad(arg, given), fusion.convert(fill, dtype))
            return filled
        pairs = {rank - 1 - i: widths[2 * i : 2 * i + 2] for i in range(len(widths) // 2)}
        named = {
            rank - 1 - i // 2
            for i, width in enumerate(widths)
            if (width._constant != 0 if fusion.strict else given[i] is not None)
        }
        axes = sorted(named)
        operands = [arg, fusion.convert(fill, part), *(w for axis in axes for w in pairs[axis])]
        result = (
            self._apply("pad", operands, axes, origins=_without(arg._origins, axes))
            if axes or not fusion.strict
            else fusion.copy(arg)
        )
        fusion.padded[result._node] = arg
        return result

    @op()
    def cat(self, tensors: Sequence[Tensor], dim: int = 0, manual_padding: bool = False) -> Tensor:
        """With `manual_padding`, each tensor is a part already padded to the result's size."""
        fusion = self._fusion
        parts = [fusion.tensor(part, "each of tensors") for part in as_list(tensors, "tensors")]
        if not parts:
            raise UserError("there are no tensors to concatenate")
        axis = as_axis(dim, parts[0].ndim)
        if as_bool(manual_padding, "manual_padding") and len(parts) > 1:
            if not all(part._node in fusion.padded for part in parts):
                raise UserError("with manual_padding, each tensor must be the result of a pad")
            parts = [fusion.padded[part._node] for part in parts]
        return self._apply("cat", parts, [axis])

    @op(size="shape", arg="fill_value")
    def full(
        self, shape: Sequence[Extent], fill_value: Scalar | complex, dtype: DataType
    ) -> Tensor:
        fusion = self._fusion
        dtype = as_dtype(dtype)
        fill = fusion.convert(fusion.scalar(fill_value, "fill_value"), dtype)
        if not fusion.is_host_scalar(fill):
            return fusion.copy(self.expand(fusion.as_tensor(fill), shape))
        return self._apply("full", [fill, *fusion.shape(shape, "shape")], dtype=dtype)

    @op()
    def iota(
        self,
        length: Extent,
        start: Scalar | Number | None = None,
        step: Scalar | Number | None = None,
        dtype: DataType = DataType.Int,
    ) -> Tensor:
        """`length` numbers, `step` apart."""
        fusion = self._fusion
        dtype = as_dtype(dtype, DataType.Int)
        if dtype is DataType.Bool or category(fusion.scalar(length, "length")._dtype) != 1:
            raise UserError("the length must be an integer, and the dtype can't be Bool")
        ramp = self._apply("iota", [fusion.extent(length, "length")], dtype=DataType.Int)
        result = fusion.convert(ramp, widen_half(dtype))
        for name, given, primitive, neutral in (
            ("step", step, "mul", 1),
            ("start", start, "add", 0),
        ):
            term = fusion.constant(neutral, dtype) if given is None else fusion.scalar(given, name)
            if category(term._dtype) != category(dtype):
                raise UserError(f"{name} is of {term._dtype}, which does not go with {dtype}")
            if not math.isfinite(term._constant or 0) or (name, term._constant) == ("step", 0):
                raise UserError(f"{name} can't be {term._constant}")
            if term._constant != neutral:
                result = fusion.apply_in(widen_half(dtype), primitive, [result, term])
        return fusion.convert(result, dtype)

    @op(input="arg")
    def triu(self, arg: Tensor, diagonal: Extent = 0) -> Tensor:
        fusion = self._fusion
        if fusion.tensor(arg).ndim < 2:
            raise UserError(f"the tensor needs at least 2 dimensions, and has {arg.ndim}")
        rows = fusion.broadcast(self.iota(self.size(arg, -2)), [1])
        offsets = self.sub(self.iota(self.size(arg, -1)), rows)
        upper = self.ge(offsets, fusion.extent(diagonal, "diagonal"))
        result: Tensor = self.where(upper, arg, fusion.constant(0, arg._dtype))
        return result
