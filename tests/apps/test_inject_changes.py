"""An injected model computes what the user has made of it, whenever the change was made."""

import contextlib
import copy
import functools
import inspect
import textwrap
from unittest import mock

import pytest
import torch
import transformers
from torch import nn
from torch.nn import functional
from torch.nn.utils import parametrizations, prune
from transformers import masking_utils
from transformers.models.cohere import modeling_cohere as cohere
from transformers.models.llama import modeling_llama as llama

import ds_jit
from ds_jit._generation import forward
from tiny_models import assert_same_logits, pair_of, tiny_model

pytestmark = pytest.mark.filterwarnings("ignore:.*past_key_values.* is deprecated")


def first_of(result, change):
    return (change(result[0]), *result[1:]) if isinstance(result, tuple) else change(result)


def halved_later(function):
    """It passes for the original, and differs only for a batch of two, which no trial has."""

    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return first_of(function(*args, **kwargs), lambda out: out / 2 if len(out) == 2 else out)

    return wrapper


class Adapter(nn.Module):
    def __init__(self, base):
        super().__init__()
        self.base = base
        self.eval()

    def forward(self, values):
        return 2 * self.base(values)


class DoublingMlp(llama.LlamaMLP):
    def forward(self, values):
        return 2 * super().forward(values)


def assign(path, make):
    """`make` takes the old value."""

    def change(stack):
        parent, _, name = path.rpartition(".")
        owner = stack.get_submodule(parent)
        setattr(owner, name, make(getattr(owner, name)))

    return change


def identity_matrix(_):
    layer = nn.Linear(128, 128, bias=False).eval()
    nn.init.eye_(layer.weight)
    return layer


CHANGES = [
    ("has a hook", lambda stack: stack.layers[1].register_forward_hook(lambda *call: 2 * call[-1])),
    ("has a hook", lambda stack: prune.l1_unstructured(stack.layers[0].mlp.up_proj, "weight", 0.5)),
    ("merge_and_unload()", assign("layers.1.mlp.up_proj", Adapter)),
    ("not part of", lambda stack: parametrizations.weight_norm(stack.layers[1].mlp.up_proj)),
    ("not part of", assign("layers.1.mlp.__class__", lambda _: DoublingMlp)),
    ("not part of", assign("layers.1.mlp", lambda own: torch.compile(own, backend="eager"))),
    ("class has changed", assign("__class__", lambda old: type("Own", (old,), dict(vars(old))))),
    ("forward replaced", assign("layers.1.mlp.forward", halved_later)),
    ("forward replaced", assign("rotary_emb.forward", halved_later)),
    ("_call_impl has been replaced", assign("layers.1.mlp._call_impl", halved_later)),
    ("training mode", lambda stack: stack.train()),
    ("activation Tanh", assign("layers.1.mlp.act_fn", lambda _: nn.Tanh().eval())),
    ("no module", assign("layers.1.mlp", lambda _: nn.Identity().eval())),
    ("number of layers", lambda stack: stack.layers.pop(1)),
    ("layer_idx", assign("layers", lambda layers: layers[::-1].eval())),
    ("is_causal", assign("layers.1.self_attn.is_causal", lambda _: False)),
    ("is_causal", lambda stack: setattr(stack.config, "is_causal", False)),
    (None, assign("layers.1.input_layernorm.variance_epsilon", lambda _: 0.5)),
    (None, assign("layers.1.self_attn.scaling", lambda _: 0.5)),
    (None, assign("layers.1.mlp.forward", lambda bound: bound)),
    (None, assign("rotary_emb.inv_freq", lambda frequencies: frequencies / 2)),
    (None, assign("embed_tokens", Adapter)),
]

CHANGES_TO_GPT2 = [
    ("not part of", assign("h.1.mlp.dropout", Adapter)),
    ("not part of", assign("drop", Adapter)),
    ("original model lacks", assign("h.1.attn.resid_dropout", identity_matrix)),
    ("original model lacks", assign("drop", lambda _: nn.Sequential(nn.Tanh()).eval())),
    (None, assign("h.1.mlp.dropout", lambda _: nn.Identity().eval())),
]


