"""The targets that python_target_test.cpp loads."""

import os
import subprocess
import time
import uuid

import torch

import fissure
from fissure.targets import NotSupported, Support, Target
from fissure.targets.inductor import Inductor
from fissure.targets.nvfuser import NvFuser


def negated_lazily(y):
    return torch.complex(y, y).conj().imag


def misbehave(mood, fusion, inputs):
    old = inputs[0].clone() if mood == "not-updating" else None
    outputs = fusion(*inputs)
    if mood.endswith("-in-company"):
        mood = mood.removesuffix("-in-company") if len(outputs) > 1 else "good"
    match mood:
        case "sloppy":
            outputs[0] *= 1.00001
        case "negating":
            outputs[1] = negated_lazily(outputs[1])
        case "negating-twice":
            outputs[0] = negated_lazily(-outputs[0])
        case "not-updating":
            inputs[0].copy_(old)
        case "clobbering":
            inputs[0].as_strided((1,), (1,), 1).zero_()
        case "widening":
            outputs[0] = outputs[0].double()
        case "forgetful":
            outputs.pop()
        case "reordering":
            outputs[0] = outputs[0].contiguous()
        case "misplacing":
            outputs[3] = inputs[1].view(3, 2)
        case "borrowing":
            outputs[1] = inputs[1]
        case "merging":
            outputs[2] = outputs[1]
        case "transposing":
            inputs[1].t_()
        case "sparse":
            outputs[1] = outputs[1].to_sparse()
        case "raising":
            raise KeyError(inputs[0].shape)
        case "raising-in-generated-code":
            exec(compile("1 / 0", f"/cache/{uuid.uuid4().hex}.py", "exec"))
        case "not-compiling":
            output = b"In f:\nk.cpp:3:7: error: 'tmp6' was not declared\n"
            raise subprocess.CalledProcessError(1, "g++", output)
        case "terminating":
            with subprocess.Popen(["sleep", "1000"]) as child:
                child.terminate()
        case "dying":
            os._exit(3)
        case "forking-and-dying":
            if os.fork() == 0:
                os.setsid()
                time.sleep(1000)
            os.abort()
        case "hanging":
            time.sleep(1000)
    return outputs


class Moody(Target):
    """Eager PyTorch, which misbehaves as the style "mood" tells it to, until it is FIXED."""

    support = Support(
        without_ops=["lgamma"],
        styles={"updates": ["last", "early", "sliced"], "reshape": ["reshape", "view"]},
    )
    remedies = (("mood", {"mood": "good"}),)
    batch_size = 8

    def compile(self, program):
        mood = "good" if "FIXED" in os.environ else program.style.get("mood", "good")
        if mood == "declining":
            raise NotSupported("not before 2030")
        assert mood != "lonely"
        fusion = program.torch_function()
        return lambda *inputs: misbehave(mood, fusion, inputs)

    def compile_batch(self, programs):
        def call(calls):
            moods = {i: programs[i].style["mood"].removesuffix("-in-company") for i in calls}
            return {i: misbehave(moods[i], programs[i].torch_function(), calls[i]) for i in calls}

        return call


class MoodyAtBaseline(Moody):
    def __init__(self):
        self.baseline = {"layers": "none"}


class ReorderingAtBaseline(Moody):
    def __init__(self):
        self.baseline = {"mood": "reordering"}


class NvFuserOnFissure(NvFuser):
    def __init__(self):
        fissure.compat.install()
        super().__init__()


class WithoutWarmUp(Inductor):
    @classmethod
    def warm_up(cls, device):
        pass
