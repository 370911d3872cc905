"""Filling a program's __constant__ and __device__ variables."""

import ctypes
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest
import torch

import ds_jit
from support import HEADER, SAXPY, python

SOURCE = f"""{HEADER}
__constant__ float table[4] = {{1, 2, 3, 4}};
namespace tuning {{ __device__ int offset; }}
__constant__ const int fixed = 0;
template <class T> DS_JIT_KERNEL look_up(int64_t i, T* x) {{ x[i] = table[i] + tuning::offset; }}
DS_JIT_KERNEL negate(int64_t i, float* x) {{ x[i] = -table[i] + fixed; }}"""


def output_of(program, device, name="look_up", dtype=torch.float32):
    x = torch.zeros(4, dtype=dtype, device=device)
    program.kernel(name)[4](x)
    return x.tolist()


def test_a_value_reaches_the_kernels_loaded_before_and_after(device):
    program = ds_jit.Program(SOURCE)
    assert output_of(program, device) == [1, 2, 3, 4]
    program.set_symbol("table", torch.tensor([5.0, 6, 7], device=device))
    program.set_symbol("table", numpy.float32(9))
    program.set_symbol("tuning::offset", ctypes.c_int(10))
    assert output_of(program, device) == [19, 16, 17, 14]
    assert output_of(program, device, dtype=torch.bfloat16) == [19, 16, 17, 14]
    assert output_of(program, "cpu", "negate") == [-9, -6, -7, -4]


def test_a_shorter_value_keeps_the_tail_before_any_kernel_is_loaded(device):
    program = ds_jit.Program(SOURCE)
    program.set_symbol("table", torch.tensor([5.0, 6]))
    program.set_symbol("table", torch.tensor([9.0]))
    assert output_of(program, device) == [9, 6, 3, 4]


def test_values_belong_to_their_program_and_are_pickled_with_it(device):
    first, second, table = ds_jit.Program(SOURCE), ds_jit.Program(SOURCE), torch.zeros(4)
    first.set_symbol("table", table)
    table += 1
    assert output_of(first, device) == [0] * 4
    assert output_of(second, device) == [1, 2, 3, 4]
    assert output_of(pickle.loads(pickle.dumps(first)), device) == [0] * 4


@pytest.mark.parametrize(
    ("name", "value", "error", "message"),
    [
        ("tabel", torch.zeros(1), ValueError, "never mentions tabel"),
        ("table[0]", torch.zeros(1), ValueError, "not a variable's name"),
        ("offset", torch.zeros(1), ValueError, "no variable offset; give its namespace"),
        ("fixed", torch.zeros(1), ValueError, "fixed is const"),
        ("table", numpy.zeros(4), ValueError, "table has 16 bytes and was given 32"),
        ("table", torch.zeros(8)[::2], ValueError, "not contiguous"),
        ("table", 1.0, TypeError, "pass a tensor, an array, or a NumPy scalar"),
    ],
)
def test_a_wrong_name_or_value_changes_nothing(name, value, error, message, device):
    program = ds_jit.Program(SOURCE)
    output_of(program, device)
    with pytest.raises(error, match=message):
        program.set_symbol(name, value)
    assert output_of(program, device) == [1, 2, 3, 4]
    assert output_of(program, device, "negate") == [-1, -2, -3, -4]


def test_before_any_kernel_is_loaded_the_launch_finds_the_fault(device):
    program = ds_jit.Program(SOURCE)
    program.set_symbol("table", numpy.zeros(4))
    with pytest.raises(ValueError, match="table has 16 bytes"):
        output_of(program, device)
    program.set_symbol("table", numpy.zeros(4, "f4"))
    assert output_of(program, device) == [0] * 4


SHARING = f"""{HEADER}
__device__ float total = 1;
__device__ float pair[2];
__device__ float* second = pair + 1;
static __device__ float hidden;
__device__ inline float twice(float x) {{ return 2 * x; }}
template <class T> DS_JIT_KERNEL add(int64_t, T* x) {{ total += *x; *second += twice(*x); }}
DS_JIT_KERNEL read(int64_t, float* x) {{ x[0] = total; x[1] = *second; x[2] = pair[1]; }}
DS_JIT_KERNEL hide(int64_t, float* x) {{ hidden = *x; }}
DS_JIT_KERNEL seek(int64_t, float* x) {{ *x = hidden; }}"""


def run(program, name, device, value=0.0, dtype=torch.float32):
    x = torch.full((3,), value, dtype=dtype, device=device)
    program.kernel(name)[1](x)
    return x.tolist()


def test_a_kernel_sees_what_another_wrote(device):
    program = ds_jit.Program(SHARING)
    assert run(program, "read", device) == [1, 0, 0]
    run(program, "add", device, 2)
    run(program, "add", device, 3, torch.bfloat16)
    assert run(program, "read", device) == [6, 10, 10]
    program.set_symbol("total", torch.tensor(20.0))
    run(program, "add", device, 1)
    assert run(program, "read", device) == [21, 12, 12]
    assert run(ds_jit.Program(SHARING), "read", device) == [1, 0, 0]


