"""Prints how far injected models are from the same models left alone, for each use of them.

The arguments are a device and dtypes. The errors are relative to the results' spread.
"""

import contextlib
import copy
import json
import re
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import CodeType
from unittest import mock

import torch
import transformers

import ds_jit
from ds_jit._generation.provenance import Provenance

sys.path.append(str(Path(__file__).parents[1]))
from tiny_models import NAMES, RELEASE, VOCABULARY, fallbacks, kernels_for, tiny_model

DEVICE, *DTYPES = sys.argv[1:]
PROMPT, NEW = 7, 12
# Plumbing, and what inject calls itself, as it does constructors.
NEEDS_NO_CHECK = re.compile(r"\.utils\.|configuration_utils|modeling_rope_utils")
torch.manual_seed(0)
TOKENS = torch.randint(1, VOCABULARY, (3, PROMPT + NEW), device=DEVICE)
MASK = (torch.arange(PROMPT + NEW) >= 2 * torch.arange(3)[:, None]).long().to(DEVICE)


def generate(model, rows=slice(None), prompt=PROMPT, **options):
    torch.manual_seed(1)
    mask = MASK[rows, :prompt]
    return model.generate(TOKENS[rows, :prompt], attention_mask=mask, max_new_tokens=NEW, **options)


def step(model, start, end, past=None, rows=slice(None), **options):
    """Gives the logits of the tokens that are not padding, and the cache."""
    mask = MASK[rows, :end]
    positions = (mask.cumsum(1) - 1).clamp(0)[:, start:]
    output = model(
        TOKENS[rows, start:end],
        attention_mask=mask,
        position_ids=positions,
        past_key_values=past,
        use_cache=True,
        return_dict=False,
        **options,
    )
    return output[0][mask[:, start:].bool()], output[1]


def in_pieces(model, *ends, start=0, past=None, **options):
    pieces = []
    for end in ends:
        logits, past = step(model, start, end, past, **options)
        pieces.append(logits)
        start = end
    return torch.cat(pieces), past


def left_padding(model):
    """The tokens are forced, so that a near tie cannot send the two models different ways."""
    logits = []
    hook = model.lm_head.register_forward_hook(lambda *call: logits.append(call[-1][:, -1]))
    generate(model, prefix_allowed_tokens_fn=lambda row, before: [int(TOKENS[row, len(before)])])
    hook.remove()
    return torch.stack(logits)


def chunks(model):
    return in_pieces(model, 5, 6, 11, 12, 13, 19)[0]


def hidden_states(model):
    prompt = model.base_model(TOKENS[:, :PROMPT], output_hidden_states=True, use_cache=True)
    token = model.base_model(
        TOKENS[:, PROMPT, None], past_key_values=prompt[1], output_hidden_states=True
    )
    return torch.cat([torch.stack(each.hidden_states) for each in (prompt, token)], 2)


def no_cache(model):
    (last,) = model.base_model(TOKENS, use_cache=False, return_dict=False)
    return last


def cropped_cache(model):
    past = in_pieces(model, 5, 6, 7, 8)[1]
    if hasattr(past, "crop"):
        past.crop(-2)
    else:
        past = tuple(tuple(part[:, :, :-2] for part in pair) for pair in past)
    return in_pieces(model, 7, 8, 11, start=6, past=past)[0]


def reset_cache(model):
    """Some releases leave zeros behind, which later tokens attend to or which make them fail."""
    past = in_pieces(model, 5, 6)[1]
    if not hasattr(past, "reset"):
        return chunks(model)
    past.reset()
    with fallbacks(), contextlib.suppress(RuntimeError):
        pieces = TOKENS[:, :1], TOKENS[:, 1:2], TOKENS[:, 2:3]
        return torch.cat([model(each, past_key_values=past).logits for each in pieces])
    return TOKENS.float()


def two_continuations(model):
    """The second branch takes other tokens while the first is under way."""
    past = in_pieces(model, 5, 6)[1]
    other = past if isinstance(past, tuple) else copy.deepcopy(past)
    first, past = step(model, 6, 7, past)
    second = model(TOKENS[:, :1], attention_mask=MASK[:, :7], past_key_values=other).logits[:, 0]
    return torch.cat([first, second, in_pieces(model, 8, 9, start=7, past=past)[0]])


def two_threads(model):
    def run(row):
        with torch.no_grad():
            return in_pieces(model, *range(5, 15), rows=slice(row, row + 1))[0]

    with ThreadPoolExecutor(2) as pool:
        return torch.cat(list(pool.map(run, range(3))))


