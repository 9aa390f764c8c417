"""`fissure import`, on scripts as people paste them."""

import html
import textwrap

import pytest
from importing import DEFINITION, SCRIPT, complaint, imported, run

import fissure

LINES = SCRIPT.splitlines()
TRACEBACK = (
    "Traceback (most recent call last):\n"
    '  File "try.py", line 8, in <module>\n'
    "    fd.execute([torch.ones(9, 9)] * 2)\n"
    "    ~~~~~~~~~~^^^^^^^^\n"
    "RuntimeError: failed\n"
    "frame #0: launch(int) + 0x8d (0x7fdc in /lib/codegen.so)\n"
)


def with_margin(margin):
    return "".join(f"{margin(number)}{line}\n" for number, line in enumerate(LINES, 5))


def typed(first, further, output):
    return "".join(f"{further if line[:1] == ' ' else first}{line}\n" for line in LINES if line) + (
        f"{output}[tensor([[1., 2.],\n        [3., 4.]], device='cuda:0')]\n"
    )


PASTES = {
    "fence": f"It fails:\n```python\n{SCRIPT}```\nwith\n```\nRuntimeError: oh no\n```\n",
    "open fence": f"```\n{SCRIPT}",
    "nested": f"```\nAn error occurred:\n```python\n{SCRIPT}```\nTraceback: none\n```\n",
    "nested in python": f"````python\nIt stopped.\nScript:\n```python\n{SCRIPT}```\n````\n",
    "wrong label": f"```bash\n$ python try.py\n{SCRIPT}```",
    "tight fence": f"```{SCRIPT.rstrip()}```",
    "indented fence": textwrap.indent(f"~~~py\n{SCRIPT}~~~\n", "  "),
    "two fences": f"```\n{DEFINITION}```\nAnd then (as it's due):\n```\n{LINES[-1]}\n```",
    "indented": textwrap.indent(SCRIPT, "    "),
    "thread": f"[someone]\n\nLGTM\n\nif it fails, I import torch (again\n\n{SCRIPT}\nThanks!\n",
    "log before": f"WARNING worker 3: compile step failed, script follows\n{SCRIPT}",
    "log inside": SCRIPT.replace("    b =", "[rank0]: W1 slow kernel seen\n    b ="),
    "indented log": SCRIPT.replace("\nfd.exe", "\n    took 3 ms in all\nfd.exe"),
    "traceback": TRACEBACK + SCRIPT + TRACEBACK,
    "warning": f"{SCRIPT}try.py:8: UserWarning: slow\n  {LINES[-1]}\n",
    "last line of an error": f"{SCRIPT}RuntimeError: failed\n",
    "beside c++": f"{SCRIPT}```cpp\nfusion.addInput(tv0);\ntv1 = set(tv0);\n```",
    "notebook": f"!pip install nvfuser\n%%time\n{SCRIPT}",
    "prompts": typed(">>> ", "... ", ""),
    "ipython": typed("In [12]: ", "    ...: ", "Out[12]: "),
    "quoted": with_margin(lambda _: "> "),
    "quoted prompts": textwrap.indent(typed(">>> ", "... ", ""), "> "),
    "pytest": with_margin(lambda _: "E       "),
    "ranks": with_margin(lambda _: "[rank0]: "),
    "timestamps": with_margin(lambda n: f"2025-03-01T10:00:{n:02}.5Z "),
    "numbered": with_margin(lambda n: f"{n:6}\t"),
    "diff": "@@ -0,0 +1,8 @@\n" + with_margin(lambda _: "+"),
    "colours": with_margin(lambda _: "\x1b[1;31m"),
    "web page": SCRIPT.replace("    ", "\N{NO-BREAK SPACE}" * 4),
    "html": html.escape(SCRIPT).replace("&#x27;", "&#39;"),
    "curly quotes": SCRIPT.replace("'", "\N{RIGHT SINGLE QUOTATION MARK}"),
    "crlf": SCRIPT.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": SCRIPT.encode("utf-16"),
    "no imports": "\n".join(LINES[2:]),
    "unused imports": f"import thunder\nfrom .core import timer\n{SCRIPT}",
    "part of torch": SCRIPT.replace("from nvfuser", "from torch._C._nvfuser"),
    "main": "def main():\n" + textwrap.indent(SCRIPT, "  "),
    "no with": textwrap.dedent("\n".join(LINES[4:7])) + f"\n{LINES[7]}",
}


