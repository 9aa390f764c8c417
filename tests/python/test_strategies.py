"""The Hypothesis strategies, and the compiler under them."""

import pickle

import pytest
import torch
from hypothesis import Phase, find, given, settings

import fissure
from fissure.strategies import cases, strided_tensors


def search(*phases):
    return settings(max_examples=200, phases=phases)


@given(cases())
def test_the_compiler_is_right_on_generated_cases(case):
    fissure.check(case)


@given(strided_tensors())
def test_a_copy_reads_any_layout(x):
    with fissure.FusionDefinition() as fd:
        fd.add_output(fd.ops.set(fd.from_pytorch(x)))
    (y,) = fd.execute([x], device="cpu")
    torch.testing.assert_close(y, x, rtol=0, atol=0, equal_nan=True)


@given(cases(ops=["add", "sum"], dtypes=[torch.int32], traits=[], max_ops=3, max_calls=1))
def test_the_arguments_narrow_the_cases(case):
    named = {feature for feature in case.features if feature.startswith(("op:", "dtype:"))}
    assert named <= {"op:add", "op:sum", "dtype:i32"}
    assert case.op_count <= 3
    assert case.call_count == 1
    assert "update" not in str(case)


def test_strided_tensors_have_gaps_and_offsets():
    def is_irregular(x):
        return x.storage_offset() > 0 and not x.is_contiguous()

    assert is_irregular(find(strided_tensors(), is_irregular, settings=search(Phase.generate)))


def test_hypothesis_shrinks_a_case():
    strategy = cases(ops=["neg"], traits=[])
    first = find(strategy, lambda case: case.op_count > 1, settings=search(Phase.generate))
    least = find(
        strategy, lambda case: case.op_count > 1, settings=search(Phase.generate, Phase.shrink)
    )
    assert (least.op_count, least.call_count) == (2, 1)
    assert len(str(least)) < len(str(first))


@pytest.mark.parametrize("mistake", [{"ops": ["sumn"]}, {"dtypes": []}, {"traits": ["typo"]}])
def test_unknown_names_are_refused(mistake):
    with pytest.raises(fissure.UserError):
        cases(**mistake)


@given(cases())
@settings(max_examples=5)
def test_a_case_survives_repr_and_pickle(case):
    again = fissure.Case(str(case))
    assert eval(repr(again), {"Case": fissure.Case}) == again == pickle.loads(pickle.dumps(again))
