"""What only the older module, `nvfuser`, has: one cache of all definitions, and ids for them."""

import json
import os
import threading
from pathlib import Path
from typing import Any, ClassVar

import torch

from fissure import _definition
from fissure._cache import FusionExecutorCache, Inputs, LRUCache
from fissure._graph import Fusion
from fissure.errors import UserError


class FusionCache:
    """Numbers the definitions of this process, and shares kernels among those written alike."""

    _current: ClassVar["FusionCache | None"] = None
    _lock: ClassVar = threading.Lock()

    def __init__(self, max_fusions: int) -> None:
        self._compiled = LRUCache(max_fusions)
        self._ids: dict[str, int] = {}

    @classmethod
    def get(cls, max_fusions: int = 16384, *_args: object, **_kwargs: object) -> "FusionCache":
        with cls._lock:
            if cls._current is None:
                cls._current = cls(max_fusions)
            return cls._current

    @classmethod
    def reset(cls) -> None:
        cls._current = None

    def num_fusions(self) -> int:
        return len(self._ids)

    def stats(self) -> str:
        return self._compiled.stats()

    def serialize(self, filename: str | os.PathLike[str]) -> None:
        """Stores the definitions and their ids. Kernels have a cache on disk of their own."""
        Path(filename).write_text(json.dumps({"version": 1, "definitions": list(self._ids)}))

    def deserialize(self, filename: str | os.PathLike[str]) -> None:
        for definition in json.loads(Path(filename).read_text())["definitions"]:
            self._number(definition)

    def _number(self, definition: str) -> int:
        with self._lock:
            return self._ids.setdefault(definition, len(self._ids))

    def _id_of(self, fusion: Fusion) -> int:
        return self._number(fusion.key()[1])


class FusionHandle:
    """`Fusion` of early 2023: a definition was given one, which then ran it."""

    definition: "FusionDefinition | None" = None

    def execute(self, inputs: Inputs) -> list[torch.Tensor]:
        if self.definition is None:
            raise UserError("the Fusion is empty: define it in `with FusionDefinition(it) as fd:`")
        return self.definition.execute(inputs)


class FusionDefinition(_definition.FusionDefinition):
    _module = "nvfuser"
    _id: int | None = None

    def __init__(self, id: Any = None, *args: Any, **kwargs: Any) -> None:
        super().__init__(None, *args, **kwargs)
        if isinstance(id, FusionHandle):
            id.definition = self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        super().__exit__(kind, *rest)
        self._id = FusionCache.get()._id_of(self.fusion) if kind is None else None

    def id(self) -> int | None:
        return self._id

    def segment(self, inputs: Inputs) -> int:
        """The number of kernels that a call with these inputs takes."""
        return len(self.explain(inputs).kernels)

    def _new_cache(self) -> FusionExecutorCache:
        return FusionCache.get()._compiled.cache_compile(self.fusion)

    def _function_name(self) -> str:
        return f"nvfuser_fusion_id{self._id or 0}"

    def __repr__(self) -> str:
        return f"\n{super().__repr__()}\n"


def clone(original: FusionDefinition, copy: FusionDefinition) -> None:
    """Makes `copy` the same definition. A finished one never changes, so the two share it."""
    vars(copy).update(vars(original), _fusion=original.fusion)
