"""Inputs and their layouts, outputs and aliases, calls, printing and caching."""

import subprocess
import sys
import threading
import time

import pytest
import torch
from torch.testing import assert_close

import fissure
from fissure import DataType, FusionDefinition, LRUCache, NotSupported, Options, UserError


def negation(*args, **kwargs):
    with FusionDefinition() as fd:
        fd.add_output(fd.ops.neg(fd.define_tensor(*args, **kwargs)))
    return fd


def strided(sizes, strides, offset=0, device="cpu"):
    return torch.randn(256, device=device).as_strided(sizes, strides, offset)


@pytest.mark.parametrize(
    ("sizes", "strides", "contiguity", "order"),
    [
        ([2, 1, 3, 1, 4], [24, 4, 8, 4, 2], [True, True, None, None, False], [4, 2, 3, 1, 0]),
        ([2, 3, 4, 5], [60, 1, 15, 3], [True] * 4, [3, 0, 2, 1]),
        ([3, 4, 5], [1, 0, 3], [True, None, True], [0, 1, 2]),
        ([], [], [], []),
    ],
)
def test_tensor_descriptor(sizes, strides, contiguity, order):
    assert fissure.compute_tensor_descriptor(sizes, strides) == (contiguity, order)


def test_every_spelling_of_define_tensor_gives_the_same_input():
    spellings = [
        negation([-1, 1], [True, None]),
        negation([-1, 1], True, DataType.Float, False, [1, 0]),
        negation(symbolic_sizes=[-1, 1], contiguous=[True, True]),
        negation(symbolic_sizes=[-1, 1], contiguous=[True]),
        negation([5, 1], [1, 1]),
        negation(sizes=(0, 1), strides=(1, 1)),
    ]
    assert {repr(fd) for fd in spellings} == {repr(spellings[0])}
    assert "shape=[5, 1]" in repr(negation([5, 1], [1, 1], static_sizes=True))


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"shape": [-2]}, ValueError),
        ({"shape": [2.0]}, TypeError),
        ({"shape": [2], "contiguity": [True, True]}, RuntimeError),
        ({"shape": [1], "contiguity": [True]}, UserError),
        ({"shape": [2, 2], "stride_order": [1, 1]}, UserError),
        ({"shape": [2], "is_cpu": True}, UserError),
        ({"shape": [2], "dtype": DataType.UInt64}, NotSupported),
        ({"shape": [2] * 13}, UserError),
        ({"sizes": [2], "strides": [-1]}, UserError),
        ({"shape": [2], "strides": [1]}, TypeError),
    ],
)
def test_a_bad_declaration_is_refused(arguments, error):
    with pytest.raises(error):
        negation(**arguments)


def test_contiguity_is_in_memory_order_and_is_checked_at_the_call(device):
    fd = negation([-1, -1], [False, True], stride_order=[0, 1])
    x = strided((3, 4), (1, 7), 5, device)
    assert_close(fd.execute([x]), [-x])
    with pytest.raises(UserError):
        fd.execute([strided((3, 4), (2, 7), 0, device)])


def test_an_expanded_dimension_must_have_stride_zero(device):
    fd = negation([3, -1], [None, True])
    x = strided((3, 4), (0, 1), 0, device)
    assert_close(fd.execute([x]), [-x])
    with pytest.raises(UserError):
        fd.execute([x.contiguous()])


@pytest.mark.parametrize(
    ("inputs", "error"),
    [
        ([], UserError),
        ([torch.ones(4)], UserError),
        ([torch.ones(3, 1)], UserError),
        ([torch.ones(3).double()], UserError),
        ([1.0], UserError),
        ([1j], UserError),
        (["x"], TypeError),
        ([2**64], OverflowError),
        (torch.ones(3), TypeError),
    ],
)
def test_arguments_that_do_not_fit_are_refused(inputs, error):
    with pytest.raises(error):
        negation([3]).execute(inputs)


@pytest.mark.parametrize("other", [-1, 4])
def test_only_a_declared_one_broadcasts(other):
    def addition(**arguments):
        with FusionDefinition(**arguments) as fd:
            a, b = fd.define_tensor([-1]), fd.define_tensor([other])
            fd.add_output(fd.ops.exp(a) + b)
        return fd

    inputs = [torch.zeros(1), torch.ones(4)]
    with pytest.raises(UserError, match="dimension 0 of input 0"):
        addition().execute(inputs)
    assert addition(strict=False).execute(inputs)[0].tolist() == [2] * 4


def test_a_split_allocation_domain_is_checked_at_the_call(device):
    with FusionDefinition() as fd:
        x = fd.define_tensor([-1])
        fd.add_output(-x)
        x.split(0, 2).set_allocation_domain(x.get_loop_domain(), [True, False])
    spaced = strided((6,), (5,), 0, device)
    assert_close(fd.execute([spaced]), [-spaced])
    with pytest.raises(UserError):
        fd.execute([torch.ones(7, device=device)])


