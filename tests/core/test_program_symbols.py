"""Filling a program's __constant__ and __device__ variables."""

import ctypes
import pickle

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
        ("table", numpy.ones(4, ">f4"), TypeError, "byte order"),
        ("table", numpy.ones(2, [("a", "f4"), ("b", ">f4")]), TypeError, "byte order"),
        ("table", (ctypes.c_float.__ctype_be__ * 4)(), TypeError, "byte order"),
        ("table", memoryview(numpy.ones(4, ">f4")), TypeError, "byte order"),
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


@pytest.mark.parametrize(
    ("declaration", "name"),
    [
        ("static __device__ int n;", "n"),
        ("static __constant__ int n;", "n"),
        ("namespace { __device__ int n; }", "n"),
        ("namespace ns { static __device__ int n; } using ns::n;", "ns::n"),
        ("namespace ns { namespace { __device__ int n; } } using ns::n;", "ns::n"),
    ],
)
def test_a_variable_with_internal_linkage_is_set(declaration, name, device):
    source = f"{HEADER}{declaration} template <class T> DS_JIT_KERNEL k(int64_t i, T* x)"
    program = ds_jit.Program(source + "{ x[i] = n; }")
    program.set_symbol(name, numpy.int32(3))
    assert output_of(program, device, "k") == [3] * 4
    program.set_symbol(name, numpy.int32(4))
    assert output_of(program, device, "k", torch.float64) == [4] * 4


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
