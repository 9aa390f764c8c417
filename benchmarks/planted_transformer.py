"""A two-layer transformer, and an Inductor whose gradient of the first layer's activation is wrong.

time PYTHONPATH=benchmarks fissure reduce benchmarks/planted_transformer.py \
    --target planted_transformer:Planted --jobs 2 --time 10m
"""

import torch
import torch._inductor.decomposition
import torch.nn.functional as F

from fissure.targets.inductor import Inductor


class Planted(Inductor):
    @classmethod
    def warm_up(cls, device: str) -> None:
        def without_its_second_term(gradient: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
            return gradient * x.sigmoid()

        table = torch._inductor.decomposition.decompositions
        table[torch.ops.aten.silu_backward.default] = without_its_second_term
        super().warm_up(device)


if __name__ == "__main__":
    layers = [
        torch.nn.TransformerEncoderLayer(64, 4, 128, 0.0, activation, batch_first=True)
        for activation in (F.silu, F.gelu)
    ]
    model = torch.nn.Sequential(torch.nn.Embedding(100, 64), *layers, torch.nn.Linear(64, 100))
    tokens = torch.randint(100, (2, 16))
    F.cross_entropy(torch.compile(model)(tokens).flatten(0, 1), tokens.flatten()).backward()
