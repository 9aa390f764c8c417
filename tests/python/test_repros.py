"""The three Python scripts of a case."""

import contextlib
import io
import random

import importing
import pytest
import torch
from hypothesis import given

import fissure
from fissure.strategies import TRAITS, cases

UPDATE = fissure.Case("""
# coding: rot13 \x01 '''
fissure 1
x = input f32[2, 2]
y = add(x, 0.1)
update x = y
output y
call
  x = [2, 2] strides=[1, 3] offset=1 integers(1, 9)
end
""")

DATA = fissure.Case("""
fissure 1
a = input f64[?]
b = input f64[?]
c = input bf16[?]
d = input i64[?]
s = scalar_input f64
t = add(a, b)
u = mul(t, 0.30000000000000004)
v = add(u, s)
output v order=[0]
output c
output d
call
  m = storage f64[100] uniform(-1, 2, seed=3)
  a = [30] strides=[2] offset=7 in m
  b = [30] offset=60 in m
  c = [200] special(-4, 4, seed=9)
  d = [31] values(9223372036854775807, -1, 5)
  s = 1e-300
end
""")


def run(script):
    """The script's scope when it ends."""
    fissure.compat.install()
    scope = {}
    with contextlib.redirect_stdout(io.StringIO()):
        exec(compile(script.encode(), "repro.py", "exec"), scope)
    return scope


def imported(script):
    return fissure.Case(importing.imported(script))


def test_check_raises_with_a_repro_that_fails_on_the_bug_and_passes_without_it():
    fissure.check(UPDATE)
    with pytest.raises(AssertionError) as failure:
        fissure.check(UPDATE, plant="inplace-dense-strides")
    repro = UPDATE.repro(plant="inplace-dense-strides")
    assert repro in str(failure.value)
    with pytest.raises(AssertionError):
        run(repro)
    run("".join(line for line in repro.splitlines(keepends=True) if "plant" not in line))


@pytest.mark.parametrize("format", ["python", "nvfuser"])
def test_precision_offsets_sharing_and_data_come_back_from_a_script(format):
    assert str(imported(DATA.repro(format))).partition("\n")[2] == str(DATA)


def test_the_scripts_make_the_data_of_the_case():
    a, _, c, d, _ = run(DATA.repro("torch"))["inputs"]
    for tensor, dtype, recipe in [
        (a._base, "f64", ("uniform", -1, 2, 3, [])),
        (c, "bf16", ("special", -4, 4, 9, [])),
        (d, "i64", ("values", 0, 0, 0, [2**63 - 1, -1, 5])),
    ]:
        expected = torch.empty_like(tensor, device="cpu")
        fissure._C.Storage(dtype, len(tensor), *recipe).fill(expected.data_ptr())
        torch.testing.assert_close(tensor.cpu(), expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("dtype", ["f64", "f32"])
@pytest.mark.parametrize("format", ["python", "nvfuser", "torch"])
def test_a_script_keeps_the_sign_of_a_nan(format, dtype):
    case = fissure.Case(
        f"fissure 1\nx = input {dtype}[2]\noutput x\ncall\n  x = [2] values(-nan, nan)\nend\n"
    )
    (x,) = run(case.repro(format))["inputs"]
    assert x.signbit().tolist() == [True, False]


@given(cases())
def test_the_python_repro_passes_and_imports_op_for_op(case):
    repro = case.repro()
    run(repro)
    again = imported(repro)
    assert (again.op_count, again.call_count) == (case.op_count, case.call_count)


def graph_of(text):
    return text.partition("\n\n")[2].partition("\n\n")[0].partition("\nend")[0].strip()


def test_the_python_repro_rebuilds_the_very_graph_of_its_case():
    draws = random.Random(0)
    settings = fissure._C.GeneratorSettings(20, 1, 6, 512, [], [], [])
    for _ in range(600):
        case = fissure._C.generate(draws.randrange, settings)
        fd = run(
            case.python_repro([]).partition("    nvfuser_fusion(fd)")[0] + "    nvfuser_fusion(fd)"
        )["fd"]
        graph, _ = fd.fusion.lower()
        rebuilt = fissure._C.Case(b"", graph, fissure.Options()._lower(), [])
        assert graph_of(rebuilt.text().decode()) == graph_of(case.text().decode())


@pytest.fixture
def last_of_a_repeated_index_wins():
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


# The torch script leaves invalid calls out, and on a GPU nvFuser refuses to compute on host tensors
# alone. Integers are exact, so the scripts have to agree to the bit.
@pytest.mark.usefixtures("last_of_a_repeated_index_wins")
@given(
    cases(
        dtypes=["i64", "i32", "bool"],
        traits=TRAITS - {"invalid-calls", "host-tensors"},
        max_calls=1,
    )
)
def test_the_nvfuser_and_torch_scripts_compute_the_case(case):
    assert "fissure" not in case.repro("torch").replace("`fissure import`", "")
    ours = run(case.repro().replace("fd.validate", "outputs = fd.execute"))
    for format in ("nvfuser", "torch"):
        theirs = run(case.repro(format))
        for name in ("outputs", "inputs"):
            torch.testing.assert_close(theirs[name], ours[name], rtol=0, atol=0, equal_nan=True)
    fissure.check(imported(case.repro("nvfuser")))


def test_a_compiled_script_checks_the_strides_that_were_asked_for(monkeypatch):
    script = fissure.Case(
        "fissure 1\nx = input f32[2, 3]\ny = neg(x)\noutput y order=[1, 0]\n"
        "style backend = inductor\ncall\n x = [2, 3] integers(1, 9)\nend\n"
    ).repro("torch")
    monkeypatch.setattr(torch, "compile", lambda fusion, **_: fusion)
    run(script)
    monkeypatch.setattr(torch, "compile", lambda fusion, **_: lambda x: [fusion(x)[0].contiguous()])
    with pytest.raises(AssertionError, match="other strides"):
        run(script)


def test_a_compiled_script_has_a_tolerance_only_if_it_computes_floats(monkeypatch):
    def script(op):
        return fissure.Case(
            f"fissure 1\nx = input f64[1]\ny = {op}\noutput y\n"
            "style backend = inductor\ncall\n x = [1] values(0.1)\nend\n"
        ).repro("torch")

    def rounding(fusion, **_):
        return lambda x: [fusion(x)[0].float().double()]

    monkeypatch.setattr(torch, "compile", rounding)
    run(script("exp(x)"))
    with pytest.raises(AssertionError, match="not equal"):
        run(script("flip(x, axes=[0])"))
