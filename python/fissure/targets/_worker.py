"""Serves one target to the fuzzer, whose side is fuzz/targets/python_target.cpp."""

import dataclasses
import faulthandler
import importlib
import json
import os
import re
import struct
import subprocess
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from fissure._dtypes import FROM_TORCH, graph_name, is_supported
from fissure.errors import NotSupported, UserError
from fissure.targets import Program, Target

_BUILT_IN = {
    "inductor": "fissure.targets.inductor:Inductor",
    "nvfuser": "fissure.targets.nvfuser:NvFuser",
}
_DTYPES = {graph_name(kind): dtype for dtype, kind in FROM_TORCH.items() if is_supported(kind)}
_DTYPE_NAMES = {dtype: name for name, dtype in _DTYPES.items()}
_LENGTH = struct.Struct("<Q")
# The names of generated modules differ from case to case: a hash, or "<eval_with_key>.7".
_GENERATED = re.compile(r"^<|[0-9a-z]{32}")
_DIAGNOSTIC = re.compile(r"^.*?\berror: (.*)", re.MULTILINE)
_NAMES = re.compile(r"\u2018.*?\u2019|'.*?'| \{aka .*?\}|\d+")

Message = dict[str, Any]


class Connection:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._reader = os.fdopen(descriptor, "rb")
        self._writer = os.fdopen(os.dup(descriptor), "wb")

    def send(self, message: Message, buffers: Sequence[bytearray] = ()) -> None:
        text = json.dumps({**message, "buffers": len(buffers)})
        for part in (bytearray(text, "ascii"), *buffers):
            self._writer.write(_LENGTH.pack(len(part)))
            self._writer.write(part)
        self._writer.flush()

    def receive(self) -> tuple[Message, list[bytearray]]:
        """Raises EOFError once the fuzzer is gone."""
        message = json.loads(self._part())
        return message, [self._part() for _ in range(message["buffers"])]

    def _part(self) -> bytearray:
        (length,) = _LENGTH.unpack(self._read(_LENGTH.size))
        return bytearray(self._read(length))

    def _read(self, length: int) -> bytes:
        data = self._reader.read(length)
        if len(data) < length:
            raise EOFError
        return data


def load(name: str, device: str) -> Target:
    module, colon, attribute = _BUILT_IN.get(name, name).partition(":")
    if not colon:
        raise UserError("there is none of that name; use fissure, inductor, nvfuser or module:name")
    if device == "cuda" and not torch.cuda.is_available():
        raise UserError("torch finds no GPU")
    found = getattr(importlib.import_module(module), attribute)
    target = found() if isinstance(found, type) else found
    if not isinstance(target, Target):
        raise UserError("it is no subclass or instance of fissure.targets.Target")
    return target


def _declarations(target: Target) -> Message:
    support = dataclasses.asdict(target.support)
    styles = support.pop("styles")
    for key, names in [*support.items(), *((f"styles[{k!r}]", v) for k, v in styles.items())]:
        if isinstance(names, str):
            raise UserError(f"Support.{key} must be a list of names, not a str")
    styles = {key: list(values) for key, values in styles.items()}
    return {
        "support": {**{key: list(names) for key, names in support.items()}, "styles": styles},
        "contract": dataclasses.asdict(target.contract),
        "remedies": [[name, dict(style)] for name, style in target.remedies],
    }


