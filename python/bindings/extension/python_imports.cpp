// Implements DS_JIT_DETAIL_PYTHON_IMPORTS: the GIL, and the objects that call back into extensions.

#include <pybind11/numpy.h>
#include <structmember.h>

#include <array>
#include <span>
#include <unordered_map>

#include "python/bindings/core/threads.h"
#include "python/bindings/extension/imports.h"
#include "python/bindings/extension/turn.h"
#include "python/bindings/extension/values.h"

namespace ds_jit::python::extension {
namespace {

// Every call of an extension's code from Python is made within one.
struct Visit {
  ActiveCall call;
  GilNote held{true};
};

// The state of the module that is a function's `self`. With a module there, Python names and
// pickles the function as it does its own.
struct FunctionState {
  static FunctionState& of(void* self) {
    return *static_cast<FunctionState*>(PyModule_GetState(static_cast<PyObject*>(self)));
  }

  static PyObject* call(PyObject* self, PyObject* const* arguments, Py_ssize_t positional,
                        PyObject* keywords) {
    const Function& function = of(self).function;
    const Visit visit;
    KeptTurn::wait_for_others();
    return function.call(function.context, arguments, positional, keywords);
  }

  static void clear(void* self) {
    const Function& function = of(self).function;
    const Visit visit;
    function.free_context(function.context);
  }

  Function function;
  PyMethodDef definition;
};

std::unordered_map<PyObject*, Finalizer>& capsule_finalizers() {
  static auto& finalizers = *new std::unordered_map<PyObject*, Finalizer>;
  return finalizers;
}

void destroy_capsule(PyObject* capsule) {
  const Visit visit;
  capsule_finalizers().extract(capsule).mapped()(capsule);
}

const InstanceHooks* instance_hooks = nullptr;

PyObject* construct_instance(PyObject* type, PyObject* arguments, PyObject* keywords) {
  auto self = py::reinterpret_steal<py::object>(PyType_Type.tp_call(type, arguments, keywords));
  const Visit visit;
  return self && instance_hooks->is_initialized(self.ptr()) ? self.release().ptr() : nullptr;
}

void destroy_instance(PyObject* self) {
  PyObject_ClearWeakRefs(self);
  {
    const Visit visit;
    instance_hooks->clear(self);
  }
  PyTypeObject* type = Py_TYPE(self);
  type->tp_free(self);
  Py_DECREF(type);
}

int get_instance_buffer(PyObject* self, Py_buffer* view, int flags) {
  static_assert(sizeof(Buffer) == sizeof(Py_buffer));
  const Visit visit;
  return instance_hooks->get_buffer(self, reinterpret_cast<Buffer*>(view), flags);
}

void release_instance_buffer(PyObject* /*self*/, Py_buffer* view) {
  const Visit visit;
  instance_hooks->release_buffer(view);
}

// A size of 0 is that of the base.
py::object make_class(const char* name, int size, std::span<PyType_Slot> slots, py::handle base) {
  PyType_Spec spec{name, size, 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots.data()};
  return result_of(PyType_FromSpecWithBases(&spec, base.ptr()));
}

}  // namespace

// Destructors of static objects run after Python has ended.
void retain(Object* object) {
  if (Py_IsInitialized() == 0) return;
  const WithGil gil;
  Py_XINCREF(object);
}

void release(Object* object) {
  if (Py_IsInitialized() == 0) return;
  const WithGil gil;
  Py_XDECREF(object);
}

int ensure_gil() {
  before_taking_gil();
  return Py_IsInitialized() == 0 ? kGilUntouched : PyGILState_Ensure();
}

ThreadState* release_gil() {
  GilNote::is_known_held = false;
  return PyEval_SaveThread();
}

void retake_gil(ThreadState* thread) {
  before_taking_gil();
  PyEval_RestoreThread(thread);
  KeptTurn::wait_for_others();
}

Object* helper(const char* name) {
  return called_from_python([&] { return py::getattr(helpers(), name); });
}

Object* make_function(const Function* function) {
  static PyModuleDef holder{.m_base = PyModuleDef_HEAD_INIT,
                            .m_name = "ds_jit_function",
                            .m_size = sizeof(FunctionState),
                            .m_free = FunctionState::clear};
  const auto self = py::reinterpret_steal<py::object>(PyModule_Create(&holder));
  if (!self) return nullptr;
  FunctionState& state = FunctionState::of(self.ptr());
  state = {*function,
           {function->name,
            reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(FunctionState::call)),
            METH_FASTCALL | METH_KEYWORDS, function->doc}};
  return PyCFunction_NewEx(&state.definition, self.ptr(), function->module_name);
}

Object* make_capsule(void* pointer, const char* name, Finalizer finalizer) {
  PyObject* capsule =
      PyCapsule_New(pointer, name, finalizer == nullptr ? nullptr : destroy_capsule);
  if (capsule != nullptr && finalizer != nullptr) capsule_finalizers()[capsule] = finalizer;
  return capsule;
}

Object* make_base_classes(const InstanceHooks* hooks) {
  instance_hooks = hooks;
  static std::array<PyMemberDef, 2> members{
      {{"__weaklistoffset__", T_PYSSIZET, offsetof(Instance, weak_references), READONLY, nullptr}}};
  std::array<PyType_Slot, 4> slots{{{Py_tp_new, reinterpret_cast<void*>(PyType_GenericNew)},
                                    {Py_tp_dealloc, reinterpret_cast<void*>(destroy_instance)},
                                    {Py_tp_members, members.data()}}};
  std::array<PyType_Slot, 3> buffer_slots{
      {{Py_bf_getbuffer, reinterpret_cast<void*>(get_instance_buffer)},
       {Py_bf_releasebuffer, reinterpret_cast<void*>(release_instance_buffer)}}};
  std::array<PyType_Slot, 2> meta_slots{
      {{Py_tp_call, reinterpret_cast<void*>(construct_instance)}}};
  return called_from_python([&] {
    const py::object base =
        make_class("pybind11_builtins.pybind11_object", sizeof(Instance), slots, {});
    const py::handle type = reinterpret_cast<PyObject*>(&PyType_Type);
    return py::make_tuple(base,
                          make_class("pybind11_builtins.pybind11_buffer", 0, buffer_slots, base),
                          make_class("pybind11_builtins.checked_type", 0, meta_slots, type));
  });
}

// NumPy's functions take over the references to the dtype and the base.
Object* array_from(Object* value, Object* dtype, int flags) {
  return called_from_python([&] {
    const auto& numpy = py::detail::npy_api::get();
    return result_of(numpy.PyArray_FromAny_(value, Py_XNewRef(dtype), 0, 0, flags, nullptr));
  });
}

Object* make_array(Object* dtype, int rank, const Size* shape, const Size* strides, void* data,
                   int flags, Object* base) {
  return called_from_python([&] {
    const auto& numpy = py::detail::npy_api::get();
    py::object made = result_of(numpy.PyArray_NewFromDescr_(
        numpy.PyArray_Type_, Py_NewRef(dtype), rank, shape, strides, data, flags, nullptr));
    if (base != nullptr && numpy.PyArray_SetBaseObject_(made.ptr(), Py_NewRef(base)) != 0) {
      throw py::error_already_set();
    }
    return made;
  });
}

}  // namespace ds_jit::python::extension
