"""Attention, grouped and scaled matmuls, and accumulating scatters."""

import itertools

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from fissure import DataType, FusionDefinition


def attention_inputs():
    return [torch.randn(2, 3, length, 8) for length in (5, 7, 7)]


@pytest.mark.parametrize(("causal", "scale"), [(False, None), (True, 0.5)])
def test_attention_and_its_gradients_match_eager(run, causal, scale):
    def build(o, grad, q, k, v, is_causal):
        out, logsumexp, *stream = o.sdpfa_fwd(q, k, v, is_causal=is_causal, scale=scale)
        return out, *o.sdpfa_bwd(grad, q, k, v, out, logsumexp, None, is_causal, *stream, scale)

    inputs, grad = attention_inputs(), torch.randn(2, 3, 5, 8)
    results = run(build, grad, *inputs, causal)
    leaves = [x.requires_grad_() for x in inputs]
    out = F.scaled_dot_product_attention(*leaves, is_causal=causal, scale=scale)
    assert_close(results, (out, *torch.autograd.grad(out, leaves, grad)))


def test_attention_takes_a_bias_and_a_mask_that_may_hide_a_whole_row(run):
    inputs, bias, mask = attention_inputs(), torch.randn(2, 3, 5, 7), torch.rand(5, 7) > 0.3
    mask[1] = False
    out = run(lambda o, *xs: o.sdpfa_fwd(*xs)[0], *inputs, bias, mask)
    assert_close(out, F.scaled_dot_product_attention(*inputs, bias.where(mask, -torch.inf)))


def test_the_backward_pass_drops_what_the_forward_pass_did(device):
    q, k, grad = torch.randn(3, 1, 2, 6, 6, device=device)
    identity = torch.eye(6, device=device).repeat(1, 2, 1, 1)
    with FusionDefinition() as fd:
        g, *qkv = map(fd.from_pytorch, (grad, q, k, identity))
        out, logsumexp, *stream = fd.ops.sdpfa_fwd(*qkv, 0.25, False, 1.0)
        for y in (out, *fd.ops.sdpfa_bwd(g, *qkv, out, logsumexp, 0.25, False, *stream, 1.0)):
            fd.add_output(y)
    results = fd.execute([grad, q, k, identity])
    kept = results[0] != 0
    assert 0.5 < kept.float().mean() < 0.95
    leaves = [x.clone().requires_grad_() for x in (q, k, identity)]
    out = ((leaves[0] @ leaves[1].mT).softmax(-1) * kept / 0.75) @ leaves[2]
    assert_close(results, (out, *torch.autograd.grad(out, leaves, grad)))


def test_groups_split_rows_columns_or_the_sum(run):
    ends = torch.tensor([2, 2, 6], dtype=torch.int32)
    groups = [slice(*pair) for pair in itertools.pairwise([0, *ends.tolist()])]
    a, b, batch = torch.randn(6, 6), torch.randn(6, 6), torch.randn(3, 6, 6)

    def build(o, a, b, batch, ends):
        return tuple(o.grouped_mm(*pair, ends) for pair in ((a, batch), (batch, b), (a, b)))

    wanted = (
        torch.cat([a[s] @ batch[g] for g, s in enumerate(groups)]),
        torch.cat([batch[g] @ b[:, s] for g, s in enumerate(groups)], 1),
        torch.stack([a[:, s] @ b[s] for s in groups]),
    )
    assert_close(run(build, a, b, batch, ends), wanted)


def test_scaled_products_of_8_bit_floats(run):
    a, b = torch.randn(4, 6).to(torch.float8_e4m3fn), torch.randn(6, 5).to(torch.float8_e5m2)
    rows, columns, bias = torch.rand(4, 1), torch.rand(1, 5), torch.randn(5)

    def build(o, a, b, rows, columns, bias, ends):
        plain, *_ = o.scaled_mm(a, b, rows, columns, bias=bias, dtype=DataType.Float)
        grouped, *_ = o.grouped_mm(a, b, ends, rows, columns, dtype=DataType.Float)
        return plain, o.sum(grouped, [0])

    product = (a.float() * rows) @ (b.float() * columns)
    results = run(build, a, b, rows, columns, bias, torch.tensor([2, 6]))
    assert_close(results, (product + bias, product))


@pytest.mark.parametrize("dtype", [torch.float32, torch.half, torch.int64, torch.uint8, torch.bool])
def test_scatters_accumulate_at_repeated_indices(run, dtype):
    x, source = torch.randint(0, 9, (3, 5)).to(dtype), torch.randint(0, 99, (20, 5)).to(dtype)
    index = torch.randint(0, 3, (20, 5))

    def build(o, *xs):
        return o.scatter_add(*xs, 0), o.scatter_max(*xs, 0), o.scatter_min(*xs, 0)

    wanted = [x.scatter_reduce(0, index, source, how) for how in ("sum", "amax", "amin")]
    assert_close(run(build, x, index, source), wanted)


def test_index_put_accumulate_matches_eager(run):
    table, rows = torch.zeros(4, 3), torch.tensor([1, -1, 1, 3], dtype=torch.int32)
    values = torch.arange(12.0).view(4, 3)
    result = run(lambda o, *xs: o.index_put_accumulate(*xs), table, rows, values)
    assert_close(result, table.index_put([rows], values, accumulate=True))


def test_deterministic_algorithms_use_no_atomics(device):
    inputs = [torch.zeros(3), torch.randint(0, 3, (20_000,)), torch.randn(20_000)]
    inputs = [x.to(device) for x in inputs]
    with FusionDefinition() as fd:
        fd.add_output(fd.ops.scatter_add(*map(fd.from_pytorch, inputs), 0))
    assert "atomic" in "".join(fd.explain(inputs).kernels)
    torch.use_deterministic_algorithms(True)
    try:
        assert "atomic_add" not in "".join(fd.explain(inputs).kernels)
        first = fd.validate(inputs)
        assert_close(fd.execute(inputs), first, rtol=0, atol=0)
    finally:
        torch.use_deterministic_algorithms(False)
