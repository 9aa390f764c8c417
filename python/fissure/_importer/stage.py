"""The torch that a script sees while it is imported: the CPU plays the GPU.

Random tensors carry the recipe that stands for them in the case. Work on large ones is put off
until the script looks at their elements, which the usual bug report never does, so it imports at
once and in little memory whatever its sizes.
"""

import contextlib
import functools
import math
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import numpy
import torch
from torch.overrides import TorchFunctionMode

from fissure import _C
from fissure._dtypes import FROM_TORCH, graph_name, is_supported
from fissure._importer.gpu import (
    CUDA_ANSWERS,
    CUDA_INSTRUMENTS,
    is_on_gpu,
    names_gpu,
    put_on_gpu,
    tensors_in,
)
from fissure.pytorch_utils import torch_dtype_to_nvfuser_dtype

# (kind, low, high, seed), as the case format defines them. It is kept with its dtype on the
# storage. The scripts that Fissure writes set it on their tensors, as the attribute `recipe`.
Recipe = tuple[str, float, float, int]

LARGE = 1 << 20  # Elements.
NORMAL_RANGE = (-3.0, 3.0)  # Of the uniform numbers that stand for normal ones.

# These read no element.
_PASSIVE = frozenset(
    {
        *("size", "stride", "dim", "numel", "storage_offset", "element_size", "is_contiguous"),
        *("ndimension", "nelement", "dim_order", "is_floating_point", "is_complex"),
        *("__get__", "__len__", "requires_grad_"),
        *("empty_like", "zeros_like", "ones_like", "full_like", "rand_like", "randn_like"),
        *("new_empty", "new_zeros", "new_ones", "new_full"),
    }
)
_NARROWING = {torch.Tensor.half: torch.float16, torch.Tensor.bfloat16: torch.bfloat16}


@functools.cache
def _may_view(name: str) -> bool:
    """Whether the op's schema says that its result can lie in its operand's memory."""
    packet: Any = getattr(torch.ops.aten, name, None) if name[:1].isalpha() else None
    overloads = packet.overloads() if hasattr(packet, "overloads") else []
    return name == "__getitem__" or any(getattr(packet, each).is_view for each in overloads)


def storage_key(tensor: torch.Tensor) -> int:
    with torch._C.DisableTorchFunction():
        return int(tensor.untyped_storage()._cdata)


def storage_of(dtype: torch.dtype, elements: int, recipe: Recipe) -> _C.Storage:
    name = graph_name(torch_dtype_to_nvfuser_dtype(dtype))
    return _C.Storage(name, elements, *recipe, [])


def recipe_of(tensor: torch.Tensor) -> Recipe | None:
    """Of its whole storage, if that still holds what the recipe gives."""
    if tensor.is_inference() or tensor._version > 0:
        return None
    base = _base_of(tensor)
    given = (base.dtype, getattr(base, "recipe", None))
    dtype, recipe = getattr(tensor.untyped_storage(), "recipe", given)
    return recipe if dtype == tensor.dtype else None


def _base_of(tensor: torch.Tensor) -> torch.Tensor:
    return tensor if tensor._base is None else tensor._base


class _Generator(torch.Generator):
    def __new__(cls, device: object = None) -> "_Generator":
        return super().__new__(cls)


