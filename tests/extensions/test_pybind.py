"""What an extension can do with pybind11.

`make test-apps` also runs this file with EXTENSION_BUILDER=torch, so that all it asserts is known
to hold for the real library too.
"""

import copy
import gc
import hashlib
import os
import pickle
import re
import sys
import traceback
import types
import weakref
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils import cpp_extension as torchs

from ds_jit import cpp_extension

SOURCES = Path(__file__).with_name("sources")

pytestmark = pytest.mark.xdist_group("pybind")


@pytest.fixture(scope="module")
def m():
    load = torchs.load if os.environ.get("EXTENSION_BUILDER") == "torch" else cpp_extension.load
    sources = [str(SOURCES / "pybind_classes.cpp"), str(SOURCES / "pybind_values.cpp")]
    module = sys.modules["bound"] = load("bound", sources, extra_cflags=["-std=c++17"])
    return module


@pytest.fixture
def alive(m):
    """How many more C++ counters exist than before the test. None may be left after it."""
    gc.collect()
    before = m.alive()
    yield lambda: m.alive() - before
    gc.collect()
    assert m.alive() == before


MOMENT = datetime(2020, 2, 3, 4, 5, 6, 7)
CONVERSIONS = {
    "int8": [(-128, -128), (True, 1), (np.int64(3), 3), (Fraction(7, 2), 3), 128, 1.0, "1", None],
    "uint64": [(2**64 - 1, 2**64 - 1), (np.uint8(3), 3), (torch.tensor(4), 4), 2**64, -1],
    "float32": [(1, 1.0), (0.1, float(np.float32(0.1))), (Fraction(1, 2), 0.5), 10**400, "1"],
    "boolean": [(np.True_, True), (None, False), (2, True), (0.0, False), [1], "a"],
    "char": [("a", "a"), ("é", "é"), 97],
    "char32": [("🎂", "🎂")],
    "string": [("é\0", "é\0"), (b"a", "a"), (bytearray(b"b"), "b"), "\ud800", None],
    "utf16": [("a🎂", "a🎂"), b"ab"],
    "text": [("a", "a"), (None, "null")],
    "complex": [(1 + 2j, 1 + 2j), (2, 2 + 0j), (np.complex64(1j), 1j), "1"],
    "pointer": [(None, None), 1],
    "vector": [
        *(((1, 2), [1, 2]), (range(2), [0, 1]), (np.arange(2), [0, 1]), ({3}, [3])),
        *(({1: 2}.values(), [2]), "12", b"12", [1.5], {1: 2}, iter([1]), None),
    ],
    "bits": [([True, False], [True, False])],
    "views": [(["a", "bc"], ["a", "bc"])],
    "array": [([1, 2], [1, 2]), [1], [1, 2, 3]],
    "set": [(frozenset([2, 1]), {1, 2}), ({1: 0}.keys(), {1}), [1]],
    "map": [
        ({"a": (1, 2)}, {"a": [1.0, 2.0]}),
        (types.MappingProxyType({"a": []}), {"a": []}),
        *({1: []}, [("a", [])]),
    ],
    "tuple": [([1, ["a", True]], (1, ("a", True))), [1], [1, "a"]],
    "optional": [(None, None), (1, 1), "a"],
    "variant": [(None, None), (True, True), (2, 2), ("a", "a"), (1.5, True), []],
    "duration": [
        *((timedelta(1, 2, 3456), timedelta(1, 2, 3000)), (-1.5, timedelta(seconds=-1.5))),
        1,
    ],
    "moment": [(MOMENT, MOMENT), (date(2020, 1, 2), datetime(2020, 1, 2)), 1.0],
    "path": [("a/é", Path("a/é")), (b"b", Path("b")), (Path("c"), Path("c")), "a\0", 1],
    "celsius": [(["20", 1.5], ["20 C", "1 C"]), ["warm"]],
    "pointed": [(3, 3), None],
    "apply": [(lambda number, text: number + len(text), 2), (None, -1), 1],
    "kind": [(True, "bool"), (1, "int"), (1.0, "float"), ([], "list"), (b"", "bytes"), "a"],
    "walk": [(iter("ab"), ["a", "b"]), ({1: 2}, [1]), 1],
}


