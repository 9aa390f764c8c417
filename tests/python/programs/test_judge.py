"""A program is compiled as a slightly different one, which is either wrong or just as right."""

import pytest
from hypothesis import HealthCheck, given, settings

import fissure
from fissure import strategies


def case(statements, old, new, x="f32", data="[6, 40] uniform(-2, 2)"):
    quoted = [text.replace('"', r"\x22") for text in (old, new)]
    return fissure.Case(
        f'fissure 2\nprogram\nx = input {x}\n{statements}\nstyle old = "{quoted[0]}"\n'
        f'style new = "{quoted[1]}"\ncall\nx = {data}\nend\n'
    )


def check(*arguments, **keywords):
    fissure.check(case(*arguments, **keywords), target="mistaken:Mistaken", device="sim")


GRADIENT = {"x": "f32 requires_grad"}
DROPOUT = "y = F.dropout(x, 0.5)\nz = y * 3\noutput z\nbackward z values(1, 2, 3)"
MISTAKES = {
    "a value": (
        "y = x.sum(1)\noutput y",
        "x0.sum(1)",
        "x0[:, 1:].sum(1)",
        {},
        "6 of the 6 elements of output 0",
    ),
    "one in a million": (
        "y = x + 1.0\noutput y",
        "1.0",
        "1.000001",
        {"data": "[4] integers(0, 3)"},
        "output 0",
    ),
    "a copy of a half that is written to later": (
        "y = x.float()\nx.add_(0.3)\noutput y",
        "x0.float()",
        "x0.float() + 0.25",
        {"x": "f16"},
        "output 0",
    ),
    "a whole number after halving": (
        "y = x / 2.0\nz = y.long()\noutput z",
        "t0.long()",
        "(t0 - 0.25).long()",
        {"data": "[2] values(2, 4)"},
        "output 0",
    ),
    "a tiny probability": (
        "y = x.softmax(0)\noutput y",
        "x0.softmax(0)",
        "x0.softmax(0) + 1e-9",
        {"data": "[2] values(0, 30)"},
        "output 0",
    ),
    "a tiny gradient": (
        "y = F.gelu(x)\noutput y\nbackward y values(1e-9)",
        "F.gelu(x0)",
        "F.gelu(x0) + (x0 - x0.detach()) / 4",
        GRADIENT,
        "gradient 0",
    ),
    "a gated zero": (
        "y = F.silu(x)\noutput y",
        "F.silu(x0)",
        "F.silu(x0) + 1e-9",
        {"data": "[1] values(0)"},
        "output 0",
    ),
    "a dtype": (
        "y = x.sum()\noutput y",
        ".sum()",
        ".sum().double()",
        {},
        "the dtype torch.float64",
    ),
    "sizes": ("y = x.sum(0)\noutput y", "(0)", "(0, True)", {}, r"the sizes \(1, 40\)"),
    "strides": ("y = x.t() + 1\noutput y", "t0 + 1", "(t0 + 1).contiguous()", {}, "the strides"),
    "a copy for a view": (
        "y = x[1:]\noutput y",
        "[1:]",
        "[1:].clone()",
        {},
        "does not share memory",
    ),
    "a view for a copy": ("y = x * 1\noutput y", "x0 * 1", "x0", {}, "shares memory with input 0"),
    "a lost write": ("x[0] = 5", "x0[0] = 5", "pass", {}, "elements of input 0"),
    "a write to a gap": (
        "x.zero_()",
        "x0.zero_()",
        "x0.as_strided([3], [1]).zero_()",
        {"data": "[2] strides=[2] values(7)"},
        "the storage of input 0",
    ),
    "a gradient": (
        "y = x.sin()\noutput y\nbackward y values(1, -2)",
        "x0.sin()",
        "x0.sin() + (x0 - x0.detach())",
        GRADIENT,
        "gradient 0",
    ),
    "no gradient": (
        "y = x.sin()\noutput y",
        "x0.sin()",
        "x0.sin().detach()",
        GRADIENT,
        "lost its gradient",
    ),
    "an exact quotient": (
        "y = x // 0.1\noutput y",
        "x0 // 0.1",
        "(x0 / 0.1).floor()",
        {"x": "f64", "data": "[1] values(1)"},
        "output 0",
    ),
    "a NaN": (
        "y = x.relu()\noutput y",
        "x0.relu()",
        "torch.fmax(x0, x0 * 0).nan_to_num()",
        {"data": "[2] values(nan, 1)"},
        "expected nan",
    ),
    "another mask backward": (
        DROPOUT,
        "t0 * 3",
        "t0.detach() * 3 + 3 * F.dropout(x0 - x0.detach(), 0.5)",
        GRADIENT,
        "gradient 0",
    ),
    "a dropout that does not scale": (DROPOUT, "(x0, 0.5)", "(x0, 0.5) / 2", GRADIENT, "output 0"),
    "another rate": (DROPOUT, "(x0, 0.5)", "(x0, 0.875) / 4", GRADIENT, "the wrong mean"),
    "a draw out of range": (
        "y = torch.rand_like(x)\noutput y",
        "rand_like(x0)",
        "rand_like(x0) * 1.25",
        {},
        "not from 0 to below 1",
    ),
    "one draw for two": (
        "y = torch.randn_like(x)\nz = torch.randn_like(y)\noutput z",
        "torch.randn_like(t0)",
        "t0.clone()",
        {},
        "the same numbers twice",
    ),
    "one draw for all calls": (
        "y = torch.rand_like(x)\noutput y",
        "torch.rand_like(x0)",
        "torch.rand(6, 40, generator=torch.Generator())",
        {},
        "in the next call",
    ),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_found_and_its_script_shows_it(name, monkeypatch, request):
    statements, old, new, options, message = MISTAKES[name]
    with pytest.raises(AssertionError, match=message) as failure:
        check(statements, old, new, **options)
    monkeypatch.syspath_prepend(request.path.parent)
    script = "import " + str(failure.value).partition("\nimport ")[2]
    with pytest.raises(AssertionError):
        exec(script, {})


LIBERTIES = {
    "another order of a sum": (
        "y = x.sum(1)\noutput y",
        "x0.sum(1)",
        "x0.flip(1).cumsum(1)[:, -1].clone()",
        {},
    ),
    "cancellation": (
        "y = x.exp()\nz = y.log() - x\nw = 1 / z\noutput w",
        "x0.exp()",
        "x0.double().exp().float()",
        {},
    ),
    "the sign of a complex number in doubles": (
        "y = x.sgn()\noutput y",
        "x0.sgn()",
        "x0.cdouble().sgn().cfloat()",
        {"x": "c64"},
    ),
    "a flipped comparison": ("y = x / 3 * 3 > x\noutput y", "x0 / 3", "x0 * (1 / 3)", {}),
    "a half that is not rounded": (
        "y = x * 300 / 300\noutput y",
        r"x0 * 300\x0a    t1 = t0 / 300",
        r"x0.float() * 300\x0a    t1 = (t0 / 300).half()",
        {"x": "f16", "data": "[8] integers(300, 999)"},
    ),
    "a backward pass in doubles": (
        "y = x.softmax(1)\noutput y\nbackward y values(1, 2)",
        "x0.softmax(1)",
        "x0.double().softmax(1).float()",
        GRADIENT,
    ),
    "other draws": (DROPOUT, "F.dropout(x0, 0.5)", "x0 * (torch.rand(6, 40) > 0.5) * 2", GRADIENT),
    "a product that is rounded before its sum": (
        "y = x.addcmul(x, x)\noutput y",
        "x0.addcmul(x0, x0)",
        "x0 + x0 * x0",
        {"data": "[999] integers(9000, 20000)"},
    ),
    "another way to round to decimals": (
        "y = x.round(decimals=2)\noutput y",
        "x0.round(decimals=2)",
        "(x0 * 100).round() * 0.01",
        {},
    ),
    "another formula of an infinity": (
        "y = x.lerp(x.flip(0), 0.25)\noutput y",
        "x0.lerp(t0, 0.25)",
        "0.75 * x0 + 0.25 * t0",
        {"data": "[2] values(inf, 1)"},
    ),
    "squares that overflow f32": (
        "y = x.std()\noutput y",
        "x0.std()",
        "(x0 - x0.mean()).square().sum().sqrt()",
        {"data": "[2] values(1e30, -1e30)"},
    ),
    "a probability of one": (
        "y = x.sigmoid().bernoulli() + x.exp()\noutput y",
        "x0.exp()",
        "x0.double().exp().float()",
        {"data": "[99] uniform(1, 40)"},
    ),
    "a zero where eager has noise": (
        "y = torch.linalg.cross(x * 1.1, x * 3.3)\nz = 1 / y\noutput z",
        "torch.linalg.cross(t0, t1)",
        "t0 * 0",
        {"data": "[40, 3] uniform(1, 2)"},
    ),
    "a dropout of zeros where eager has noise": (
        "y = torch.linalg.cross(x * 1.1, x * 3.3).abs().sum(0).expand([99, 3])\n"
        "z = F.dropout(y, 0.25)\noutput z",
        "torch.linalg.cross(t0, t1)",
        "t0 * 0",
        {"data": "[40, 3] uniform(1, 2)"},
    ),
    "the other zero": ("y = x.relu()\nz = 1 / y\noutput z", "x0.relu()", "x0 * (x0 > 0)", {}),
    "a product that overflows unless it is fused": (
        "y = x.flip(0)\nz = y.lerp(x, -0.68)\noutput z",
        "t0.lerp(x0, -0.68)",
        "x0 - (x0 - t0) * 1.68",
        {"data": "[2] values(-3.4e38, 1)"},
    ),
    "terms that overflow in another order": (
        "y = x.sum()\noutput y",
        "x0.sum()",
        "(x0[0] + x0[2]) + (x0[1] + x0[3])",
        {"data": "[4] values(3.1e38, -3.1e38, 3.1e38, -3.1e38)"},
    ),
    "another formula of an infinity that an op has handed on": (
        "w = x.new_ones([1])\ny = F.prelu(x, w)\nz = y.var()\noutput z",
        "t1.var()",
        "(t1 * t1).mean()",
        {"data": "[3] values(inf, 1, 2)"},
    ),
    "another formula of an infinity that a multiply-add has handed on": (
        "w = x.new_ones([1])\ny = w.lerp(x, 3.0)\n_, z = torch.std_mean(y, 1)\noutput z",
        "torch.std_mean(t1, 1)",
        "None, t1.mean(1)",
        {"data": "[3, 2] values(-inf, -inf, 1, 2, 3, 4)"},
    ),
    "factors that overflow before they meet a zero": (
        "y = x.prod()\noutput y",
        "x0.prod()",
        "x0[1:].prod() * x0[0]",
        {"data": "[3] values(0, 1e30, 1e30)"},
    ),
    "factors that overflow in place": (
        "x.cumprod_(0)",
        "x0.cumprod_(0)",
        "x0.cumprod_(0).mul_(torch.tensor([1, 1, torch.nan]))",
        {"data": "[3] values(1e30, 1e30, 0)"},
    ),
    "other bits of a NaN": (
        "y = x / x\nz = y.view(torch.uint8)\noutput z",
        "x0 / x0",
        "((x0 / x0).view(torch.int32) ^ -0x7FCCBBAB).view(torch.float32)",
        {"data": "[3] values(0)"},
    ),
    "a large quotient of halves that is rounded otherwise": (
        "y = x // 3.0\noutput y",
        "x0 // 3.0",
        "x0 // 3.0 + 2",
        {"x": "bf16", "data": "[1] values(1056)"},
    ),
    "a zero that is not added": (
        "y = x + 0.0\nz = y.view(torch.uint8)\noutput z",
        "x0 + 0.0",
        "x0.clone()",
        {"x": "bf16", "data": "[2] values(-0.0, 1)"},
    ),
    "a draw that is not rounded": (
        "y = torch.rand_like(x)\nz = y.atanh()\noutput z",
        "t0.atanh()",
        "(t0.float() * (1 - 2**-9)).atanh().bfloat16()",
        {"x": "bf16", "data": "[9999] values(1)"},
    ),
    "an infinity times the padding of a convolution": (
        "y = x.abs()\nz = F.conv2d(y, x, padding=1)\noutput z",
        "F.conv2d(t0, x0, padding=1)",
        "(lambda y: y.where(y.isfinite(), torch.nan))(F.conv2d(t0, x0, padding=1))",
        {"data": "[1, 1, 2, 2] values(inf, 1, 2, 3)"},
    ),
    "bytes that are interpolated in floats": (
        'y = F.interpolate(x, scale_factor=2.0, mode="bilinear")\noutput y',
        'F.interpolate(x0, scale_factor=2.0, mode="bilinear")',
        'F.interpolate(x0.float(), scale_factor=2.0, mode="bilinear").round().byte()',
        {"x": "u8", "data": "[1, 1, 9, 9] integers(0, 99)"},
    ),
}


@pytest.mark.parametrize("name", LIBERTIES)
def test_another_sound_implementation_passes(name):
    statements, old, new, options = LIBERTIES[name]
    check(statements, old, new, **options)


# Inductor's contract allows these anyway.
LIBERTIES_OF_ALL = {
    "a product of subnormals in f32": (
        "y = x.cumprod(0)\noutput y",
        "x0.cumprod(0)",
        "x0.cumprod(0) + 1e-45 * (torch.arange(60) == 52)",
        {"data": "[60] values(0.1572992)"},
    ),
    "the scalar loop's remainder": (
        "y = x.fmod(1e-323)\noutput y",
        "x0.fmod(1e-323)",
        "x0 * 0",
        {"x": "f64", "data": "[64] values(1)"},
    ),
    "the scalar loop's gradient at a NaN": (
        "y = F.hardtanh(x)\noutput y\nbackward y values(1)",
        "F.hardtanh(x0)",
        "x0 * 1",
        {**GRADIENT, "data": "[64] values(nan)"},
    ),
    "the logarithm of a sum that is near one": (
        "y = x.log_softmax(0)\noutput y",
        "x0.log_softmax(0)",
        "x0 - (x0.exp().sum() * (1 + 2**-23)).log()",
        {"data": "[3] values(0, -30, -40)"},
    ),
}


@pytest.mark.parametrize("name", LIBERTIES_OF_ALL)
def test_the_strictest_contract_still_allows_rounding(name):
    statements, old, new, options = LIBERTIES_OF_ALL[name]
    fissure.check(case(statements, old, new, **options), target="mistaken:Strict", device="sim")


def test_an_index_that_rounding_may_move_out_of_range_does_not_fault(device):
    statements = (
        "y = x.exp()\ni = y.argmax(0, keepdim=True)\nh = y[:1]\nz = h.gather(0, i)\noutput z"
    )
    nudged = case(statements, "x0.exp()", "x0.exp() * (1 + 2**-23)", data="[9] values(0.3)")
    fissure.check(nudged, target="mistaken:Mistaken", device="sim" if device == "cpu" else device)


def test_an_index_error_is_a_failure_unless_rounding_explains_it():
    def check_raising(first):
        statements = f"k = input i64\ny = {first}\ni = y.argwhere()\nz = i.gather(0, k)\noutput z"
        data = "[3, 3] uniform(-2, 2)\nk = [1, 2] values(0)"
        check(statements, "t1.gather(0, x1)", "[][0]", data=data)

    with pytest.raises(AssertionError, match="IndexError"):
        check_raising("x.exp()")
    check_raising("torch.linalg.cross(x, x)")


def test_zeros_for_an_unused_output_may_meet_a_nan_behind_a_write_to_an_input():
    statements = (
        "w = input f32 requires_grad\ntorch._foreach_add_([x], [w])\ny = x.sqrt()\nz = x * 2\n"
        "output y\noutput z\nbackward z values(1)"
    )
    data = "[2] values(-9, -8)\nw = [2] values(1, 2)"
    fissure.check(case(statements, "", "", data=data), target="aot", device="sim")


@settings(
    max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(strategies.programs())
def test_eager_agrees_with_itself(program):
    fissure.check(program, target="mistaken:Mistaken", device="sim")
