"""Rows that are too long for one block's registers, as those over a vocabulary are."""

from collections.abc import Callable
from typing import Any

import torch
from workload import Random, Workload, name_of

from suites import layers
from suites.fixed import rms_norm_backward

WIDTHS = (16384, 32768, 65536, 131072, 262144)
ELEMENTS = 1 << 28

Inputs = Callable[[Random, int, int], list[torch.Tensor]]

KINDS: dict[Callable[..., Any], Inputs] = {
    layers.softmax: lambda r, m, n: [r(m, n)],
    layers.softmax_backward: lambda r, m, n: [r(m, n), r(m, n)],
    layers.cross_entropy: lambda r, m, n: [r(m, n), r.below(n, m)],
    layers.cross_entropy_backward: lambda r, m, n: [r(m, n), r.below(n, m), r.f32(m)],
    layers.layer_norm: lambda r, m, n: [r(m, n), r(n), r(n)],
    layers.layer_norm_backward: layers.layer_norm_backward_inputs,
    layers.rms_norm: lambda r, m, n: [r(m, n), r(n)],
    rms_norm_backward: layers.rms_norm_backward_inputs,
}


def _workload(function: Callable[..., Any], rows: int, width: int) -> Workload:
    return Workload(
        name_of(function.__name__, torch.bfloat16, (rows, width)),
        function,
        lambda device: KINDS[function](Random(device, torch.bfloat16), rows, width),
    )


def long_rows(tiny: bool) -> list[Workload]:
    shapes = [(3, 200)] if tiny else [(ELEMENTS // width, width) for width in WIDTHS]
    return [_workload(function, *shape) for function in KINDS for shape in shapes]
