"""Releases that fail together for reasons that have nothing to do with a toolchain."""

import contextlib
import re
from dataclasses import dataclass
from importlib import metadata

# By package: its version, or None if it is not installed.
Versions = dict[str, str | None]

_ANY, _FUTURE = "0", "1000"

# Stands for every model type that the table does not name.
_OTHER_MODELS = "other models"


@dataclass(frozen=True)
class _Conflict:
    """Each range runs from its first release to just before its second."""

    deepspeed: tuple[str, str]
    package: str
    releases: tuple[str, str]
    effect: str = "cannot be imported"
    workaround: str = ""
    injected_model: str | None = None  # Set if only kernel injection into this model type suffers.
    working_release: str = ""  # Of the package, for that model type.

    def applies_to(self, versions: Versions) -> bool:
        return is_within(versions["deepspeed"], *self.deepspeed) and is_within(
            versions[self.package], *self.releases
        )


def _in_injection(model: str, transformers: tuple[str, str], working: str) -> _Conflict:
    effect = "may leave the model uninjected"
    return _Conflict((_ANY, _FUTURE), "transformers", transformers, effect, "", model, working)


_CONFLICTS = (
    _Conflict((_ANY, "0.14.4"), "torch", ("2.4", _FUTURE)),
    _Conflict((_ANY, "0.14.4"), "numpy", ("2", _FUTURE), workaround="install 'numpy<2'"),
    _Conflict(
        (_ANY, "0.16"),
        "torch",
        ("2.6", _FUTURE),
        "cannot resume from a checkpoint under torch.load's weights_only default",
        "set TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1 for checkpoints that you trust",
    ),
    _Conflict((_ANY, "0.18.6"), "torch", ("2.16", _FUTURE)),
    _Conflict(("0.18.7", "0.19.8"), "torch", (_ANY, "2.4")),
    _Conflict(("0.18.3", _FUTURE), "torch", (_ANY, "2.3"), "cannot train with ZeRO-2"),
    _in_injection("bloom", ("4.44", _FUTURE), working="4.43.4"),
    _in_injection("gpt_neox", ("4.45", _FUTURE), working="4.44.2"),
    _in_injection("llama", (_ANY, "4.48"), working="4.51.3"),
    _in_injection("llama", ("4.53", _FUTURE), working="4.51.3"),
    # These releases of DeepSpeed read an attribute that transformers 4.48 dropped.
    _Conflict(
        (_ANY, "0.17.3"),
        "transformers",
        (_ANY, _FUTURE),
        "needs DeepSpeed 0.17.3 or later",
        "run `ds-jit install-deepspeed`",
        injected_model="llama",
    ),
    _in_injection("opt", ("4.49", _FUTURE), working="4.48.3"),
    _in_injection(_OTHER_MODELS, ("4.52", _FUTURE), working="4.51.3"),
)


def conflicts(versions: Versions) -> list[dict[str, str]]:
    """Those that affect every user. `versions` has those of deepspeed, torch and numpy."""
    return [
        {
            "problem": f"{_pair(conflict, versions)} {conflict.effect}",
            "remedy": ", or ".join(_remedies(conflict)),
        }
        for conflict in _CONFLICTS
        if conflict.injected_model is None and conflict.applies_to(versions)
    ]


def injection_conflicts(versions: Versions, model_type: str | None = None) -> list[dict[str, str]]:
    """Those that affect only DeepSpeed's injected layers, in one model type or in any.

    `versions` has those of deepspeed and transformers.
    """
    is_named = any(conflict.injected_model == model_type for conflict in _CONFLICTS)
    wanted = model_type if is_named else _OTHER_MODELS
    return [
        {
            "model": model,
            "problem": f"in {_pair(conflict, versions)}, DeepSpeed's own kernel injection for "
            f"{model_type or model} {conflict.effect}",
            "remedy": conflict.workaround or _advice_on(conflict.package, conflict.working_release),
        }
        for conflict in _CONFLICTS
        if (model := conflict.injected_model)
        and (model_type is None or model == wanted)
        and conflict.applies_to(versions)
    ]


def _advice_on(package: str, release: str) -> str:
    """Never advises a release that another installed package forbids."""
    from packaging.requirements import InvalidRequirement, Requirement  # transformers needs it too.

    for distribution in metadata.distributions():
        for line in distribution.requires or ():
            with contextlib.suppress(InvalidRequirement):
                if not line.startswith(package) or (needed := Requirement(line)).name != package:
                    continue
                applies = needed.marker is None or needed.marker.evaluate({"extra": ""})
                if applies and release not in needed.specifier:
                    return (
                        f"set replace_with_kernel_inject=False, since {distribution.name} needs "
                        f"{package}{needed.specifier}"
                    )
    return f"run `pip install {package}=={release}`"


def describe_conflict(conflict: dict[str, str]) -> str:
    return "{problem}; {remedy}".format_map(conflict)


def _pair(conflict: _Conflict, versions: Versions) -> str:
    return f"DeepSpeed {versions['deepspeed']} with {conflict.package} {versions[conflict.package]}"


def _remedies(conflict: _Conflict) -> list[str]:
    ends = {"DeepSpeed": conflict.deepspeed[1], conflict.package: conflict.releases[1]}
    upgrades = [f"install {name} {end} or later" for name, end in ends.items() if end != _FUTURE]
    return upgrades + ([conflict.workaround] if conflict.workaround else [])


def is_within(version: str | None, first: str, end: str) -> bool:
    return version is not None and _release(first) <= _release(version) < _release(end)


def _release(version: str) -> tuple[int, ...]:
    """(2, 6, 0) for "2.6", "2.6.0+cu124" and "2.6.0a0"."""
    numbers = re.split(r"[^\d.]", version)[0].split(".")
    return (*(int(number) for number in numbers if number), 0, 0, 0)[:3]
