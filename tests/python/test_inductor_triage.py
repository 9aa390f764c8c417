"""What triage uses of Inductor's insides, which any release of torch may change."""

import contextlib
import sys
from pathlib import Path

import pytest
import torch

from fissure.targets import Program, _errors
from fissure.targets._coverage import Spectrum
from fissure.targets.inductor import Inductor


def compiled(body):
    source = f"def f(x):\n    return [{body}]\n"
    forms = {"text": "", "torch_source": source, "nvfuser_source": ""}
    return Inductor().compile(Program(**forms, style={}, device="cpu", language="program"))


@pytest.fixture(autouse=True)
def _no_cached_graphs():
    with torch._inductor.config.patch(fx_graph_cache=False):
        yield


def test_inductor_still_compiles_with_every_switch_off():
    x = torch.arange(2048.0).view(32, 64)
    with contextlib.ExitStack() as off:
        for switch in Inductor().switches().values():
            off.enter_context(switch)
        (y,) = compiled("torch.cat([x.T + 1, x.view(64, 32)]).sum(1)")(x)
    assert y.equal(torch.cat([x.T + 1, x.view(64, 32)]).sum(1))


def test_an_error_of_fake_tensors_keeps_its_own_place():
    @torch.library.custom_op("fissure_test::copy", mutates_args=())
    def copy(x: torch.Tensor) -> torch.Tensor:
        return x.clone()

    @copy.register_fake
    def broken_rule(x):
        raise RuntimeError("no shape")

    with pytest.raises(Exception, match="no shape") as raised:
        compiled("torch.ops.fissure_test.copy(x)")(torch.ones(2))
    assert ":broken_rule\n" in _errors.explain(raised.value, Inductor())


@pytest.mark.skipif(sys.version_info < (3, 12), reason="needs sys.monitoring")
def test_the_decomposition_of_a_failing_op_is_the_first_suspect():
    spectrum = Spectrum([str(Path(torch.__file__).parent)], Inductor().rules())
    spectrum.start()
    compiled("x.xlogy(x)")(torch.ones(2))
    spectrum.stop(failed=True)
    assert spectrum.suspects()[0].endswith(" in xlogy")
