"""How the nvFuser target reads that compiler's messages."""

import pytest

from fissure.targets import NotSupported, Program
from fissure.targets.nvfuser import NvFuser

RAISED = "\nException raised from {} at /src/csrc/{}:77 (most recent call first):\nframe #0: f"
INTERNAL = " INTERNAL ASSERT FAILED at /src/csrc/a.cpp:77, please report a bug at /issues. \n"


class Raising(NvFuser):
    def __init__(self, message, while_defining):
        self.line, self.while_defining = f"raise RuntimeError({message!r})", while_defining

    def repro(self, program):
        return self.line if self.while_defining else f"def call(): {self.line}"


def run(message, while_defining):
    program = Program(text="", torch_source="", nvfuser_source="-", style={}, device="cpu")
    Raising(message, while_defining).compile(program)()


@pytest.mark.parametrize(
    ("message", "place"),
    [
        (
            INTERNAL + "Expected a == b . T3 is odd" + RAISED.format("f", "x/a.cpp"),
            "a.cpp:f: a == b",
        ),
        (INTERNAL + "No path to T12" + RAISED.format("operator()", "b.h"), "b.h:operator()"),
        ('k.cu(912): error: identifier "T5" is undefined', "NVRTC: identifier _ is undefined"),
    ],
)
def test_an_error_is_placed_in_its_cpp_function(message, place):
    with pytest.raises(RuntimeError) as raised:
        run(message, while_defining=True)
    assert not isinstance(raised.value, NotSupported)
    assert Raising("", True).place_of(raised.value) == place


def test_a_check_declines_a_definition_but_not_a_call_that_it_had_accepted():
    message = "Expected rank > 0 . Needs an axis" + RAISED.format("f", "ops.cpp")
    with pytest.raises(NotSupported, match="Needs an axis"):
        run(message, while_defining=True)
    with pytest.raises(RuntimeError) as raised:
        run(message, while_defining=False)
    assert not isinstance(raised.value, NotSupported)


@pytest.mark.parametrize(
    "message",
    [
        INTERNAL + "That is not yet implemented" + RAISED.format("f", "a.cpp"),
        'k.cu(2): catastrophic error: could not open source file "cuda/std/type_traits"',
    ],
)
def test_a_stated_limit_or_a_missing_header_declines_a_call(message):
    with pytest.raises(NotSupported):
        run(message, while_defining=False)
