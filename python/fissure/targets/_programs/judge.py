"""Judges one call of a program: eager first, then the target, then the checks by their weight."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from fissure.errors import NotSupported
from fissure.targets import Call, Contract, Program
from fissure.targets._channel import Message, Reply
from fissure.targets._coverage import untraced
from fissure.targets._programs import structure
from fissure.targets._programs.draws import Replay, check_draws
from fissure.targets._programs.envelope import Envelope
from fissure.targets._programs.finding import Wrong
from fissure.targets._programs.observation import Observation, Setup, differentiate
from fissure.targets._programs.values import check_values

_UNJUDGED: Message = {"elements": 1, "unjudged": 1}


def require_operators(functions: Sequence[str]) -> None:
    """A case may come from a stranger, and must call nothing but operators on tensors."""
    for function in functions:
        module, _, name = function.rpartition(".")
        owners = {"": torch.Tensor, "torch": torch}
        if module not in owners or hasattr(torch.ops.aten, name) or function == "torch.tensor":
            continue
        if (
            getattr(owners[module], name, None)
            not in torch.overrides.get_overridable_functions()[owners[module]]
        ):
            raise NotSupported(f"{function} is no operator of this torch")


class Judge:
    """Of all calls of one program."""

    def __init__(self, program: Program, about: Message, contract: Contract) -> None:
        require_operators(about["functions"])
        self._plain = program.torch_function()
        self._device, self._contract = program.device, contract
        self._backward, self.draws = about["backward"], about["draws"]

    def prepare(self, call: Message, buffers: Sequence[bytearray]) -> Callable[[], "Trial"]:
        """Raises NotSupported if eager does not take the call."""
        setup = Setup(call, buffers, self._device, self._backward)
        try:
            eager = setup.observe(self._plain)
        except Exception as error:
            raise NotSupported(f"eager rejects the call: {error}") from None
        return functools.partial(Trial, setup, self._plain, eager, self._contract)

    def judge(self, compiled: Call, trial: "Trial") -> Message:
        torch.manual_seed(0)
        try:
            trial.actual.finish(compiled)
        except IndexError:
            if not trial.rounding_may_raise():
                raise
            return _UNJUDGED
        return trial.with_draws(self.draws, compiled) if self.draws else trial.verdict()


class Trial:
    """One call. It stands in a batch where a fusion's Memory does."""

    def __init__(
        self, setup: Setup, plain: Callable[..., Any], eager: Observation, contract: Contract
    ) -> None:
        self._setup, self._plain, self._eager, self._contract = setup, plain, eager, contract
        self.actual = setup.start()
        self.inputs = self.actual.inputs

    @staticmethod
    def finish(trials: Sequence["Trial"], outputs: Sequence[Any]) -> list[Reply]:
        """The verdicts of calls that went through one graph."""
        for trial, own in zip(trials, outputs, strict=True):
            trial.actual.take(own)
        differentiate([trial.actual for trial in trials])
        return [(trial.verdict(), []) for trial in trials]

    @untraced()
    def rounding_may_raise(self) -> bool:
        """Whether eager too fails if it rounds otherwise, which can move an index or a size."""
        envelope = Envelope(self._setup, self._plain, self._eager, self._contract)
        return envelope.widen_until(lambda: envelope.may_raise)

    @untraced()
    def verdict(self, draws: int = 0) -> Message:
        envelope = Envelope(self._setup, self._plain, self._eager, self._contract)
        try:
            try:
                structure.check_types(self.actual, self._eager)
            except Wrong:
                # A size that depends on the data may depend on its rounding too.
                if not envelope.widen_until(lambda: envelope.sizes_vary):
                    raise
                return _UNJUDGED
            counts = check_values(self.actual, self._eager, envelope)
            structure.check_aliases(self.actual, self._eager, self._contract, draws)
            structure.check_layouts(self.actual, self._eager, self._contract)
        except Wrong as wrong:
            return wrong.reply
        return counts

    def with_draws(self, count: int, compiled: Call) -> Message:
        def again(reseeds: bool) -> Sequence[torch.Tensor]:
            if reseeds:
                torch.manual_seed(0)
            return compiled(*self._setup.start().inputs)

        outputs = self.actual.outputs
        drawn = [y.clone() for y in outputs[-count:]]
        self._plain = replay = Replay(self._plain, drawn, self._contract.rounds_casts)
        try:
            self._eager = self._setup.observe(replay)
        except Exception as error:
            raise NotSupported(f"eager rejects the call with these draws: {error}") from None
        verdict = self.verdict(count)
        if "failure" in verdict or len(replay.draws) != count:
            return verdict
        outputs = [y.clone() for y in outputs]
        later, same = ([y.clone() for y in again(reseeds)] for reseeds in (False, True))
        envelope = Envelope(self._setup, replay, self._eager, self._contract)
        while True:
            try:
                check_draws(replay.draws, outputs, later, same)
            except Wrong as wrong:
                # Further runs may show that the operand of a dropout is only rounding error.
                if not envelope.widen():
                    return wrong.reply
            else:
                return verdict
