"""Comparing outputs with references that the caller supplies."""

import math
from collections.abc import Sequence

import torch

# nvFuser's (atol, rtol) without a reduction, for data within about 2 of zero.
_TOLERANCES = {
    torch.float64: (1.7e-6, 2.2e-6),
    torch.float32: (1.7e-6, 2.2e-6),
    torch.float16: (3.9e-3, 7.8e-3),
    torch.bfloat16: (3.9e-3, 7.8e-3),
    # One step of each, which nvFuser has none for.
    torch.float8_e4m3fn: (2**-9, 2**-3),
    torch.float8_e5m2: (2**-16, 2**-2),
}


def compare(
    outputs: Sequence[torch.Tensor],
    references: Sequence[torch.Tensor],
    summed: Sequence[torch.Tensor],
) -> None:
    """`summed` are the inputs whose elements a reduction may have added up.

    Rounding errors grow as a random walk does, which gives a float nvFuser's atol of about 7e-3 for
    millions of terms.
    """
    longest_axis = max((size for x in summed for size in x.shape), default=1)
    most_elements = max((x.numel() for x in summed), default=1)
    if len(outputs) != len(references):
        raise AssertionError(f"there are {len(outputs)} outputs but {len(references)} references")
    for position, (output, reference) in enumerate(zip(outputs, references, strict=True)):
        if output.is_complex():
            output, reference = (
                torch.view_as_real(x.to(output.dtype).resolve_conj()) for x in (output, reference)
            )
        atol, rtol = _TOLERANCES.get(output.dtype, (0.0, 0.0))
        if output.is_floating_point() and output.element_size() == 1:
            output, reference = output.float(), reference.to(output.dtype).float()
        if output.is_floating_point():
            reference = reference.to(output.dtype)
            growth = 2 * math.sqrt(max(most_elements / max(output.numel(), 1), longest_axis, 1)) - 1
            # Sums are taken in floats. A half's own rounding grows only as far as the results do.
            sizes = reference[reference.isfinite()].double().square()
            typical = math.sqrt(sizes.mean()) if len(sizes) else 0.0
            atol = max(
                _TOLERANCES[torch.float32][0] * growth, atol * min(growth, max(2 * typical, 1))
            )
        torch.testing.assert_close(
            output,
            reference.to(output.device),
            check_dtype=False,
            atol=atol,
            rtol=rtol,
            equal_nan=True,
            msg=lambda text, position=position: f"output {position}: {text}",  # type: ignore[misc]
        )