@pytest.mark.parametrize("name", CONVERSIONS)
def test_conversions(m, name):
    """A pair is an argument and its result. Anything else is refused."""
    for case in CONVERSIONS[name]:
        if isinstance(case, tuple):
            assert repr(getattr(m, name)(case[0])) == repr(case[1])
        else:
            with pytest.raises(TypeError, match=rf"{name}\(\): incompatible function arguments"):
                getattr(m, name)(case)


def test_conversions_that_raise_something_else(m):
    for text in "", "ab", "€":
        with pytest.raises(ValueError, match=r"(?i)character"):
            m.char(text)
    with pytest.raises(UnicodeDecodeError):
        m.not_utf8()
    with pytest.raises(RuntimeError, match=r"Unable to cast Python instance of type <class 'str'>"):
        m.as_int("1")
    with pytest.raises(TypeError, match="'int' is not an instance of 'function'"):
        m.as_function(1)
    with pytest.raises(TypeError, match="Unable to convert function return value"):
        m.unbound()


def test_an_int_chooses_the_overload_that_torchs_own_pybind11_would(m):
    casters = Path(torchs.include_paths()[0], "pybind11/cast.h").read_text()
    is_lenient = "PyFloat_Check(src.ptr()) || PYBIND11_LONG_CHECK" in casters
    assert m.float_first(1) == ("float" if is_lenient else "int")


def test_parameters_by_position_and_by_name(m):
    assert m.named(1) == (1, 2, 3)
    assert m.named(1, **{"".join("b"): 5, "c": 6}) == (1, 5, 6)
    assert m.rest(1) == (1, (), 0, {})
    assert m.rest(1, 2, 3, b=4, x=5) == (1, (2, 3), 4, {"x": 5})
    assert m.rest(a=1) == (1, (), 0, {})
    assert m.strict(True, value=0)
    for call in [
        lambda: m.named(a=1),
        lambda: m.named(1, 2, 3),
        lambda: m.named(1, 2, b=2),
        lambda: m.rest(),
        lambda: m.strict(1, 0),
        lambda: m.strict(True, None),
    ]:
        with pytest.raises(TypeError):
            call()


def test_functions_describe_themselves(m):
    doc = re.sub(r"typing.SupportsInt( \| typing.SupportsIndex)?", "int", m.named.__doc__)
    assert doc.startswith("named(a: int, /, b: int = 2, *, c: int = 3) -> tuple")
    assert doc.endswith("\n\nNames them.\n")
    assert m.kind.__doc__.startswith("kind(*args, **kwargs)\nOverloaded function.\n\n1. kind(")
    assert "(arg0: bound.Counter) -> None" in m.reset.__doc__
    assert (m.named.__name__, m.named.__module__) == ("named", "bound")
    assert (m.inner.one(), m.inner.__doc__, sys.modules["bound.inner"]) == (1, "Inside.", m.inner)


def test_a_function_from_cxx_holds_its_captures_until_it_goes(m):
    by = Fraction(1, 2)
    before = sys.getrefcount(by)
    add = m.adder(by)
    assert add(1) == 1.5
    assert sys.getrefcount(by) > before
    del add
    assert sys.getrefcount(by) == before


def test_pythons_own_types(m, capsys):
    assert m.skip(iter([1, 2])) == (1, 2, True)
    assert m.inverted({"a": 1}) == {"size": 1, "has_a": True, 1: "a"}
    items = [1, 2]
    assert m.edit(items, range(5, 7)) == (2, 2, 6)
    assert items == [6, 2, 2, 6, 7]
    echo = lambda *args, **kwargs: (args, kwargs)  # noqa: E731
    assert m.forward(echo, (2, 3), {"x": 4}) == ((1, 2, 3), {"key": [2], "x": 4})
    with pytest.raises(TypeError, match="multiple values"):
        m.forward(echo, (), {"key": 1})
    assert m.builtins(2.5) == (
        *("2.5", "2.5", 2, 2.5, True, hash(2.5), float, True, True, None, "2.5 1", -5, True),
    )
    pair = (b"a\0b", "é")
    assert m.wrappers() == ({1}, pair, bytearray(b"x"), ..., list(pair), None)
    assert m.indices(slice(None, 2, -3)) == (9, 2, -3, 3)
    assert m.evaluate({"x": 2}) == 7
    m.show([1])
    assert capsys.readouterr().out == "[1]-2\n[1] é\n"
    with pytest.raises(ZeroDivisionError):
        m.walk(1 / x for x in (1, 0))


