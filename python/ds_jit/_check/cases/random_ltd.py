"""The cases of random_ltd. It only moves values, so torch's indexing is the reference."""

import torch

from ds_jit._check.case import Case, Cases, Op, Random, random_case
from ds_jit._check.comparison import assert_equal, assert_updated


def _sort_tokens(op: Op, random: Random) -> None:
    indices = random(1, 3, 700).argsort()[..., :300].int()
    actual = op.token_sort_(indices.clone(), 700)
    assert_updated(actual, indices, indices.sort().values, assert_equal)


def _gather_tokens(op: Op, random: Random) -> None:
    x, indices = random(1, 70, 264), random(1, 70).argsort()[:, :33].int()
    assert_equal(op.token_gather(x, indices, True), x[:, indices[0]])


def _gather_masks(op: Op, random: Random) -> None:
    masks, kept = random(1, 1, 70, 70), random(70).argsort()[:33].int()
    assert_equal(op.mask_gather_bert(masks, kept[None, None])[0], masks[:, :, kept][..., kept])


def _crop_masks(op: Op, random: Random) -> None:
    masks = random(2, 1, 70, 70)
    assert_equal(op.mask_gather_gpt(masks, 33), masks[..., :33, :33])


def _cases(device: str) -> list[Case]:
    functions = (_sort_tokens, _gather_tokens, _gather_masks, _crop_masks)
    return [random_case(function, device, torch.float16) for function in functions]


CASES: dict[str, Cases] = {"random_ltd": _cases}
