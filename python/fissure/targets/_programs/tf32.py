"""Products whose f32 operands torch's settings let a kernel cut to TF32 or bf16.

By default that is a convolution on a GPU. Whether it is cut depends on which kernel the layout
and the alignment of its operands select, so it can differ between eager and a compiled call.
"""

from typing import Any

import torch

from fissure.targets._programs import op_kinds

_DROPPED_BITS = {"tf32": 13, "bf16": 16}


def dropped_bits(name: str, result: torch.Tensor) -> int:
    """How many of an f32's last bits the op may ignore."""
    if result.dtype not in (torch.float32, torch.complex64):
        return 0
    backends: Any = torch.backends
    if name.startswith("convolution"):
        settings = (backends.cudnn if result.is_cuda else backends.mkldnn).conv
    elif name in op_kinds.MATRIX_PRODUCTS:
        settings = (backends.cuda if result.is_cuda else backends.mkldnn).matmul
    else:
        return 0
    return _DROPPED_BITS.get(settings.fp32_precision, 0)


def cut(x: torch.Tensor, bits: int, rounds: bool) -> torch.Tensor:
    if x.is_complex():
        return torch.complex(cut(x.real, bits, rounds), cut(x.imag, bits, rounds))
    word = x.float().resolve_neg().view(torch.int32) + (1 << (bits - 1) if rounds else 0)
    return (word & -(1 << bits)).view(torch.float32).to(x.dtype).where(x.isfinite(), x)
