"""A program's kernels find each of its variables at one address."""

import gc
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest
import torch

import ds_jit
from support import HEADER, cli, python

DECLARATIONS = {
    "device": ("__device__ int n = 1;", "n"),
    "unmarked": ("int n = 1;", "n"),
    "static": ("static __device__ int n = 1;", "n"),
    "unmarked static": ("static int n = 1;", "n"),
    "unnamed namespace": ("namespace { int n = 1; }", "n"),
    "inline": ("inline __device__ int n = 1;", "n"),
    "template": ("template <class T> __device__ T n = 1;", "n<int>"),
    "member": ("static struct { int other, n; } s = {0, 1};", "s.n"),
    "local": ("inline int& n() { static int value = 1; return value; }", "n()"),
    "local of a static": ("static int& n() { static int value = 1; return value; }", "n()"),
    "pointed at": ("static int pair[2] = {0, 1}; static int* second = pair + 1;", "(*second)"),
    "pointed at by a constant": ("__device__ int n = 1; __constant__ int* p = &n;", "(*p)"),
}


def counter(declaration="__device__ int n = 1;", variable="n", **options):
    source = f"""{HEADER}{declaration}
    template <class T> DS_JIT_KERNEL add(int64_t, T* x) {{ {variable} += int(*x); }}
    DS_JIT_KERNEL get(int64_t, int64_t* x) {{ *x = {variable}; }}
    template <int> DS_JIT_KERNEL find(int64_t, int64_t* x) {{ *x = (int64_t)&{variable}; }}"""
    return ds_jit.Program(source, **options)


def run(program, name, device, value=0, dtype=torch.int64):
    x = torch.tensor([value], dtype=dtype, device=device)
    program.kernel(name)[1](x)
    return x.item()


@pytest.mark.parametrize("kind", DECLARATIONS)
def test_a_variable_has_one_address(kind, device):
    program = counter(*DECLARATIONS[kind])
    assert run(program, "get", device) == 1
    run(program, "add", device, 2, torch.float32)
    run(program, "add", device, 3, torch.bfloat16)
    assert run(program, "get", device) == 6
    assert run(program, "find<0>", device) == run(program, "find<1>", device)


@pytest.mark.parametrize("debug", [False, True])
def test_each_program_has_its_own(debug, device):
    programs = [counter(debug=debug), counter(debug=debug)]
    for step, program in enumerate(programs, 1):
        run(program, "add", device, step)
    assert [run(program, "get", device) for program in programs] == [2, 3]


def test_a_later_kernel_does_not_set_a_value_again(device):
    program = counter()
    program.set_symbol("n", numpy.int32(10))
    run(program, "add", device, 1)
    assert run(program, "get", device) == 11


def test_a_variable_outlives_the_kernel_that_was_loaded_first(device):
    program = counter()
    run(program, "add", device, 4)
    get, x = program.kernel("get")[1], torch.zeros(1, dtype=torch.int64, device=device)
    get(x)
    del program
    for _ in range(40):
        run(counter(), "get", device)
        gc.collect(0)
    get(x.zero_())
    assert x.item() == 5


POINTERS = f"""{HEADER}
static int cells[4];
static int* cursor;
const int squares[] = {{0, 1, 4, 9}};
const int* square;
template <class T> __device__ int* late = cells + sizeof(T);
DS_JIT_KERNEL point(int64_t, int64_t* x) {{ cursor = cells + *x; square = squares + *x; }}
DS_JIT_KERNEL write(int64_t, int64_t* x) {{ *cursor = *x; *late<short> += 1; }}
DS_JIT_KERNEL read(int64_t, int64_t* x) {{
  *x = 100 * cells[2] + 10 * (cursor - cells) + (square - squares);
}}"""


def test_stored_addresses_and_later_initial_values_point_to_the_variable(device):
    program = ds_jit.Program(POINTERS)
    run(program, "point", device, 2)
    run(program, "write", device, 6)
    assert run(program, "read", device) == 722


FUNCTIONS = f"""{HEADER}
LINKAGE int next(int x) {{ return x + 1; }}
LINKAGE __attribute__((noinline)) int pick(int x) {{
  switch (x) {{
    case 0: return printf("zero"); case 1: return x / next(x); case 2: return sin(1.0 * x) * 9;
    case 3: return 30; case 4: return exp(1.0 * x); case 5: return printf("five") / x;
  }}
  return -1;
}}
__device__ int (*chosen)(int) = next;
DS_JIT_KERNEL direct(int64_t, int64_t* x) {{ *x = pick(3); }}
DS_JIT_KERNEL choose(int64_t, int64_t*) {{ chosen = pick; }}
DS_JIT_KERNEL call(int64_t, int64_t* x) {{
  *x = chosen(*x) + pick(*x) + 100 * (chosen == next) + 1000 * (chosen == pick);
}}"""