@pytest.fixture(scope="module")
def plain():
    return imported(SCRIPT)


@pytest.mark.parametrize("paste", PASTES)
def test_a_script_imports_as_people_paste_it(paste, plain):
    assert imported(PASTES[paste]) == plain


def test_python_that_quotes_a_log_is_left_as_it_is():
    log = f'LOG = """\n```\n>>> import torch\n{TRACEBACK}"""\nassert LOG.count("\\n") == 9\n'
    imported(log + SCRIPT)


def test_a_line_that_someone_quotes_does_not_stop_the_script_below(plain):
    thread = f"Is it this?\n```python\nfd.add_output(T6, T0)\n```\nNo:\n```python\n{SCRIPT}```"
    assert imported(thread, note=":3: NameError") == plain


def test_a_broken_line_of_a_definition_is_an_error_and_is_never_skipped():
    broken = SCRIPT.replace("    fd.add_o", "    a = fd.ops.neg(a a)\n    fd.add_o")
    assert "script.py:8: this is not Python" in complaint(f"See:\n{broken}")


BODY = """\
    inputs = [torch.randn(size, 3, device="cuda")]

    def define(fd: FusionDefinition) -> List[Tensor]:
        fd.add_output(fd.ops.cos(fd.from_pytorch(inputs[0])))

    out, _ = {0}.exec_nvfuser(define, inputs, new_fusion_expected=False)
    {0}.assertEqual(out[0], inputs[0].cos())
"""
METHOD = "def test_cos(self, size=5):\n" + BODY.format("self")


@pytest.mark.parametrize(
    "source",
    [
        textwrap.indent(METHOD, "    "),
        "from utils import NVFuserTest, is_pre_volta\n"
        "@pytest.mark.skipif(is_pre_volta(), reason='old')\n"
        "class TestOps(NVFuserTest):\n" + textwrap.indent(METHOD, "    "),
        "@pytest.mark.parametrize('size', [5])\n"
        "def test_cos(nvfuser_direct_test, size):\n" + BODY.format("nvfuser_direct_test"),
        "size = 5\n" + textwrap.dedent(BODY.format("self")),
    ],
    ids=["method", "class", "fixture", "body"],
)
def test_a_test_that_nothing_calls_is_run(source):
    case = imported(source)
    assert "cos(" in case and "= [5, 3] uniform" in case


def test_only_functions_that_lead_to_a_fusion_are_called():
    imported(f"def clean_up():\n    raise SystemExit(1)\n{PASTES['main']}")


MADE_UP = "inputs are made from the declared shapes"


def printed(*statements):
    body = "".join(f"    {statement}\n" for statement in statements)
    return f"def nvfuser_fusion_id7(fd : FusionDefinition) -> None :\n{body}    fd.add_output(y)\n"


