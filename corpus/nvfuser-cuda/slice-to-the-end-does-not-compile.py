import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[-1], contiguity=[False], dtype=DataType.Float)
    T1 = fd.ops.index_select(
        dense := fd.ops.slice(T0, start_indices=[1], end_indices=[9223372036854775807]),
        fd.ops.iota(
            fd.ops.div(
                fd.ops.add(dense.size(0), fd.define_scalar(1, dtype=DataType.Int)),
                fd.define_scalar(2, dtype=DataType.Int),
            ),
            fd.define_scalar(0, dtype=DataType.Int),
            fd.define_scalar(2, dtype=DataType.Int),
        ),
        dim=0,
    )
    fd.add_output(T1)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1.0, 2.0], dtype=torch.float32, device=device),
]
outputs = call(*inputs)
torch.cuda.synchronize()
