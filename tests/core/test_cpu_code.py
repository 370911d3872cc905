"""How CPU kernels use stacks and threads. Linux and Wine would forgive a fault in either."""

import re

import pytest
import torch

from support import cli, python, stored_binaries

LOWER_STACK_BY_A_PAGE = bytes.fromhex("4881ec00100000")
LOWER_STACK_BY_ABOUT_64 = re.compile(rb"\x48\x83\xec[\x40-\x50]")


def object_with_a_frame_of(size, cache):
    python(f"""
        import ds_jit, torch
        ds_jit.Program('''#include <ds_jit/kernel.h>
            __attribute__((noinline)) int leaf(int at) {{
              volatile char frame[{size}];
              frame[at] = 7;
              return frame[at];
            }}
            DS_JIT_KERNEL k(int64_t i, int* x) {{ x[i] = leaf(x[i]); }}''').kernel("k")[1](
            x := torch.tensor([{size - 1}], dtype=torch.int32))
        assert x == 7""")
    (binary,) = stored_binaries(cache)
    return binary


def test_a_large_frame_is_entered_a_page_at_a_time(cache):
    assert LOWER_STACK_BY_A_PAGE in object_with_a_frame_of(100_000, cache)


def test_a_small_frame_is_not_kept_in_a_red_zone(cache):
    assert LOWER_STACK_BY_ABOUT_64.search(object_with_a_frame_of(64, cache))


@pytest.mark.parametrize("old_torch", [None, "1"])
def test_a_long_kernel_runs_on_torch_s_threads(old_torch):
    program = """
        import ds_jit, torch
        mark = ds_jit.Program('''#include <ds_jit/kernel.h>
            DS_JIT_KERNEL mark(int64_t i, int64_t* stack) {
              stack[i] = reinterpret_cast<int64_t>(__builtin_frame_address(0)) >> 16;
            }''').kernel("mark")
        stacks = torch.zeros(1 << 22, dtype=torch.int64)
        for threads in (1, 3):
            torch.set_num_threads(threads)
            counts = []
            # On a busy machine, a thread that wakes late finds its share taken.
            while len(counts) < 20 or (max(counts) < min(threads, 2) and len(counts) < 500):
                mark[len(stacks)](stacks.zero_())
                assert stacks.all()
                counts.append(len(stacks.unique_consecutive().unique()))
            assert min(threads, 2) <= max(counts) <= threads, counts"""
    python(program, env={"_DS_JIT_OLD_TORCH": old_torch})


def test_the_cpu_s_level_is_the_one_that_torch_finds():
    levels = {"AVX512": ["x86-64-v4"], "AVX2": ["x86-64-v3"], "DEFAULT": ["x86-64", "x86-64-v2"]}
    (found,) = re.findall(r"^CPU +([\w-]+),", cli("report").stdout, re.M)
    assert found in levels[torch.backends.cpu.get_cpu_capability()]
