"""Options, reports, errors and CUDA graphs."""

import copy
import re
import subprocess
import sys
import tempfile

import pytest
import torch
from torch import nn

import fissure

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_it_needs_no_import_and_gives_one_notice_of_the_simulator():
    script = """
import torch
print(torch.compile(lambda x: x * 2, backend="fissure")(torch.ones(1)).item())
print(torch.compile(lambda x: x + 2, backend="fissure")(torch.ones(1)).item())
"""
    command = [sys.executable, "-W", "always::UserWarning", "-c", script]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["2.0", "3.0"]
    assert done.stderr.count("UserWarning: Fissure runs fusions of CPU tensors") == 1


def test_the_report_says_what_was_fused_and_why_not(twins):
    (report,) = twins(lambda x: (x.sin() @ x.sin().T).sin()).check(torch.randn(3, 3)).reports
    assert str(report).splitlines() == [
        "inference graph: 2 of 3 ops are fused",
        "  fusion 0 (2 times): sin",
        "  aten.mm is not fused: Fissure has no lowering for aten.mm",
    ]
    assert report.code.count("self.fusion_0(") == 2
    assert "op:sin" in report.fusions[0].case.features
    fissure.check(report.fusions[0].case)


def test_a_failed_fusion_is_an_error_that_names_its_case(device, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    fault = "transpose-rejects-resize"
    options = {"compiler": fissure.Options(plant=fault)}
    function = torch.compile(lambda x: x.T[1:].contiguous(), backend="fissure", options=options)
    with pytest.raises(fissure.InternalError, match="neither a split nor a merge") as raised:
        function(torch.randn(64, 65, device=device))
    case = fissure.Case.load(re.search(r"saved as (\S+),", str(raised.value))[1])
    fissure.check(case)
    with pytest.raises(AssertionError, match="neither a split nor a merge"):
        fissure.check(case, plant=fault)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"mode": "max-autotune"}, "mode must be 'default' or 'reduce-overhead'"),
        ({"options": {"verbose": True}}, "there is no option 'verbose'"),
        ({"options": {"explain": True}}, "explain must be a function"),
    ],
)
def test_bad_settings_are_refused(keywords, message):
    with pytest.raises(RuntimeError, match=message):
        torch.compile(lambda x: x + 1, backend="fissure", **keywords)(torch.ones(2))


def test_cpu_tensors_run_without_a_cuda_graph():
    reports = []
    options = {"cuda_graphs": True, "explain": reports.append}
    x = torch.ones(2, requires_grad=True)
    torch.compile(lambda x: (x * x).sum(), backend="fissure", options=options)(x).backward()
    assert x.grad.tolist() == [2, 2]
    assert "no CUDA graph: not all of its tensors are on one GPU" in str(reports[0])


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (torch.linalg.eigvalsh, "aten._linalg_eigh waits for the GPU"),
        (torch.histc, "aten.histc waits for the GPU"),
        (lambda x: x.nonzero() * x, "aten.nonzero waits for the GPU"),
        (lambda x: x[x > 0] * x[0], "aten.index waits for the GPU"),
        (lambda x: x.as_strided([2], [1], 0) + 1, "aten.as_strided reads the storage of an input"),
        (lambda x: (x[1:], x + 1), "a result is a view of an input"),
        (lambda x: torch.complex(x, x).conj(), "an input or a result is a conjugate view"),
        (lambda x: x[x[0].long()] + 1, None),
        (lambda x: x.repeat_interleave(x.sum(0).long(), 0, output_size=2) + 1, None),
    ],
)
def test_the_report_names_the_op_that_rules_out_a_cuda_graph(function, reason):
    reports = []
    options = {"cuda_graphs": True, "explain": reports.append}
    compiled = torch.compile(
        lambda x: function(x), backend="fissure", options=options, fullgraph=True
    )
    x = torch.eye(3, device="cuda" if torch.cuda.is_available() else "cpu")[1:, 1:]
    for _ in range(3):
        torch.testing.assert_close(compiled(x), function(x))
    if not reason and not x.is_cuda:
        reason = "not all of its tensors are on one GPU"
    assert reports[0].uncaptured == reason


def _models():
    model = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8), nn.GELU(), nn.Linear(8, 8)).cuda()
    return model, copy.deepcopy(model)


@torch.library.custom_op("fissure_test::sleep", mutates_args=())
def _sleep(x: torch.Tensor) -> torch.Tensor:
    torch.cuda._sleep(1_200_000_000)
    return x.clone()


