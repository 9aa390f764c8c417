"""nvFuser as a target, through its `nvfuser_direct` module."""

import contextlib
import importlib
import os
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from fissure.errors import UserError
from fissure.targets import Call, Contract, NotSupported, Program, Support, Target

_SCRIPT = """\
from nvfuser_direct import DataType, FusionDefinition

{definition}

with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)
"""

# The message of NVF_CHECK, NVF_ERROR and NVF_THROW, and of the same macros of torch.
_RAISED = re.compile(r"Exception raised from (.+?) at (?:\S*/)?(\S+):\d+")
_CONDITION = re.compile(r"^Expected (.+?) \. ", re.MULTILINE)
_NVRTC = re.compile(
    r"(?:\(\d+\): (?:catastrophic )?error(?: #\S+)?|ptxas.*?(?:error|fatal) *): (.*)"
)
_MISSING_HEADER = re.compile(r'could not open source file "(.*?)"')
_NAMES = re.compile(r'".*?"|\'.*?\'|\d+')
_KNOWN_LIMIT = re.compile(
    r"not (yet |currently )?(support|implement)|(un|only )support|supported yet", re.IGNORECASE
)


class NvFuser(Target):
    name = "nvFuser"
    support = Support(
        without=[
            # Its scalars are doubles and 64-bit integers, whatever dtype they are given.
            "scalar-ops",
            # An allocation domain with splits is for sharding, and not for a user's strides.
            "split-layouts",
            # It takes each input for memory of its own.
            "shared-storage",
            # Every output lies on the GPU.
            "host-results",
            # A size of 1 must be declared, as must a -1 in a reshape, and it checks the strides of
            # empty tensors too.
            "symbolic-ones",
            "runtime-wildcards",
            "empty-expansions",
        ]
    )
    # nvFuser writes down no rules for sharing, beyond what the values of its results show.
    contract = Contract(
        signs_zeros=False,
        shares_views=False,
        copies_updated_views=False,
        separates_results=False,
        materializes_outputs=False,
    )
    remedies = tuple(
        (name, {"disable": name})
        for name in ("kernel_reuse", "expr_simplify", "predicate_elimination", "contig_indexing")
    )
    packages = ("nvfuser_direct",)
    timeout = 120.0

    @classmethod
    def warm_up(cls, device: str) -> None:
        # The fuzzer has a process for each core already.
        disabled = filter(None, [os.environ.get("NVFUSER_DISABLE"), "parallel_compile"])
        os.environ["NVFUSER_DISABLE"] = ",".join(disabled)
        with contextlib.suppress(ImportError):
            importlib.import_module("nvfuser_direct")

    def __init__(self) -> None:
        try:
            importlib.import_module("nvfuser_direct")
        except ImportError as error:
            raise UserError(
                f"nvfuser_direct does not import in {sys.executable} ({error}). Give --python an "
                "interpreter that has nvFuser."
            ) from None

    def compile(self, program: Program) -> Call:
        if not program.nvfuser_source:
            raise NotSupported("the case has no form in nvFuser")
        with _declining(while_defining=True):
            execute = program.run(self.repro(program)).call

        def call(*inputs: Any) -> Sequence[Any]:
            with _declining(while_defining=False):
                outputs: Sequence[Any] = execute(*inputs)
            return outputs

        return call

    def place_of(self, error: BaseException) -> str | None:
        text = str(error)
        if diagnostic := _NVRTC.search(text):
            return f"NVRTC: {_NAMES.sub('_', diagnostic[1])}"
        if not (raised := _RAISED.search(text)):
            # An exception of the standard library has nothing but its words.
            words = _NAMES.sub("_", text.partition("\n")[0])[:80]
            return f"C++: {words}" if isinstance(error, RuntimeError | IndexError) else None
        condition = _CONDITION.search(text)
        return f"{raised[2]}:{raised[1]}" + (f": {condition[1][:80]}" if condition else "")

    def repro(self, program: Program) -> str:
        script = _SCRIPT.format(definition=program.nvfuser_source)
        if disabled := program.style.get("disable"):
            head, _, tail = script.rpartition("device=device")
            script = f"{head}device=device, _disable_options=[{disabled!r}]{tail}"
        return script


@contextlib.contextmanager
def _declining(while_defining: bool) -> Iterator[None]:
    """nvFuser refuses a definition with NVF_CHECK, and says so where it has a limit."""
    try:
        yield
    except RuntimeError as error:
        text = str(error)
        if header := _MISSING_HEADER.search(text):
            raise NotSupported(f"this installation lacks the header {header[1]}") from None
        if not (raised := _RAISED.search(text)) or _NVRTC.search(text):
            raise
        message = text[: raised.start()]
        is_internal = "INTERNAL ASSERT FAILED" in message
        if (while_defining and not is_internal) or _KNOWN_LIMIT.search(message):
            words = " ".join(message.rpartition("/issues.")[2].split())
            raise NotSupported(f"{raised[2]}: {_CONDITION.sub('', words)}") from None
        raise
