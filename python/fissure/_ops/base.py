"""What all of `fd.ops` has in common: older keywords, the printed definition, and error context."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

from fissure._graph import Fusion
from fissure.errors import Error

Method = TypeVar("Method", bound=Callable[..., Any])


class Base:
    def __init__(self, fusion: Fusion) -> None:
        self._fusion = fusion


def op(**renamed: str) -> Callable[[Method], Method]:
    """Marks a method as an op. `renamed` maps the keywords of older releases to today's."""

    def decorate(method: Method) -> Method:
        name = method.__name__

        @functools.wraps(method)
        def recorded(self: Base, *args: Any, **kwargs: Any) -> Any:
            fusion = self._fusion
            if fusion.in_op:
                return method(self, *args, **kwargs)
            fusion.require_open()
            keywords = {renamed.get(key, key): _reusable(value) for key, value in kwargs.items()}
            if len(keywords) != len(kwargs):
                raise TypeError(f"{name}() got an argument under both its old and its new name")
            args = tuple(map(_reusable, args))
            fusion.in_op = True
            try:
                result = method(self, *args, **keywords)
            except (Error, TypeError) as error:
                if name not in str(error):
                    error.args = (f"{name}: {error}",)
                raise
            finally:
                fusion.in_op = False
            fusion.script.call(f"fd.ops.{name}", args, keywords, result)
            return result

        return cast(Method, recorded)

    return decorate


def _reusable(argument: Any) -> Any:
    return list(argument) if isinstance(argument, Iterator) else argument


def named(name: str, method: Callable[..., Any], **renamed: str) -> Any:
    """An op made by a factory."""
    method.__name__ = method.__qualname__ = name
    return op(**renamed)(method)
