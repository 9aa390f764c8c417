"""Makes a regression test of a script whose results were judged right, by writing those into it."""

import ast
import inspect
import math
import runpy
import tempfile
from typing import Any

_RESULTS = ("outputs", "gradients")
_NOTE = "_note_results"


# The two functions below are copied into the script, and work on torch's tensors and NumPy's.
def summary(value: Any) -> Any:
    """The dtype, the shape, and at most 64 elements from all over it."""
    if not hasattr(value, "shape"):
        return None
    flat = value.reshape(-1)
    step = len(flat) // 64 + 1
    return str(value.dtype), tuple(value.shape), flat[::step].tolist()


def check(values: Any, expected: Any) -> None:
    assert len(values) == len(expected), f"there are {len(values)} values"
    for number, (got, want) in enumerate(zip(map(summary, values), expected, strict=True)):
        if want is None:
            continue
        assert got is not None and got[:2] == want[:2], f"value {number} is {got}, not {want}"
        # Half of the digits, since sums may be taken in another order.
        digits = {"float64": 26, "complex128": 26, "float32": 12, "complex64": 12, "float16": 5}
        tolerance = 2.0 ** -digits.get(want[0].removeprefix("torch."), 4)
        scale = max((abs(y) for y in want[2] if abs(y) < float("inf")), default=0)
        for x, y in zip(got[2], want[2], strict=True):
            slack = 0 if isinstance(y, int) else tolerance * (abs(y) + tolerance * scale)
            is_same = x == y or (x != x and y != y)
            assert is_same or abs(x - y) <= slack < float("inf"), f"value {number}: {x} is not {y}"


def _literal(value: Any) -> str:
    if isinstance(value, list | tuple):
        items = ", ".join(map(_literal, value))
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    if isinstance(value, complex):
        return f"complex({_literal(value.real)}, {_literal(value.imag)})"
    is_named = isinstance(value, float) and not math.isfinite(value)
    return f'float("{value}")' if is_named else repr(value)


def _results_of(statement: ast.stmt) -> str | None:
    if not isinstance(statement, ast.Assign):
        return None
    name = ast.unparse(statement.targets[0])
    return name if name in _RESULTS else None


def written_into(script: str) -> str:
    """Runs the script, and gives it with a check after each call and each backward pass."""
    lines = script.splitlines(keepends=True)
    checked: dict[int, list[str]] = {}
    for statement in ast.parse(script).body:
        if name := _results_of(statement):
            checked[statement.end_lineno or 0] = [name, "inputs"] if name == "outputs" else [name]

    def with_calls(spell: Any) -> str:
        return "".join(
            line + "".join(spell(name, number) for name in checked.get(number, ()))
            for number, line in enumerate(lines, 1)
        )

    seen: dict[tuple[str, int], list[Any]] = {}

    def note(name: str, number: int, values: Any) -> None:
        seen[name, number] = [summary(value) for value in values]

    with tempfile.NamedTemporaryFile("w", suffix=".py", encoding="utf-8") as file:
        file.write(with_calls(lambda name, number: f"{_NOTE}({name!r}, {number}, {name})\n"))
        file.flush()
        runpy.run_path(file.name, {_NOTE: note}, run_name="__main__")
    helpers = f"{inspect.getsource(summary)}\n\n{inspect.getsource(check)}"
    helpers = helpers.replace(": Any", "").replace(" -> Any", "").replace(" -> None", "")
    body = with_calls(lambda name, number: f"check({name}, {_literal(seen[name, number])})\n")
    return f"{helpers}\n\n{body}"