def test_an_outputs_allocation_domain_gives_its_strides():
    def define(schedule):
        with FusionDefinition() as fd:
            y = -fd.define_tensor([4, 5])
            fd.add_output(y)
            schedule(y).set_allocation_domain(y.get_loop_domain(), True)
        return fd

    assert define(lambda y: y.merge(1, 0)).execute([torch.ones(4, 5)])[0].stride() == (1, 4)
    with pytest.raises(NotSupported, match="strides can't express"):
        define(lambda y: y.split(0, 2).reorder({0: 1})).execute([torch.ones(4, 5)])


@pytest.mark.parametrize(("as_of", "strides"), [(None, (12, 1, 3)), ("2023-09-01", (1, 8, 2))])
def test_stride_order_of_an_output(device, as_of, strides):
    x = torch.randn(2, 3, 4, device=device)
    with FusionDefinition(as_of=as_of) as fd:
        fd.add_output(fd.from_pytorch(x), [2, 0, 1])
    (y,) = fd.execute([x])
    assert_close(y, x)
    assert y.stride() == strides


def test_returned_updates_and_views_share_their_input(device):
    x, z = strided((2, 2), (1, 3), 1, device), torch.randn(4, 6, device=device)
    expected = x + 1
    with FusionDefinition() as fd:
        t, u = fd.from_pytorch(x), fd.from_pytorch(z)
        y = t + 1
        fd.add_output(y)
        fd.add_output(y, t)
        fd.add_output(t)
        fd.add_output(fd.ops.reshape(u, [24]))
        fd.add_output(fd.ops.set(u))
    *shared, copy = fd.execute([x, z])
    assert_close(x, expected)
    assert [y.data_ptr() for y in shared] == [x.data_ptr(), x.data_ptr(), z.data_ptr()]
    assert copy.data_ptr() != z.data_ptr()


def test_only_inputs_are_updated_and_only_tensors_returned():
    with FusionDefinition() as fd:
        x = fd.define_tensor([2])
        with pytest.raises(UserError, match="no input"):
            fd.add_output(x, -x)
        with pytest.raises(UserError, match="scalar"):
            fd.add_output(x.size(0))


def test_a_cpu_scalar_tensor_mixes_with_others_but_computes_nothing_alone(device):
    def define(build):
        with FusionDefinition() as fd:
            scalar = fd.define_tensor([], is_cpu=True)
            fd.add_output(build(fd, scalar))
            fd.add_output(scalar)
        return fd

    two, x = torch.tensor(2.0), torch.ones(3, device=device)
    product, same = define(lambda fd, s: fd.from_pytorch(x) * s).execute([two, x])
    assert_close([product, same], [x * 2, two])
    with pytest.raises(RuntimeError, match="CPU scalar"):
        define(lambda _, s: s + s).execute([two])


def test_vectors_are_passed_nested_or_flat(device):
    with FusionDefinition() as fd:
        sizes = fd.define_vector(2)
        shape = fd.define_vector([sizes[1], 1, fd.ops.at(sizes, -2)])
        fd.add_output(fd.ops.full(shape, fd.define_constant(1.5), DataType.Float))
    assert shape.size == 3
    for inputs in ([2, 3], [(2, 3)]):
        assert_close(fd.execute(inputs, device=device), [torch.full((3, 1, 2), 1.5, device=device)])


def test_a_subclass_may_supply_the_definition():
    class Doubling(FusionDefinition):
        def definition(self):
            self.add_output(self.define_tensor([2]) * 2)

    assert Doubling().execute([torch.ones(2)])[0].tolist() == [2, 2]


def test_a_missing_empty_finished_or_foreign_definition_is_refused():
    with pytest.raises(NotImplementedError, match="does not exist"):
        FusionDefinition().execute([])
    with FusionDefinition() as fd:
        x = fd.define_tensor([2])
    with pytest.raises(NotImplementedError, match="empty"):
        fd.execute([torch.ones(2)])
    with pytest.raises(UserError, match="complete"):
        fd.ops.neg(x)
    with FusionDefinition() as other, pytest.raises(UserError, match="another"):
        other.ops.neg(x)


def test_values_can_be_looked_up_in_lists():
    with FusionDefinition() as fd:
        a, b = fd.define_tensor([-1]), fd.define_tensor([-1])
        assert [a, b].index(b) == 1
        fd.add_output(b)
    fd.execute([torch.ones(2), torch.ones(3)])


def test_execute_takes_nvfusers_options_and_no_others():
    fd = negation([2])
    fd.execute([torch.ones(2)], _enable_options=["id_model"], _disable_options=[], profile=False)
    with pytest.raises(TypeError, match="devise"):
        fd.execute([torch.ones(2)], devise="cpu")


