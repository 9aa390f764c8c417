"""A compiler that runs other source than it was given, or spoils what that gives."""

import re

import torch

from fissure.targets import Contract, Target
from fissure.targets.inductor import Inductor


class Mistaken(Target):
    """The style `old` is replaced by `new` in the source."""

    contract = Inductor.contract

    def compile(self, program):
        source = program.torch_source
        if "old" in program.style:
            assert program.style["old"] in source
            source = source.replace(program.style["old"], program.style["new"])
        return program.run(source, torch=torch).f


class Strict(Mistaken):
    contract = Contract()


class _Doubled(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, gradient):
        return 2 * gradient


class WrongGradient(Target):
    """The gradient of a gelu is doubled, if a linear layer has fed it."""

    def compile(self, program):
        source = program.torch_source
        for result in re.findall(r"(\w+) = F.linear\(", source):
            source = source.replace(f"F.gelu({result})", f"F.gelu(doubled({result}))")
        return program.run(source, torch=torch, doubled=_Doubled.apply).f
