"""`fissure import`: what it records, and where it writes."""

import subprocess
import sys

import pytest
import torch
from importing import DEFINITION, SCRIPT, USUAL_OPTIONS, complaint, imported, run

import fissure


def test_the_command_imports_a_script_for_a_gpu_and_lists_only_its_cases(tmp_path):
    script, out = tmp_path / "script.py", tmp_path / "new/case.fusion"
    script.write_text(SCRIPT + "print('done')")
    command = [sys.executable, "-m", "fissure._importer", script, "--out", out, *USUAL_OPTIONS]
    result = subprocess.run(command, check=True, capture_output=True, text=True)
    assert result.stdout == f"{out}: 1 op, 1 call\n"
    assert "done" in result.stderr
    fissure.check(out)


def test_every_call_keeps_its_strides_offsets_and_sharing():
    case = imported(
        DEFINITION
        + "m = torch.randn(64, device='cuda')\n"
        + "fd.execute([m.as_strided((2, 3), (1, 7), 5), m[40:46].view(2, 3)])\n"
        + "fd.validate([torch.rand(4, 1, device=0), torch.rand(4, 1).to('cuda')])\n"
    )
    assert fissure.Case(case).call_count == 2
    assert "storage f32[64] uniform(-3, 3" in case
    assert "[2, 3] strides=[1, 7] offset=5 in " in case
    assert "[2, 3] offset=40 in " in case


def test_data_is_kept_where_the_script_chose_it():
    case = imported(
        DEFINITION
        + "a = torch.testing.make_tensor(2, 2, dtype=torch.float32, device='cuda', low=1, high=2)\n"
        + "b = torch.rand(2, 2, device='cuda')\n"
        + "b[0, 0], b[0, 1], b[1] = float('nan'), -0.0, 0.1\n"
        + "fd.execute([a, b])\n"
        + "fd.execute([torch.full((900, 900), 7.0), torch.arange(3.0).repeat(900, 300)])\n"
    )
    for data in ("uniform(1, 2", "values(nan, -0, 0.1, 0.1)", "values(7)", "values(0, 1, 2)"):
        assert data in case


