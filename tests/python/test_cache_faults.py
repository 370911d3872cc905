"""The cache never fails an op: trouble costs one warning."""

import sys

from support import PROGRAMS, printed_json, run, warnings_in


def use_kernels(compiled, warnings, **options):
    result = run(sys.executable, PROGRAMS / "use_kernels.py", 3, **options)
    assert printed_json(result)["compiled"] == compiled
    assert len(warnings_in(result)) == warnings, result.stderr
    return result


def test_damaged_entries_cost_one_warning_and_heal(cache):
    use_kernels(compiled=3, warnings=0)
    truncated, zeroed, flipped = cache.rglob("*.db")
    truncated.write_bytes(truncated.read_bytes()[:5000])
    zeroed.write_bytes(bytes(zeroed.stat().st_size))
    flipped.write_bytes(flipped.read_bytes().replace(b"\x7fELF\x02", b"\x7fELF\x03"))
    use_kernels(compiled=3, warnings=1)
    use_kernels(compiled=0, warnings=0)


def test_an_unwritable_cache_costs_one_warning(cache):
    cache.write_text("a file is in the way")
    result = use_kernels(compiled=3, warnings=1, env={"DS_JIT_CACHE_DIR": cache / "inside"})
    assert "DS_JIT_CACHE_DIR" in result.stderr


def test_the_default_directory_is_private_or_unused(tmp_path):
    env = {"DS_JIT_CACHE_DIR": None, "XDG_CACHE_HOME": None, "HOME": tmp_path}
    use_kernels(compiled=3, warnings=0, env=env)
    directory = tmp_path / ".cache/ds_jit"
    assert directory.stat().st_mode & 0o777 == 0o700
    directory.chmod(0o777)
    assert "other users can write" in use_kernels(compiled=3, warnings=1, env=env).stderr
