"""The functions that a script defines and leaves for someone else to call."""

import ast
import collections
import functools
import inspect
import itertools
import unittest
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from fissure import FusionDefinition
from fissure._importer.surroundings import meaning_of, parameters_of

Defined = tuple[ast.FunctionDef | ast.ClassDef, Any]  # A statement, and what it made.

_RUNS_A_FUSION = {"FusionDefinition", "execute", "validate", "exec_nvfuser"}
_MOST_VARIANTS = 32  # Of a test with parameters.


def names_in(tree: ast.AST) -> set[str]:
    """The variables that it reads, and the attributes."""
    return {
        node.attr if isinstance(node, ast.Attribute) else node.id
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute | ast.Name) and isinstance(node.ctx, ast.Load)
    }


def tests(defined: Sequence[Defined], used: set[str], dialect: str) -> Iterator[Callable[[], Any]]:
    """A call of each function or test method that leads to a fusion, and that nothing names."""
    leading = _leading_to_a_fusion([statement for statement, _ in defined])
    for statement, made in defined:
        if statement.name not in leading:
            continue
        if isinstance(statement, ast.ClassDef):
            for name in vars(made):
                if name.startswith("test"):
                    method = functools.partial(_run_method, made, name)
                    yield from _calls(method, getattr(made, name), dialect, given=1)
        elif statement.name not in used and callable(made) and not _takes_a_definition(made):
            yield from _calls(made, made, dialect, given=0)


def definitions(defined: Sequence[Defined], dialect: str) -> Iterator[Callable[[], Any]]:
    """A call for each function or subclass that defines a fusion."""

    def define(function: Callable[[Any], object]) -> None:
        with meaning_of("FusionDefinition", dialect)() as fd:
            function(fd)

    for statement, made in defined:
        if "add_output" not in names_in(statement):
            continue
        if isinstance(made, type) and issubclass(made, FusionDefinition):
            yield functools.partial(lambda subclass: subclass().fusion, made)
        elif inspect.isfunction(made) and _takes_a_definition(made):
            yield functools.partial(define, made)


def _leading_to_a_fusion(statements: Sequence[ast.FunctionDef | ast.ClassDef]) -> set[str]:
    users = collections.defaultdict(set)
    for statement in statements:
        for name in names_in(statement):
            users[name].add(statement.name)
    leading, unseen = set(), list(_RUNS_A_FUSION)
    while unseen:
        found = users.pop(unseen.pop(), set())
        leading |= found
        unseen += found
    return leading


def _takes_a_definition(function: Callable[..., Any]) -> bool:
    first = next(iter(inspect.signature(function).parameters.values()), None)
    return first is not None and (first.name == "fd" or "FusionDefinition" in str(first.annotation))


def _run_method(test_class: type, name: str, /, **arguments: Any) -> None:
    instance = test_class()
    if isinstance(instance, unittest.TestCase):
        instance.setUp()
    getattr(instance, name)(**arguments)


def _calls(
    call: Callable[..., Any], test: Callable[..., Any], dialect: str, given: int
) -> Iterator[Callable[[], Any]]:
    """Fixtures get what their names usually mean. One that has no such meaning is a TypeError."""
    parameters = list(inspect.signature(test).parameters.values())[given:]
    fixtures = {p.name: meaning_of(p.name, dialect) for p in parameters if p.default is p.empty}
    for rows in itertools.islice(itertools.product(*parameters_of(test)), _MOST_VARIANTS):
        known = {name: value for name, value in fixtures.items() if value is not None}
        yield functools.partial(call, **collections.ChainMap(*rows, known))
