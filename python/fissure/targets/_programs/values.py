"""Holds each element against eager's, and where they differ, against the envelope."""

import math

import torch

from fissure.targets._channel import Message
from fissure.targets._programs.envelope import Envelope, as_numbers, differ
from fissure.targets._programs.finding import Wrong
from fissure.targets._programs.observation import Observation, Part

_EXAMPLES = 4
_MAP_CELLS = 64


def check_values(actual: Observation, eager: Observation, envelope: Envelope) -> Message:
    """Raises Wrong, or counts the elements, and those that passed for want of a narrow envelope."""
    count = unjudged = 0
    for part, (_, _, reference) in zip(actual.parts(), eager.parts(), strict=True):
        got, wanted = as_numbers(part.tensor), as_numbers(reference)
        off = differ(got, wanted)
        if part.name.startswith(("output", "gradient")) or off.any():
            count += got.numel()
        if not off.any():
            continue
        distance = (got - wanted).abs().double().nan_to_num(torch.inf, torch.inf)
        if not (got.is_floating_point() or got.is_complex()):
            distance = torch.full_like(distance, torch.inf)
        while (wrong := off & (distance > envelope.reach(part.name))).any():
            if not envelope.widen():
                raise _wrong_values(part, wanted, wrong, envelope.reach(part.name))
        scale = wanted.abs().double().nan_to_num(0, 0).max().clamp(min=1)
        unjudged += int((off & (envelope.reach(part.name) > scale / 2)).sum())
    return {"elements": count, "unjudged": unjudged}


def _literal(value: complex) -> str:
    if isinstance(value, complex):
        return f"complex({_literal(value.real)}, {_literal(value.imag)})"
    return repr(value) if math.isfinite(value) else f'float("{value}")'


def _condition(wanted: complex, reach: float) -> str:
    if wanted != wanted:
        return "got != got"
    return (
        f"abs(got - {_literal(wanted)}) <= {reach:.3g}" if reach else f"got == {_literal(wanted)}"
    )


def _picture(wrong: torch.Tensor) -> list[str]:
    rows = wrong.reshape(-1, wrong.shape[-1] if wrong.dim() else 1).cpu()
    cells = [min(size, _MAP_CELLS) for size in rows.shape]
    marks = torch.nn.functional.adaptive_max_pool2d(rows[None].float(), cells)[0]
    return ["".join("#" if mark else "." for mark in row) for row in marks.tolist()]


def _wrong_values(
    part: Part, wanted: torch.Tensor, wrong: torch.Tensor, reach: torch.Tensor
) -> Wrong:
    count = int(wrong.sum())
    kind = "clobbered" if part.name.startswith("the storage") else "wrong-value"
    finding = Wrong(kind, f"{count} of the {wrong.numel()} elements of {part.name} are wrong", "")
    examples, lines = [], []
    for index in map(tuple, wrong.nonzero()[:_EXAMPLES].tolist()):
        value, margin = wanted[index].to(part.tensor.dtype).item(), float(reach[index])
        expected = f"{value} within {margin:.3g}" if margin else str(value)
        examples.append(
            {"index": index, "expected": expected, "actual": str(part.tensor[index].item())}
        )
        place = f"{part.source}{list(index) or ''}"
        lines += [
            f"got = {place}.item()",
            f'assert {_condition(value, margin)}, f"{place} is {{got}}"',
        ]
    finding.reply["assertion"] = "\n".join(lines)
    finding.reply["failure"]["mismatch"] = {
        "tensor": part.name,
        "sizes": wrong.shape,
        "wrong": count,
        "examples": examples,
        "map": _picture(wrong),
    }
    return finding
