"""What `execute` does with wrapped tensors, gradients, bad indices, threads and CUDA graphs."""

import gc
import subprocess
import sys
import threading
import time

import pytest
import torch
from conftest import NO_GPU
from torch.autograd import forward_ad
from torch.testing import assert_close

from fissure import DataType, FusionDefinition, IndexOutOfRange, NotSupported, UserError


def doubling(in_place=False):
    with FusionDefinition() as fd:
        x = fd.define_tensor([-1])
        fd.add_output(x * 2, x if in_place else None)
    return fd


def lookup():
    with FusionDefinition() as fd:
        x, index = fd.define_tensor([-1]), fd.define_tensor([-1], dtype=DataType.Int)
        fd.add_output(fd.ops.index_select(x, index, 0))
    return fd


class Wrapper(torch.Tensor):
    """As DTensor, FakeTensor and MaskedTensor are: a subclass with no memory of its own."""

    @staticmethod
    def __new__(cls, inner):
        return torch.Tensor._make_wrapper_subclass(cls, inner.shape, device=inner.device)

    @classmethod
    def __torch_dispatch__(cls, *_args, **_kwargs):
        raise NotImplementedError


def with_tangent(call, x):
    with forward_ad.dual_level():
        call(forward_ad.make_dual(x, x.clone()))


WRAPPINGS = {
    "subclass": lambda call, x: call(Wrapper(x)),
    "masked": lambda call, x: call(torch.masked.masked_tensor(x, x > 0)),
    "functionalized": lambda call, x: torch.func.functionalize(call)(x),
    "batched": lambda call, x: torch.vmap(call)(x[None]),
    "differentiated": lambda call, x: torch.func.grad(call)(x),
    "negated": lambda call, x: call(torch.complex(x, x).conj().imag),
    "meta": lambda call, x: call(x.to("meta")),
    "dual": with_tangent,
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("method", ["execute", "validate", "explain"])
@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_a_tensor_that_is_not_its_memory_is_not_supported(wrapping, method, device):
    with pytest.raises(NotSupported, match="argument 0"):
        WRAPPINGS[wrapping](
            lambda x: getattr(doubling(), method)([x]), torch.ones(4, device=device)
        )


def test_a_backward_pass_that_reaches_a_result_raises(device):
    w = torch.ones(4, device=device, requires_grad=True)
    (y,) = doubling().execute([w])
    h = w + 0
    view = (w + 0)[1:]
    plain = torch.ones(4, device=device)
    doubling(in_place=True).execute([h])
    doubling(in_place=True).execute([view])
    with FusionDefinition() as fd:
        source, target = fd.define_tensor([-1]), fd.define_tensor([-1])
        fd.add_output(-source, target)
        fd.add_output(fd.ops.slice(source, [0], [2]))
    (part,) = fd.execute([w, plain])
    for result in (y, h, view, plain, part):
        with pytest.raises(RuntimeError, match="has no gradient"):
            (result.sum() + w.sum()).backward()


def test_what_depends_on_no_gradient_needs_none(device):
    w = torch.ones(4, device=device, requires_grad=True)
    with FusionDefinition() as fd:
        a, b = fd.define_tensor([-1]), fd.define_tensor([-1])
        fd.add_output(-b)
        fd.add_output(fd.ops.where(a > 0, b, 0.0))
    assert not any(y.requires_grad for y in fd.execute([w, w.detach()]))
    with torch.no_grad():
        assert not doubling().execute([w])[0].requires_grad
        doubling(in_place=True).execute([w])
    assert w.tolist() == [2] * 4


def test_an_update_that_torch_would_refuse_is_refused(device):
    leaf = torch.ones(4, device=device, requires_grad=True)
    with torch.inference_mode():
        frozen = torch.ones(4, device=device)
    for target in (leaf, leaf[1:], (leaf + 0).chunk(2)[0], frozen):
        with pytest.raises(UserError, match="can't be updated"):
            doubling(in_place=True).execute([target])
        assert (target == 1).all()


def test_autocast_changes_no_result(device):
    x = torch.randn(8, 8, device=device)
    with FusionDefinition() as fd:
        t = fd.from_pytorch(x)
        fd.add_output(fd.ops.matmul(t, t))
    with torch.autocast(device, torch.bfloat16):
        (y,) = fd.validate([x])
    assert_close(y, x @ x)


def test_validate_and_the_simulator_raise_an_index_out_of_range_at_once(device):
    x, bad = torch.ones(3, device=device), torch.tensor([3], device=device)
    fd = lookup()
    with pytest.raises(IndexOutOfRange):
        fd.validate([x, bad])
    with pytest.raises(IndexOutOfRange):
        fd.validate([x, bad], [x[:1]])
    with pytest.raises(IndexOutOfRange):
        fd.execute([x.cpu(), bad.cpu()])
    fd.validate([x, bad - 1])
    fd.check_indices(device)


@NO_GPU
def test_on_a_gpu_an_index_out_of_range_gives_nan_and_fails_no_later_call():
    x, bad = torch.ones(3, device="cuda"), torch.tensor([3], device="cuda")
    fd = lookup()
    assert fd.execute([x, bad])[0].isnan().all()
    assert fd.execute([x, bad - 1])[0].item() == 1
    fd.validate([x, bad - 1])
    with pytest.raises(IndexOutOfRange, match="earlier call"):
        fd.check_indices()
    fd.check_indices()


@NO_GPU
def test_an_index_out_of_range_that_nothing_raised_fails_the_process():
    script = """
import torch, fissure
inputs = [torch.ones(3).cuda(), torch.tensor([3]).cuda()]
with fissure.FusionDefinition() as fd:
    fd.add_output(fd.ops.index_select(*map(fd.from_pytorch, inputs), 0))
fd.execute(inputs)
del fd
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 1
    assert "index out of range" in result.stderr


def test_threads_that_make_the_first_call_all_see_the_whole_definition():
    class Slow(FusionDefinition):
        def definition(self):
            x = self.define_tensor([-1])
            self.add_output(-x)
            time.sleep(0.05)
            self.add_output(x + 1)

    fd, counts = Slow(), []
    threads = [
        threading.Thread(target=lambda: counts.append(len(fd.execute([torch.ones(2)]))))
        for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert counts == [2] * 4


def test_looking_for_a_value_in_a_list_adds_no_op():
    with FusionDefinition(strict=False) as fd:
        a, b, c = fd.define_tensor([2]), fd.define_tensor([3]), fd.define_tensor([-1])
        assert [a, b, c].index(c) == 2
        assert b not in [a, c]
        with pytest.raises(UserError, match="differ"):
            fd.ops.where(a == b, a, a)
        fd.add_output(fd.ops.where(a != 1, a, 5.0))
    assert fd.execute([torch.tensor([1.0, 2.0]), torch.ones(3), torch.ones(7)])[0].tolist() == [
        5,
        2,
    ]
    assert "ops.eq" not in repr(fd)


@NO_GPU
def test_a_first_call_can_be_captured_and_the_graph_outlives_its_fusion():
    x, index = torch.arange(8.0, device="cuda"), torch.tensor([5, 1], device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        (y,) = lookup().execute([x, index])
    gc.collect()
    x += 1
    graph.replay()
    assert y.tolist() == [6, 2]