@pytest.mark.parametrize("has_run", [False, True])
@pytest.mark.parametrize(
    ("name", "reason", "change"),
    [("llama", *each) for each in CHANGES] + [("gpt2", *each) for each in CHANGES_TO_GPT2],
)
def test_a_change_to_the_model(name, reason, change, has_run, device, reasons, tokens):
    models = pair_of(name, device)
    if has_run:
        assert_same_logits(*models, tokens)
    for model in models:
        change(model.base_model)
        model.to(device)
    assert_same_logits(*models, tokens)
    assert [reason in each for each in reasons] == ([True] if reason else [])


def wrapped(owner, name, wrap=halved_later):
    return lambda: mock.patch.object(owner, name, wrap(getattr(owner, name)))


def halved_output(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        output = function(*args, **kwargs)
        output.last_hidden_state = output.last_hidden_state / 2
        return output

    return wrapper


def recompiled(function):
    """Some libraries edit a function's source, and run that in its own module."""
    made = {}
    exec(textwrap.dedent(inspect.getsource(function)).replace("-x2", "x2"), vars(llama), made)
    return made[function.__name__]


@contextlib.contextmanager
def other_code(function):
    own, function.__code__ = function.__code__, (lambda x: x).__code__
    try:
        yield
    finally:
        function.__code__ = own


@contextlib.contextmanager
def registered(table, make):
    own = table["sdpa"]
    table.register("sdpa", make(own))
    try:
        yield
    finally:
        table.register("sdpa", own)


def sees_all(_):
    return lambda batch_size, kv_length, device, **_: torch.ones(1, 1, 1, kv_length, device=device)


PATCHES = {
    "LlamaModel.forward": wrapped(llama.LlamaModel, "forward", halved_output),
    "LlamaMLP.forward": wrapped(llama.LlamaMLP, "forward"),
    "LlamaAttention.forward": wrapped(
        llama.LlamaAttention, "forward", lambda own: torch.no_grad()(halved_later(own))
    ),
    "LlamaRMSNorm.__call__": wrapped(llama.LlamaRMSNorm, "__call__"),
    "LlamaRotaryEmbedding.forward": wrapped(llama.LlamaRotaryEmbedding, "forward"),
    "Linear.forward": wrapped(nn.Linear, "forward"),
    "apply_rotary_pos_emb": wrapped(llama, "apply_rotary_pos_emb"),
    "rotate_half has been replaced by code from <string>": wrapped(
        llama, "rotate_half", recompiled
    ),
    "code from transformers.models.cohere": wrapped(
        llama, "rotate_half", lambda _: cohere.rotate_half
    ),
    "rotate_half has been replaced by code from /": lambda: other_code(llama.rotate_half),
    "by create_bidirectional_mask": wrapped(
        llama, "create_causal_mask", lambda _: masking_utils.create_bidirectional_mask
    ),
    "ALL_ATTENTION_FUNCTIONS['sdpa']": lambda: registered(
        llama.ALL_ATTENTION_FUNCTIONS, halved_later
    ),
    "ALL_MASK_ATTENTION_FUNCTIONS['sdpa']": lambda: registered(
        masking_utils.ALL_MASK_ATTENTION_FUNCTIONS, sees_all
    ),
    "scaled_dot_product_attention": wrapped(functional, "scaled_dot_product_attention"),
    "functional.linear": wrapped(functional, "linear"),
    "Tensor.pow": wrapped(torch.Tensor, "pow"),
    "DynamicCache.update": wrapped(transformers.DynamicCache, "update"),
    "DynamicLayer.update": wrapped(transformers.DynamicLayer, "update"),
    "a hook on all modules": lambda: nn.modules.module.register_module_forward_hook(
        lambda *_: None
    ),
    # torch's own function in the place of another is left for the trial to find.
    "in a short trial": wrapped(functional, "silu", lambda _: functional.mish),
}


@pytest.mark.parametrize("has_run", [False, True])
@pytest.mark.parametrize(("reason", "patch"), PATCHES.items(), ids=PATCHES)
def test_a_patch_is_honoured_for_as_long_as_it_lasts(
    reason, patch, has_run, device, reasons, tokens
):
    models = pair_of("llama", device)
    if has_run:
        assert_same_logits(*models, tokens)
    with patch():
        assert_same_logits(*models, tokens)
    assert_same_logits(*models, tokens)
    assert [reason in each for each in reasons] == [True]


def test_patches_of_what_the_stack_never_calls_keep_the_kernels(device, reasons, tokens):
    with (
        wrapped(llama.LlamaForCausalLM, "forward", mock.create_autospec)(),
        mock.patch("warnings.warn"),
    ):
        ds_jit.inject(tiny_model("llama", device)).model(tokens)
    assert reasons == []


class Unrotated(nn.Module):
    def forward(self, queries, keys, cosines, sines, axis=1):
        return queries, keys


def test_a_kernel_from_the_hub_is_honoured(device, reasons, tokens):
    kernels = pytest.importorskip("kernels")
    models = pair_of("llama", device)
    assert_same_logits(*models, tokens)
    repository = mock.Mock(load=lambda: Unrotated)
    with kernels.use_kernel_mapping(
        {"rotary_pos_emb": {device: repository}}, inherit_mapping=False
    ):
        for model in models:
            kernels.kernelize(model, mode=kernels.Mode.INFERENCE, device=device)
    assert_same_logits(*models, tokens)
    assert ["use_kernels=False" in each for each in reasons] == [True]


def test_a_window_that_is_switched_on_in_place(device, reasons, tokens):
    models = pair_of("qwen2", device, sliding_window=3)
    assert_same_logits(*models, tokens, use_cache=False)
    for model in models:
        model.config.layer_types[0] = "sliding_attention"
    assert_same_logits(*models, tokens, use_cache=False)
    assert reasons == []


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_the_trial_finds_one_wrong_layer_in_a_deep_model(dtype, device, reasons, tokens):
    deep = {"num_hidden_layers": 24, "activation_function": "gelu_pytorch_tanh"}
    model = ds_jit.inject(tiny_model("gpt2", device, dtype, **deep))
    model(tokens)
    model.transformer.h[17].mlp.act.act = torch.relu  # The kernels go by the module's class.
    model(tokens)
    assert ["another result for h.17" in each for each in reasons] == [True]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_the_trial_allows_for_the_rounding_of_huge_scores(dtype, device, reasons, tokens):
    """Qwen2's checkpoints have such biases."""
    model = tiny_model("qwen2", device, dtype)
    for layer in model.model.layers:
        layer.self_attn.q_proj.bias.normal_(std=20)
        layer.self_attn.k_proj.bias.normal_(std=100)
    ds_jit.inject(model)(tokens)
    assert reasons == []


def test_the_trial_runs_once_and_leaves_no_trace(device, reasons, tokens):
    plain, injected = pair_of("llama with dynamic rope", device)
    for model in plain, injected:
        type(model.model).forward(model.model, tokens.repeat(1, 8))  # The frequencies grow.
    gpt2, calls = ds_jit.inject(tiny_model("gpt2", device)), []
    gpt2.transformer.wpe.register_forward_hook(lambda *_: calls.append(1))
    random_state = torch.get_rng_state()
    with mock.patch.object(forward, "require_agreement", wraps=forward.require_agreement) as trial:
        for _ in range(3):
            gpt2(tokens)
        assert torch.equal(torch.get_rng_state(), random_state)
        for _ in range(3):
            assert_same_logits(plain, injected, tokens.repeat(1, 4))
    assert (trial.call_count, len(calls), reasons) == (2, 3, [])


def test_a_pruned_model_returns_to_the_kernels_and_is_not_inspected_at_every_call(
    device, reasons, tokens
):
    plain, injected = pair_of("llama", device)
    layer = injected.model.layers[0].mlp.up_proj
    prune.l1_unstructured(layer, "weight", 0.5)
    with mock.patch.object(forward, "Inspection", wraps=forward.Inspection) as inspection:
        injected.generate(tokens, max_new_tokens=4)
    assert (inspection.call_count, len(reasons)) == (1, 4)
    prune.remove(layer, "weight")
    plain.load_state_dict(copy.deepcopy(injected.state_dict()))
    assert_same_logits(plain, injected, tokens)
    assert len(reasons) == 4
