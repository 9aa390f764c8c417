import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[1, 1], contiguity=[None, None], dtype=DataType.Float)
    T1 = fd.ops.index_select(
        T0,
        fd.ops.iota(
            T0.size(0),
            fd.ops.sub(T0.size(0), fd.define_scalar(1, dtype=DataType.Int)),
            fd.define_scalar(-1, dtype=DataType.Int),
        ),
        dim=0,
    )
    fd.add_output(T1, alias_input=T0)
    fd.add_output(T1)
    fd.add_output(T1)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1.0], dtype=torch.float32, device=device).as_strided((1, 1), (1, 1)),
]
outputs = call(*inputs)
torch.cuda.synchronize()
