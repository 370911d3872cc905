"""What ds_jit.inject refuses, what it leaves to the model, and that the model stays the user's."""

import copy
import gc
import inspect
import pickle
import weakref
from unittest import mock

import pytest
import torch
import transformers
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

import ds_jit
from ds_jit._generation import attention
from support import SUPPORT, python
from tiny_models import assert_same_logits, pair_of, tiny_model

pytestmark = pytest.mark.filterwarnings("ignore:.*past_key_values.* is deprecated")


def test_a_model_with_no_known_stack_is_refused_unchanged():
    config = transformers.OPTConfig(hidden_size=16, ffn_dim=16, num_attention_heads=2)
    model = transformers.OPTModel(config)
    with pytest.raises(
        ValueError, match=r"OPTModel has no .* GPT-2, Llama, Mistral, Qwen2 and Qwen3"
    ):
        ds_jit.inject(model)
    assert not any("forward" in vars(module) for module in model.modules())
    with pytest.raises(TypeError, match=r"model is a str; pass a torch\.nn\.Module"):
        ds_jit.inject("gpt2")


def test_it_finds_every_stack_and_changes_nothing_that_shows(device, reasons, tokens):
    wrapper = nn.ModuleDict({name: tiny_model(name, device) for name in ("gpt2", "qwen3")})
    stack = wrapper["gpt2"].transformer
    before = list(wrapper.state_dict()), inspect.signature(stack.forward)
    assert ds_jit.inject(ds_jit.inject(wrapper)) is wrapper
    assert (list(wrapper.state_dict()), inspect.signature(stack.forward)) == before
    for model in wrapper.values():
        assert "forward" in vars(model.base_model)
        model(tokens)
    assert reasons == []


def test_replaced_parameters_are_used_and_the_old_ones_freed(device, reasons, tokens):
    plain, injected = pair_of("gpt2", device)
    injected(tokens)
    old = weakref.ref(injected.transformer.h[0].mlp.c_fc.weight)
    plain = tiny_model("gpt2", device)
    injected.load_state_dict(copy.deepcopy(plain.state_dict()), assign=True)
    assert old() is None
    assert_same_logits(plain, injected, tokens)
    assert reasons == []


def _static_cache(model):
    return transformers.StaticCache(config=model.config, max_cache_len=8)


def _cache_that_forgets():
    cache = transformers.DynamicCache()
    cache.update = lambda keys, values, *_, **__: (keys, 0 * values)
    return cache


class Marked(torch.Tensor):
    def __deepcopy__(self, memo):
        return self


CALLS = {
    "attention weights": lambda model, tokens: {"output_attentions": True},
    "the cache is a StaticCache": lambda model, tokens: {"past_key_values": _static_cache(model)},
    "attention_mask is not": lambda model, tokens: {
        "attention_mask": torch.zeros(2, 1, 6, 6, device=tokens.device)
    },
    "packed": lambda model, tokens: {
        "position_ids": torch.arange(6, device=tokens.device)[None] % 3,
        "use_cache": False,
    },
    "no plain tensor": lambda model, tokens: {
        "attention_mask": torch.ones_like(tokens),
        "position_ids": torch.arange(6, device=tokens.device)[None].as_subclass(Marked),
    },
    "update replaced": lambda model, tokens: {"past_key_values": _cache_that_forgets()},
    "is_causal": lambda model, tokens: {"is_causal": False},
}


@pytest.mark.parametrize(("reason", "options"), CALLS.items(), ids=CALLS)
def test_a_call_that_the_kernels_cannot_take(reason, options, device, reasons, tokens):
    models = pair_of("llama", device, attn_implementation="eager")
    assert_same_logits(*models, tokens, **options(models[0], tokens))
    assert [reason in each for each in reasons] == [True]
    assert_same_logits(*models, tokens, output_hidden_states=True)
    assert len(reasons) == 1