class Stage(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self._gpu_by_default = False
        self._seeded = False
        self._seeds = 0
        self._pending: list[Callable[[], object]] = []
        self._waiting: set[int] = set()  # The storages that pending work reads or writes.

    def put_off(self, work: Callable[[], object], tensors: Sequence[torch.Tensor]) -> None:
        self._pending.append(work)
        self._waiting.update(map(storage_key, tensors))

    def is_waiting(self, tensor: torch.Tensor) -> bool:
        return tensor.layout == torch.strided and storage_key(tensor) in self._waiting

    def catch_up(self) -> None:
        pending, self._pending = self._pending, []
        self._waiting.clear()
        with torch._C.DisableTorchFunction(), torch.no_grad():
            for work in pending:
                work()

    @contextlib.contextmanager
    def set(self) -> Iterator[None]:
        replacements: list[tuple[Any, str, Any]] = [
            (torch.cuda, name, functools.partial(lambda answer, *_a, **_k: answer, answer))
            for name, answer in CUDA_ANSWERS.items()
        ]
        replacements += [(torch.cuda, name, fake) for name, fake in CUDA_INSTRUMENTS.items()]
        replacements += [
            (torch, "set_default_device", self._set_default_device),
            (torch, "Generator", _Generator),
            (torch.profiler, "profile", mock.MagicMock()),
            (torch, "manual_seed", self._noting_seed(torch.manual_seed)),
            (torch.cuda, "manual_seed", self._noting_seed(torch.default_generator.manual_seed)),
            (
                torch.testing,
                "make_tensor",
                functools.partial(self._make, torch.testing.make_tensor),
            ),
        ]
        # So that a script gives the same case each time.
        for seed_with in (torch.default_generator.manual_seed, numpy.random.seed, random.seed):
            seed_with(0)
        with contextlib.ExitStack() as stack:
            for owner, name, replacement in replacements:
                stack.enter_context(mock.patch.object(owner, name, replacement))
            stack.enter_context(self)
            yield

    def _set_default_device(self, device: object) -> None:
        self._gpu_by_default = names_gpu(device)

    def _noting_seed(self, seed_with: Callable[[int], Any]) -> Callable[[int], Any]:
        def manual_seed(seed: int) -> Any:
            self._seeded = True
            return seed_with(seed)

        return manual_seed

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if func is torch.device:
            return func(*args, **kwargs or {})
        args, kwargs = list(args), dict(kwargs or {})
        kwargs.pop("pin_memory", None)
        name = getattr(func, "__name__", "")
        attribute = func.__self__.__name__ if name == "__get__" else ""
        if attribute in ("is_cuda", "is_cpu", "device"):
            device = torch.device("cuda:0" if is_on_gpu(args[0]) else "cpu")
            return device if attribute == "device" else attribute == f"is_{device.type}"
        if func is torch.Tensor.pin_memory:
            return args[0]
        if func in (torch.Tensor.cuda, torch.Tensor.cpu, torch.Tensor.to):
            return self._transfer(func, args, kwargs)
        if func in _NARROWING:
            return self._transfer(torch.Tensor.to, [*args, _NARROWING[func]], kwargs)
        if name in ("__repr__", "__format__") and args[0].ndim and self.is_waiting(args[0]):
            return f"tensor(<not computed>, size={tuple(args[0].shape)}, dtype={args[0].dtype})"

        tensors = tensors_in((args, kwargs))
        if kwargs.get("device") is not None:
            on_gpu, kwargs["device"] = names_gpu(kwargs["device"]), "cpu"
        else:
            on_gpu = any(map(is_on_gpu, tensors)) if tensors else self._gpu_by_default
        waiting = [x for x in tensors if self.is_waiting(x)]
        if waiting and name not in _PASSIVE:
            if _may_view(name) and len(waiting) == 1 and waiting[0] is tensors[0]:
                # An op such as reshape copies only if it must, and is then run again.
                views = func(*args, **kwargs)
                if {*map(storage_key, tensors_in(views))} == {storage_key(waiting[0])}:
                    return views
            self.catch_up()
        if attribute == "data" or name in ("numpy", "__array__"):
            # What is written through these leaves the tensor's version as it is.
            for holder in (_base_of(args[0]), args[0].untyped_storage()):
                vars(holder).pop("recipe", None)
        if func in (torch.randn, torch.rand, torch.randint) and "out" not in kwargs:
            result = self._random(func, args, kwargs)
        elif func in (torch.randn_like, torch.rand_like) and "generator" not in kwargs:
            uniform = ("uniform", *(NORMAL_RANGE if func is torch.randn_like else (0.0, 1.0)))
            empty = torch.empty_like(*args, **kwargs)
            result = self._stand_in(empty, uniform, False, lambda: func(*args, **kwargs))
        else:
            result = func(*args, **kwargs)
        if on_gpu:
            given = set(map(storage_key, tensors))
            put_on_gpu([x for x in tensors_in(result) if storage_key(x) not in given])
        return result

    def _transfer(self, func: Any, args: list[Any], kwargs: dict[str, Any]) -> torch.Tensor:
        """`cuda`, `cpu` or `to`, which copies if the device changes."""
        x = args[0]
        if func is torch.Tensor.to:
            copy = kwargs.pop("copy", False)
            device, dtype, _, memory_format = torch._C._nn._parse_to(*args[1:], **kwargs)
            other = next(iter(tensors_in((args[1:], kwargs))), None if device else x)
            on_gpu = names_gpu(device) if other is None else is_on_gpu(other)
        else:
            copy, dtype = False, None
            memory_format = kwargs.get("memory_format", torch.preserve_format)
            on_gpu = func is torch.Tensor.cuda
        copy = copy or on_gpu != is_on_gpu(x)
        keeps_order = memory_format in (None, torch.preserve_format)
        plain = dtype in (None, x.dtype) and keeps_order
        if plain and not copy:
            return x  # type: ignore[no-any-return]
        recipe = recipe_of(x)
        # A recipe's halves are its floats, rounded.
        narrows = x.dtype == torch.float32 and dtype in _NARROWING.values() and keeps_order
        is_whole = x.is_contiguous() and x.nbytes == x.untyped_storage().nbytes()
        if recipe and is_whole and (plain or (narrows and recipe[0] == "uniform")):
            empty = torch.empty_like(x, dtype=dtype, requires_grad=x.requires_grad)
            result = self._filled(empty, recipe)
        else:
            if self.is_waiting(x):
                self.catch_up()
            memory_format = memory_format or torch.preserve_format
            result = x.to(dtype or x.dtype, copy=copy, memory_format=memory_format)
        if on_gpu:
            put_on_gpu(result)
        return result

    def _random(self, func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> torch.Tensor:
        options = {key: kwargs[key] for key in ("dtype", "requires_grad") if key in kwargs}
        size = [kwargs["size"]] if "size" in kwargs else args
        if func is torch.randint:
            bounds = [arg for arg in args if not isinstance(arg, Sequence)]
            high = kwargs["high"] if "high" in kwargs else bounds.pop()
            recipe = ("integers", kwargs.get("low", bounds[0] if bounds else 0), high - 1)
            size, options["dtype"] = size[-1:], options.get("dtype") or torch.int64
        else:
            recipe = ("uniform", *NORMAL_RANGE) if func is torch.randn else ("uniform", 0, 1)
        empty = torch.empty(*size, **options)
        seeded = kwargs.get("generator") is not None
        return self._stand_in(empty, recipe, seeded, lambda: func(*args, **kwargs))

    def _make(self, make_tensor: Any, *shape: Any, **kwargs: Any) -> torch.Tensor:
        if kwargs.get("exclude_zero") or kwargs.get("noncontiguous") or kwargs.get("memory_format"):
            return make_tensor(*shape, **kwargs)  # type: ignore[no-any-return]
        options = {
            key: kwargs[key] for key in ("dtype", "device", "requires_grad") if key in kwargs
        }
        empty = torch.empty(*shape or [()], **options)
        low, high = kwargs.get("low"), kwargs.get("high")
        if empty.is_floating_point() or empty.is_complex():
            recipe = ("uniform", -9 if low is None else low, 9 if high is None else high)
        else:
            least, most = (0, 1) if empty.dtype == torch.bool else (-9 * empty.is_signed(), 9)
            recipe = (
                "integers",
                least if low is None else math.ceil(max(low, -(2.0**63))),
                most if high is None else math.ceil(min(high, 2.0**63)) - 1,
            )
        return self._stand_in(empty, recipe, False, lambda: make_tensor(*shape, **kwargs))

    def _stand_in(
        self,
        tensor: torch.Tensor,
        recipe: tuple[str, float, float],
        seeded: bool,
        original: Callable[[], torch.Tensor],
    ) -> torch.Tensor:
        """The empty tensor, filled by the recipe; or the original, if its own numbers matter."""
        _, low, high = recipe
        fits = is_supported(FROM_TORCH.get(tensor.dtype)) and -(2**31) <= low <= high < 2**31
        if not fits or ((seeded or self._seeded) and tensor.numel() < LARGE):
            return original()
        self._seeds += 1
        return self._filled(tensor, (*recipe, self._seeds))

    def _filled(self, tensor: torch.Tensor, recipe: Recipe) -> torch.Tensor:
        storage = storage_of(tensor.dtype, tensor.numel(), recipe)
        tensor.untyped_storage().recipe = (tensor.dtype, recipe)  # type: ignore[attr-defined]
        if tensor.numel() < LARGE:
            storage.fill(tensor.data_ptr())
        else:
            self.put_off(lambda: storage.fill(tensor.data_ptr()), [tensor])
        return tensor
