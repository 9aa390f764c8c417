"""Runs several cases through one compilation, and splits them where that fails."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from fissure.targets import Program, Target
from fissure.targets._channel import Reply


class PendingCall(Protocol):
    inputs: list[Any]

    @staticmethod
    def finish(calls: Sequence[Any], outputs: Sequence[Any]) -> list[Reply]:
        """Takes calls of its own kind that were made at once."""


@dataclass(eq=False)
class Member:
    program: Program
    calls: Sequence[Callable[[], PendingCall]]
    results: list[Reply] = field(default_factory=list)
    """One for each call. With fewer, the case has to go alone."""
    company: Sequence["Member"] = ()
    """The cases that it was last compiled with, itself included."""

    @property
    def is_done(self) -> bool:
        return len(self.results) == len(self.calls)


def _run_together(target: Target, members: Sequence[Member]) -> None:
    for member in members:
        member.results.clear()
        member.company = members
    call = target.compile_batch([member.program for member in members])
    pending: dict[int, PendingCall] = {}
    staying = set(range(len(members)))
    while waiting := [i for i in sorted(staying) if not members[i].is_done]:
        for i in set(waiting) - pending.keys():
            pending[i] = members[i].calls[len(members[i].results)]()
        finished = call({i: pending[i].inputs for i in waiting})
        assert finished, "a batch's call must make at least one of the calls"
        made = {i: outputs for i, outputs in finished.items() if outputs is not None}
        staying -= finished.keys() - made.keys()
        ended = [pending.pop(i) for i in made]
        replies = ended[0].finish(ended, [*made.values()]) if ended else []
        for i, reply in zip(made, replies, strict=True):
            members[i].results.append(reply)


def _run_or_split(target: Target, members: Sequence[Member], failed: list[list[Member]]) -> None:
    # Of two that fail together one would go alone anyway.
    if len(members) < 2:
        return
    try:
        _run_together(target, members)
    except Exception:
        rest = [member for member in members if not member.is_done]
        failed.append(rest)
        if len(rest) > 3:
            _run_or_split(target, rest[: len(rest) // 2], failed)
            _run_or_split(target, rest[len(rest) // 2 :], failed)


def run(target: Target, members: Sequence[Member]) -> list[list[Member]]:
    """Fills in what results it can, and gives the groups that raised."""
    groups = defaultdict(list)
    for member in members:
        if (key := target.batch_key(member.program)) is not None:
            groups[member.program.language, key].append(member)
    failed: list[list[Member]] = []
    for group in groups.values():
        _run_or_split(target, group, failed)
    return failed