def test_kernels_on_two_threads_lose_no_update():
    program, one = ds_jit.Program(SHARING), torch.ones(1)
    add = program.kernel("add")[1]
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(add, [one, one.double()] * 1000))
    assert run(program, "read", "cpu")[0] == 2001


SCRATCH = f"""{HEADER}
static __device__ volatile float scratch;
template <class T> DS_JIT_KERNEL twice(int64_t, T* x) {{ scratch = *x; *x = 2 * scratch; }}"""


def test_a_static_variable_stays_apart_on_the_cpu_with_one_warning():
    result = python(f"""
        import ds_jit, numpy
        twice = ds_jit.Program({SCRATCH!r}).kernel("twice")[1]
        for dtype in ("f4", "f8", "i4", "f4"):
            twice(x := numpy.full(1, 3, dtype))
            print(int(x[0]))""")
    assert result.stdout.split() == ["6"] * 4
    (warning,) = [line for line in result.stderr.splitlines() if "scratch" in line]
    assert "without static" in warning


@pytest.mark.parametrize(
    ("guard", "arguments"),
    [
        ("#ifndef __device__\n#define __device__\n#endif", {}),
        ("#ifndef __CUDACC__\n#  define __device__\n#endif", {}),
        ('#include "mark.h"', {"headers": {"mark.h": "#define __device__\n"}}),
        ("", {"defines": {"__device__": ""}}),
        ("", {"options": ["-D__device__="]}),
    ],
)
def test_a_program_keeps_its_own_definition_of_device_on_the_cpu(guard, arguments):
    source = f"""{HEADER}\n{guard}
    DS_JIT_KERNEL twice(int64_t, float* x) {{ *x = [=] __device__ () {{ return 2 * *x; }}(); }}"""
    options = ["-Werror=macro-redefined", *arguments.get("options", ())]
    program = ds_jit.Program(source, **{**arguments, "options": options})
    assert run(program, "twice", "cpu", 3)[0] == 6


@pytest.mark.gpu
def test_a_static_variable_is_shared_on_a_gpu():
    program = ds_jit.Program(SHARING)
    run(program, "hide", "cuda", 5)
    assert run(program, "seek", "cuda")[0] == 5


def test_a_program_with_no_such_variables():
    with pytest.raises(ValueError, match="declares no __constant__ or __device__ variable"):
        ds_jit.Program(SAXPY).set_symbol("x", torch.zeros(1))


@pytest.mark.gpu
def test_a_graph_sees_a_later_value():
    program, x = ds_jit.Program(SOURCE), torch.zeros(4, device="cuda")
    program.set_symbol("table", torch.zeros(4))
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        program.kernel("look_up")[4](x)
        with pytest.raises(ValueError, match="cannot be captured"):
            program.set_symbol("table", torch.ones(4))
    program.set_symbol("table", torch.full((4,), 7.0))
    graph.replay()
    assert x.tolist() == [7] * 4


COUNTER = """
__device__ int counter;
template <int step> __global__ void add(int* x) { *x = counter += step; }
__global__ void get(int* x) { *x = counter; }"""


class Counter:
    def __init__(self):
        self.program = ds_jit.Program(COUNTER)
        self.seen = torch.zeros(1, dtype=torch.int32, device="cuda")

    def launch(self, name):
        self.program.kernel(name)[1, 1](self.seen)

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
@pytest.mark.parametrize("warm_up", [False, True])
def test_kernels_share_within_a_graph_and_outside_it(warm_up, capfd):
    counter = Counter()
    if warm_up:
        assert [counter.call(name) for name in ("add<1>", "add<10>", "get")] == [1, 11, 11]
        counter.program.set_symbol("counter", numpy.int32(0))
    graph = counter.capture("add<1>", "add<10>", "get")
    assert [counter.replay(graph), counter.replay(graph)] == [11, 22]
    assert [counter.call("add<10>"), counter.replay(graph), counter.call("add<1>")] == [32, 43, 44]
    counter.program.set_symbol("counter", numpy.int32(100))
    assert counter.replay(graph) == 111
    assert capfd.readouterr().err.count("variable counter") == (0 if warm_up else 1)


@pytest.mark.gpu
def test_a_graph_shares_with_kernels_loaded_after_its_capture():
    counter = Counter()
    gets, adds = counter.capture("get"), counter.capture("add<1>")
    assert [counter.replay(adds), counter.call("add<10>"), counter.replay(gets)] == [1, 11, 11]
    assert [counter.replay(adds), counter.replay(gets), counter.call("add<10>")] == [12, 12, 22]


@pytest.mark.gpu
def test_sharing_spares_a_capture_on_another_thread():
    counter, side = Counter(), torch.cuda.Stream()
    assert [counter.call("add<1>"), counter.call("add<10>")] == [1, 11]

    def launch_both():
        with torch.cuda.stream(side):
            counter.launch("add<1>")
            counter.launch("add<10>")

    x = torch.zeros(1, device="cuda")
    with ThreadPoolExecutor(1) as thread, torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        thread.submit(launch_both).result()
        x += 1
    graph.replay()
    side.synchronize()
    assert (x.item(), counter.seen.item()) == (1, 22)
