import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    S0 = fd.define_scalar(None, dtype=DataType.Int)
    T1 = fd.define_tensor(
        shape=[1, 1], contiguity=[None, None], dtype=DataType.Float, stride_order=[0, 1]
    )
    T2 = fd.define_tensor(shape=[], contiguity=[], dtype=DataType.Float)
    T3 = fd.ops.reshape(T2, new_shape=[S0, 1])
    fd.add_output(T3, alias_input=T1)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    1,
    torch.tensor([1.0], dtype=torch.float32, device=device).as_strided((1, 1), (1, 1)),
    torch.tensor([7.0], dtype=torch.float32, device=device).as_strided((), ()),
]
outputs = call(*inputs)
torch.cuda.synchronize()
