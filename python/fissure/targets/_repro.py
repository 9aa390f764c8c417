"""The part of a repro that calls a target. reports/target_repro.cpp adds the calls and checks."""

import ast
import dataclasses
import functools
import inspect
import sys
from pathlib import Path

from fissure.targets import Program, Target

_IMPORTING = """\
import importlib.util
import sys
import types

# What the target's module imports of Fissure, for a machine that does not have it.
if "fissure" not in sys.modules and importlib.util.find_spec("fissure") is None:
    sys.modules["fissure"] = types.ModuleType("fissure")
    for name, source in [
{modules}    ]:
        module = sys.modules[name] = types.ModuleType(name)
        exec(source, vars(module))
        setattr(sys.modules[name.rpartition(".")[0]], name.rpartition(".")[2], module)
    sys.modules["fissure"].__getattr__ = lambda name: getattr(sys.modules["fissure.errors"], name)

program = importlib.import_module("fissure.targets").Program(
{fields}    device=device,
)
sys.path.append({folder!a})
target = getattr(importlib.import_module({module!a}), {attribute!a})
target.warm_up(device)
call = (target() if isinstance(target, type) else target).compile(program)
"""


def _literal(value: object) -> str:
    if not isinstance(value, str) or not value:
        return ascii(value)
    lines = "".join(f"        {line!a}\n" for line in value.splitlines(keepends=True))
    return f"(\n{lines}    )"


@functools.cache
def _code_of(module: str) -> str:
    """Without its comments and docstrings."""
    tree = ast.parse(inspect.getsource(sys.modules[module]))
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [
                statement
                for statement in node.body
                if not (
                    isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
                )
            ] or [ast.Pass()]
    return ast.unparse(tree)


def _importing(name: str, program: Program) -> str:
    module, _, attribute = name.partition(":")
    top = sys.modules[module.partition(".")[0]]
    file = Path(getattr(top, "__file__", None) or next(iter(top.__path__))).absolute()
    built_in = [m for m in sys.modules if m.startswith("fissure.targets.") and "._" not in m]
    fields = {key: value for key, value in dataclasses.asdict(program).items() if key != "device"}
    return _IMPORTING.format(
        modules="".join(
            f"        ({own!a}, {_code_of(own)!a}),\n"
            for own in ["fissure.errors", "fissure.targets", *built_in]
        ),
        fields="".join(f"    {key}={_literal(value)},\n" for key, value in fields.items()),
        folder=str(file.parents[1 if file.name == "__init__.py" else 0]),
        module=module,
        attribute=attribute,
    )


def source_for(target: Target, name: str, program: Program) -> str:
    # An inherited one would call the base class's compiler, and not this one.
    own = target.repro(program) if "repro" in vars(type(target)) else None
    return own or _importing(name, program)
