"""Gets a project's source from what pip would take: a name, a folder, an archive or a URL."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import parse_qs, urlsplit
from urllib.request import url2pathname

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ds_jit._errors import Error
from ds_jit._install import installer


@dataclass(frozen=True)
class Request:
    """What the user asked for. With no path or URL, it is looked for in the index."""

    text: str
    extras: frozenset[str] = frozenset()
    path: Path | None = None
    url: str | None = None
    is_editable: bool = False

    @classmethod
    def parse(cls, text: str, *, is_editable: bool = False) -> "Request":
        place, extras = text, frozenset[str]()
        if text.endswith("]") and not os.path.exists(text):
            place, _, listed = text[:-1].rpartition("[")
            extras = frozenset(map(str.strip, listed.split(",")))
        try:
            named = Requirement(text)
            place, extras = named.url or place, frozenset(named.extras)
        except InvalidRequirement:
            named = None
        if named and canonicalize_name(named.name) == "torch":
            raise ValueError("ds_jit never changes torch; install it with pip")

        if place.startswith("file:"):
            address = urlsplit(place)
            place = os.path.join(url2pathname(address.path), _subdirectory(place))
        path = Path(place).expanduser().absolute()
        # As for pip, a bare name means the index even if a folder has it.
        if place and (
            path.is_file() or (path.is_dir() and (is_editable or not named or named.url))
        ):
            if path.is_dir() and not any(path.glob("setup.py")) | any(path.glob("pyproject.toml")):
                raise ValueError(f"{place} has no setup.py or pyproject.toml; name a project")
            if path.is_dir() or not is_editable:
                return cls(text, extras, path.resolve(), is_editable=is_editable)
        if is_editable:
            raise ValueError(f"--editable: '{text}' is not a folder; name a project's checkout")
        if urlsplit(place).scheme and "://" in place:
            return cls(text, extras, url=place)
        if named is None:
            raise ValueError(f"'{text}' is not a package's name, a URL, or a path that exists")
        return cls(text, extras)


@dataclass(frozen=True)
class Project:
    request: Request
    folder: Path


def fetch(request: Request, scratch: Path) -> Project:
    if request.path and request.path.is_dir():
        return Project(request, request.path)
    copy, subdirectory = scratch / "source", _subdirectory(request.url or "")
    orders = [os.getcwd(), len(PurePosixPath(subdirectory).parts), str(copy)]
    variables = {
        "PYTHONPATH": str(Path(__file__).with_name("fetch_startup")),
        "_DS_JIT_FETCH": json.dumps(orders),
    }
    options = ["--no-deps", "--no-build-isolation", "--no-cache-dir", "--no-binary", ":all:"]
    done = subprocess.run(
        installer.command("install", *options, "--target", scratch / "unused", request.text),
        env={**os.environ, **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    if not copy.exists():
        print(done.stdout, end="", file=sys.stderr)
        raise Error(
            f"found no source of {request.text}; check the name, or give the URL of its repository"
        )
    return Project(request, copy / subdirectory)


def origin_of(request: Request, folder: Path) -> dict[str, Any] | None:
    """The direct_url.json that pip would write, from which `pip freeze` names the package."""
    if request.path:
        editable = {"editable": True} if request.is_editable else {}
        kind = "dir_info" if request.path.is_dir() else "archive_info"
        return {"url": request.path.as_uri(), kind: editable}
    if not request.url:
        return None
    address = urlsplit(request.url)
    system, _, scheme = address.scheme.rpartition("+")
    if not address.netloc.startswith("git@"):  # Any other user may be a token.
        address = address._replace(netloc=address.netloc.rpartition("@")[2])
    origin: dict[str, Any] = {"archive_info": {}}
    if system == "git":
        path, _, revision = address.path.partition("@")
        address = address._replace(path=path)
        commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=folder, text=True)
        requested = {"requested_revision": revision} if revision else {}
        origin = {"vcs_info": {"vcs": "git", "commit_id": commit.strip(), **requested}}
    if subdirectory := _subdirectory(request.url):
        origin["subdirectory"] = subdirectory
    return {"url": address._replace(scheme=scheme, fragment="").geturl(), **origin}


def _subdirectory(url: str) -> str:
    return parse_qs(urlsplit(url).fragment).get("subdirectory", [""])[0]
