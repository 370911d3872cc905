"""Finds out whether DeepSpeed's layers would compute what a model's own layers do."""

import sys
from typing import Any

from torch import nn

from ds_jit.deepspeed.conflicts import injection_conflicts
from ds_jit.deepspeed.repairs import activations, layer_trial, rotary

_DO_WITHOUT = "set replace_with_kernel_inject=False"

# DeepSpeed's layers compute these values, whatever the model's configuration says.
_ASSUMED = {
    "add_cross_attention": False,
    "is_causal": True,
    "position_embedding_type": "absolute",
    "scale_attn_by_inverse_layer_idx": False,
    "scale_attn_weights": True,
    "use_parallel_residual": True,
}
_ASSUMED_BY_MODEL = {
    "bert": {"is_decoder": False},
    "llama": {"attention_bias": False, "mlp_bias": False},
    "roberta": {"is_decoder": False},
}


def why_layers_do_not_fit(model: nn.Module, engine_config: Any) -> str | None:
    """The cause and the remedy. It changes nothing in the model, and reads none of its weights."""
    policies = _policies_by_layer_class()
    for stack, layer in _stacks_in(model, policies, None).items():
        try:
            config = _config_of(policies[type(layer)], layer, stack, engine_config)
        except Exception as error:
            return (
                f"DeepSpeed cannot read a {type(layer).__name__} ({error!r}); {_remedy_for(stack)}"
            )
        if setting := _ignored_setting(stack.config, config):
            return f"DeepSpeed's layers would ignore its {setting}; {_DO_WITHOUT}"
        if fault := layer_trial.fault_in(stack, type(layer), config):
            return f"with this transformers, DeepSpeed's layers would {fault}; {_remedy_for(stack)}"
    return None


def _remedy_for(stack: Any) -> str:
    versions = {
        package: getattr(sys.modules.get(package), "__version__", None)
        for package in ("deepspeed", "transformers")
    }
    known = injection_conflicts(versions, stack.config.model_type)
    return known[0]["remedy"] if known else _DO_WITHOUT


def _policies_by_layer_class() -> dict[type, Any]:
    from deepspeed.module_inject.replace_policy import replace_policies

    found: dict[type, Any] = {}
    for policy in replace_policies:
        policy(None)  # That makes it look its classes up.
        classes = policy._orig_layer_class
        found |= dict.fromkeys(classes if isinstance(classes, list) else [classes], policy)
    return found


def _stacks_in(module: nn.Module, policies: dict[type, Any], stack: Any) -> dict[Any, nn.Module]:
    """The innermost models of transformers around layers that DeepSpeed replaces, each with one."""
    if type(module) in policies:
        return {} if stack is None else {stack: module}
    if any(each.__name__ == "PreTrainedModel" for each in type(module).__mro__):
        stack = module
    found: dict[Any, nn.Module] = {}
    for child in module.children():
        found |= _stacks_in(child, policies, stack)
    return found


def _config_of(policy: Any, layer: nn.Module, stack: Any, engine_config: Any) -> Any:
    """The configuration that DeepSpeed would give its layer."""
    from deepspeed.module_inject.utils import policy_to_ds_container

    container = policy_to_ds_container(
        policy=policy(layer, inference=True),
        config=engine_config,
        model_config=stack.config,
        layer_id=0,
        child=layer,
    )
    return container.create_ds_model_config()


def _ignored_setting(model_config: Any, layer_config: Any) -> str | None:
    assumed: dict[str, object] = {
        **_ASSUMED,
        **_ASSUMED_BY_MODEL.get(model_config.model_type, {}),
        "num_key_value_heads": layer_config.heads,
        "head_dim": layer_config.hidden_size // layer_config.heads,
    }
    for name, value in assumed.items():
        if (given := getattr(model_config, name, None)) not in (None, value):
            return f"{name}={given!r}"

    activation = activations.named_in(model_config)
    computed = layer_config.mlp_act_func_type.name.upper().removeprefix("GATED_")
    if activation and activations.KERNELS.get(activation) != computed:
        return f"activation, {activation}"

    settings = rotary.settings_of(model_config)
    reads_theta = model_config.model_type == "llama"
    if settings["rope_type"] != "default" or not (reads_theta or settings["rope_theta"] == 10_000):
        return f"rotary settings, {settings}"
    return None
