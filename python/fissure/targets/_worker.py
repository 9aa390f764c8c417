"""Serves one target to fuzz/targets/python_target.cpp, which describes the protocol."""

import contextlib
import dataclasses
import faulthandler
import functools
import importlib
import itertools
import os
import runpy
import signal
import sys
import tempfile
import traceback
from typing import TYPE_CHECKING, Any

from fissure.errors import NotSupported, UserError
from fissure.targets import (
    Call,
    Program,
    Target,
    _batch,
    _coverage,
    _environment,
    _errors,
    _inspection,
    _repro,
)
from fissure.targets._channel import Channel, Message, Reply
from fissure.targets._memory import MalformedResult, Memory

if TYPE_CHECKING:
    from fissure.targets._programs.judge import Judge

_PROTOCOL = 1
_BUILT_IN = {
    "aot": "fissure.targets.inductor:Decompositions",
    "backend": "fissure.targets.backend:Backend",
    "inductor": "fissure.targets.inductor:Inductor",
    "jax": "fissure.targets.jax:Jax",
    "nvfuser": "fissure.targets.nvfuser:NvFuser",
}


def find(name: str) -> Target | type[Target]:
    module, colon, attribute = _BUILT_IN.get(name, name).partition(":")
    if not colon:
        known = ", ".join(["fissure", *_BUILT_IN])
        raise UserError(f"there is none of that name; use {known} or module:name")
    found: object = getattr(importlib.import_module(module), attribute)
    if not (isinstance(found, Target) or (isinstance(found, type) and issubclass(found, Target))):
        raise UserError("it is no subclass or instance of fissure.targets.Target")
    if found.arrays not in ("torch", "numpy"):
        raise UserError(f'its arrays must be "torch" or "numpy", not {found.arrays!r}')
    return found


def why_unusable(error: Exception) -> str:
    if isinstance(error, UserError):
        return str(error)
    stack = "".join(traceback.format_tb(error.__traceback__, limit=-3))
    return f"{type(error).__name__}: {error}\nIn {sys.executable}, it was raised at\n{stack}"


def _memory_for(target: Target, device: str) -> type[Memory]:
    if target.arrays == "numpy":
        from fissure.targets._numpy_memory import NumPyMemory

        return NumPyMemory
    from fissure.targets._torch_memory import TorchMemory, prepare

    prepare(device)
    return TorchMemory


def _greeting(target: Target) -> Message:
    support = dataclasses.asdict(target.support)
    styles = {name: support.pop(name) for name in ("styles", "program_styles")}
    lists = [(f"{name}[{k!r}]", v) for name, keys in styles.items() for k, v in keys.items()]
    for key, names in [*support.items(), *lists]:
        if isinstance(names, str):
            raise UserError(f"Support.{key} must be a list of names, not a str")
    if unknown := set(support["languages"]) - {"fusion", "program"}:
        raise UserError(f'Support.languages takes "fusion" and "program", not {min(unknown)!r}')
    styles = {name: {k: list(v) for k, v in keys.items()} for name, keys in styles.items()}
    return {
        "protocol": _PROTOCOL,
        "pid": os.getpid(),
        "support": {**{key: list(names) for key, names in support.items()}, **styles},
        "contract": dataclasses.asdict(target.contract),
        "remedies": [[name, dict(style)] for name, style in target.remedies],
        "baseline": dict(target.baseline),
        "arrays": target.arrays,
        "timeout": float(target.timeout),
        "batch_size": max(int(target.batch_size), 1),
    }


