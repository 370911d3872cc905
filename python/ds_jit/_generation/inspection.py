"""Makes sure that a stack's modules do only what transformers wrote, and notices any change."""

import operator
from types import MethodType
from typing import Any

from torch import Tensor, nn
from torch.nn.modules import module as torch_module

from ds_jit._generation.caches import cache_classes
from ds_jit._generation.conventions import attention_of
from ds_jit._generation.families import Family, modeling_module_of
from ds_jit._generation.provenance import Binding, Provenance, origin_of
from ds_jit._generation.rotary import is_rotary
from ds_jit._generation.unsupported import UnsupportedError

_PLAIN_HOMES = ("torch.nn.modules.", "transformers.activations", "transformers.pytorch_utils")
_PLAIN_ATTENTION = ("eager", "sdpa", "flash_attention_2")
_KINDS_OF_LAYER = ("full_attention", "sliding_attention")
_ALWAYS_WATCHED = ("training", "forward", "_forward_pre_hooks", "_forward_hooks")

# Half of a module's attributes serve only gradients and state dicts, so no token reads them.
_BOOKKEEPING = vars(nn.Module()).keys() - {*_ALWAYS_WATCHED, "_parameters", "_buffers", "_modules"}


class Inspection:
    """Covers the modules that the kernels replace. Embeddings are called, and may be anything."""

    def __init__(self, op: Any, stack: nn.Module, family: Family) -> None:
        self.modules = {
            name: module
            for name, module in stack.named_modules(remove_duplicate=False)
            if name.partition(".")[0] in (family.layers, family.final_norm, "drop", "rotary_emb")
        }
        self._home = modeling_module_of(stack).__name__
        configs = (vars(each).get("config") for each in (stack, *self.modules.values()))
        self._configs = list({id(each): each for each in configs if each is not None}.values())
        faults = ((name, self._why_not_stock(module)) for name, module in self.modules.items())
        self._faults = {name: fault for name, fault in faults if fault}
        self._code = self._follow_code(stack, family)

        # The snapshot must not hold the stack or its dict, in which it is kept itself.
        self._class = type(stack)
        self._names = list(self._code.attributes[self._class] - {"forward", *family.embeddings})
        self._values = list(map(vars(stack).get, self._names))
        settings = (each for config in self._configs for each in vars(config).values())
        self._lists = [each for each in settings if isinstance(each, list)]
        self._copies = [each.copy() for each in self._lists]
        self._op = op
        dicts, bindings = self._watch_modules()
        self._snapshot = op._snapshot(
            list(self.modules.values()),
            [stack._modules, *_global_hooks(), *map(vars, self._configs), *dicts],
            _BOOKKEEPING,
            [*self._code.bindings, *bindings],
        )

    def is_current(self, stack: nn.Module) -> bool:
        return (
            type(stack) is self._class
            and all(map(operator.is_, map(vars(stack).get, self._names), self._values))
            and self._lists == self._copies
            and self._op._is_current(self._snapshot)
        )

    def require_stock(self) -> None:
        if any(_global_hooks()):
            raise UnsupportedError("there is a hook on all modules; remove it")
        for config in self._configs:
            if attention_of(config) not in _PLAIN_ATTENTION:
                raise UnsupportedError(
                    f"it uses the attention {attention_of(config)!r}; "
                    'load it with attn_implementation="sdpa"'
                )
            if getattr(config, "is_causal", None) not in (None, True):
                raise UnsupportedError("config.is_causal is False, and the kernels are causal")
        for name, fault in self._faults.items():
            raise UnsupportedError(f"{name} {fault}")
        if self._code.strangers:
            raise UnsupportedError(f"{self._code.strangers[0]}; undo that patch")

    def _why_not_stock(self, module: nn.Module) -> str | None:
        kind = type(module)
        if not kind.__module__.startswith((self._home, *_PLAIN_HOMES)):
            return (
                f"is a {kind.__module__}.{kind.__name__}, which is not part of the original "
                "model; merge LoRA with merge_and_unload(), and load the weights unquantized"
            )
        if any("_kernel_repo" in vars(each) for each in (module, *_kernel_functions_of(module))):
            return "runs a kernel from the Hub; load the model with use_kernels=False"
        # Libraries put the bound method back when they take their own away.
        if module.forward != MethodType(kind.forward, module):
            return "has had its forward replaced; undo that, or load the model without a device_map"
        if module.training:
            return "is in training mode; call eval()"
        if not all(_only_collects(hook) for hooks in _hooks_of(module) for hook in hooks.values()):
            return "has a hook; remove it, or if it prunes, call torch.nn.utils.prune.remove()"
        if any(type(each) is not nn.Parameter for each in module.parameters(recurse=False)):
            return "has a quantized or sharded parameter; load the weights whole and unquantized"
        return None

    def _follow_code(self, stack: nn.Module, family: Family) -> Provenance:
        code = Provenance(self._home, {*map(attention_of, self._configs), *_KINDS_OF_LAYER})
        code.follow_members(type(stack), ["forward"])
        code.follow_overrides(stack, ignored=("forward", *family.embeddings))
        for module in self.modules.values():
            code.follow_call(module)
        code.follow_instances(*cache_classes(), Tensor)
        return code

    def _watch_modules(self) -> tuple[list[Any], list[Binding]]:
        """A rotary module or an altered one may note something in its dict at every call."""
        dicts: list[Any] = []
        bindings: list[Binding] = []
        for name, module in self.modules.items():
            dicts += [module._modules, module._parameters, *_hooks_of(module)]
            bindings += [(vars(each), "forward") for each in _kernel_functions_of(module)]
            if name in self._faults or is_rotary(module):
                methods = filter(vars(type(module)).get, self._code.attributes[type(module)])
                bindings += [(vars(module), each) for each in (*_ALWAYS_WATCHED, *methods)]
            else:
                dicts += [vars(module), *filter(None, [module._buffers])]
        real_dicts = [each for each in dicts if isinstance(each, dict)]  # TorchScript's are not.
        return real_dicts, bindings


def _only_collects(hook: Any) -> bool:
    """transformers leaves hooks of its own behind once it has collected hidden states."""
    return origin_of(hook) == "transformers.utils.output_capturing"


def _kernel_functions_of(module: nn.Module) -> list[nn.Module]:
    """The `kernels` package gives a module its own copy of each function that it may replace."""
    return list(vars(module).get("_kernel_funcs", {}).values())


def _hooks_of(module: nn.Module) -> list[Any]:
    return [module._forward_pre_hooks, module._forward_hooks]


def _global_hooks() -> list[Any]:
    return [torch_module._global_forward_pre_hooks, torch_module._global_forward_hooks]
