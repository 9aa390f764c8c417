"""Lookups by index, and sorting."""

from typing import Any

from fissure._arguments import as_axis, as_bool
from fissure._dtypes import (
    INTEGERS,
    NARROW,
    SMALL_INTEGERS,
    DataType,
    graph_name,
    part_of,
    widen_half,
)
from fissure._ops.base import op
from fissure._ops.reductions import ReductionOps
from fissure._values import Extent, Number, Operand, Scalar, Tensor
from fissure.errors import UserError


class LookupOps(ReductionOps):
    def _index(self, index: Any, name: str = "index") -> Tensor:
        tensor = self._fusion.tensor(index, name)
        if tensor._dtype not in INTEGERS:
            raise UserError(f"{name} must hold integers, not {tensor._dtype}")
        return (
            self._fusion.convert(tensor, DataType.Int32)
            if tensor._dtype in SMALL_INTEGERS
            else tensor
        )

    def _cast_index(self, index: Any) -> Tensor:
        """nvFuser casts the index of a read, which `where` may have promoted to a float."""
        tensor = self._fusion.tensor(index, "index")
        return tensor if tensor._dtype in INTEGERS else self._fusion.convert(tensor, DataType.Int)

    def _lookup(self, primitive: str, arg: Tensor, index: Tensor, dim: int, *rest: Any) -> Tensor:
        axis = as_axis(dim, self._fusion.tensor(arg).ndim)
        return self._apply(primitive, [arg, self._index(index), *rest], [axis])

    @op()
    def index_select(self, arg: Tensor, index: Tensor, dim: int) -> Tensor:
        """`index` has one dimension or none, or, as nvFuser prints it, is broadcast to `arg`'s."""
        index = self._fusion.with_rank(self._cast_index(index), 1)
        if index.ndim == self._fusion.tensor(arg).ndim:
            along = as_axis(dim, arg.ndim)
            index = self._squeeze(index, [axis for axis in range(arg.ndim) if axis != along])
        return self._lookup("index_select", arg, index, dim)

    @op(arg1="arg")
    def gather(self, arg: Tensor, index: Tensor, dim: int) -> Tensor:
        return self._lookup("gather", arg, self._cast_index(index), dim)

    @op(arg1="arg")
    def take_along_axis(self, arg: Tensor, index: Tensor, dim: int) -> Tensor:
        """As gather, but on the other dimensions a size of 1 is broadcast."""
        return self._lookup("take_along_axis", arg, self._cast_index(index), dim)

    @op(arg1="arg")
    def scatter(self, arg: Tensor, index: Tensor, src: Operand, dim: int) -> Tensor:
        return self._scatter("scatter", arg, index, src, dim)

    @op()
    def scatter_add(self, arg: Tensor, index: Tensor, src: Operand, dim: int) -> Tensor:
        """Floats add in any order, except under `torch.use_deterministic_algorithms`."""
        return self._scatter("scatter_add", arg, index, src, dim)

    @op()
    def scatter_max(self, arg: Tensor, index: Tensor, src: Operand, dim: int) -> Tensor:
        return self._scatter("scatter_max", arg, index, src, dim)

    @op()
    def scatter_min(self, arg: Tensor, index: Tensor, src: Operand, dim: int) -> Tensor:
        return self._scatter("scatter_min", arg, index, src, dim)

    def _scatter(self, primitive: str, x: Tensor, index: Tensor, src: Any, dim: int) -> Tensor:
        """Narrow floats accumulate as Float, and are rounded once."""
        fusion = self._fusion
        dtype = inner = fusion.tensor(x)._dtype
        source = fusion.operand(src, "src")
        if isinstance(source, Scalar):
            is_real = fusion.is_host_scalar(source)
            source = fusion.convert(source, part_of(dtype) if is_real else dtype)
            if not fusion.is_host_scalar(source):
                source = self.expand(fusion.as_tensor(source), self.shape(self._index(index)))
        elif graph_name(source._dtype) != graph_name(dtype):
            raise UserError(f"src is of {source._dtype}, and arg of {dtype}")
        if primitive != "scatter" and (dtype in NARROW or dtype is DataType.Bool):
            inner = DataType.Float if dtype in NARROW else DataType.Int32
            source = fusion.convert(source, inner)
        return fusion.convert(
            self._lookup(primitive, fusion.convert(x, inner), index, dim, source), dtype
        )

    @op()
    def index_put_accumulate(self, acc: Tensor, index: Tensor, value: Tensor) -> Tensor:
        """`acc` with each value[i] added to its row index[i], which may count from the end."""
        fusion = self._fusion
        rows, rank = self._index(index), fusion.tensor(value, "value").ndim
        if rows.ndim != 1 or rank == 0:
            raise UserError("index must have one dimension, and value at least one")
        rows = fusion.convert(rows, DataType.Int)
        rows = self.where(self.lt(rows, 0), self.add(rows, self.size(acc, 0)), rows)
        shape = [self.size(rows, 0), *self.shape(acc)[1:]]
        everywhere = self.expand(fusion.broadcast(rows, range(1, len(shape))), shape)
        return self.scatter_add(acc, everywhere, self.expand(value, shape), 0)

    @op()
    def embedding_fwd(
        self,
        input: Tensor,
        weight: Tensor,
        padding_idx: Extent | None = None,
        max_norm: Scalar | Number | None = None,
        norm_type: Scalar | Number | None = None,
        scale_grad_by_freq: Scalar | bool | None = None,
        sparse: Scalar | bool | None = None,
    ) -> Tensor:
        """`max_norm` scales the rows of the result; unlike torch's, it leaves `weight` alone."""
        fusion = self._fusion
        for gradient_option in (padding_idx, scale_grad_by_freq, sparse):
            if gradient_option is not None:
                fusion.scalar(gradient_option, "each option")
        rows = self._apply(
            "embedding", [fusion.tensor(weight, "weight"), self._index(input, "input")]
        )
        if max_norm is None:
            return rows
        wide = fusion.convert(rows, widen_half(rows._dtype))
        limit = fusion.scalar(max_norm, "max_norm")
        power = fusion.scalar(2.0 if norm_type is None else norm_type, "norm_type")
        total = self.sum(self.pow(self.abs(wide), power), -1, keepdim=True)
        norm = self.pow(total, self.reciprocal(power))
        # torch adds this to the norm too.
        scale = self.where(self.gt(norm, limit), self.truediv(limit, self.add(norm, 1e-7)), 1.0)
        scaled: Tensor = self.mul(wide, scale)
        return fusion.convert(scaled, rows._dtype)

    @op()
    def argsort(
        self, arg: Tensor, dim: int, descending: bool = False, stable: bool = False
    ) -> Tensor:
        """Always stable."""
        axis = as_axis(dim, self._fusion.tensor(arg).ndim or 1)
        attributes = [axis, as_bool(descending, "descending")]
        as_bool(stable, "stable")
        if arg.ndim == 0:
            return self.full([], 0, DataType.Int)
        return self._apply("argsort", [arg], attributes, DataType.Int)

    @op()
    def topk(
        self, arg: Tensor, k: Extent, dim: int = -1, largest: bool = True, sorted: bool = False
    ) -> tuple[Tensor, Tensor]:
        """The values and their positions, always sorted."""
        fusion = self._fusion
        attributes = [as_axis(dim, fusion.tensor(arg).ndim), as_bool(largest, "largest")]
        as_bool(sorted, "sorted")
        positions = self._apply("topk", [arg, fusion.extent(k, "k")], attributes, DataType.Int)
        values = self.gather(arg, positions, dim)
        fusion.optional.add(values._node)
        return values, positions