def test_calls_keep_no_reference(m):
    item = object()
    before = sys.getrefcount(item)
    m.walk([item]), m.rest(1, item, x=item), m.inverted({"a": item}), m.edit([item, item], [1])
    m.forward(lambda *args, **kwargs: args, (item,), {"x": item}), m.skip(iter([item, item]))
    with pytest.raises(TypeError):
        m.map({"a": [item]})
    assert sys.getrefcount(item) == before


def test_threads_run_together_while_the_gil_is_released(m):
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(m.meet, [2, 2])) == [True, True]


def test_exceptions_of_cxx_are_translated(m):
    assert issubclass(m.OwnError, ArithmeticError)
    for how, error, message in [
        ("own", m.OwnError, "mine"),
        ("status", OSError, "^005% ab -1099511627776 None$"),
        ("twice", ValueError, "translated twice"),
        ("key", KeyError, "k"),
        ("stop", StopIteration, None),
        ("memory", MemoryError, None),
        ("number", RuntimeError, "exception"),
    ]:
        with pytest.raises(error, match=message):
            m.fail(how)


def test_exceptions_of_python_pass_through_or_are_caught(m):
    def fail():
        raise OSError("original")

    assert m.attempt(lambda: [][0]).startswith("IndexError: list index out of range")
    with pytest.raises(OSError, match="original") as raised:
        m.attempt(fail)
    assert traceback.extract_tb(raised.tb)[-1].name == "fail"
    with pytest.raises(ValueError, match="outer") as raised:
        m.attempt(lambda: 1 / 0)
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


def test_arrays_are_read_and_converted(m):
    a = np.arange(6, dtype=np.int64).reshape(2, 3)
    assert m.facts(a.T) == ([3, 2], [8, 24], 6, 48, "i", True, False, True)
    assert m.facts(np.array(1.0)) == ([], [], 1, 8, "f", True, True, False)
    assert (m.total(a.T), m.total([1, 2]), m.total(torch.ones(2))) == (31425, 12, 11)
    assert m.at(a, 1, 2) == 5
    assert m.safely(np.ones(1, np.int8)).dtype == np.int32
    for error, call in [
        (IndexError, lambda: m.at(a, 2, 0)),
        (IndexError, lambda: m.at(a[0], 0, 0)),
        (TypeError, lambda: m.total(["a"])),
        (TypeError, lambda: m.facts([1])),
        (TypeError, lambda: m.safely(np.ones(1))),
    ]:
        with pytest.raises(error):
            call()


def test_arrays_are_written_in_place(m):
    a = np.zeros((3, 4), np.int32)
    m.number_cells(a[::2, ::-2])
    assert a.tolist() == [[0, 1, 0, 0], [0, 0, 0, 0], [0, 11, 0, 10]]
    with pytest.raises(TypeError):
        m.number_cells(a.astype(float))
    with pytest.raises(ValueError, match="incorrect number of dimensions: 1; expected 2"):
        m.number_cells(a[0])
    a.flags.writeable = False
    with pytest.raises(ValueError, match="not writeable"):
        m.number_cells(a)


def test_new_arrays_copy_their_data_unless_they_have_an_owner(m):
    assert [(a.tolist(), a.dtype.name, a.strides[-1:] * bool(a.size)) for a in m.new_arrays()] == [
        ([[1, 2], [3, 4], [5, 6]], "float32", (4,)),
        ([[1, 3, 5], [2, 4, 6]], "float32", (8,)),
        ([1, 2], "float32", (4,)),
        ([[1, 4]], "float32", (4,)),
        ([], "int16", ()),
        ([], "complex128", ()),
        ([1, 2, 3], "float32", (4,)),
    ]
    freed, tail = m.freed(), m.owned_by_capsule()[1:]
    assert (tail.tolist(), tail.flags.writeable, m.freed()) == ([2], True, freed)
    del tail
    assert m.freed() == freed + 1
    a = np.zeros((2, 2))
    m.first_row(a)[1] = 3
    assert a[0, 1] == 3
    a.flags.writeable = False
    assert not m.first_row(a).flags.writeable


