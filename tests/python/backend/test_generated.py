"""Drawn programs give eager's results."""

import random

import pytest
import torch

# Each takes square matrices and gives one. They mix what is fused, inlined, and left to ATen.
STATEMENTS = [
    "{a} + {b}",
    "{a}.sin() * 2",
    "{a} - {b}.sum(0)",
    "{a} * {b}.softmax(1)",
    "{a} + torch.var_mean({b}, 1)[1]",
    "{a}.T",
    "{a}.clone()",
    "{a}.round().float().double()",
    "{a}[:1].expand_as({b}) + 1",
    "torch.cat([{a}, {b}]).chunk(2)[1]",
    "torch.ones_like({a})",
    "{a} @ {b}.cos()",
    "{a}.sort(0).values",
    "torch.diag({a}.diagonal())",
]
WRITES = ["{a}.add_({b}.cos())", "{a}[1:3].copy_({b}[:2] * 1)", "{a}.copy_({b} * 1)"]


def draw_program(draw, writes):
    names = ["x", "y", "z"]
    lines = ["def program(x, y, z):"]
    for number in range(draw.randint(6, 14)):
        operands = {"a": draw.choice(names), "b": draw.choice(names)}
        if writes and draw.random() < 0.2:
            lines.append(draw.choice(WRITES).format(**operands))
        else:
            names.append(f"t{number}")
            lines.append(f"{names[-1]} = {draw.choice(STATEMENTS).format(**operands)}")
    lines.append(f"return {', '.join(draw.sample(names[3:], 2))}, {names[-1]} + x")
    return "\n    ".join(lines)


@pytest.mark.parametrize("seed", range(12))
def test_drawn_programs(twins, seed):
    draw = random.Random(seed)
    training = seed % 3 == 0
    source = draw_program(draw, writes=not training)
    print(source)
    scope = {"torch": torch}
    exec(source, scope)
    pair = twins(scope["program"], dynamic=seed % 4 == 1)
    pair.check(*(torch.randn(4, 4, dtype=torch.float64, requires_grad=training) for _ in "xyz"))
