"""Makes sure that a stack's modules do only what transformers wrote, and notices any change."""

from typing import Any

from torch import nn
from torch.nn.modules import module as torch_module

from ds_jit._generation.families import Family, modeling_module_of
from ds_jit._generation.unsupported import UnsupportedError

_PLAIN_HOMES = (
    "torch.nn.modules.",
    "transformers.activations",
    "transformers.pytorch_utils",
    "transformers.integrations.hub_kernels",  # Some releases wrap every norm's forward there.
)
_PLAIN_ATTENTION = (None, "eager", "sdpa", "flash_attention_2")


class Inspection:
    """Covers the modules that the kernels replace. Embeddings are called, and may be anything."""

    def __init__(self, op: Any, stack: nn.Module, family: Family) -> None:
        children = (family.layers, family.final_norm, "drop", "rotary_emb")
        self._modules = [
            module
            for name, child in stack.named_children()
            if name in children
            for module in child.modules()
        ]
        self._home = modeling_module_of(stack).__name__
        self._config = stack.config
        self._forwards = {type(module): type(module).forward for module in self._modules}

        watched = [stack._modules, vars(stack.config), *_global_hooks()]
        for module in self._modules:
            watched += [module._modules, module._parameters, *_hooks_of(module)]
            if not hasattr(module, "inv_freq"):  # A rotary module notes the longest sequence.
                watched.append(vars(module))
        self._op = op
        self._snapshot = op._snapshot(watched)

    def is_current(self) -> bool:
        return self._op._is_current(self._snapshot) and all(
            kind.forward is forward for kind, forward in self._forwards.items()
        )

    def require_plain(self) -> None:
        if any(_global_hooks()):
            raise UnsupportedError("there is a hook on all modules")
        attention = getattr(self._config, "_attn_implementation", None)
        if attention not in _PLAIN_ATTENTION or getattr(self._config, "is_causal", None) is False:
            raise UnsupportedError("the model is configured for a special kind of attention")
        for module in self._modules:
            if reason := self._why_not_plain(module):
                raise UnsupportedError(f"a {type(module).__name__} {reason}")

    def _why_not_plain(self, module: nn.Module) -> str | None:
        kind = type(module)
        homes = (self._home, *_PLAIN_HOMES)
        if not kind.__module__.startswith(homes):
            return "is not part of the original model"
        if "forward" in vars(module) or not kind.forward.__module__.startswith(homes):
            return "has had its forward replaced"
        if module.training:
            return "is in training mode; call eval()"
        # transformers leaves hooks of its own behind once it has collected hidden states.
        hooks = [hook for hooks in _hooks_of(module) for hook in hooks.values()]
        if any(getattr(hook, "__name__", "") != "output_capturing_hook" for hook in hooks):
            return "has a hook"
        if any(type(each) is not nn.Parameter for each in module.parameters(recurse=False)):
            return "has a quantized or sharded parameter"
        return None


def _hooks_of(module: nn.Module) -> list[Any]:
    return [module._forward_pre_hooks, module._forward_hooks]


def _global_hooks() -> list[Any]:
    return [torch_module._global_forward_pre_hooks, torch_module._global_forward_hooks]