def test_validate_finds_a_wrong_result(device):
    def define(**options):
        with FusionDefinition(options=Options(**options)) as fd:
            x = fd.define_tensor([2, 2], [False, True], stride_order=[0, 1])
            y = x * 3 + 1
            fd.add_output(y, x)
            fd.add_output(y)
        return fd

    x = strided((2, 2), (1, 3), 0, device)
    expected = x * 3 + 1
    assert_close(define().validate([x]), [expected])
    define().validate([x], [x * 3 + 1])
    with pytest.raises(AssertionError, match="output 0"):
        define().validate([x], [x * 3 + 1.001])
    with pytest.raises(AssertionError):
        define(plant="inplace-dense-strides").validate([x])
    with pytest.raises(UserError):
        define().validate([x.contiguous()])


def test_options_reach_the_compiler_and_explain_shows_it():
    def kernels(**options):
        with FusionDefinition(options=Options(**options)) as fd:
            fd.add_output(-fd.define_tensor([-1], True))
        return fd.explain([torch.ones(4096)]).kernels

    assert len(kernels()) == 1
    assert kernels(device=fissure.DeviceDescription(index_limit=100)) != kernels()
    for mistake in ("disabled", "forced", "plant"):
        with pytest.raises(UserError, match="no-such-thing"):
            kernels(**{mistake: "no-such-thing"})


def test_a_repro_script_keeps_precision_layouts_and_sharing():
    memory = torch.randn(40)
    inputs = [memory[3:13:2], memory[20:25], float("-inf")]
    with FusionDefinition() as fd:
        a, b = map(fd.from_pytorch, inputs[:2])
        fd.add_output(fd.ops.maximum(a * 0.1234567890123 + b, fd.define_scalar()))
    with pytest.raises(AssertionError, match="save_repro_inputs"):
        fd.last_repro_script()
    fd.execute(inputs, save_repro_inputs=True)
    script = fd.last_repro_script()
    assert script == fd.repro_script_for(inputs)
    assert script.startswith(fd.repro_script_for())
    assert "0.1234567890123" in script

    scope = {}
    exec(script, scope)
    a, b, bound = scope["inputs"]
    assert (a.stride(), a.storage_offset(), b.storage_offset(), bound) == ((2,), 3, 20, inputs[2])
    assert a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()


def test_the_lru_cache_is_keyed_on_the_definition_as_written():
    cache = LRUCache(max_fusions=2)
    first, second = negation([2]), negation([2])
    for fd in (first, second):
        assert not hasattr(fd, "fec")
        fd.fec = cache.cache_compile(fd.fusion)
        del fd._fusion
    assert first.fec is second.fec
    assert second.execute([torch.ones(2)])[0].tolist() == [-1, -1]
    assert repr(second) == repr(negation([2]))

    cache.cache_compile(negation([3]).fusion)
    assert cache.cache_compile(first.fusion) is first.fec
    cache.cache_compile(negation([4]).fusion)
    assert cache.num_fusions() == 2
    assert cache.cache_compile(first.fusion) is first.fec


def test_other_threads_run_during_a_call():
    fd, x = negation([-1]), torch.ones(1 << 18)
    calling, seen, done = threading.Event(), threading.Event(), threading.Event()

    def watch():
        while not done.is_set():
            if calling.is_set():
                seen.set()
            time.sleep(1e-4)

    # The interpreter then never takes the GIL away, so only the call can give it up.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        calling.set()
        for _ in range(50):
            if not seen.is_set():
                fd.execute([x])
        assert seen.is_set()
    finally:
        done.set()
        sys.setswitchinterval(interval)
        watcher.join()


def test_another_torch_is_refused_before_the_extension_loads():
    program = (
        "import sys, types\n"
        "sys.modules['torch'] = types.SimpleNamespace(__version__='1.2.3+cpu')\n"
        "import fissure"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 1
    assert "ImportError: Fissure was built against torch" in result.stderr
    assert "1.2.3" in result.stderr


def test_validate_refuses_wrong_references_in_any_dtype():
    x = torch.randn(8, 1024, generator=torch.Generator().manual_seed(0)).half()
    with FusionDefinition() as fd:
        e = fd.ops.exp(fd.from_pytorch(x))
        fd.add_output(fd.ops.cast(e / fd.ops.sum(e, dims=[1], keepdim=True), DataType.Half))
        fd.add_output(fd.ops.full([1], 2, DataType.Int))
    softmax, two = x.float().softmax(1), torch.tensor([2])
    fd.validate([x], [softmax, two])
    for wrong in ([torch.zeros_like(x), two], [softmax, two + 0.7]):
        with pytest.raises(AssertionError):
            fd.validate([x], wrong)
