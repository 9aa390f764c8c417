import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[2, 2], contiguity=[False, False], dtype=DataType.Float)
    T1 = fd.ops.remainder(fd.define_scalar(1.0, dtype=DataType.Float), T0)
    T2 = fd.ops.segment_set(T1)
    T3 = fd.ops.index_select(
        fd.ops.slice(T2, start_indices=[0, 0], end_indices=[1, 2]),
        fd.ops.iota(
            fd.define_scalar(1, dtype=DataType.Int),
            fd.define_scalar(0, dtype=DataType.Int),
            fd.define_scalar(2, dtype=DataType.Int),
        ),
        dim=0,
    )
    fd.add_output(T2, alias_input=T0)
    fd.add_output(T3)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([-61.0, 30.0, -53.0, 50.0], dtype=torch.float32, device=device).as_strided(
        (2, 2), (1, 2)
    ),
]
outputs = call(*inputs)
torch.cuda.synchronize()