@pytest.mark.parametrize("linkage", ["", "static", "inline"])
def test_a_function_has_one_address_on_the_cpu(linkage):
    program = ds_jit.Program(FUNCTIONS, defines={"LINKAGE": linkage})
    assert run(program, "direct", "cpu") == 30
    assert run(program, "call", "cpu", 4) == 5 + 54 + 100
    run(program, "choose", "cpu")
    assert run(program, "call", "cpu", 2) == 8 + 8 + 1000


@pytest.mark.parametrize(
    ("declaration", "variable"),
    [
        ("static auto n = []() -> int& { static int value; return value; };", "n()"),
        ('[[gnu::section("mine")]] int m = 1, n [[gnu::section("mine")]] = 1;', "n"),
    ],
    ids=["in a lambda", "in a section"],
)
def test_what_cannot_be_shared_on_the_cpu_is_refused(declaration, variable):
    program = counter(declaration, variable)
    run(program, "add", "cpu", 1)
    with pytest.raises(ds_jit.Error, match="get cannot share the variable"):
        run(program, "get", "cpu")


def test_a_fault_in_a_later_kernel_is_reported(device):
    source = f"""{HEADER}__device__ int n;
    template <class T> DS_JIT_KERNEL k(int64_t i, ds_jit::span<T> x) {{ x[i] = ++n; }}"""
    k = ds_jit.Program(source, debug=True).kernel("k")
    k[1](torch.zeros(1, device=device))
    with pytest.raises(IndexError, match="used index 1"):
        k[2](torch.zeros(1, dtype=torch.float64, device=device))
    k[1](torch.zeros(1, device=device))


def test_threads_that_load_and_launch_at_once_lose_no_update(device):
    program, one = counter(), torch.ones(1, device=device)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(program.kernel("add")[1], [one, one.double(), one.half()] * 500))
    assert run(program, "get", device) == 1501


@pytest.mark.linux
def test_a_forked_child_goes_on_with_a_copy():
    python(f"""
        import os, numpy, ds_jit
        program, x = ds_jit.Program({counter()._fields["text"]!r}), numpy.ones(1, "i8")
        program.kernel("add")[1](x)
        if child := os.fork():
            assert os.waitpid(child, 0)[1] == 0
        else:
            program.kernel("add")[1](numpy.full(1, 5.0))
        program.kernel("get")[1](x)
        assert x[0] == (2 if child else 7)""")


@pytest.mark.parametrize(
    ("where", "arch"),
    [
        ("cpu", "none"),
        pytest.param("cuda", "native", marks=pytest.mark.gpu),
        pytest.param("cuda", "compute_80", marks=pytest.mark.gpu),
    ],
)
def test_a_pack_serves_the_kernels_in_any_order(where, arch, cache, tmp_path):
    text = counter(*DECLARATIONS["unnamed namespace"])._fields["text"]
    script = f"""
        import ds_jit, torch
        program, x = ds_jit.Program({text!r}), torch.ones(1, dtype=torch.int64, device=DEVICE)
        for name in NAMES:
            program.kernel(name)[1](x)
        assert x.item() == 2"""
    python(script.replace("DEVICE", "'cpu'").replace("NAMES", "['add', 'get']"))
    pack = tmp_path / "pack.db"
    cli("prewarm", "--from", cache, "--arch", arch, "--cpu", "x86-64", "--output", pack)
    shutil.rmtree(cache)
    python(
        script.replace("DEVICE", repr(where)).replace("NAMES", "['get', 'add', 'get']"),
        env={"DS_JIT_COMPILE": "never", "DS_JIT_CACHE_PATH": os.fspath(pack)},
    )


@pytest.mark.parametrize(
    ("guard", "arguments"),
    [
        ("", {}),
        ("#ifndef __device__\n#define __device__\n#endif", {}),
        ("#ifndef __CUDACC__\n#  define __device__\n#endif", {}),
        ('#include "mark.h"', {"headers": {"mark.h": "#define __device__\n"}}),
        ("", {"defines": {"__device__": ""}}),
        ("", {"options": ["-D__device__="]}),
    ],
)
def test_device_may_mark_a_lambda_or_be_defined_by_the_program_on_the_cpu(guard, arguments):
    options = ["-Werror=macro-redefined", *arguments.get("options", ())]
    declaration = f"{guard}\n__device__ int n = 1;"
    variable = "[] __device__ () -> int& { return n; }()"
    program = counter(declaration, variable, **{**arguments, "options": options})
    run(program, "add", "cpu", 2)
    assert run(program, "get", "cpu") == 3


