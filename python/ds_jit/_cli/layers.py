"""Which caches a command is about, and what they hold."""

from pathlib import Path
from typing import Any

from ds_jit import Error, _core
from ds_jit._cli.command import counted, readable_size


def files_in(path: Path | None) -> list[dict[str, Any]]:
    """Lists the files of the cache at `path`, or of every cache in use if it is None."""
    settings = _core.settings()
    named = [path] if path else settings["read_only"]
    for layer in named:
        _core.require_cache(layer)
    layers = named if path or not settings["directory"] else [settings["directory"], *named]
    return [file for layer in dict.fromkeys(layers) for file in _core.cache_files(layer)]


def entries_of(files: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [
        {**entry, "file": file["path"], "pack": file["pack"]}
        for file in files
        for entry in file["entries"]
    ]


def describe_pack(pack: dict[str, Any]) -> str:
    return f"{pack['path']}: {counted(pack['entries'], 'entry')}, {readable_size(pack['bytes'])}."


def writable_directory(path: Path | None) -> Path:
    if path:
        _core.require_cache(path)
        if not path.is_dir():
            raise ValueError(f"{path} is a pack, which never changes; give a cache directory")
        return path
    settings = _core.settings()
    if not settings["directory"]:
        reason = settings["why_no_directory"]
        raise Error(f"there is no cache directory, because {reason}; set DS_JIT_CACHE_DIR")
    return settings["directory"]
