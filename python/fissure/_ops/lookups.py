"""Lookups by index, and the ops that run through libtorch."""

from typing import Any

from fissure._arguments import as_axis, as_bool
from fissure._dtypes import INTEGERS, DataType, widen_half
from fissure._ops.base import op
from fissure._ops.reductions import ReductionOps
from fissure._values import Extent, Number, Operand, Scalar, Tensor
from fissure.errors import UserError


class LookupOps(ReductionOps):
    def _index(self, index: Any, name: str = "index") -> Tensor:
        tensor = self._fusion.tensor(index, name)
        if tensor._dtype not in INTEGERS:
            raise UserError(f"{name} must hold integers, not {tensor._dtype}")
        return tensor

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
        fusion = self._fusion
        source = fusion.operand(src, "src")
        if isinstance(source, Scalar):
            source = fusion.convert(source, fusion.tensor(arg)._dtype)
        return self._lookup("scatter", arg, index, dim, source)

    @op()
    def matmul(self, arg1: Tensor, arg2: Tensor) -> Tensor:
        return self._apply("matmul", [self._fusion.tensor(x, "each operand") for x in (arg1, arg2)])

    @op()
    def linear(self, arg1: Tensor, arg2: Tensor, bias: Tensor | None = None) -> Tensor:
        operands = [arg1, arg2] if bias is None else [arg1, arg2, bias]
        return self._apply("linear", [self._fusion.tensor(x, "each operand") for x in operands])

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