class Memory:
    """A call's storages: first the fuzzer's, and then the others that its outputs lie in."""

    def __init__(self, buffers: list[bytearray], arguments: list[Any], device: str) -> None:
        self._bases = [_from_bytes(buffer) for buffer in buffers]
        for index, view in {a["buffer"]: a for a in arguments if isinstance(a, dict)}.items():
            typed = self._bases[index].view(_DTYPES[view["dtype"]])
            self._bases[index] = typed.to("cpu" if view["on_host"] else device, copy=True)

    def argument(self, description: Any) -> torch.Tensor | float:
        if not isinstance(description, dict):
            return float(description) if isinstance(description, str) else description
        base = self._bases[description["buffer"]]
        geometry = description["sizes"], description["strides"], description["offset"]
        return base if geometry == ([len(base)], [1], 0) else base.as_strided(*geometry)

    def describe(self, output: object) -> Message:
        if not isinstance(output, torch.Tensor) or output.dtype not in _DTYPE_NAMES:
            found = output.dtype if isinstance(output, torch.Tensor) else type(output).__name__
            raise TypeError(f"an output is {found}, and no tensor of a dtype that cases have")
        addresses = [base.untyped_storage().data_ptr() for base in self._bases]
        address = output.untyped_storage().data_ptr()
        if address not in addresses:
            addresses.append(address)
            self._bases.append(output)
        return {
            "buffer": addresses.index(address),
            "dtype": _DTYPE_NAMES[output.dtype],
            "sizes": output.shape,
            "strides": output.stride(),
            "offset": output.storage_offset(),
        }

    def contents(self) -> list[bytearray]:
        buffers = []
        for base in self._bases:
            whole = base.new_empty(0, dtype=torch.uint8).set_(base.untyped_storage())
            buffers.append(bytearray(len(whole)))
            _from_bytes(buffers[-1]).copy_(whole)
        return buffers


def _from_bytes(buffer: bytearray) -> torch.Tensor:
    if not buffer:
        return torch.empty(0, dtype=torch.uint8)
    return torch.frombuffer(buffer, dtype=torch.uint8)


def _explain(error: BaseException) -> str:
    """The first line says where it was raised and holds nothing of the case, to bucket by."""
    cause = error
    while inner := getattr(cause, "inner_exception", None) or cause.__cause__:
        cause = inner
    frames = traceback.extract_tb(cause.__traceback__ or error.__traceback__)
    file = Path(frames[-1].filename).name
    place = f"{'generated code' if _GENERATED.search(file) else file}:{frames[-1].name}"
    details = "".join(traceback.format_exception(cause, limit=-8, chain=False))
    # All failures of a C++ compiler are raised in one place, and its first error tells them apart.
    output = cause.output if isinstance(cause, subprocess.CalledProcessError) else None
    output = output.decode(errors="replace") if isinstance(output, bytes) else output
    if diagnostic := _DIAGNOSTIC.search(output or ""):
        place = f"a compiler: {_NAMES.sub('_', diagnostic[1]).partition(';')[0]}"
        details += diagnostic.string[diagnostic.start() :][:2000]
    return f"{type(cause).__name__} in {place}\n{details}".encode(errors="replace").decode()


def _device_works(device: str) -> bool:
    try:
        torch.ones(1, device=device).item()
    except RuntimeError:
        return False
    return True


class Server:
    def __init__(self, target: Target, device: str) -> None:
        self._target = target
        self._device = device
        self._program: Program
        self._compiled: Callable[..., Sequence[torch.Tensor]] | None = None

    def answer(self, request: Message, buffers: list[bytearray]) -> tuple[Message, list[bytearray]]:
        if "program" in request:
            self._program = Program(**request["program"], device=self._device)
            self._compiled = None
        memory = Memory(buffers, request["arguments"], self._device)
        try:
            if self._compiled is None:
                self._compiled = self._target.compile(self._program)
            outputs = self._compiled(*map(memory.argument, request["arguments"]))
            reply = {"kind": "ran", "message": "", "outputs": [*map(memory.describe, outputs)]}
            return reply, memory.contents()
        except Exception as error:
            reply = {"kind": "failed", "message": _explain(error), "outputs": []}
            if not _device_works(self._device):
                reply["kind"] = "faulted"
            elif isinstance(error, NotSupported):
                reply["kind"] = "declined"
            elif isinstance(error, UserError):
                reply["kind"] = "refused"
                return reply, memory.contents()
            return reply, []


def main(name: str, device: str) -> None:
    connection = Connection(3)
    faulthandler.enable()
    sys.path.append(os.getcwd())  # Last, so that no stray file there stands in for a library.
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")  # Generated cases draw many, such as for a variance of nothing.
    try:
        target = load(name, device)
        declarations = _declarations(target)
    except Exception as error:
        cause = error if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
        connection.send({"error": f"the target {name} can't be used: {cause}"})
        return
    connection.send(declarations)
    server = Server(target, device)
    try:
        while True:
            connection.send(*server.answer(*connection.receive()))
    except (EOFError, BrokenPipeError):
        return


if __name__ == "__main__":
    main(*sys.argv[1:])
