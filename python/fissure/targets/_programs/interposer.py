"""The base of the dispatch modes that stand between a program and eager's ops."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class Interposer(TorchDispatchMode):
    def call(self, op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError

    def __torch_dispatch__(
        self, op: Any, types: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if not any(isinstance(x, torch.Tensor) and x._is_zerotensor() for x in tree_leaves(args)):
            return self.call(op, args, kwargs)
        # Autograd's zeros have no memory, and a mode hides them from the kernels that know that.
        with torch._C._SetExcludeDispatchKeyGuard(torch._C.DispatchKey.ZeroTensor, False):
            return op(*args, **kwargs)