def test_buffers_cross_in_both_directions(m):
    assert m.request(np.ones((2, 4), np.int64)[:, ::2], True) == ([2, 2], [32, 16], 4, False, True)
    assert m.request(b"abc", False) == ([3], [1], 3, True, False)
    with pytest.raises(BufferError):
        m.request(b"abc", True)
    assert (m.view().tolist(), m.view().readonly) == ([1, 3], True)
    grid = m.Grid()
    np.asarray(grid)[2, 0] = 9
    assert memoryview(grid).tolist() == [[1, 4], [2, 5], [9, 6]]
    with pytest.raises(BufferError):
        hashlib.sha256(grid)
    with pytest.raises(TypeError):
        memoryview(m.Box())


def test_constructors_methods_and_properties(m, alive):
    assert [c.value for c in (m.Counter(), m.Counter(start=3), m.Counter("4"))] == [0, 3, 4]
    assert [c.value for c in (m.Counter(2, 3), m.Counter.of(6), m.Counter.of(2, 4))] == [5, 6, 8]
    counter = m.Counter(1)
    assert (counter.bump(), counter.bump(by=3), counter.doubled) == (2, 5, 10)
    counter.doubled = 4
    counter.__init__(9)
    assert (repr(counter), counter.label, alive()) == ("Counter 2", "counter", 1)
    assert (m.Counter.__doc__, m.Counter.value.__doc__) == ("Counts.", "The count.")
    assert (m.is_counter(counter), m.is_counter(1)) == (True, False)
    for error, call in [
        (TypeError, lambda: m.Counter(1.5)),
        (TypeError, lambda: m.Counter(1, 1)),
        (ValueError, lambda: m.Counter("many")),
        (TypeError, lambda: m.OnlyMoved()),
        (TypeError, lambda: m.Counter.bump(None)),
        (TypeError, lambda: m.Counter.__init__(m.Box())),
        (TypeError, lambda: setattr(counter, "value", "a")),
        (AttributeError, lambda: setattr(counter, "label", "a")),
        (AttributeError, lambda: setattr(counter, "unknown", 1)),
        (TypeError, lambda: type("Sub", (m.Point,), {})),
    ]:
        with pytest.raises(error):
            call()


def test_static_members(m):
    m.Counter.step = 2
    assert (m.step(), m.Counter().step, m.Counter().owner) == (2, 2, m.Counter)
    m.Counter().step = 3
    assert (m.step(), m.Counter.step) == (3, 3)
    with pytest.raises(AttributeError):
        m.Counter.owner = 1


def test_instances_as_arguments(m, alive):
    counter = m.Counter(3)
    assert m.same(counter) is counter
    assert m.last([m.Counter(), counter]) is not counter
    assert (m.value_of(counter), m.value_of(None), m.value_of(8), m.same(None)) == (3, -1, 8, None)
    m.reset(counter)
    assert (counter.value, alive()) == (0, 1)
    with pytest.raises(TypeError):
        m.reset(None)


def test_return_value_policies(m, alive):
    box = m.Box()
    box.copied().bump()
    box.referred().bump(by=2)
    box.several[0].bump(by=4)
    assert (box.inner.value, [each.value for each in box], alive()) == (9, [5, 2], 3)
    inner, owner = box.inner, weakref.ref(box)
    assert box.inner is inner
    del box
    assert owner() is not None
    del inner
    assert (owner(), alive()) == (None, 0)
    assert m.moved().number() == 3
    with pytest.raises(RuntimeError, match="non-copyable"):
        m.not_copied()


def test_keep_alive(m, alive):
    box = m.Box()
    box.borrow(m.Counter())
    items = iter(box)
    del box
    assert (alive(), next(items).value, len(list(items)), list(items)) == (4, 1, 1, [])
    del items
    assert alive() == 0


def test_operators(m):
    a = same = m.Point(1, 2)
    a *= 2
    assert (a is same, (a + a).xy, (-a).xy, (3 * a).xy) == (True, (4, 8), (-2, -4), (6, 12))
    assert (a == m.Point(2, 4), a != a, a == 1, a > -a) == (True, False, False, True)
    for call in (lambda: a + 1, lambda: a * 2, lambda: hash(a)):
        with pytest.raises(TypeError):
            call()


