"""How Python enters an extension, and what reaches Python when it leaves."""

import _thread
import pickle
import signal
import sys
import types

import pytest
import torch

from ds_jit import _libraries
from ds_jit.cpp_extension import load_inline

pytestmark = pytest.mark.xdist_group("entering")

SHARED = "struct Shared { int number; };\n"
GUARDS = """
struct Guard {
  ~Guard() { assert(number > 0); }
  int number;
};

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("guarded", [](int number) { return Guard{number}.number; });
  m.def("released", [](int number) { Guard{number}; }, py::call_guard<py::gil_scoped_release>());
  m.def("leave", [] { exit(3); });
  m.def("stubborn", [](const py::function& interrupt, at::Tensor x) {
    interrupt();
    for (int i = 0; i < 3; ++i) try { x.add_(1); } catch (...) {}
  });
  py::class_<Guard>(m, "Guard").def(py::init<int>());
  py::class_<Shared>(m, "Shared").def(py::init<int>());
}
"""

PLAIN = """
#include <Python.h>
static PyObject* twice(PyObject*, PyObject* number) { return PyNumber_Add(number, number); }
static PyObject* count(PyObject*, PyObject* all) { return PyLong_FromSsize_t(PyTuple_Size(all)); }
static PyMethodDef functions[] = {
    {"twice", twice, METH_O, "Doubles."}, {"count", count, METH_VARARGS, NULL}, {NULL}};

PyMODINIT_FUNC PyInit_plain() {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "plain", "In C.", -1, functions};
  PyObject* module = PyModule_Create(&definition);
  PyModule_AddIntConstant(module, "LARGE", 1L << 40);
  py::reinterpret_borrow<py::module_>(module).def("number_of", [](Shared& s) { return s.number; });
  return module;
}
TORCH_LIBRARY(plain, m) { m.def("next_of", [](int64_t number) { return number + 1; }); }
"""

VERSION = """
int64_t version() {{ return {}; }}
TORCH_LIBRARY_IMPL(reverted, CompositeExplicitAutograd, m) {{ m.impl("version", version); }}
"""


@pytest.fixture(scope="module")
def m():
    return load_inline("guards", SHARED + GUARDS)


@pytest.fixture(scope="module")
def plain():
    return load_inline("plain", SHARED + PLAIN)


def test_a_failed_assertion_raises_even_in_a_destructor(m):
    for function in m.guarded, m.released, m.guarded:
        with pytest.raises(RuntimeError, match=r"main\.cpp:4: the assertion `number > 0` failed"):
            function(0)
    assert m.guarded(1) == 1
    with pytest.raises(RuntimeError, match=r"called exit\(3\)"):
        m.leave()


def test_a_failed_assertion_is_reported_when_python_drops_an_object(m, monkeypatch):
    reports = []
    monkeypatch.setattr(sys, "unraisablehook", reports.append)
    m.Guard(0)
    assert ["number > 0" in str(report.exc_value) for report in reports] == [True]


def test_no_catch_swallows_ctrl_c(m, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    x = torch.zeros(1)
    with pytest.raises(KeyboardInterrupt):
        m.stubborn(_thread.interrupt_main, x)
    m.stubborn(x.zero_, x)
    assert x.item() == 3


def test_a_pyinit_function_makes_the_module(plain):
    assert (plain.__doc__, plain.LARGE, plain.twice.__doc__) == ("In C.", 2**40, "Doubles.")
    assert (plain.twice("a"), plain.count(1, 2), torch.ops.plain.next_of(1)) == ("aa", 2, 2)
    with pytest.raises(TypeError, match="unsupported operand"):
        plain.twice(None)
    with pytest.raises(TypeError, match="exactly one argument"):
        plain.twice()


def test_one_extension_takes_the_objects_of_another(m, plain):
    assert plain.number_of(m.Shared(4)) == 4
    assert pickle.loads(pickle.dumps(m.guarded)) is m.guarded


@pytest.mark.filterwarnings("ignore:.*Overriding a previously registered kernel")
def test_the_version_that_was_loaded_last_runs_and_is_named_by_a_path(monkeypatch):
    library = torch.library.Library("reverted", "DEF")
    library.define("version() -> int")
    for version in 1, 2, 1, 1:
        path = load_inline("reverted", VERSION.format(version), is_python_module=False)
        torch.ops.load_library(path)
        assert torch.ops.reverted.version() == version
    assert pickle.loads(pickle.dumps(path)) == path
    monkeypatch.setitem(sys.modules, "its_library", types.SimpleNamespace(PATH=path))
    assert [len(each.jobs()) for each in _libraries.kernels_of("its_library:PATH")] == [1]
