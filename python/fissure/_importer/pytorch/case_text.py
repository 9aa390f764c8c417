"""Recorded calls as a case file."""

import math
from collections.abc import Iterator, Mapping, Sequence

import torch

from fissure._importer.pytorch.spelling import DTYPES, NUMBER, literal
from fissure._importer.pytorch.trace import Call, Statement

# Larger data gets a recipe with its mean and spread.
_MOST_IN_A_STORAGE, _MOST_IN_A_CALL = 32_768, 65_536
_MOST_IN_A_GRADIENT = 4093


def outline(call: Call) -> object:
    """Calls that agree in this are calls of one program."""
    return (
        tuple((x.dtype, x.flags) for x in call.inputs),
        tuple((s.context, s.results, s.text) for s in call.statements),
        tuple(call.outputs),
    )


def _listed(values: torch.Tensor) -> str:
    words = [str(value).lower() for value in values.tolist()]
    return f"values({', '.join(words[:1] if len(set(words)) == 1 else words)})"


def _parts(x: torch.Tensor) -> torch.Tensor:
    parts = (torch.view_as_real(x) if x.is_complex() else x).flatten()
    return parts.double() if parts.is_floating_point() else parts


def _recipe(storage: torch.Tensor, seed: int) -> str:
    values = _parts(storage).double()
    finite = values[values.isfinite()]
    if not len(finite) or (values == values[0]).all():
        return _listed(_parts(storage)[:1])
    low, high = float(finite.min()), float(finite.max())
    if (finite == finite.round()).all() and max(-low, high) <= 2**53:
        return f"integers({low:.0f}, {high:.0f}, seed={seed})"
    mean, reach = float(finite.mean()), math.sqrt(3) * float(finite.std(correction=0))
    kind = "uniform" if len(finite) == len(values) else "special"
    return f"{kind}({max(low, mean - reach)}, {min(high, mean + reach)}, seed={seed})"


def _call(call: Call, numbers: Mapping[str, float], notes: set[str]) -> Iterator[str]:
    yield "call"
    room = _MOST_IN_A_CALL
    for i, storage in enumerate(call.storages):
        is_listed = len(storage) <= min(room, _MOST_IN_A_STORAGE)
        room -= len(storage) * is_listed
        if not is_listed:
            notes.add("Its large tensors have other data, of the same mean and spread.")
        data = _listed(_parts(storage)) if is_listed else _recipe(storage, i)
        yield f"m{i} = storage {DTYPES[storage.dtype]}[{len(storage)}] {data}"
    for x in call.inputs:
        layout = f"strides={list(x.strides)} offset={x.offset}"
        yield f"{x.name} = {list(x.sizes)} {layout} in m{x.storage}"
    yield from (f"{name} = {value}" for name, value in numbers.items())


class _Numbers:
    """A number that differs between calls is some tensor's size, or else an input of its own."""

    def __init__(self, calls: Sequence[Call]) -> None:
        self._calls = calls
        self.defined = [x.name for x in calls[0].inputs]
        self.inputs: dict[tuple[float, ...], str] = {}

    def spell(self, values: tuple[float, ...]) -> str:
        if len(set(map(repr, values))) == 1:
            return literal(values[0])
        for name in self.defined:
            by_axis = zip(*(call.sizes[name] for call in self._calls), strict=False)
            for axis, sizes in enumerate(by_axis):
                if repr(sizes) == repr(values):
                    return f"{name}.size({axis})"
        return self.inputs.setdefault(values, f"n{len(self.inputs)}")


def _statement(in_each_call: Sequence[Statement], numbers: _Numbers) -> str:
    first = in_each_call[0]
    words = map(numbers.spell, zip(*(one.numbers for one in in_each_call), strict=True))
    head, *rest = first.text.split(NUMBER)
    text = head + "".join(word + piece for word, piece in zip(words, rest, strict=True))
    numbers.defined += [name for name in first.results if name != "_"]
    if not first.results:
        return first.context + text
    targets = first.results
    if all(first.types):
        targets = tuple(f"{name}: {kind}" for name, kind in zip(targets, first.types, strict=True))
    return f"{first.context}{', '.join(targets)}{',' * first.unpacks} = {text}"


def _quoted(text: str) -> str:
    return (
        '"'
        + "".join(chr(b) if chr(b).isalnum() and b < 128 else f"\\x{b:02x}" for b in text.encode())
        + '"'
    )


def case_text(calls: Sequence[Call], styles: Mapping[str, str], heading: str) -> str:
    first, numbers = calls[0], _Numbers(calls)
    notes = {note for call in calls for note in call.notes}
    statements = [
        _statement(same, numbers) for same in zip(*(call.statements for call in calls), strict=True)
    ]
    gradients = next((call.gradients for call in calls if call.gradients), {})
    lines = ["fissure 2", "program"]
    lines += [f"{x.name} = input {DTYPES[x.dtype]}{x.flags}" for x in first.inputs]
    for values, name in numbers.inputs.items():
        lines.append(f"{name} = scalar_input {'i64' if isinstance(values[0], int) else 'f64'}")
    lines += statements
    lines += [f"output {name}" for name in first.outputs]
    for name, gradient in gradients.items():
        given = gradient.real.flatten()[:_MOST_IN_A_GRADIENT].double()
        lines.append(f"backward {name} {_listed(given if len(given) else torch.ones(1))}")
    lines += [f"style {_quoted(key)} = {_quoted(value)}" for key, value in styles.items()]
    for i, call in enumerate(calls):
        lines += _call(call, {name: values[i] for values, name in numbers.inputs.items()}, notes)
    comment = [f"# {line}" for line in [*heading.splitlines(), *sorted(notes)]]
    return "\n".join([*comment, *lines, "end", ""])
