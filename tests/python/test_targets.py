"""What a target is handed, and how Inductor's takes several cases at once."""

import copy

import pytest
import torch

from fissure.targets import Program, _batch, _kernel_pool
from fissure.targets._worker import _Worker
from fissure.targets.inductor import Inductor


def test_dynamo_traces_a_program_as_it_does_the_repro_script():
    source = "def fusion(T0, T1):\n    T2 = -T1\n    return [T2 + T0]\n"
    program = Program(text="", torch_source=source, nvfuser_source="", style={}, device="cpu")
    inputs = []

    def backend(graph, _):
        inputs.extend(node.name for node in graph.graph.find_nodes(op="placeholder"))
        return graph

    torch.compile(program.torch_function(), backend=backend)(torch.ones(2), torch.ones(2))
    assert inputs == ["l_t1_", "l_t0_"]


class Tensors:
    """Stands in for a call's memory."""

    def __init__(self, inputs):
        self.inputs = copy.deepcopy(inputs)

    def results(self, outputs):
        return [*outputs, *self.inputs]

    @staticmethod
    def finish(calls, outputs):
        return [call.results(own) for call, own in zip(calls, outputs, strict=True)]


def member(body, *calls, backend="inductor"):
    source = f"def fusion(x, *rest):\n    {body}\n"
    style = {"backend": backend, "shapes": "static"}
    program = Program(text="", torch_source=source, nvfuser_source="", style=style, device="cpu")
    return _batch.Member(program, [lambda inputs=inputs: Tensors(inputs) for inputs in calls])


def assert_as_in_eager(case):
    memories = [make() for make in case.calls]
    expected = [m.results(case.program.torch_function()(*m.inputs)) for m in memories]
    torch.testing.assert_close(case.results, expected)


@pytest.fixture
def builds(monkeypatch):
    """How many kernels each run of the host compiler gets. One with a tanh does not compile."""
    counts, joined = [], _kernel_pool._joined

    def spoilt(sources):
        counts.append(len(sources))
        return joined([source.replace("tanh", "no_such_function") for source in sources])

    monkeypatch.setattr(_kernel_pool, "_joined", spoilt)
    with torch._inductor.config.patch(fx_graph_cache=False, compile_threads=1):
        yield counts
    torch.compiler.reset()


@torch.library.custom_op("fissure_test::double_", mutates_args=["x"])
def double_(x: torch.Tensor) -> None:
    x.mul_(2)


def test_the_kernels_of_a_batch_share_their_builds(builds):
    x, longer = torch.arange(1.0, 5.0), torch.arange(1.0, 7.0)
    cases = [
        member("return [x + 1]", [x], [-x], [longer]),
        member("return [x.sum() * rest[0]]", [x, x], [longer, longer]),
        # The update comes before the kernel, and must not be made twice.
        member("torch.ops.fissure_test.double_(x); return [x - 3]", [x]),
    ]
    assert _batch.run(Inductor(), cases) == []
    for case in cases:
        assert_as_in_eager(case)
    assert builds == [3, 2]


def test_a_case_that_fails_leaves_the_batch_and_the_others_finish(builds):
    x = torch.arange(1.0, 5.0)
    fine = [member("return [x * 2]", [x]), member("return [x * 3]", [x])]
    failing = [member("return [x.tanh()]", [x]), member("return [x.view(3)]", [x])]
    assert _batch.run(Inductor(), [fine[0], *failing, fine[1]]) == []
    for case in fine:
        assert_as_in_eager(case)
    assert [case.results for case in failing] == [[], []]
    assert builds == [3, 1, 2]
    torch.testing.assert_close(Inductor().compile(failing[0].program)(x), [x.tanh()])


def test_cases_without_cpp_kernels_are_traced_into_one_graph():
    x = torch.arange(1.0, 5.0)
    cases = [member(f"return [x.add_({i}) * 2]", backend="aot_eager") for i in range(3)]
    call = Inductor().compile_batch([case.program for case in cases])
    outputs = call({i: [x.clone()] for i in range(3)})
    torch.testing.assert_close(outputs, {i: [(x + i) * 2] for i in range(3)})
    with torch.compiler.set_stance("fail_on_recompile"):
        torch.testing.assert_close(call({1: [-x]}), {1: [(1 - x) * 2]})


def test_a_batch_in_which_no_case_failed_still_reports_a_faulted_device(monkeypatch):
    worker = _Worker("aot", "cpu")
    assert worker.batch({"cases": []}, [])[0]["sound"]
    monkeypatch.setattr(worker._memory, "device_state", lambda device: "faulted")
    assert not worker.batch({"cases": []}, [])[0]["sound"]