def test_a_script_sees_right_results_and_a_gpu():
    imported(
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
def test_each_way_to_ask_for_a_gpu_works(tensor):
    script = f"{DEFINITION}with torch.cuda.device(0):\n    fd.execute([{tensor}] * 2)"
    assert "values(" in imported(script)


def test_large_tensors_are_not_computed_unless_the_script_looks(monkeypatch):
    monkeypatch.delattr(fissure._C, "evaluate")
    case = imported(
        DEFINITION
        + "x = torch.randn(8192, 8192, device='cuda')\n"
        + "fd.validate([x, x.t()])\n"
        + "(y,) = fd.execute([x, torch.randn(8192, 8192).cuda()])\n"
        + "assert y.shape == x.shape and y.is_cuda"
    )
    assert "[8192, 8192] strides=[1, 8192]" in case


def test_large_outputs_are_a_list_that_another_call_can_take():
    case = imported(
        DEFINITION
        + "x = torch.randint(3, (1024, 1024), device='cuda', dtype=torch.float32)\n"
        + "assert torch.equal(torch.cat(fd.execute(fd.execute([x, x]) * 2)), 4 * x)",
        note="too large to keep its values",
    )
    assert fissure.Case(case).call_count == 2


def test_outputs_have_their_strides_and_aliases():
    imported(
        DEFINITION
        + "    fd.add_output(fd.ops.neg(a), stride_order=[0, 1])\n"
        + "    fd.add_output(fd.ops.permute(a, [1, 0]))\n"
        + "    fd.add_output(b)\n"
        + "x, y = torch.randn(2, 3, 4, device='cuda')\n"
        + "_, ordered, view, same = fd.execute([y, x])\n"
        + "assert ordered.stride() == (1, 3) and torch.equal(ordered, -y)\n"
        + "assert view.data_ptr() == y.data_ptr() and torch.equal(view, y.t()) and same is x"
    )


def test_a_transfer_copies_as_it_would_to_a_gpu():
    case = imported(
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


@pytest.mark.parametrize("write", ["x.data.fill_(7)", "x.detach().fill_(7)", "x.numpy()[:] = 7"])
def test_a_write_that_autograd_does_not_see_is_recorded(write):
    assert "values(7)" in imported(
        f"{DEFINITION}x = torch.randn(2, 2)\n{write}\nfd.execute([x, x])"
    )


@pytest.mark.parametrize(
    "view",
    [
        "torch.broadcast_to(x, (1, 4096, 4096))[0]",
        "x.reshape(-1).unflatten(0, (4096, 4096))",
        "x[1:, ::2]",
        "x.movedim(0, 1).swapaxes(0, 1).contiguous()",
        "x.chunk(2)[1].mT",
        "x.half().cuda()",
        "x.detach()",
        "torch.nn.Parameter(x)",
        "torch.randn_like(x)",
    ],
)
def test_no_view_of_a_large_tensor_fills_it(view, monkeypatch):
    monkeypatch.delattr(fissure._C.Storage, "fill")
    case = imported(
        f"x = torch.randn(4096, 4096, device='cuda')\ny = {view}\n"
        "with FusionDefinition() as fd:\n    fd.add_output(-fd.from_pytorch(y))\n"
        "print(fd.execute([y]))"
    )
    assert "uniform(-3, 3" in case


def test_an_op_that_views_only_if_it_can_copies_the_right_numbers():
    imported(
        "x = torch.rand(1024, 1024)\ncopied = x.t().reshape(-1)\n"
        "assert copied.max() > 0.5 and torch.equal(copied.view(1024, 1024), x.t())\n"
        "x = torch.rand(1024, 1024)\nhalves = x.bfloat16()\n"
        "assert torch.equal(halves, (x + 0).bfloat16())\n" + SCRIPT
    )


@pytest.mark.parametrize(
    "inputs", ["torch.ones(2, 3), torch.ones(2, 4)", "torch.ones(2, 3), torch.ones(2, 3).half()"]
)
def test_a_refused_call_is_recorded_whether_or_not_the_script_catches_it(inputs):
    invalid = f"fd.execute([{inputs}])"
    case = imported(DEFINITION + invalid, note="script.py:8: ")
    assert "call must_refuse" in case
    fissure.check(fissure.Case(case))
    assert "call must_refuse" in imported(f"{SCRIPT}try:\n    {invalid}\nexcept RuntimeError: pass")


@pytest.mark.parametrize(
    ("tail", "note"),
    [("assert False", ":9: AssertionError"), ("exit(1)", ":9: the script exited with 1")],
)
def test_a_script_that_fails_after_its_call_still_gives_its_case(tail, note):
    assert imported(SCRIPT + tail, note) == imported(SCRIPT)


def test_a_script_may_measure_its_fusion():
    start = "torch.cuda.nvtx.range_push('run')\ntorch.cuda.Event(enable_timing=True).record()\n"
    start += "torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]).start()\n"
    assert imported(start + SCRIPT) == imported(SCRIPT)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (
            f"Hi!\n```python\n{SCRIPT}```".replace("add(a, b)", "nv_block_quantize(a)"),
            ":9: the op nv_block",
        ),
        ("import torch\nprint(torch.ones(2))", "there is no fusion in it"),
        (DEFINITION + "fd.execute([x]", ":8: this is not Python"),
        (DEFINITION + "x = 1 / 0", ":8: ZeroDivisionError"),
        (DEFINITION + "fd.execute([torch.ones(2, 2)])", "script.py:8: "),
        (f"from absent import prepare\nprepare()\n{SCRIPT}", ":1: ModuleNotFoundError"),
        (b"\x00\xff", "script.py"),
    ],
    ids=["unsupported", "no fusion", "syntax", "exception", "too few inputs", "import", "binary"],
)
def test_a_failure_names_its_cause_and_line(source, cause):
    assert cause in complaint(source)