_sleep.register_fake(torch.empty_like)


def _step(model, x):
    model(x).square().mean().backward()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter -= 0.1 * parameter.grad
    model.zero_grad()


@needs_gpu
@pytest.mark.parametrize(
    ("dynamic", "batches"), [(None, [16] * 5), (True, [16, 16, 16, 24, 24, 24, 16, 24])]
)
def test_reduce_overhead_replays_cuda_graphs(dynamic, batches):
    model, twin = _models()
    compiled = torch.compile(model, backend="fissure", mode="reduce-overhead", dynamic=dynamic)
    for rows in batches:
        x = torch.randn(rows, 8, device="cuda")
        _step(twin, x)
        with torch.profiler.profile() as profile:
            _step(compiled, x)
    assert sum(event.name == "cudaGraphLaunch" for event in profile.events()) == 2
    torch.testing.assert_close(model.state_dict(), twin.state_dict(), rtol=1e-4, atol=1e-4)


@needs_gpu
def test_cuda_graphs_follow_an_integer_that_changes():
    add = torch.compile(lambda x, n: x + n, backend="fissure", mode="reduce-overhead")
    x = torch.zeros(2, device="cuda")
    for n in (2, 3, 3, 3, 4, 5, 3):
        assert add(x, n).tolist() == [n, n]


@needs_gpu
def test_cuda_graphs_keep_a_write_to_a_misaligned_input():
    increment = torch.compile(lambda x: x.add_(1) * 2, backend="fissure", mode="reduce-overhead")
    for start in (0, 0, 0, 1, 1):
        x = torch.zeros(9, device="cuda")[start : start + 8]
        increment(x)
        assert x.tolist() == [1] * 8


@needs_gpu
def test_cuda_graphs_leave_out_what_reads_around_an_input():
    whole = torch.compile(
        lambda x: x.as_strided([2], [1], 0) + 1, backend="fissure", mode="reduce-overhead"
    )
    for _ in range(3):
        assert whole(torch.arange(8.0, device="cuda")[4:]).tolist() == [1, 2]


@needs_gpu
def test_the_first_replay_draws_anew_however_late_the_capture_resets_the_offset(monkeypatch):
    begin = torch.cuda.CUDAGraph.capture_begin

    def begin_late(*arguments, **keywords):
        torch.cuda._sleep(400_000_000)
        begin(*arguments, **keywords)

    def draw_late(x):
        return nn.functional.dropout(torch.ops.fissure_test.sleep(x) + 1)

    compiled = torch.compile(draw_late, backend="fissure", mode="reduce-overhead")
    x = torch.zeros(64, device="cuda")
    monkeypatch.setattr(torch.cuda.CUDAGraph, "capture_begin", begin_late)
    torch.manual_seed(0)
    assert len({tuple(compiled(x).tolist()) for _ in range(3)}) == 3


@needs_gpu
def test_a_whole_step_can_be_captured():
    model, twin = _models()
    compiled = torch.compile(model, backend="fissure")
    x = torch.randn(16, 8, device="cuda")
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        _step(compiled, x)
    with torch.cuda.graph(graph, stream=stream):
        _step(compiled, x)
    _step(twin, x)
    for _ in range(3):
        x.normal_()
        graph.replay()
        _step(twin, x)
    torch.testing.assert_close(model.state_dict(), twin.state_dict(), rtol=1e-4, atol=1e-4)


@needs_gpu
@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_the_next_call_on_a_gpu_reports_an_index_out_of_range(mode):
    lookup = torch.compile(lambda x, i: x[i] + 1, backend="fissure", mode=mode)
    x = torch.ones(4, device="cuda")
    for index in (0, 1, 2, 9):
        lookup(x, torch.tensor([index], device="cuda"))
    torch.cuda.synchronize()
    with pytest.raises(IndexError, match="an earlier call"):
        lookup(x, torch.tensor([0], device="cuda"))


@needs_gpu
def test_cpu_scalars_are_read_on_the_host():
    reports = []
    options = {"explain": reports.append}
    scaled = torch.compile(lambda x, s: x * (s + 1), backend="fissure", options=options)
    for scale in (2.0, 3.0):
        assert scaled(torch.ones(2, device="cuda"), torch.tensor(scale)).tolist() == [scale + 1] * 2
    assert "it runs on cpu" in str(reports[0])
