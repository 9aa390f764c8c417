"""`fissure import` of PyTorch scripts. Most run in this process, which has imported torch."""

import sys
import textwrap
from pathlib import Path

import pytest
import torch
from importing import USUAL_OPTIONS, complaint, imported, run

import fissure
from fissure._importer.pytorch import session


@pytest.fixture
def record(monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])

    def record(source):
        texts = session.record(Path("script.py"), Path("script.py"), [textwrap.dedent(source)])
        cases = [fissure._C.Case.parse(text, "case").without_needless_types() for text in texts]
        return [case.text().decode() for case in cases]

    return record


def statements(text):
    lines = text.partition("program\n")[2].partition("\n\n")[0].splitlines()
    return [line for line in lines if " = input " not in line and " = scalar_input " not in line]


def test_calls_keep_their_spelling(record):
    (case,) = record("""
        @torch.compile
        def f(x, n):
            y = 2 ** -x[1:, ::2] // n
            y[0] += 1
            a, _ = torch.sort(F.gelu(y, approximate="tanh").T, dim=0)
            with torch.no_grad(), torch.autocast("cuda", torch.bfloat16):
                b = a @ torch.ones(2, 1, device="cuda:0")
            return {"b": b.sub_(1)}
        f(torch.randn(3, 4).cuda(), 3)
    """)
    assert statements(case) == [
        "t0 = x0[1:, ::2]",
        "t1 = -t0",
        "t2 = 2 ** t1",
        "t3 = t2 // 3",
        "t4 = t3[0]",
        "t4.add_(1)",
        "t3[0] = t4",
        't5 = F.gelu(t3, approximate="tanh")',
        "t6 = t5.T",
        "t7, t8 = torch.sort(t6, dim=0)",
        "with no_grad, autocast(bf16): t9 = torch.ones(2, 1, device=device)",
        "with no_grad, autocast(bf16): t10 = t7 @ t9",
        "t10.sub_(1)",
        "output t10",
    ]


def test_a_module_gives_its_parameters_options_and_backward_pass(record):
    (case,) = record("""
        torch._inductor.config.allow_buffer_reuse = False
        model = torch.compile(nn.Linear(3, 2), dynamic=False, options={"cpp_wrapper": True})
        (model(torch.ones(2, 3)) * torch.tensor([1.0, -2.0])).sum().backward()
        assert model.weight.grad is not None
        torch._inductor.config.allow_buffer_reuse = True
    """)
    assert case.count("input f32 parameter requires_grad") == 2
    assert statements(case)[-1] == "backward t0 values(1, -2, 1, -2)"
    for style in (
        "shapes = static",
        "inductor.cpp_wrapper = True",
        "inductor.allow_buffer_reuse = False",
    ):
        assert f"style {style}" in case


def test_numbers_that_change_between_calls_become_sizes_and_inputs(record):
    (case,) = record("""
        f = torch.compile(lambda x, scale: x.view(x.shape[0], 2, -1) * scale)
        f(torch.ones(3, 4), 0.5), f(torch.ones(5, 4), 1.5)
    """)
    assert statements(case)[:2] == ["t0 = x0.view(x0.size(0), 2, -1)", "t1 = t0 * x1"]
    assert "x1 = 0.5" in case
    assert "x1 = 1.5" in case


def test_each_branch_that_is_taken_gives_a_case(record):
    cases = record("""
        f = torch.compile(lambda x: x.sin() if x.sum() > 0 else x.cos())
        f(torch.ones(2)), f(-torch.ones(2))
    """)
    assert [statements(case)[-2] for case in cases] == ["t2 = x0.sin()", "t2 = x0.cos()"]


def test_inputs_keep_their_sharing_and_their_data_from_before_the_call(record):
    (case,) = record("""
        x = torch.arange(6.0)
        torch.compile(lambda a, b: a.add_(b))(x[::2], x[1::2])
    """)
    assert "m0 = storage f32[6] values(0, 1, 2, 3, 4, 5)" in case
    assert "x1 = [3] strides=[2] offset=1 in m0" in case


def test_an_op_that_libtorch_lacks_stays_by_name(record):
    (case,) = record("torch.compile(lambda x: F.lp_pool1d(x, 2, 2) + 1)(torch.ones(1, 4))")
    assert statements(case)[0] == "t0: f32[1, 2] = F.lp_pool1d(x0, 2, 2)"
    fissure.check(fissure.Case(case), target="mistaken:Mistaken", device="sim")


def test_a_backward_pass_that_no_case_can_hold_is_refused(record):
    with pytest.raises(fissure.UserError, match=r"autograd\.Function"):
        record("""
            class Reversed(torch.autograd.Function):
                forward = staticmethod(lambda ctx, x: x * 1)
                backward = staticmethod(lambda ctx, gradient: -gradient)
            f = torch.compile(lambda x: Reversed.apply(x) + 1)
            f(torch.ones(2, requires_grad=True)).sum().backward()
        """)


def test_a_pasted_report_runs_confined_under_another_interpreter():
    script = "f = torch.compile(lambda x: x.flip(0))\nf(torch.ones(2))\nassert False\n"
    report = f"It fails:\n\n```python\n{script}```\n"
    case = imported(report, "line 6 raised", [*USUAL_OPTIONS, f"--python={sys.executable}"])
    assert statements(case) == ["t0 = x0.flip(0)", "output t0"]


def test_a_script_that_calls_nothing_is_told_so():
    assert "calls nothing that it has passed" in complaint("import torch\ntorch.compile(torch.sin)")


def test_an_exported_program(tmp_path):
    torch.export.save(
        torch.export.export(torch.nn.Linear(3, 2), (torch.ones(4, 3),)), tmp_path / "a.pt2"
    )
    assert run(tmp_path / "a.pt2", tmp_path / "a.fusion")[0] == 0
    assert statements((tmp_path / "a.fusion").read_text()) == [
        "t0 = torch.ops.aten.linear(x0, x1, x2)",
        "output t0",
    ]
