"""The part of a repro that calls a target. reports/target_repro.cpp adds the calls and checks."""

import sys
from pathlib import Path

from fissure.targets import Program, Target

# What a target's module imports of Fissure, for a machine that does not have it.
_STAND_IN = """\
if "fissure" not in sys.modules and importlib.util.find_spec("fissure") is None:
    fissure = types.ModuleType("fissure")
    fissure.Target = type("Target", (), {})
    fissure.Support = fissure.Contract = fissure.Program = types.SimpleNamespace
    fissure.NotSupported, fissure.UserError = NotImplementedError, ValueError
    fissure.targets = fissure.errors = fissure
    sys.modules.update(dict.fromkeys(["fissure", "fissure.targets", "fissure.errors"], fissure))
"""

# For a target that is built on one of Fissure's own.
_BORROWED = """\
if "fissure" not in sys.modules and importlib.util.find_spec("fissure") is None:
    sys.modules["fissure"] = types.ModuleType("fissure")
    sys.modules["fissure"].__path__ = [{package!r}]
"""

_CALL = """\
def run(source, **names):
    module = types.ModuleType("case")
    vars(module).update(names, device=device)
    exec(source, vars(module))
    return module


program = types.SimpleNamespace(
{fields})
sys.path.append({folder!r})
target = getattr(importlib.import_module({module!r}), {attribute!r})
if "warm_up" in dir(target):
    target.warm_up(device)
call = (target() if isinstance(target, type) else target).compile(program)
"""


def _literal(text: str) -> str:
    lines = "".join(f"        {line!a}\n" for line in text.splitlines(keepends=True))
    return f"(\n{lines}    )" if text else '""'


def _importing(target: Target, name: str, program: Program) -> str:
    module, _, attribute = name.partition(":")
    top = sys.modules[module.partition(".")[0]]
    file = Path(getattr(top, "__file__", None) or next(iter(top.__path__))).absolute()
    folder = file.parents[1 if file.name == "__init__.py" else 0]

    fields = {"device": "device", "style": ascii(dict(program.style)), "run": "run"}
    for key in ("text", "torch_source", "nvfuser_source", "jax_source"):
        fields[key] = _literal(getattr(program, key))
    function = program.torch_source if target.arrays == "torch" else ""
    if function:
        fields["torch_function"] = "lambda: fusion"
    borrows = any(base.__module__.startswith("fissure.targets.") for base in type(target).__mro__)
    return "\n\n".join(
        part
        for part in [
            f"import importlib.util\nimport sys\nimport types\n{function}",
            _BORROWED.format(package=str(Path(__file__).parents[1])) if borrows else _STAND_IN,
            _CALL.format(
                fields="".join(f"    {key}={value},\n" for key, value in fields.items()),
                folder=str(folder),
                module=module,
                attribute=attribute,
            ),
        ]
    )


def source_for(target: Target, name: str, program: Program) -> str:
    # An inherited one would call the base class's compiler, and not this one.
    own = target.repro(program) if "repro" in vars(type(target)) else None
    return own or _importing(target, name, program)
