"""Defines ds_jit.inject, which runs the decoder stacks of transformers models on ds_jit's kernels.

`import ds_jit` runs this file, so it imports torch only when `inject` is called.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    from torch import nn

    Model = TypeVar("Model", bound=nn.Module)


def inject(model: Model) -> Model:
    """Speeds up generation with a transformers model on an NVIDIA GPU, and returns that model.

    The model may be a GPT-2, Llama, Mistral, Qwen2 or Qwen3, or any module that contains one. It
    keeps its own parameters. A call that the kernels cannot take runs the model's own code, and
    so does every call of a model that has been changed from the stock one, after one warning.
    """
    from ds_jit._generation.forward import inject_stacks

    inject_stacks(model)
    return model
