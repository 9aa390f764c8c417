import math

import pytest
import torch
from torch.testing import assert_close

from fissure import DataType, FusionDefinition, Options, UserError


def define(build, **arguments):
    with FusionDefinition(**arguments) as fd:
        for result in build(fd, fd.ops):
            fd.add_output(result)
    return fd


def test_the_numbers_are_philoxs(run):
    # The first of Random123's known answers for Philox4x32-10.
    words = torch.tensor([0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8])
    drawn = run(lambda o: o.uniform(0, 1, [4], rng_seed=0, rng_offset=0))
    assert_close(drawn, (words >> 8) / 2**24, rtol=0, atol=0)


def test_draws_follow_manual_seed_and_differ_between_ops_and_calls(device):
    def build(fd, o):
        first = o.uniform(0, 1, [64])
        x = fd.define_tensor([-1])  # After the seed, which the caller does not pass.
        return first, o.rand_like(x), x + 1

    fd, x = define(build), torch.zeros(64, device=device)
    torch.manual_seed(1)
    first, second = fd.validate([x]), fd.execute([x])
    assert len({float(y[0]) for y in (*first[:2], *second[:2])}) == 4
    torch.manual_seed(1)
    assert_close(fd.execute([x]), first, rtol=0, atol=0)
    with pytest.raises(UserError, match="has 1 inputs"):
        fd.execute([x, x])


def test_a_draw_does_not_depend_on_the_schedule(device):
    def build(fd, o):
        drawn = o.uniform(0, 1, [6, 35], rng_seed=fd.define_scalar(DataType.Int), rng_offset=7)
        return drawn, o.max(drawn, [0]), o.set(o.permute(drawn, [1, 0]))

    drawn, highest, turned = define(build).execute([-5], device=device)
    assert torch.equal(highest, drawn.amax(0)) and torch.equal(turned, drawn.T)
    other = define(build, options=Options(disabled=["cse", "merge"])).execute([-5], device="cpu")
    assert torch.equal(other[0], drawn.cpu())


@pytest.mark.parametrize("dtype", [DataType.BFloat16, DataType.Float, DataType.Double])
def test_the_distributions(device, dtype):
    n = 20_000
    fd = define(lambda _, o: (o.uniform(2, 4, [n], dtype), o.normal(3, 2, [n], dtype)))
    uniform, normal = (x.double() for x in fd.execute([], device=device))
    assert uniform.min() >= 2 and uniform.max() < 4 and abs(uniform.mean() - 3) < 0.03
    quantiles = torch.special.ndtr((normal.sort().values - 3) / 2).cpu()
    assert (quantiles - torch.linspace(0, 1, n)).abs().max() < 2.5 / math.sqrt(n)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_each_replay_of_a_cuda_graph_draws_anew():
    fd = define(lambda _, o: [o.uniform(0, 1, [64])])
    fd.execute([], device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        (drawn,) = fd.execute([], device="cuda")
    seen = []
    for seed in (1, None, 1):
        if seed:
            torch.manual_seed(seed)
        graph.replay()
        seen.append(drawn.clone())
    assert torch.equal(seen[0], seen[2]) and not torch.equal(seen[0], seen[1])
