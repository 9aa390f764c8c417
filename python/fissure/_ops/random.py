"""Random numbers.

Without `rng_seed` and `rng_offset`, each call draws a seed from torch's generator for its device.
"""

import math
from collections.abc import Sequence
from typing import Any

from fissure._arguments import as_dtype
from fissure._dtypes import FLOATS, DataType, widen_half
from fissure._ops.base import op
from fissure._ops.lookups import LookupOps
from fissure._values import Extent, Number, Scalar, Tensor, Val
from fissure.errors import UserError

Seed = Val | int | None


def _drawn_dtype(dtype: DataType) -> DataType:
    if as_dtype(dtype) not in FLOATS:
        raise UserError(f"random numbers are real floats, not {dtype}")
    return widen_half(dtype)


class RandomOps(LookupOps):
    def _stream(self, seed: Seed, offset: Seed) -> list[Val]:
        fusion = self._fusion
        if (seed is None) != (offset is None):
            raise UserError("rng_seed and rng_offset go together")
        if seed is None:
            return [*fusion.random_stream()]
        return [
            fusion.convert(fusion.operand(x, "each of the seed and the offset"), DataType.Int)
            for x in (seed, offset)
        ]

    def _up_to(self, limit: Scalar, shape: Sequence[Extent], seed: Seed, offset: Seed) -> Tensor:
        extents = self._fusion.shape(shape, "shape")
        return self._apply("uniform", [limit, *self._stream(seed, offset), *extents])

    @op()
    def uniform(
        self,
        minval: Scalar | Number,
        maxval: Scalar | Number,
        shape: Sequence[Extent],
        dtype: DataType = DataType.Float,
        *,
        rng_seed: Seed = None,
        rng_offset: Seed = None,
    ) -> Tensor:
        """Below `maxval`. As in torch, a number that rounds up to it becomes `minval`."""
        fusion = self._fusion
        inner = _drawn_dtype(dtype)
        low, high = (
            fusion.convert(fusion.scalar(x, "each limit"), inner) for x in (minval, maxval)
        )
        if low._constant == 0:
            result = self._up_to(high, shape, rng_seed, rng_offset)
            if inner is dtype:
                return result
        else:
            result = self.add(self._up_to(self.sub(high, low), shape, rng_seed, rng_offset), low)
        result, low, high = (
            fusion.convert(result, dtype),
            fusion.convert(low, dtype),
            fusion.convert(high, dtype),
        )
        below: Tensor = self.where(self.eq(result, high), low, result)
        return below

    @op()
    def normal(
        self,
        mean: Scalar | Number,
        std: Scalar | Number,
        shape: Sequence[Extent],
        dtype: DataType = DataType.Float,
        *,
        rng_seed: Seed = None,
        rng_offset: Seed = None,
    ) -> Tensor:
        """The quantile of one uniform number, so a Float lies within 5.4 deviations of the mean."""
        fusion = self._fusion
        inner = _drawn_dtype(dtype)
        drawn = self._up_to(fusion.constant(2, inner), shape, rng_seed, rng_offset)
        half_step = 2.0 ** (-24 if inner is DataType.Float else -53)
        quantile = self.erfinv(self.add(self.sub(drawn, 1), half_step))
        spread = self.mul(fusion.scalar(std, "std"), math.sqrt(2))
        return fusion.convert(
            self.add(self.mul(quantile, spread), fusion.scalar(mean, "mean")), dtype
        )

    def _like(self, draw: Any, arg: Tensor, seed: Seed, offset: Seed) -> Tensor:
        shape = self.shape(arg)
        result: Tensor = draw(0, 1, shape, arg._dtype, rng_seed=seed, rng_offset=offset)
        return result

    @op()
    def rand_like(self, arg: Tensor, rng_seed: Seed = None, rng_offset: Seed = None) -> Tensor:
        return self._like(self.uniform, arg, rng_seed, rng_offset)

    @op()
    def randn_like(self, arg: Tensor, rng_seed: Seed = None, rng_offset: Seed = None) -> Tensor:
        return self._like(self.normal, arg, rng_seed, rng_offset)
