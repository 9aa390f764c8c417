"""Strides, aliases and updates are eager's."""

import pytest
import torch


def test_results_keep_their_operands_order_of_axes(twins):
    def orders(x, y):
        return x.relu(), y + x, x.contiguous(), y.to(memory_format=torch.channels_last), x.sum(0)

    x = torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last)
    twins(orders).check(x, torch.randn(2, 3, 4, 5))


@torch.library.custom_op("fissure_tests::column_major", mutates_args=())
def column_major(x: torch.Tensor) -> torch.Tensor:
    return x.T.contiguous().T.clone()


# As cuFFT's kernels are, it is traced with other strides than it gives.
column_major.register_fake(lambda x: x.new_empty(x.shape))


def test_contiguous_holds_after_a_kernel_that_is_traced_with_other_strides(twins):
    def packed(x):
        return column_major(x).contiguous(), column_major(-x).contiguous().as_strided([5], [1])

    twins(packed).check(torch.randn(3, 4))


def test_a_saved_tensor_may_be_named_after_a_strided_op(twins):
    pair = twins(lambda x, y, w: x.as_strided_scatter(y, [2], [1]) @ w)
    pair.check(torch.randn(3), torch.randn(2), torch.randn(3, requires_grad=True))


def test_inputs_may_have_gaps_and_be_expanded(twins):
    twins(lambda x, y: x * y).check(torch.randn(9, 9)[1::2, ::3].T, torch.randn(4).expand(3, 4))


def test_views_alias_and_equal_values_do_not(twins):
    def aliases(x):
        y = x + 1
        return x, x.T, y, y[1:], y.clone(), x.clone(), x + 1, x * 1

    twins(aliases).check(torch.randn(3, 4))


def test_shared_inputs_of_four_open_sizes_keep_their_strides(twins):
    def update(x, y):
        product = x * y
        x.abs_()
        return product

    # PyTorch takes these only as views of one tensor, which `check` would detach.
    pair = twins(update, dynamic=True)
    memory = torch.randn(252, device=pair.device)
    wanted = memory * memory
    got = pair.compiled(*(memory.as_strided((3, 7, 2, 6), (84, 12, 6, 1)) for _ in "xy"))
    torch.testing.assert_close(got.flatten(), wanted)


def test_a_product_with_a_complex_number_has_a_gradient(twins):
    twins(lambda x: x * 1j).check(torch.randn(3, dtype=torch.complex64, requires_grad=True))


def test_an_update_is_fused_with_its_value(twins):
    def update(x, y):
        old = x.sin()
        x.mul_(2).add_(y)
        return old, x

    pair = twins(update).check(torch.randn(8, 8)[::2], torch.randn(8))
    assert not pair.unfused
    assert pair.fusion_calls == [1]


@pytest.mark.parametrize("step", [1, 3])
def test_writes_through_views(twins, step):
    def writes(x, y):
        x[:, 1:-1:step] += 1
        x[-1] = y[0]
        z = y * 2
        z.T[2:].zero_()
        return z

    assert not twins(writes).check(torch.randn(4, 9), torch.randn(3, 9)).unfused


def test_an_update_waits_for_the_calls_that_read_the_old_values(twins):
    def update(x, y):
        new = y + 1
        wide = x.double()
        product = (new @ x) @ x.T
        x.copy_(new)
        return product.sort().values + wide

    twins(update).check(torch.randn(4, 4), torch.randn(4, 4))


def test_a_cache_is_written_in_place(twins):
    def decode(keys, values, at, x):
        before = keys.sum() + values.sum()
        keys.index_copy_(0, at, x.sin())
        values[2:3] = x.cos()
        return keys * values + before

    pair = twins(decode).check(
        torch.randn(5, 3), torch.randn(5, 3), torch.tensor([1]), torch.randn(1, 3)
    )
    assert pair.unfused == {"index_copy_", "copy_"}


def test_a_partial_write_spares_old_values_that_are_still_needed(twins):
    def write(x, at):
        changed = x.index_copy(0, at, x[:1] + 1)
        difference = changed - x
        x.copy_(changed)
        return difference

    twins(write).check(torch.randn(5, 3), torch.tensor([1]))


def test_inputs_can_be_swapped(twins):
    def swap(x, y):
        old = x.clone()
        x.copy_(y.T)
        y.copy_(old)

    twins(swap).check(torch.randn(4, 4), torch.randn(4, 4))


def test_updated_inputs_may_overlap(twins):
    def shift(x, y):
        x.add_(1)
        return y * 2

    def both(base):
        return shift(base[:4], base[2:])

    twins(both).check(torch.randn(6))


def test_a_result_with_gaps_is_left_to_aten(twins):
    def strided(x):
        y = torch.slice_scatter(x, x[:2] * 2, 0, 1, 3)
        return y.as_strided([2, 2], [2, 1], 1) + 1

    twins(strided).check(torch.randn(6, 6)[1:, ::2])


@pytest.mark.parametrize("grad", [False, True])
def test_equal_calls_with_several_results_give_separate_tensors(device, grad):
    def twice(x):
        return x.sort().values, x.sort().values[1:]

    x = torch.randn(4, device=device, requires_grad=grad)
    first, second = torch.compile(twice, backend="fissure")(x)
    assert torch.equal(first[1:], second)
    assert first.untyped_storage().data_ptr() != second.untyped_storage().data_ptr()


def test_the_backward_pass_reads_an_updated_input_as_it_was(device):
    def scaled(x, w):
        y = w * x.clamp(max=9)
        x.abs_()
        return y

    x = torch.tensor([-1.0, 2.0], device=device)
    w = torch.ones(2, device=device, requires_grad=True)
    torch.compile(scaled, backend="fissure")(x, w).sum().backward()
    assert (w.grad.tolist(), x.tolist()) == ([-1, 2], [1, 2])
