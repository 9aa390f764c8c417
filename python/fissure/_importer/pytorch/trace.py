"""One call of a function, run in eager and written down call by call."""

import itertools
import types
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from fissure._importer.pytorch import spelling
from fissure.errors import UserError

# A function of torch.nn.functional with more calls than this inside is taken apart, so that the
# reducer can cut between them.
_MOST_CALLS_IN_AN_OP = 12
_CHECKS = ("has_torch_function", "has_torch_function_unary", "has_torch_function_variadic")


class Input(NamedTuple):
    name: str
    dtype: torch.dtype
    flags: str
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    storage: int


class Statement(NamedTuple):
    context: str
    results: tuple[str, ...]
    unpacks: bool
    text: str
    numbers: Sequence[int | float]
    types: Sequence[str | None]


@dataclass
class Call:
    inputs: list[Input] = field(default_factory=list)
    storages: list[torch.Tensor] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    sizes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """Of each variable."""
    gradients: dict[str, torch.Tensor] = field(default_factory=dict)
    notes: set[str] = field(default_factory=set)
    has_own_backward: bool = False


def tensors_in(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def _context() -> str:
    contexts = [] if torch.is_grad_enabled() else ["no_grad"]
    if torch.is_autocast_enabled("cpu"):
        contexts.append(f"autocast({spelling.DTYPES[torch.get_autocast_dtype('cpu')]})")
    return f"with {', '.join(contexts)}: " if contexts else ""


def _type_of(x: torch.Tensor) -> str | None:
    return f"{spelling.DTYPES[x.dtype]}{list(x.shape)}" if x.dtype in spelling.DTYPES else None


class Trace(TorchFunctionMode):
    def __init__(self, keeps_sizes_open: bool) -> None:
        super().__init__()
        self.call = Call()
        self._keeps_sizes_open = keeps_sizes_open
        # The tensors are held, so that no other gets the id of one.
        self._variables: dict[int, tuple[torch.Tensor, str, bool]] = {}
        self._storages: dict[int, int] = {}
        self._numbers = itertools.count()

    def variable(self, x: torch.Tensor) -> str:
        """A tensor that no statement has made, such as a parameter, is an input."""
        if id(x) not in self._variables:
            self._add_input(x)
        _, name, required_grad = self._variables[id(x)]
        self.call.has_own_backward |= x.requires_grad and not required_grad
        return name

    def _bind(self, x: torch.Tensor, name: str) -> str:
        self._variables[id(x)] = x, name, x.requires_grad
        self.call.sizes[name] = tuple(x.shape)
        return name

    def _add_input(self, x: torch.Tensor) -> None:
        if x.dtype not in spelling.DTYPES or x.layout != torch.strided or x.is_nested:
            raise UserError(f"a case has no input of dtype {x.dtype} and layout {x.layout}")
        plain = x.detach().resolve_conj().resolve_neg()
        storage = plain.untyped_storage()
        place = storage.data_ptr() if plain.data_ptr() == x.data_ptr() else 0
        if (
            not place
            or self._storages.get(place) is None
            or self.call.storages[self._storages[place]].dtype != x.dtype
        ):
            self._storages[place] = len(self.call.storages)
            self.call.storages.append(
                plain.as_strided((storage.nbytes() // x.itemsize,), (1,), 0).clone()
            )
        flags = (
            " parameter" * isinstance(x, torch.nn.Parameter) + " requires_grad" * x.requires_grad
        )
        name = self._bind(x, f"x{len(self.call.inputs)}")
        geometry = tuple(plain.shape), plain.stride(), int(plain.storage_offset())
        self.call.inputs.append(Input(name, x.dtype, flags, *geometry, self._storages[place]))

    def __torch_function__(
        self,
        function: Any,
        types_: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = dict(kwargs or {})
        name = spelling.name_of(function)
        if name in ("torch.Tensor.size", "torch.Tensor.shape"):
            return self._sizes(function(*args, **kwargs), args[0], [*args[1:], *kwargs.values()])
        if spelling.is_attribute(function) and not spelling.is_view_attribute(function):
            return function(*args, **kwargs)
        operands = tensors_in((args, kwargs))
        if not operands and name != "torch.device":
            kwargs["device"] = torch.device("cpu")
        try:
            spelled: spelling.Spelled | Exception = spelling.spell(
                function, args, kwargs, self.variable
            )
        except spelling.Unspellable as error:
            spelled = error
        if not operands:
            del kwargs["device"]

        before = len(self.call.statements)
        result = self._run(function, args, kwargs)
        inner = len(self.call.statements) - before
        results = tensors_in(result)
        is_unchanged = len(results) == 1 and any(results[0] is x for x in operands)
        if inner > _MOST_CALLS_IN_AN_OP or kwargs.get("inplace"):
            return result
        del self.call.statements[before:]
        if isinstance(spelled, Exception):
            # What it makes of no tensor is a constant, and becomes an input when it is read.
            if operands and results:
                raise UserError(f"a case can't hold this call of {name}, which has {spelled}")
        elif spelled.writes:
            self.call.statements.append(Statement(_context(), (), False, *spelled[:2], ()))
            for x in operands:
                self._bind(x, self._variables[id(x)][1])
        elif results and not (is_unchanged and name != "torch.Tensor.contiguous"):
            self._assign(result, spelled)
        if operands and name.rpartition(".")[2] in (
            "item",
            "tolist",
            "__bool__",
            "__int__",
            "__float__",
            "__index__",
        ):
            self.call.notes.add("What it read of tensors as Python numbers has become constants.")
        return result

    def _run(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if not isinstance(function, types.FunctionType) or not spelling.name_of(
            function
        ).startswith("F."):
            return function(*args, **kwargs)
        with (
            mock.patch.dict(vars(torch.nn.functional), dict.fromkeys(_CHECKS, lambda *_: False)),
            self,
        ):
            return function(*args, **kwargs)

    def _sizes(self, sizes: Any, x: torch.Tensor, axis: Sequence[int]) -> Any:
        if not self._keeps_sizes_open:
            return sizes
        known = [spelling.SizeOf(size) for size in x.shape]
        for number, size in enumerate(known):
            size.tensor, size.axis = x, number
        return known[axis[0]] if axis and axis[0] is not None else torch.Size(known)

    def _assign(self, result: Any, spelled: spelling.Spelled) -> None:
        unpacks = not isinstance(result, torch.Tensor)
        items = list(result) if unpacks else [result]
        are_tensors = [isinstance(item, torch.Tensor) for item in items]
        names = tuple(
            self._bind(item, f"t{next(self._numbers)}") if is_tensor else "_"
            for item, is_tensor in zip(items, are_tensors, strict=True)
        )
        kinds = [_type_of(item) if all(are_tensors) else None for item in items]
        self.call.statements.append(Statement(_context(), names, unpacks, *spelled[:2], kinds))