def test_pickling(m, alive):
    box = m.Box()
    box.note = [m.Counter(4), m.Mode.CEILING]
    for again in pickle.loads(pickle.dumps(box)), copy.deepcopy(box):
        assert (again.note[0].value, again.note[1], again.inner.value) == (4, m.Mode.CEILING, 7)
    with pytest.raises(TypeError, match="pickle"):
        pickle.dumps(m.Point(1, 2))


def test_inheritance_in_cxx(m):
    assert memoryview(m.SubGrid()).shape == (3, 2)
    for dog in m.Dog(), m.new_dog(), m.shared_dog():
        dog.tag, dog.name = 6, "Rex"
        assert (type(dog), m.describe(dog), m.tag_of(dog)) == (m.Dog, "Rex woof2", 6)
        assert (dog.hidden(), dog.number, isinstance(dog, m.Tagged)) == (11, 11, True)


def test_inheritance_in_python(m):
    class Cat(m.Animal, m.Tagged):
        def __init__(self):
            m.Animal.__init__(self)
            m.Tagged.__init__(self)

        def sound(self, times):
            return "meow" * times

        def kind(self):
            return "furry " + super().kind()

    class Careless(m.Animal, m.Tagged):
        def __init__(self):
            m.Animal.__init__(self)

    assert (m.describe_freely(Cat()), m.tag_of(Cat())) == ("furry animal meowmeow", 5)
    with pytest.raises(RuntimeError, match='pure virtual function "Animal::sound"'):
        m.describe(m.Animal())
    with pytest.raises(TypeError, match=r"Tagged.__init__\(\) must be called"):
        Careless()


def test_holders(m, alive):
    for keep in m.keep, m.keep_from_this:
        node = m.Node()
        keep(node)
        assert m.kept() is node
        del node
        shared = m.kept_pointer()
        m.keep(None)
        assert (alive(), m.kept()) == (1, None)
        del shared
        assert alive() == 0
    assert isinstance(m.Singleton.get(), m.Singleton)
    assert (m.references(m.Referenced()), m.references(m.new_referenced())) == (2, 2)


def test_enums(m):
    floor, flag = m.Mode.FLOOR, m.Grid.Flag
    assert (repr(floor), str(floor), floor.name) == ("<Mode.FLOOR: 3>", "Mode.FLOOR", "FLOOR")
    assert (floor.value, int(floor), hash(floor), range(9)[floor]) == (3, 3, 3, 3)
    assert (m.other_mode(), m.other_mode(m.Mode(4)).name) == (m.Mode.CEILING, "???")
    assert m.Mode.__members__ == {"FLOOR": floor, "CEILING": m.Mode.CEILING}
    assert (floor == 3, floor != m.Mode.CEILING, flag.READ == 1) == (False, True, True)
    assert (m.Grid.READ | flag.WRITE, 3 & flag.READ, flag.READ < flag.WRITE) == (3, 1, True)
    assert (flag.__qualname__, flag.__module__) == ("Grid.Flag", "bound")
    for call in (lambda: m.other_mode(3), lambda: floor < floor, lambda: floor | floor):
        with pytest.raises(TypeError):
            call()


def test_bound_containers_change_in_place(m):
    shorts, table = m.Shorts([1, 2, 3]), m.Table()
    table["old"] = 1
    m.grow(shorts, table)
    shorts.extend(range(5, 8))
    shorts[::3] = m.Shorts([0, 0, 0])
    del shorts[1:3]
    shorts.insert(-1, 9)
    assert (shorts.pop(), repr(shorts), shorts[-1]) == (0, "Shorts[0, 0, 5, 6, 9]", 9)
    assert (shorts[3:] == m.Shorts([6, 9]), 5 in shorts, shorts.count(0)) == (True, True, 2)
    assert (dict(table.items()), repr(table)) == ({"new": 4, "old": 1}, "Table{new: 4, old: 1}")
    assert ("old" in table, 1 in table, bool(m.Table())) == (True, False, False)
    with pytest.raises(IndexError):
        shorts[5]
    with pytest.raises(KeyError):
        del table["absent"]