def two_models_in_turn(model):
    other = copy.deepcopy(model)
    for parameter in other.parameters():
        parameter *= 1.1
    pasts = [(each, step(each, 0, 6)[1]) for each in (model, other)]
    return torch.cat([step(each, 6, 7, past)[0] for each, past in pasts])


def moved_and_updated(model):
    model = copy.deepcopy(model)
    results = [chunks(model)]
    before = [parameter.data for parameter in model.parameters()]
    model.cpu().to(DEVICE)
    for parameter in model.parameters():
        parameter.data = parameter.data.clone()
    for stale in before:
        stale.fill_(torch.nan)
    results.append(chunks(model))
    for parameter in model.parameters():
        parameter *= 0.9
    return torch.cat([*results, chunks(model)])


def from_embeddings(model):
    embeddings = model.get_input_embeddings()(TOKENS[:, :PROMPT])
    mask = MASK[:, :PROMPT]
    return model.generate(inputs_embeds=embeddings, attention_mask=mask, max_new_tokens=NEW)


# These give logits or hidden states.
USES = [left_padding, chunks, hidden_states, no_cache, cropped_cache, two_continuations]
USES += [reset_cache, two_threads, two_models_in_turn, moved_and_updated]
USES = {use.__name__: use for use in USES}

# These give tokens, which only float32 keeps clear of near ties.
SEARCHES = {
    "greedy": generate,
    "one_token_prompt": lambda model: generate(model, rows=slice(1), prompt=1),
    "beams": lambda model: generate(model, num_beams=3, num_return_sequences=2),
    "sampling": lambda model: generate(model, do_sample=True, num_return_sequences=2),
    "large_batch": lambda model: generate(model, do_sample=True, num_return_sequences=6),
    "from_embeddings": from_embeddings,
}


def error_of(use, plain, injected):
    expected, actual = use(plain), use(injected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    return ((actual.double() - expected).abs().max() / expected.double().std()).item()


def models_of(name, dtype):
    # What a full window hides differs among the older releases, so ds_jit leaves that to them.
    settings = {"sliding_window": 64} if RELEASE < (4, 53) and name in ("mistral", "qwen2") else {}
    if RELEASE == (4, 36):  # Its own SDPA is wrong for a padded chunk.
        settings["attn_implementation"] = "eager"
    torch.manual_seed(2)
    plain = tiny_model(name, DEVICE, dtype, **settings)
    return plain, ds_jit.inject(copy.deepcopy(plain))


def unchecked_calls(plain, injected):
    """Names the functions of transformers that the model's own forward runs, and inject missed."""
    checked, called = set(), set()
    follow = Provenance._body

    def note_check(self, function, owner):
        checked.add(function.__code__)
        follow(self, function, owner)

    def note_call(frame, *_):
        module = frame.f_globals.get("__name__", "")
        callers = (each.f_code.co_name for each, _ in traceback.walk_stack(frame))
        is_checked = module.startswith("transformers.") and not NEEDS_NO_CHECK.search(module)
        if is_checked and "__init__" not in callers:
            called.add(frame.f_code)

    with mock.patch.object(Provenance, "_body", note_check):
        chunks(copy.deepcopy(injected))
    plain = copy.deepcopy(plain)  # Dynamic rope scaling has a state.
    stack, past = plain.base_model, in_pieces(plain, 5)[1]
    sys.setprofile(note_call)
    stack(TOKENS[:, 5:8], attention_mask=MASK[:, :8], past_key_values=past)
    stack(TOKENS, use_cache=False)
    sys.setprofile(None)
    for code in (queue := list(checked)):
        queue += [each for each in code.co_consts if isinstance(each, CodeType)]
    return {f"{Path(code.co_filename).stem}.{code.co_name}" for code in called - set(queue)}


transformers.logging.set_verbosity_error()
errors, unchecked = {dtype: {} for dtype in DTYPES}, set()
with torch.no_grad(), kernels_for(DEVICE), fallbacks() as reasons:
    for dtype, of_dtype in errors.items():
        for name in NAMES:
            models = models_of(name, getattr(torch, dtype))
            unchecked |= unchecked_calls(*models)
            for label, use in (USES | SEARCHES if dtype == "float32" else USES).items():
                try:
                    of_dtype[f"{name}: {label}"] = error_of(use, *models)
                except Exception as error:
                    traceback.print_exc()
                    of_dtype[f"{name}: {label}"] = repr(error)
kernels = [kernel["name"] for kernel in ds_jit.stats()["kernels"]]
findings = {"fallbacks": sorted(set(reasons)), "unchecked": sorted(unchecked)}
print(json.dumps({"errors": errors, "kernels": kernels, **findings}))
