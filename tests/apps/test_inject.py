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

import ds_jit
from ds_jit._generation import attention
from support import SUPPORT, python
from tiny_models import VOCABULARY, fallbacks, kernels_for, tiny_model

pytestmark = pytest.mark.filterwarnings("ignore:.*past_key_values.* is deprecated")


@pytest.fixture
def reasons(device):
    with torch.no_grad(), kernels_for(device), fallbacks() as listed:
        yield listed


@pytest.fixture
def tokens(device):
    return torch.randint(1, VOCABULARY, (2, 6), device=device)


def pair_of(name, device, **options):
    plain = tiny_model(name, device, **options)
    return plain, ds_jit.inject(copy.deepcopy(plain))


def assert_same_logits(plain, injected, *args, **kwargs):
    results = []
    for model in (plain, injected):
        torch.manual_seed(0)
        results.append(model(*args, **copy.deepcopy(kwargs)).logits)
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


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


class Adapter(nn.Module):
    def __init__(self, base):
        super().__init__()
        self.base = base
        self.eval()

    def forward(self, values):
        return 2 * self.base(values)


def _layer(model):
    return model.model.layers[1]


CHANGES = {
    "has a hook": lambda model: _layer(model).mlp.register_forward_hook(lambda *call: 2 * call[-1]),
    "is not part of the original": lambda model: setattr(
        _layer(model).mlp, "up_proj", Adapter(_layer(model).mlp.up_proj)
    ),
    "forward replaced": lambda model: setattr(_layer(model).mlp, "forward", torch.tanh),
    "training mode": lambda model: model.train(),
    "activation Tanh": lambda model: setattr(_layer(model).mlp, "act_fn", nn.Tanh().eval()),
    "number of layers": lambda model: model.model.layers.pop(1),
    None: lambda model: setattr(_layer(model).input_layernorm, "variance_epsilon", 0.5),
}


@pytest.mark.parametrize(("reason", "change"), CHANGES.items(), ids=map(str, CHANGES))
def test_a_change_after_the_first_call_is_noticed(reason, change, device, reasons, tokens):
    models = pair_of("llama", device)
    assert_same_logits(*models, tokens)
    for model in models:
        change(model)
    assert_same_logits(*models, tokens)
    assert [reason in each for each in reasons] == ([True] if reason else [])


def test_it_returns_to_the_kernels_when_a_hook_or_patch_has_gone(device, reasons, tokens):
    models = pair_of("llama", device)
    assert_same_logits(*models, tokens)
    with nn.modules.module.register_module_forward_hook(lambda *_: None):
        assert_same_logits(*models, tokens)
    with mock.patch.object(type(_layer(models[0]).mlp), "forward", lambda _, values: values):
        assert_same_logits(*models, tokens)
    assert_same_logits(*models, tokens)
    assert [each.rpartition(": ")[2] for each in reasons] == [
        "there is a hook on all modules",
        "a LlamaMLP has had its forward replaced",
    ]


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
        weight = weakref.ref(_layer(model).mlp.up_proj.weight)
        del model
        assert weight() is None
    finally:
        gc.enable()


def test_on_the_cpu_the_log_says_once_why_the_model_runs_itself():
    script = """
        import copy, torch, ds_jit
        from tiny_models import tiny_model
        plain, prompt = tiny_model("qwen2", "cpu"), torch.tensor([[5, 6, 7]])
        models = plain, ds_jit.inject(copy.deepcopy(plain))
        assert torch.equal(*(each.generate(prompt, max_new_tokens=5) for each in models))
    """
    logged = python(script, env={"DS_JIT_LOG": "info"}, cwd=SUPPORT).stderr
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

    def test_a_graph_captures_the_model_s_own_code(self, reasons, tokens):
        plain, injected = pair_of("llama", "cuda")
        expected = plain(tokens.flip(1)).logits
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            logits = injected(tokens).logits
        tokens.copy_(tokens.flip(1))
        graph.replay()
        torch.testing.assert_close(logits, expected, rtol=1e-4, atol=1e-4)
        assert ["being captured" in each for each in reasons] == [True]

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
