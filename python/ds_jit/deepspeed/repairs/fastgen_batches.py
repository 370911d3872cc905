"""Refuses a batch for which the second inference engine would return NaN or wrong logits."""

import functools
from types import ModuleType
from typing import Any, NoReturn

import torch

from ds_jit._hook import patching
from ds_jit.deepspeed.accelerator import supported_accelerator
from ds_jit.deepspeed.repairs.fastgen_models import longest_sequence_of


def refuse_bad_batches(engine_v2: ModuleType) -> None:
    def choose(
        self: Any, batch_uids: Any, batch_tokens: Any, *_: object, **__: object
    ) -> patching.Substitute:
        fault = supported_accelerator() and _fault_in(self, list(batch_uids), list(batch_tokens))
        return functools.partial(_refuse, fault) if fault else None

    patching.intercept(engine_v2.InferenceEngineV2, "put", choose)


def _fault_in(engine: Any, uids: list[int], all_tokens: list[torch.Tensor]) -> str | None:
    if not uids or len(set(uids)) != len(uids) or len(uids) != len(all_tokens):
        return "give one or more different uids, and one tensor of tokens for each"
    if not all(isinstance(tokens, torch.Tensor) and tokens.numel() for tokens in all_tokens):
        return "give each sequence a tensor of at least one token"
    model = engine._model
    least, greatest = map(int, torch.cat(all_tokens).aminmax())
    if least < 0 or greatest >= model.vocab_size:
        token = least if least < 0 else greatest
        return f"the model has no token {token}; give tokens from 0 to {model.vocab_size - 1}"
    if longest := longest_sequence_of(model):
        for uid, tokens in zip(uids, all_tokens, strict=True):
            sequence = engine._state_manager.get_sequence(uid)
            if (length := tokens.numel() + (sequence.seen_tokens if sequence else 0)) > longest:
                return (
                    f"sequence {uid} would have {length} tokens, and the engine can encode this "
                    f"model's positions only up to {longest}; shorten it"
                )
    return None


def _refuse(fault: str) -> NoReturn:
    raise ValueError(f"cannot put this batch: {fault}")
