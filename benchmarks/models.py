"""Five models from transformers and timm, with random weights and one random batch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import timm
import torch
import torch.nn.functional as F
import transformers


@dataclass(frozen=True)
class Setup:
    device: str
    tiny: bool = False  # For the simulator.
    dropout: bool = True
    batch: int | None = None  # By default, a usual one for the model.


@dataclass
class Task:
    model: torch.nn.Module
    #: Of the model, or of its compiled form, on the batch.
    loss: Callable[[Any], torch.Tensor]


def _language_model(setup: Setup, kind: Any, config: Any, batch: int, length: int) -> Task:
    shape = (2, 8) if setup.tiny else (setup.batch or batch, length)
    tokens = torch.randint(config.vocab_size, shape, device=setup.device)
    config.use_cache = False
    return Task(kind(config), lambda model: model(input_ids=tokens, labels=tokens).loss)


def _tiny_transformer(setup: Setup) -> dict[str, Any]:
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 4, "vocab_size": 99}
    return {**sizes, "intermediate_size": 32} if setup.tiny else {}


def gpt2(setup: Setup) -> Task:
    rates = {} if setup.dropout else dict.fromkeys(["resid_pdrop", "embd_pdrop", "attn_pdrop"], 0.0)
    config = transformers.GPT2Config(**rates, **_tiny_transformer(setup))
    return _language_model(setup, transformers.GPT2LMHeadModel, config, 8, 1024)


def llama(setup: Setup) -> Task:
    sizes = {"hidden_size": 1024, "intermediate_size": 2816, "num_attention_heads": 16}
    sizes = _tiny_transformer(setup) or {**sizes, "num_hidden_layers": 12}
    config = transformers.LlamaConfig(
        num_key_value_heads=sizes["num_attention_heads"] // 4, **sizes
    )
    return _language_model(setup, transformers.LlamaForCausalLM, config, 8, 1024)


def bert(setup: Setup) -> Task:
    names = [] if setup.dropout else ["hidden_dropout_prob", "attention_probs_dropout_prob"]
    config = transformers.BertConfig(**dict.fromkeys(names, 0.0), **_tiny_transformer(setup))
    return _language_model(setup, transformers.BertForMaskedLM, config, 32, 512)


def _classifier(setup: Setup, model: Any, batch: int, layout: torch.memory_format) -> Task:
    batch, side = (4, 32) if setup.tiny else (setup.batch or batch, 224)
    images = torch.randn(batch, 3, side, side, device=setup.device).to(memory_format=layout)
    labels = torch.randint(1000, [batch], device=setup.device)

    def loss(model: Any) -> torch.Tensor:
        return F.cross_entropy(model(images.to(next(model.parameters()).dtype)), labels)

    return Task(model.to(memory_format=layout), loss)


def vit(setup: Setup) -> Task:
    sizes = {"img_size": 32, "embed_dim": 24, "depth": 2, "num_heads": 2} if setup.tiny else {}
    model = timm.create_model("vit_base_patch16_224", **sizes)
    return _classifier(setup, model, 128, torch.contiguous_format)


def resnet50(setup: Setup) -> Task:
    sizes = {"layers": (1, 2, 1, 1), "channels": (8, 8, 8, 8)} if setup.tiny else {}
    # With timm's zeros in each block's last norm, most gradients would be zero.
    model = timm.create_model("resnet50", zero_init_last=False, **sizes)
    return _classifier(setup, model, 256, torch.channels_last)


MODELS = {model.__name__: model for model in (gpt2, llama, bert, vit, resnet50)}


def make(name: str, setup: Setup) -> Task:
    """The same weights and batch each time."""
    torch.manual_seed(0)
    with torch.device(setup.device):
        return MODELS[name](setup)