def test_an_index_that_where_has_made_a_float_is_cast():
    case = imported(
        "scores, labels = torch.randn(5, 7), torch.tensor([[3], [-100], [6], [0], [-100]])\n"
        "with FusionDefinition() as fd:\n"
        "    x, index = fd.from_pytorch(scores), fd.from_pytorch(labels)\n"
        "    index = fd.ops.where(fd.ops.ne(index, -100), index, fd.define_scalar(0.0))\n"
        "    fd.add_output(fd.ops.take_along_axis(x, index, 1))\n"
        "(picked,) = fd.execute([scores, labels])\n"
        "assert torch.equal(picked, scores.gather(1, labels.clamp(min=0)))"
    )
    fissure.check(fissure.Case(case))


@pytest.mark.parametrize(
    ("draw", "low", "high"),
    [
        ("uniform(2.0, 5.0, shape=[20, 30], dtype=DataType.Float)", 2, 5),
        ("uniform(0.0, scale, x.shape(), rng_seed=7, rng_offset=0)", 0, 4),
        ("normal(10.0, 1.0, [x.size(0), 30], DataType.Double)", 4, 16),
        ("normal(0.0, scale, [20, 30])", -24, 24),
        ("rand_like(fd.ops.permute(fd.ops.permute(x, [1, 0]), [1, 0]))", 0, 1),
        ("randn_like(x)", -6, 6),
    ],
)
def test_a_random_op_is_recorded_with_a_seed(draw, low, high):
    case = imported(
        "with FusionDefinition() as fd:\n"
        "    x, scale = fd.define_tensor([-1, -1]), fd.define_scalar()\n"
        f"    drawn = fd.ops.{draw}\n"
        "    fd.add_output(drawn * fd.define_tensor([-1, -1]) + x)\n"
        "(y,) = fd.execute([torch.zeros(20, 30), 4.0, torch.ones(20, 30)])\n"
        f"assert {low} <= y.min() and y.max() <= {high} and y.std() > {high - low} / 14\n"
        "assert y.unique().numel() > 500"
    )
    assert "= uniform(" in case
    fissure.check(fissure.Case(case))


@pytest.fixture
def script(tmp_path):
    """It has two fusions, and data that no recipe gives."""
    path = tmp_path / "script.py"
    second = SCRIPT.replace("ops.add", "ops.mul").replace("ones(2, 3)", "empty(2, 3).normal_()")
    path.write_text(f"print('it ran')\n{SCRIPT}{second}")
    return path


def test_each_further_fusion_gets_a_case_of_its_own(script, tmp_path):
    assert run(script, tmp_path / "out.fusion")[0] == 0
    assert "add(" in (tmp_path / "out.fusion").read_text()
    assert "mul(" in (tmp_path / "out-2.fusion").read_text()


def test_a_missing_script_is_named_and_a_script_is_never_overwritten(script, tmp_path):
    absent = tmp_path / "absent.py"
    assert run(absent, tmp_path / "out.fusion") == (2, f"{absent}: No such file or directory\n")
    before = script.read_text()
    assert run(script, script)[0] == 2
    assert script.read_text() == before


def test_a_users_file_is_refused_before_the_script_runs(script, tmp_path):
    out = tmp_path / "notes.txt"
    out.write_text("mine")
    status, told = run(script, out)
    assert status == 2 and "another --out" in told and "it ran" not in told
    assert out.read_text() == "mine"
    status, told = run(script, tmp_path)
    assert status == 2 and "is a folder" in told and "it ran" not in told


def test_a_file_in_a_siblings_place_is_kept_and_nothing_is_written(script, tmp_path):
    (tmp_path / "out-2.fusion").write_text("mine")
    status, told = run(script, tmp_path / "out.fusion")
    assert status == 2 and "out-2.fusion already exists" in told
    assert {path.name for path in tmp_path.iterdir()} == {"script.py", "out-2.fusion"}
    assert (tmp_path / "out-2.fusion").read_text() == "mine"


def test_importing_again_is_fine_unless_the_case_was_edited(script, tmp_path):
    out = tmp_path / "out.fusion"
    out.touch()
    assert run(script, out)[0] == 0
    torch.manual_seed(1)
    assert run(script, out)[0] == 0
    edited = out.read_text() + "# My note.\n"
    out.write_text(edited)
    assert run(script, out)[0] == 2
    assert out.read_text() == edited
