"""Installs wheels with what they depend on: all of it or none, and never torch."""

import contextlib
import importlib
import json
import signal
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ds_jit._errors import Error
from ds_jit._install import installer, loaders
from ds_jit._install.packages import Package
from ds_jit._packaged.manifest import folder_name


def needs_of(packages: Sequence[Package]) -> list[Requirement]:
    """What they require and the environment lacks, besides one another."""
    here = {"ds-jit", *(canonicalize_name(package.wheel.name) for package in packages)}
    needs = []
    for package in packages:
        for need in map(Requirement, package.wheel.distribution.requires or ()):
            if canonicalize_name(need.name) not in here and installer.applies(need, package.extras):
                need.marker = None
                needs.append(need)
    return [need for need in needs if need.extras or not installer.is_met(need)]


def is_torch(need: Requirement) -> bool:
    return canonicalize_name(need.name) == "torch"


def install(packages: Sequence[Package], needs: Sequence[Requirement], scratch: Path) -> None:
    folder = scratch / "to_install"
    for package in packages:
        if is_torch(Requirement(package.wheel.name)):
            raise Error("ds_jit never changes torch; install it with pip")
        if package.origin:
            (package.wheel.info / "direct_url.json").write_text(json.dumps(package.origin))
        package.wheel.pack(folder)
    wanted = [str(need) for need in needs if not is_torch(need)]
    pins = [f"{package.wheel.name}=={package.wheel.version}" for package in packages]

    before = _installed()
    with _interrupts_deferred() as interrupts:
        try:
            if wanted:
                options = installer.keeping_torch(scratch)
                what = f"{', '.join(wanted)} beside this torch (if one has extensions, name it too)"
                installer.run("install", *options, *wanted, what=what, is_shielded=True)
            if interrupts:
                raise KeyboardInterrupt
            # By name, or the installer would record the path of a file that is about to go.
            # Also over a build of the same version, which may have been made for another torch.
            options = ["--no-deps", "--force-reinstall", "--no-index", "--no-cache-dir"]
            links = dict.fromkeys(("PIP_FIND_LINKS", "UV_FIND_LINKS"), folder.as_uri())
            what = ", ".join(pins)
            installer.run("install", *options, *pins, what=what, variables=links, is_shielded=True)
        except BaseException:
            _restore(before)
            raise
        for package in packages:
            installed = Path(sysconfig.get_path("purelib"), folder_name(package.wheel.name))
            loaders.add_to_checkout(package.libraries_in_checkout, installed)
    importlib.invalidate_caches()


def _installed() -> dict[str, str]:
    importlib.invalidate_caches()
    found = reversed(list(metadata.distributions()))  # The first on the path counts.
    return {canonicalize_name(each.name): each.version for each in found if each.name}


def _restore(before: dict[str, str]) -> None:
    now = _installed()
    if added := sorted(now.keys() - before.keys()):
        installer.run("uninstall", *added, what=", ".join(added), is_shielded=True)
    if pins := [f"{name}=={before[name]}" for name in before if now.get(name) != before[name]]:
        installer.run("install", "--no-deps", *pins, what=", ".join(pins), is_shielded=True)


@contextlib.contextmanager
def _interrupts_deferred() -> Iterator[list[int]]:
    """The first interrupt is only noted, and a second one is obeyed."""
    interrupts: list[int] = []

    def note(number: int, _: object) -> None:
        if interrupts:
            raise KeyboardInterrupt
        interrupts.append(number)
        print("Waiting for the installer to end its step", file=sys.stderr, flush=True)

    with contextlib.ExitStack() as undo:
        for number in signal.SIGINT, signal.SIGTERM:
            undo.callback(signal.signal, number, signal.signal(number, note))
        yield interrupts
