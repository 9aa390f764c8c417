"""`fissure import`."""

import subprocess
import sys
import textwrap

import pytest

import fissure
from fissure._importer.__main__ import main

DEFINITION = """\
import torch
from nvfuser import FusionDefinition, DataType

with FusionDefinition() as fd:
    a = fd.define_tensor(symbolic_sizes=[-1, -1], contiguity=[False, False])
    b = fd.define_tensor(symbolic_sizes=[-1, -1], contiguity=[False, False])
    fd.add_output(fd.ops.add(a, b))
"""
SCRIPT = DEFINITION + "fd.execute([torch.randn(2, 3, device='cuda:0'), torch.ones(2, 3).cuda()])\n"


@pytest.fixture
def import_(tmp_path, capsys):
    """The text of the case, or of the complaint."""

    def import_(source, status=0):
        script, out = tmp_path / "script.py", tmp_path / "out.fusion"
        script.write_bytes(source if isinstance(source, bytes) else source.encode())
        assert main([str(script), "--out", str(out)]) == status
        if status:
            assert not out.exists()
            return capsys.readouterr().err
        fissure.Case.load(out)
        return out.read_text()

    return import_


def test_the_command_imports_a_script_for_a_gpu_and_says_that_it_runs_it(tmp_path, capsys):
    script, out = tmp_path / "script.py", tmp_path / "new/case.fusion"
    script.write_text(SCRIPT)
    subprocess.run([sys.executable, "-m", "fissure._importer", script, "--out", out], check=True)
    fissure.check(out)
    with pytest.raises(SystemExit):
        main(["--help"])
    assert "RUNS the script" in capsys.readouterr().out


def test_every_call_keeps_its_strides_offsets_and_sharing(import_):
    case = import_(
        DEFINITION
        + "m = torch.randn(64, device='cuda')\n"
        + "fd.execute([m.as_strided((2, 3), (1, 7), 5), m[40:46].view(2, 3)])\n"
        + "fd.validate([torch.rand(4, 1, device=0), torch.rand(4, 1).to('cuda')])\n"
    )
    assert fissure.Case(case).call_count == 2
    assert "storage f32[64] uniform(-3, 3" in case
    assert "[2, 3] strides=[1, 7] offset=5 in " in case
    assert "[2, 3] offset=40 in " in case


def test_data_is_kept_where_the_script_chose_it(import_):
    case = import_(
        DEFINITION
        + "a = torch.testing.make_tensor(2, 2, dtype=torch.float32, device='cuda', low=1, high=2)\n"
        + "b = torch.rand(2, 2, device='cuda')\n"
        + "b[0, 0], b[0, 1], b[1] = float('nan'), -0.0, 0.1\n"
        + "fd.execute([a, b])\n"
        + "fd.execute([torch.full((900, 900), 7.0), torch.arange(3.0).repeat(900, 300)])\n"
    )
    for data in ("uniform(1, 2", "values(nan, -0, 0.1, 0.1)", "values(7)", "values(0, 1, 2)"):
        assert data in case


def test_a_script_sees_right_results_and_a_gpu(import_):
    import_(
        DEFINITION
        + "for n in (2, 1024):\n"
        + "    a, b = torch.randn(n, n, device='cuda'), torch.randn(n, n, device='cuda')\n"
        + "    (out,) = fd.execute([a, b])\n"
        + "    torch.cuda.synchronize()\n"
        + "    assert torch.cuda.is_available() and out.is_cuda and 0 < a.abs().max() <= 3\n"
        + "    torch.testing.assert_close(out, a + b)\n"
    )


@pytest.mark.parametrize(
    "tensor",
    [
        "torch.ones(2, 2, device=torch.device('cuda', 0))",
        "torch.ones(2, 2).to(0)",
        "torch.ones(2, 2).half().to('cuda', torch.float32)",
        "torch.rand(2, 2, generator=torch.Generator('cuda'), device='cuda')",
    ],
)
def test_each_way_to_ask_for_a_gpu_works(import_, tensor):
    script = f"{DEFINITION}with torch.cuda.device(0):\n    fd.execute([{tensor}] * 2)"
    assert "values(" in import_(script)


def test_large_tensors_are_not_computed_unless_the_script_looks(import_, monkeypatch):
    monkeypatch.delattr(fissure._C, "evaluate")
    case = import_(
        DEFINITION
        + "x = torch.randn(8192, 8192, device='cuda')\n"
        + "fd.validate([x, x.t()])\n"
        + "(y,) = fd.execute([x, torch.randn(8192, 8192).cuda()])\n"
        + "assert y.shape == x.shape and y.is_cuda"
    )
    assert "[8192, 8192] strides=[1, 8192]" in case


