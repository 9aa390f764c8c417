"""What a target is handed."""

import torch

from fissure.targets import Program


def test_dynamo_traces_a_program_as_it_does_the_repro_script():
    source = "def fusion(T0, T1):\n    T2 = -T1\n    return [T2 + T0]\n"
    program = Program(text="", torch_source=source, nvfuser_source="", style={}, device="cpu")
    inputs = []

    def backend(graph, _):
        inputs.extend(node.name for node in graph.graph.find_nodes(op="placeholder"))
        return graph

    torch.compile(program.torch_function(), backend=backend)(torch.ones(2), torch.ones(2))
    assert inputs == ["l_t1_", "l_t0_"]