class _Worker:
    """A request is answered by the method of its name."""

    def __init__(self, name: str, device: str) -> None:
        found = find(name)
        self._name, self._device = name, device
        self.target = found() if isinstance(found, type) else found
        self._memory = _memory_for(self.target, device)
        self._inspector = _inspection.Inspector(self.target)
        self._program: Program
        self._checks: Message | None = None
        self._compiled: Call | None = None
        self._timed: dict[str, Any] = {}  # The names of the source that `warm_up` ran.

    def environment(self, _request: Message, _buffers: list[bytearray]) -> Reply:
        return {
            "prefix": sys.prefix,
            "versions": _environment.versions(self.target, self._name),
        }, []

    def load(self, request: Message, _buffers: list[bytearray]) -> Reply:
        self._checks = request["program"].pop("checks", None)
        self._program = Program(**request["program"], device=self._device)
        self._compiled = None
        return {"source": _repro.source_for(self.target, self._name, self._program)}, []

    def call(self, request: Message, buffers: list[bytearray]) -> Reply:
        try:
            if self._checks:
                judge = self._judge_of(self._program, self._checks)
                trial = judge.prepare(request, buffers)()
                return {"kind": "ran", "message": "", **judge.judge(self._compile(), trial)}, []
            memory = self._memory(buffers, request["arguments"], self._device, request["dtypes"])
            results, contents = memory.results(self._compile()(*memory.inputs))
            return {"kind": "ran", "message": "", **results}, contents
        except MalformedResult as error:
            return {"kind": "failed", "message": str(error), "assertion": error.assertion}, []
        except Exception as error:
            reply = self._outcome_of(error)
            has_storages = reply["kind"] == "refused" and not self._checks
            return reply, memory.contents() if has_storages else []

    def warm_up(self, request: Message, _buffers: list[bytearray]) -> Reply:
        try:
            self._timed = vars(self._program.run(request["source"]))
            self._compile()(*self._timed["inputs"])
        except Exception as error:
            self._timed.clear()
            return self._outcome_of(error), []
        return {"kind": "ran", "message": ""}, []

    def time(self, _request: Message, _buffers: list[bytearray]) -> Reply:
        try:
            taken, rate = self._timed["measure"](self._compile())
        except Exception as error:
            return self._outcome_of(error), []
        finally:
            self._timed.clear()
            self._memory.release()
        return {"kind": "ran", "message": "", "microseconds": taken, "copy_rate": rate}, []

    def batch(self, request: Message, buffers: list[bytearray]) -> Reply:
        given = iter(buffers)

        def member_for(case: Message) -> _batch.Member:
            checks = case["program"].pop("checks", None)
            program = Program(**case["program"], device=self._device)
            calls = [(c, list(itertools.islice(given, c["buffers"]))) for c in case["calls"]]
            if not checks:
                memory = functools.partial(
                    self._memory, device=self._device, dtypes=request["dtypes"]
                )
                return _batch.Member(
                    program, [functools.partial(memory, own, c["arguments"]) for c, own in calls]
                )
            # Draws are judged over several runs. A case without calls goes alone.
            with contextlib.suppress(NotSupported):
                if not (judge := self._judge_of(program, checks)).draws:
                    return _batch.Member(program, [judge.prepare(c, own) for c, own in calls])
            return _batch.Member(program, [])

        members = [*map(member_for, request["cases"])]
        failed = _batch.run(self.target, [member for member in members if member.calls])
        done = [member for member in members if member.calls and member.is_done]
        cases = [
            {
                "position": members.index(member),
                "company": [*map(members.index, member.company)],
                "calls": [{**said, "buffers": len(b)} for said, b in member.results],
            }
            for member in done
        ]
        reply = {
            "cases": cases,
            "failed": [[*map(members.index, group)] for group in failed],
            # Eager may have faulted too, and a later case must not get the blame.
            "sound": self._memory.device_state(self._device) == "sound",
        }
        return reply, [b for member in done for _, contents in member.results for b in contents]

    def inspect(self, request: Message, _buffers: list[bytearray]) -> Reply:
        return self._inspector.answer(request["question"]), []

    def script(self, request: Message, _buffers: list[bytearray]) -> Reply:
        with tempfile.NamedTemporaryFile("w", suffix=".py", encoding="utf-8") as file:
            file.write(request["script"])
            file.flush()
            try:
                runpy.run_path(file.name, run_name="__main__")
            except Exception as error:
                return {"error": f"{type(error).__name__}: {error}".partition("\n")[0]}, []
        return {}, []

    def is_at_baseline(self) -> bool:
        style = self._program.style if hasattr(self, "_program") else {}
        return bool(self.target.baseline) and self.target.baseline.items() <= style.items()

    def _outcome_of(self, error: Exception) -> Message:
        reply = {"kind": "failed", "message": _errors.explain(error, self.target)}
        if (state := self._memory.device_state(self._device)) != "sound":
            return {**reply, "kind": state}
        if isinstance(error, NotSupported):
            return {"kind": "declined", "message": _errors.reason_of(error)}
        return {**reply, "kind": "refused"} if isinstance(error, UserError) else reply

    def _compile(self) -> Call:
        if self._compiled is None:
            self._compiled = self.target.compile(self._program)
        return self._compiled

    def _judge_of(self, program: Program, checks: Message) -> "Judge":
        from fissure.targets._programs.judge import Judge  # It needs torch.

        return Judge(program, checks, self.target.contract_for(program))


def work(channel: Channel, name: str, device: str, warm: bool) -> None:
    faulthandler.enable()
    _inspection.print_native_stack_on_crash()
    faulthandler.register(signal.SIGUSR1)  # The fuzzer asks where it hangs.
    try:
        if not warm:
            find(name).warm_up(device)
        worker = _Worker(name, device)
        greeting = _greeting(worker.target)
    except Exception as error:
        channel.send_json({"error": why_unusable(error)})
        return
    channel.send_json(greeting)
    while True:
        try:
            request, buffers = channel.receive_json()
        except (EOFError, ConnectionError):
            return
        with _coverage.untraced() if worker.is_at_baseline() else contextlib.nullcontext():
            reply = getattr(worker, request["do"])(request, buffers)
        sys.stdout.flush()
        channel.send_json(*reply)