def test_gradients_come_from_the_model_s_own_code(device, reasons, tokens):
    models = pair_of("gpt2", device)
    with torch.enable_grad():
        for model in models:
            model(tokens, labels=tokens).loss.backward()
        for theirs, ours in zip(*(model.parameters() for model in models), strict=True):
            torch.testing.assert_close(ours.grad, theirs.grad)
        assert ["autograd is recording" in each for each in reasons] == [True]
        assert_same_logits(*(model.requires_grad_(False) for model in models), tokens)
    assert len(reasons) == 1


def test_a_sequence_may_alternate_between_the_kernels_and_the_model(device, reasons, tokens):
    plain, injected = pair_of("mistral", device, attn_implementation="eager", sliding_window=3)
    past, logits = None, []
    for index, token in enumerate(tokens.split(1, 1)):
        output = injected(token, past_key_values=past, output_attentions=index % 3 == 1)
        past = output[1]
        logits.append(output.logits)
    torch.testing.assert_close(torch.cat(logits, 1), plain(tokens).logits, rtol=1e-4, atol=1e-4)
    assert len(reasons) == 2


@pytest.mark.parametrize("name", ["llama", "llama with dynamic rope"])
def test_fractional_positions_are_not_truncated(name, device, reasons, tokens):
    positions = torch.arange(6, device=device)[None] / 4
    mask = torch.ones_like(tokens)
    assert_same_logits(*pair_of(name, device), tokens, attention_mask=mask, position_ids=positions)
    assert reasons == []


def test_a_mode_of_torch_sees_the_model_s_operations(device, reasons, tokens):
    counts = []
    for model in pair_of("llama", device):
        with torch.device(device):  # This mode changes no result.
            model(tokens)
        with FlopCounterMode(display=False) as counter:
            model(tokens)
        counts.append(counter.get_total_flops())
    assert counts[0] == counts[1] > 0
    assert ["intercepting" in each for each in reasons] == [True]


@pytest.mark.parametrize("error", [AttributeError, TypeError, ValueError])
@pytest.mark.parametrize("part", ["reading._scale_of", "runner._allows_tf32"])
def test_an_error_inside_ds_jit_is_raised(part, error, device, reasons, tokens):
    model = ds_jit.inject(tiny_model("llama", device))
    broken = mock.patch(f"ds_jit._generation.{part}", side_effect=error("a bug"))
    with broken, pytest.raises(error, match="a bug"):
        model(tokens)
    model(tokens)
    assert reasons == []


def test_token_types(device, reasons, tokens):
    assert_same_logits(*pair_of("gpt2", device), tokens, token_type_ids=tokens.flip(1))
    assert reasons == []


def test_a_pickle_is_of_the_plain_model(device, reasons, tokens):
    plain, injected = pair_of("gpt2", device)
    injected(tokens)
    pickled = pickle.dumps(injected)
    assert b"ds_jit" not in pickled
    assert_same_logits(plain, pickle.loads(pickled), tokens)


def test_deleting_the_model_frees_it_at_once(device, reasons, tokens):
    model = ds_jit.inject(tiny_model("llama", device))
    gc.disable()
    try:
        model(tokens)
        weight = weakref.ref(model.model.layers[1].mlp.up_proj.weight)
        del model
        assert weight() is None
    finally:
        gc.enable()


def test_a_model_that_cannot_use_the_kernels_warns_once_and_a_call_does_not():
    script = """
        import copy, torch, ds_jit
        from tiny_models import tiny_model
        plain, prompt = tiny_model("qwen2", "cpu"), torch.tensor([[5, 6, 7]])
        models = plain, ds_jit.inject(copy.deepcopy(plain))
        assert torch.equal(*(each.generate(prompt, max_new_tokens=5) for each in models))
        models[1].train()(prompt)
    """
    logged = python(script, cwd=SUPPORT).stderr
    assert logged.count("Qwen2Model runs its own forward") == 1
    assert "is on the CPU" in logged


