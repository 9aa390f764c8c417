"""How a case's styles have PyTorch compile it. The fuzzer and a repro run the very same source."""

import ast
import contextlib
import re
from typing import Any

from fissure.targets import NotSupported, Program

_CONFIGS = {
    "dynamo": "torch._dynamo.config",
    "functorch": "torch._functorch.config",
    "inductor": "torch._inductor.config",
}

# A storage with a name is one that inputs share.
_SHARES_STORAGE = re.compile(r"^ *\w+ = storage ", re.MULTILINE)
_REQUIRES_GRAD = re.compile(r"^ *\w+ = input .*\brequires_grad\b", re.MULTILINE)

_EXPORT = """\
class Model(torch.nn.Module):
    def forward(self, *inputs):
        return f(*inputs)


def call(*inputs):
    exported = torch.export.export(Model(), inputs)
"""
_EXPORT_RUNS = {
    "export": "    return exported.run_decompositions().module()(*inputs)\n",
    "aoti": "    package = torch._inductor.aoti_compile_and_package(exported)\n"
    "    return torch._inductor.aoti_load_package(package)(*inputs)\n",
}


def rarely(one_in: int, *values: str) -> list[str]:
    """The values of a style that most programs go without."""
    return [""] * (one_in - 1) * len(values) + list(values)


def shares_storage(program: Program) -> bool:
    return _SHARES_STORAGE.search(program.text) is not None


def export_kind(program: Program) -> str | None:
    """An exported program has no backward pass, and takes its inputs to be separate."""
    kind = program.style.get("export")
    if kind and kind not in _EXPORT_RUNS:
        raise NotSupported(f"the style export is one of {', '.join(_EXPORT_RUNS)}")
    if (
        shares_storage(program)
        or _REQUIRES_GRAD.search(program.text)
        or "graph_breaks" in program.style
    ):
        return None
    backend = program.style.get("backend", "inductor")
    return kind if backend == "inductor" else "export" if kind and "aot" in backend else None


def flags(program: Program, layer: str) -> dict[str, Any]:
    """A flag that takes a string could name a program to run, so none does."""
    found = {}
    for key, text in program.style.items():
        if not key.startswith(f"{layer}."):
            continue
        value: object = text
        with contextlib.suppress(ValueError, SyntaxError):
            value = ast.literal_eval(text)
        if not isinstance(value, int | float | None):
            raise NotSupported(f"the style {key} must be True, False, None or a number")
        found[key.removeprefix(f"{layer}.")] = value
    return found


def arguments(program: Program) -> dict[str, Any]:
    """Those of torch.compile."""
    style = program.style
    given: dict[str, Any] = {
        "backend": style.get("backend", "inductor"),
        "dynamic": {"static": False, "dynamic": True}.get(style.get("shapes", "")),
        # Whatever would fall back to eager raises instead.
        "fullgraph": "graph_breaks" not in style,
    }
    if style.get("mode", "default") != "default" and given["backend"] in ("inductor", "fissure"):
        given["mode"] = style["mode"]
    elif given["backend"] == "inductor" and (options := flags(program, "inductor")):
        given["options"] = options  # These last until the backward pass is compiled.
    return given


def is_plain(program: Program) -> bool:
    """Whether `arguments` tells all of how it is compiled."""
    return not export_kind(program) and not any(flags(program, layer) for layer in _CONFIGS)


def source(program: Program) -> str:
    """Defines `call`, given the program's own function."""
    given = arguments(program)
    if given["backend"] == "none":
        return f"call = {program.function_name}\n"
    if kind := export_kind(program):
        text = _EXPORT + _EXPORT_RUNS[kind] + "\n\n"
    else:
        listed = ", ".join(f"{key}={value!r}" for key, value in given.items())
        text = f"call = torch.compile({program.function_name}, {listed})\n"
    for layer, module in _CONFIGS.items():
        if changes := flags(program, layer):
            text += f"import {module}\ncall = {module}.patch({changes!r})(call)\n"
    if flags(program, "inductor").get("freezing") and not _REQUIRES_GRAD.search(program.text):
        text += "call = torch.no_grad()(call)\n"
    return text.rstrip("\n") + "\n"