@pytest.mark.gpu
def test_each_device_has_its_own():
    program = counter()
    devices = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    for step, device in enumerate(devices):
        run(program, "add", device, step)
    assert [run(program, "get", device) for device in devices] == [*range(1, len(devices) + 1)]


CUDA = """
__device__ int count;
template <int step> __global__ void add(int* x) { *x = count += step; }
template <int step> __global__ void race(int*) {
  for (int i = 0; i < 20000; ++i) atomicAdd(&count, step);
}
__global__ void race_too(int*) { for (int i = 0; i < 20000; ++i) atomicAdd(&count, 4); }
__global__ void get(int* x) { *x = count; }"""


class Kernels:
    def __init__(self, source=CUDA):
        self.program = ds_jit.Program(source)
        self.seen = torch.zeros(1, dtype=torch.int32, device="cuda")

    def launch(self, name, threads=1):
        self.program.kernel(name)[1, threads](self.seen)

    def call(self, name):
        self.launch(name)
        return self.seen.item()

    def capture(self, *names):
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            for name in names:
                self.launch(name)
        return graph

    def replay(self, graph):
        graph.replay()
        return self.seen.item()


@pytest.mark.gpu
def test_atomics_on_several_streams_are_all_counted():
    kernels = Kernels()
    for name in ["race<1>", "race<2>", "race_too"] * 5:
        with torch.cuda.stream(torch.cuda.Stream()):
            kernels.launch(name, threads=32)
    torch.cuda.synchronize()
    assert kernels.call("get") == 5 * 32 * 20000 * 7


@pytest.mark.gpu
def test_kernels_share_within_a_graph_and_outside_it():
    kernels = Kernels()
    graph = kernels.capture("add<1>", "add<10>", "get")
    assert [kernels.replay(graph), kernels.replay(graph)] == [11, 22]
    assert [kernels.call("add<5>"), kernels.replay(graph), kernels.call("add<1>")] == [27, 38, 39]
    kernels.program.set_symbol("count", numpy.int32(100))
    assert kernels.replay(graph) == 111


@pytest.mark.gpu
def test_a_graph_outlives_its_program():
    kernels = Kernels()
    assert kernels.call("add<1>") == 1
    graph = kernels.capture("add<10>")
    del kernels.program
    gc.collect()
    for _ in range(40):
        Kernels().call("get")
    assert kernels.replay(graph) == 11


@pytest.mark.gpu
def test_loading_spares_a_capture_on_another_thread():
    kernels, side = Kernels(), torch.cuda.Stream()
    assert kernels.call("add<1>") == 1

    def launch_another():
        with torch.cuda.stream(side):
            kernels.launch("add<10>")

    x = torch.zeros(1, device="cuda")
    with ThreadPoolExecutor(1) as thread, torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        thread.submit(launch_another).result()
        x += 1
    graph.replay()
    side.synchronize()
    assert (x.item(), kernels.seen.item()) == (1, 11)


@pytest.mark.gpu
def test_function_pointers_are_shared_within_a_module_and_refused_beyond_it():
    kernels = Kernels("""
        __device__ int next(int x) { return x + 1; }
        __device__ int twice(int x) { return 2 * x; }
        __device__ int (*chosen)(int) = next;
        static __global__ void choose(int*) { chosen = twice; }
        template <int x> __global__ void call(int* y) { *y = chosen(x); }
        template __global__ void call<5>(int*);""")
    assert [kernels.call(name) for name in ("call<5>", "choose", "call<5>")] == [6, 6, 10]
    with pytest.raises(ds_jit.Error, match="instantiate each template explicitly"):
        kernels.call("call<7>")


def test_a_constant_table_of_functions_serves_every_dtype(device):
    program = ds_jit.Program(f"""{HEADER}
        int next(int x) {{ return x + 1; }}
        int twice(int x) {{ return 2 * x; }}
        __constant__ int (*table[])(int) = {{next, twice}};
        __device__ int chosen;
        template <class T> DS_JIT_KERNEL k(int64_t, T* x) {{ *x = table[chosen++](*x); }}""")
    assert [run(program, "k", device, 5, dtype) for dtype in (torch.int32, torch.int64)] == [6, 10]