def test_torch_compile_sees_the_model_s_own_code():
    plain, injected = pair_of("gpt2", "cpu", n_layer=1)
    with torch.no_grad():
        compiled = torch.compile(injected, backend="eager", fullgraph=True)
        assert_same_logits(plain, compiled, torch.tensor([[5, 6, 7]]), use_cache=False)


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda"])
class TestOnTheGpu:
    def test_a_width_that_the_kernels_cannot_take(self, reasons, tokens):
        assert_same_logits(*pair_of("llama", "cuda", intermediate_size=37), tokens)
        assert ["a multiple of 32" in each for each in reasons] == [True]

    def test_autocast_with_float32_position_embeddings(self, reasons, tokens):
        """This is how tortoise-tts and IndexTTS run in half precision."""
        models = pair_of("gpt2", "cuda", dtype=torch.float16)
        with torch.autocast("cuda", torch.float16):
            for model in models:
                model.transformer.wpe.float()
            expected, actual = (model.transformer(tokens)[0] for model in models)
        torch.testing.assert_close(actual, expected, rtol=0, atol=0.02)
        assert reasons == []

    @pytest.mark.parametrize("has_run", [False, True])
    def test_a_graph_captures_the_model_s_own_code(self, has_run, reasons, tokens):
        plain, injected = pair_of("llama", "cuda")
        expected = plain(tokens.flip(1)).logits
        positions = torch.arange(6, device="cuda")[None]
        if has_run:
            injected(tokens)
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            logits = injected(tokens, position_ids=positions).logits
        tokens.copy_(tokens.flip(1))
        graph.replay()
        torch.testing.assert_close(logits, expected, rtol=1e-4, atol=1e-4)
        assert ["being captured" in each for each in reasons] == [True]

    def test_a_cache_of_another_dtype_is_left_to_the_model(self, reasons, tokens):
        models = pair_of("llama", "cuda")
        past = models[0](tokens)[1]
        past.layers[1].keys = past.layers[1].keys.half()
        assert_same_logits(*models, tokens[:, :1], past_key_values=past)
        assert ["the cache is float16" in each for each in reasons] == [True]

    @pytest.mark.parametrize("padding", [0, 700])
    def test_a_long_prompt_past_its_window(self, padding, reasons):
        models = pair_of("mistral", "cuda", sliding_window=1000)
        tokens = torch.randint(1, 99, (2, 7000), device="cuda")
        mask = torch.ones_like(tokens)
        mask[1, :padding] = 0
        expected, actual = (model(tokens, attention_mask=mask).logits[mask > 0] for model in models)
        torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-3)
        assert reasons == []

    @pytest.mark.parametrize("fault", ["memory", "interrupt"])
    def test_a_fault_leaves_every_sequence_usable(self, fault, reasons, tokens):
        plain, injected = pair_of("llama", "cuda")
        own, other = (injected(tokens[:, :4])[1] for _ in range(2))
        if fault == "memory":
            torch.cuda.empty_cache()
            torch.cuda.set_per_process_memory_fraction(0.005)
            try:
                with pytest.raises(torch.cuda.OutOfMemoryError):
                    injected(tokens.repeat(1, 20_000), past_key_values=own)
            finally:
                torch.cuda.set_per_process_memory_fraction(1.0)
        else:
            calls = [
                attention.scaled_dot_product_attention,
                mock.Mock(side_effect=KeyboardInterrupt),
            ]
            in_second_layer = mock.patch.object(
                attention, "scaled_dot_product_attention", lambda *a, **k: calls.pop(0)(*a, **k)
            )
            with in_second_layer, pytest.raises(KeyboardInterrupt):
                injected(tokens[:, :2], past_key_values=own)
        for past in (own, other):
            logits = injected(tokens[:, 4:5], past_key_values=past).logits
            torch.testing.assert_close(logits, plain(tokens).logits[:, 4:5], rtol=1e-4, atol=1e-4)
        assert reasons == []