@pytest.mark.parametrize(
    ("statements", "arguments"),
    [
        (
            [
                "x = fd.define_tensor([3, 5, 7], [True, None, True], stride_order=[0, 1, 2])",
                "y = x * fd.define_scalar(dtype=DataType.Double)",
            ],
            ["[3, 5, 7] strides=[1, 0, 3]", "= 1.5"],
        ),
        (
            [
                "x, bias = fd.define_tensor([-1, -1], True), fd.define_tensor([-1], True)",
                "y = x + fd.ops.broadcast_in_dim(bias, [6, 11], [1]) + fd.define_tensor([6, 1])",
            ],
            ["= [6, 11] ", "= [11] "],
        ),
        (
            ["y = fd.ops.reshape(fd.define_tensor([-1, -1]), [4, 9], [6, 6])"],
            ["= [4, 9] "],
        ),
        (["y = fd.ops.reshape(fd.define_tensor([2, -1, -1]), [6, 5, 7])"], ["= [2, 3, 35] "]),
        (
            [
                "x, z = fd.define_tensor([-1]), fd.define_tensor([-1])",
                "y = x * z * fd.ops.expand(fd.define_tensor([1]), [70])",
            ],
            ["x0 = [70] ", "x1 = [70] "],
        ),
        (["y = fd.ops.matmul(fd.define_tensor([2, 5]), fd.define_tensor([-1, 3]))"], ["= [5, 3] "]),
        (
            [
                "x = fd.define_tensor([3], dtype=DataType.ComplexFloat)",
                "z = fd.define_tensor([3], dtype=DataType.Float8_e5m2).cast(DataType.Float)",
                "y = x * z * fd.ops.rand_like(z)",
            ],
            ["x0 = [3] uniform(", "x1 = [3] uniform("],
        ),
        (["y = fd.ops.slice(fd.define_tensor([-1]), [20], [50])"], ["= [50] "]),
        (
            [
                "index = fd.define_tensor([9], dtype=DataType.Int)",
                "y = fd.ops.gather(fd.define_tensor([2]), index, 0)",
            ],
            ["= [9] integers(0, 1"],
        ),
    ],
    ids=[
        "layout",
        "broadcast",
        "original shape",
        "reshape",
        "pointwise",
        "matmul",
        "dtypes",
        "slice",
        "index",
    ],
)
def test_a_definition_that_is_never_run_gets_inputs_that_suit_it(statements, arguments):
    case = imported(printed(*statements), note=MADE_UP)
    assert "must_refuse" not in case and all(argument in case for argument in arguments), case
    fissure.check(fissure.Case(case))


@pytest.mark.parametrize(
    "source",
    [
        DEFINITION,
        DEFINITION + "fd.execute(inputs)",
        textwrap.dedent("\n".join(LINES[4:7])),
        "class Add(FusionDefinition):\n  def definition(fd):\n" + "\n".join(LINES[4:7]),
    ],
    ids=["with", "no inputs", "body", "subclass"],
)
def test_each_way_to_define_a_fusion_needs_no_call(source):
    assert "= [8, 8] " in imported(source, note=MADE_UP)


def test_a_definition_is_called_with_the_inputs_beside_it():
    source = printed("y = -fd.define_tensor([-1])") + "inputs = [torch.rand(13, device='cuda')]"
    assert "= [13] uniform(0, 1" in imported(source, note="called with its `inputs`")


def test_definitions_of_one_name_each_give_a_case(tmp_path):
    script = tmp_path / "log.txt"
    script.write_text("\nand\n".join(printed(f"y = -fd.define_tensor([{n}])") for n in (3, 4)))
    assert run(script, tmp_path / "out.fusion")[0] == 0
    assert "f32[4]" in (tmp_path / "out-2.fusion").read_text()


def test_sizes_that_can_not_be_guessed_are_asked_for():
    source = printed("y = fd.ops.reshape(fd.ops.pad(fd.define_tensor([-1]), [1, 1]), [5, 5])")
    assert "add a call of fd.execute(inputs)" in complaint(source)


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("TEST_F(NVFuserTest, Bug) {\n  auto tv0 = makeSymbolicTensor(2);\n}", "this is C++"),
        ("```\nfusion.addInput(tv0);\nfusion.addOutput(set(tv0));\n```", "this is C++"),
        ("@no_autocast\ndef computation(a):\n  [t1] = nvFusion0(a)\n", "get_nvfuser_repro"),
        ("%kernel {\nT1_g[ iS1{i0} ] = exp(T0_g[ iS0{i0} ]);\n}", "NVFUSER_DUMP"),
    ],
)
def test_another_language_is_named_with_what_to_do(source, advice):
    assert advice in complaint(source)
