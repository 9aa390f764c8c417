"""Matrix products, which run through libtorch, and the ops that are made of them."""

import math
from typing import Any

from fissure._arguments import as_dtype
from fissure._dtypes import COMPLEX, FLOATS, DataType, widen_half
from fissure._ops.base import op
from fissure._ops.random import RandomOps
from fissure._values import Number, Scalar, Tensor
from fissure.errors import NotSupported, UserError

Option = Scalar | Number | None


class ProductOps(RandomOps):
    def _product(self, primitive: str, a: Tensor, b: Tensor, *rest: Tensor) -> Tensor:
        for operand in (a, b, *rest):
            self._fusion.tensor(operand, "each operand")
        if a._dtype not in COMPLEX or b._dtype is not a._dtype:
            return self._apply(primitive, [a, b, *rest])
        (ar, ai), (br, bi) = ((self.real(x), self.imag(x)) for x in (a, b))
        rr, ii, ri, ir = (
            self._apply(primitive, pair) for pair in ([ar, br], [ai, bi], [ar, bi], [ai, br])
        )
        result: Tensor = self.complex(self.sub(rr, ii), self.add(ri, ir))
        return self.add(result, rest[0]) if rest else result

    @op()
    def matmul(self, arg1: Tensor, arg2: Tensor) -> Tensor:
        return self._product("matmul", arg1, arg2)

    @op()
    def linear(self, arg1: Tensor, arg2: Tensor, bias: Tensor | None = None) -> Tensor:
        return self._product("linear", arg1, arg2, *([] if bias is None else [bias]))

    @op()
    def grouped_mm(
        self, mat1: Tensor, mat2: Tensor, offsets: Tensor, *scaling: Any, **options: Any
    ) -> Any:
        """As torch's. With scales, it goes on as `scaled_mm` does, and has its three results.

        It waits for `offsets`, so a CUDA graph can't capture it.
        """
        ends = self._index(offsets, "offsets")
        if scaling or options:
            return self._scaled_product(mat1, mat2, ends, *scaling, **options)
        matrices = [self._fusion.tensor(x, "each operand") for x in (mat1, mat2)]
        return self._apply("grouped_matmul", [*matrices, ends])

    @op()
    def scaled_mm(self, mat1: Tensor, mat2: Tensor, *scaling: Any, **options: Any) -> Any:
        """alpha * (mat1 * scale1) @ (mat2 * scale2) + beta * bias, in Float; then None twice.

        After the matrices it takes scale1, scale2, alpha, bias, beta and dtype. A scale is one
        number, or has one for each row of mat1 or each column of mat2.
        """
        return self._scaled_product(mat1, mat2, None, *scaling, **options)

    def _scaled_product(
        self,
        mat1: Tensor,
        mat2: Tensor,
        ends: Tensor | None,
        scale1: Tensor,
        scale2: Tensor,
        alpha: Tensor | None = None,
        bias: Tensor | None = None,
        beta: Tensor | None = None,
        dtype: DataType = DataType.BFloat16,
        output_block_scale_size: int = 0,
        output_block_scale_dtype: DataType = DataType.BFloat16,
        output_gamma: bool = False,
    ) -> tuple[Tensor, None, None]:
        fusion = self._fusion
        if output_block_scale_size or output_gamma:
            raise NotSupported("a result with block scales is not supported")
        for scale, inner in ((scale1, -1), (scale2, -2)):
            if fusion.tensor(scale, "each scale").ndim > 1 and scale._shape[inner] != 1:
                raise NotSupported("scales for blocks along the summed dimension are not supported")
        if scale1.ndim == 1:
            scale1 = fusion.broadcast(scale1, [1])
        a, b = (self._widened(x, DataType.Float) for x in (mat1, mat2))
        if ends is not None and a.ndim != b.ndim:  # The groups have no axis in the result.
            a, b = self.mul(a, scale1), self.mul(b, scale2)
            result = self._apply("grouped_matmul", [a, b, ends])
        else:
            result = (
                self.matmul(a, b) if ends is None else self._apply("grouped_matmul", [a, b, ends])
            )
            result = self.mul(self.mul(result, scale1), scale2)
        if ends is not None and any(x is not None for x in (alpha, bias, beta)):
            raise NotSupported("alpha, bias and beta for groups are not supported")
        if alpha is not None:
            result = self.mul(result, alpha)
        if bias is not None:
            result = self.add(result, bias if beta is None else self.mul(bias, beta))
        return fusion.convert(result, as_dtype(dtype)), None, None

    def _widened(self, x: Tensor, dtype: DataType | None = None) -> Tensor:
        if self._fusion.tensor(x, "each operand")._dtype not in FLOATS or x.ndim < 2:
            raise UserError("each operand must be a matrix of real floats, or a batch of them")
        return self._fusion.convert(x, dtype or widen_half(x._dtype))

    def _transposed(self, x: Tensor) -> Tensor:
        return self.permute(x, [*range(x.ndim - 2), -1, -2])

    # Attention stores its matrix of weights, in Float or Double.

    def _attention_scale(self, query: Tensor, scale: Option) -> Scalar:
        if scale is not None:
            return self._fusion.scalar(scale, "scale")
        return self.rsqrt(self._fusion.convert(self.size(query, -1), DataType.Double))

    def _scores(self, query: Tensor, key: Tensor, is_causal: Option, scale: Scalar) -> Tensor:
        fusion = self._fusion
        scores: Tensor = self.mul(self.matmul(query, self._transposed(key)), scale)
        if is_causal is None:
            return scores
        rows = fusion.broadcast(self.iota(self.size(scores, -2)), [1])
        is_later = self.gt(self.iota(self.size(scores, -1)), rows)
        hidden = self.logical_and(is_later, fusion.scalar(is_causal, "is_causal"))
        visible: Tensor = self.where(hidden, -math.inf, scores)
        return visible

    def _drops(self, dropout_p: Option) -> bool:
        return dropout_p is not None and self._fusion.scalar(dropout_p, "dropout_p")._constant != 0

    def _dropped(self, x: Tensor, dropout_p: Any, seed: Tensor, offset: Tensor) -> Tensor:
        drawn = self.uniform(0, 1, self.shape(x), rng_seed=seed, rng_offset=offset)
        kept = self.mul(
            x, self.reciprocal(self._fusion.convert(self.sub(1.0, dropout_p), DataType.Double))
        )
        result: Tensor = self.where(self.ge(drawn, dropout_p), kept, 0.0)
        return result

    @op()
    def sdpfa_fwd(
        self, query: Tensor, key: Tensor, value: Tensor, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Scaled dot-product attention: the result, the logsumexp, and dropout's seed and offset.

        It goes on with bias, mask, dropout_p, is_causal and scale, or, as it did until late 2025,
        with the last three alone.
        """
        has_scalars = any(isinstance(x, Scalar | Number) for x in args[:2])
        if has_scalars or (self._fusion.is_legacy and args[:2] == (None, None) and len(args) == 3):
            args = (None, None, *args)
        return self._attention(query, key, value, *args, **kwargs)

    def _attention(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        bias: Tensor | None = None,
        mask: Tensor | None = None,
        dropout_p: Option = None,
        is_causal: Option = None,
        scale: Option = None,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        fusion = self._fusion
        q, k, v = map(self._widened, (query, key, value))
        scores = self._scores(q, k, is_causal, self._attention_scale(q, scale))
        if bias is not None:
            scores = self.add(scores, fusion.convert(fusion.tensor(bias, "bias"), q._dtype))
        if mask is not None:
            scores = self.where(fusion.tensor(mask, "mask"), scores, -math.inf)
        # A row that is wholly masked gives zeros, as in torch.
        peak = self.max(scores, -1, keepdim=True)
        peak = self.where(self.isneginf(peak), 0.0, peak)
        powers = self.exp(self.sub(scores, peak))
        total = self.sum(powers, -1, keepdim=True)
        weights = self.div(powers, self.where(self.eq(total, 0.0), 1.0, total))
        logsumexp = self._squeeze(self.add(peak, self.log(total)), [total.ndim - 1])
        stream = fusion.random_stream() if self._drops(dropout_p) else (0, 0)
        seed, offset = (fusion.copy(fusion.as_tensor(fusion.operand(x))) for x in stream)
        if self._drops(dropout_p):
            weights = self._dropped(weights, dropout_p, seed, offset)
        return fusion.convert(self.matmul(weights, v), query._dtype), logsumexp, seed, offset

    @op()
    def sdpfa_bwd(
        self,
        grad_output: Tensor,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        output: Tensor,
        logsumexp: Tensor,
        dropout_p: Option,
        is_causal: Option,
        philox_seed: Tensor,
        philox_offset: Tensor,
        scale: Option = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The gradients of query, key and value. The seed and offset are from `sdpfa_fwd`."""
        fusion = self._fusion
        grad, q, k, v, out = map(self._widened, (grad_output, query, key, value, output))
        factor = self._attention_scale(q, scale)
        shift = fusion.broadcast(fusion.tensor(logsumexp, "logsumexp"), [logsumexp.ndim])
        weights = kept = self.exp(self.sub(self._scores(q, k, is_causal, factor), shift))
        of_weights = self.matmul(grad, self._transposed(v))
        if self._drops(dropout_p):
            kept, of_weights = (
                self._dropped(x, dropout_p, philox_seed, philox_offset) for x in (kept, of_weights)
            )
        expected = self.sum(self.mul(grad, out), -1, keepdim=True)
        of_scores = self.mul(self.mul(weights, self.sub(of_weights, expected)), factor)
        return (
            fusion.convert(self.matmul(of_scores, k), query._dtype),
            fusion.convert(self.matmul(self._transposed(of_scores), q), key._dtype),
            fusion.convert(self.matmul(self._transposed(kept), grad), value._dtype),
        )