def test_large_outputs_are_a_list_that_another_call_can_take(import_):
    case = import_(
        DEFINITION
        + "x = torch.randint(3, (1024, 1024), device='cuda', dtype=torch.float32)\n"
        + "assert torch.equal(torch.cat(fd.execute(fd.execute([x, x]) * 2)), 4 * x)"
    )
    assert fissure.Case(case).call_count == 2


def test_outputs_have_their_strides_and_aliases(import_):
    import_(
        DEFINITION
        + "    fd.add_output(fd.ops.neg(a), stride_order=[0, 1])\n"
        + "    fd.add_output(fd.ops.permute(a, [1, 0]))\n"
        + "    fd.add_output(b)\n"
        + "x, y = torch.randn(2, 3, 4, device='cuda')\n"
        + "_, ordered, view, same = fd.execute([y, x])\n"
        + "assert ordered.stride() == (1, 3) and torch.equal(ordered, -y)\n"
        + "assert view.data_ptr() == y.data_ptr() and torch.equal(view, y.t()) and same is x"
    )


def test_a_transfer_copies_as_it_would_to_a_gpu(import_):
    case = import_(
        DEFINITION
        + "x = torch.randn(4, 8)[:, :3]\n"
        + "a, b = x.cuda(), x.to('cuda')\n"
        + "before = a.cpu()\n"
        + "assert x.is_cpu and a.is_cuda and before.is_cpu and a.to(b.device) is a\n"
        + "assert (a + 1).is_cuda and torch.zeros(1, device=a.device).is_cuda\n"
        + "a += 1\n"
        + "assert torch.equal(before, x)\n"
        + "fd.execute([a, b])"
    )
    assert "strides" not in case and "storage" not in case


@pytest.mark.parametrize("write", ["x.data.fill_(7)", "x.numpy()[:] = 7"])
def test_a_write_that_autograd_does_not_see_is_recorded(import_, write):
    assert "values(7)" in import_(f"{DEFINITION}x = torch.randn(2, 2)\n{write}\nfd.execute([x, x])")


def test_a_refusal_that_the_script_catches_is_recorded(import_):
    invalid = "fd.execute([torch.ones(2, 3), torch.ones(2, 4)])"
    assert "script.py:8: " in import_(DEFINITION + invalid, status=2)
    assert "call must_refuse" in import_(f"{SCRIPT}try:\n    {invalid}\nexcept RuntimeError: pass")


@pytest.mark.parametrize(
    "saved",
    [
        f"It fails:\n```python\n{SCRIPT}```\nwith\n```\nRuntimeError: oh no\n```\n".encode(),
        f"```\n{SCRIPT}".encode(),
        f"```\nAn error occurred:\n```python\n{SCRIPT}```\nTraceback: none\n```\n".encode(),
        textwrap.indent(f"~~~py\n{SCRIPT}~~~\n", "  ").encode(),
        textwrap.indent(SCRIPT, "    ").encode(),
        SCRIPT.replace("    ", "\N{NO-BREAK SPACE}" * 4).encode(),
        SCRIPT.replace("\n", "\r\n").encode("utf-8-sig"),
        SCRIPT.encode("utf-16"),
    ],
    ids=[
        "fence",
        "open fence",
        "nested",
        "indented fence",
        "indented",
        "web page",
        "crlf",
        "utf-16",
    ],
)
def test_a_script_imports_as_people_save_it(import_, saved):
    assert import_(saved) == import_(SCRIPT)


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        (
            f"Hi!\n```python\n{SCRIPT}```".replace("add(a, b)", "rand_like(a)"),
            ":9: the op rand_like",
        ),
        (DEFINITION, "executes no fusion"),
        (DEFINITION + "fd.execute([x]", ":8: this is not Python"),
        (SCRIPT + "1 / 0", ":9: ZeroDivisionError"),
        (b"\x00\xff", "script.py"),
    ],
    ids=["unsupported", "no call", "syntax", "exception", "binary"],
)
def test_a_failure_names_its_cause_and_line(import_, source, complaint):
    assert complaint in import_(source, status=2)


def test_a_missing_script_is_named_and_a_script_is_never_overwritten(tmp_path, capsys):
    script = tmp_path / "script.py"
    assert main([str(script), "--out", str(tmp_path / "out.fusion")]) == 2
    assert "script.py: No such file" in capsys.readouterr().err
    script.write_text(SCRIPT)
    assert main([str(script), "--out", str(script)]) == 2
    assert script.read_text() == SCRIPT


def test_each_further_fusion_gets_a_case_of_its_own(import_, tmp_path):
    assert "add(" in import_(SCRIPT + SCRIPT.replace("ops.add", "ops.mul"))
    assert "mul(" in (tmp_path / "out-2.fusion").read_text()
