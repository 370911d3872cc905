"""Filling a program's __constant__ and __device__ variables."""

import ctypes
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest
import torch

import ds_jit
from support import HEADER, SAXPY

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


def test_a_static_variable_cannot_be_shared_on_the_cpu():
    program = ds_jit.Program(SHARING)
    run(program, "hide", "cpu", 5)
    run(program, "read", "cpu")
    with pytest.raises(ds_jit.Error, match=r"seek shares .*hidden.* static .*pass a tensor"):
        run(program, "seek", "cpu")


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
