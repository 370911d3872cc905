// The part of Python's C interface that an extension may use. Its binary fits every Python, so only
// the layouts that all of them share are visible.
#pragma once

#include <assert.h>
#include <ds_jit/extension/imports.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define Py_PYTHON_H
#define PY_MAJOR_VERSION 3
#define PY_MINOR_VERSION 10
#define PY_MICRO_VERSION 0
#define PY_VERSION_HEX 0x030A00F0
#define PY_SSIZE_T_MAX PTRDIFF_MAX
#define PY_SSIZE_T_MIN PTRDIFF_MIN

using Py_ssize_t = ds_jit::abi::Size;
using Py_hash_t = Py_ssize_t;
using Py_buffer = ds_jit::abi::Buffer;
using PyObject = _object;
using PyTypeObject = _typeobject;
using PyThreadState = _ts;

struct _object {
  Py_ssize_t ob_refcnt;
  PyTypeObject* ob_type;
};

// Only its beginning, so a source must not make one.
struct _typeobject {
  ~_typeobject() = delete;

  PyObject ob_base;
  Py_ssize_t ob_size;
  const char* tp_name;
};

namespace ds_jit::abi::cpython {
#define DS_JIT_DETAIL_DECLARE(name, ...) extern "C" Declared<__VA_ARGS__> name;
DS_JIT_DETAIL_CPYTHON_FUNCTIONS(DS_JIT_DETAIL_DECLARE)
#undef DS_JIT_DETAIL_DECLARE
}  // namespace ds_jit::abi::cpython

#define DS_JIT_DETAIL_DECLARE(name, ...) using ds_jit::abi::cpython::name;
DS_JIT_DETAIL_CPYTHON_FUNCTIONS(DS_JIT_DETAIL_DECLARE)
#undef DS_JIT_DETAIL_DECLARE
#define DS_JIT_DETAIL_DECLARE(name) extern "C" PyObject name;
DS_JIT_DETAIL_CPYTHON_CONSTANTS(DS_JIT_DETAIL_DECLARE)
#undef DS_JIT_DETAIL_DECLARE
#define DS_JIT_DETAIL_DECLARE(name) extern "C" PyTypeObject name;
DS_JIT_DETAIL_CPYTHON_TYPES(DS_JIT_DETAIL_DECLARE)
#undef DS_JIT_DETAIL_DECLARE
#define DS_JIT_DETAIL_DECLARE(name) extern "C" PyObject* name;
DS_JIT_DETAIL_CPYTHON_EXCEPTIONS(DS_JIT_DETAIL_DECLARE)
#undef DS_JIT_DETAIL_DECLARE

#define Py_None (&_Py_NoneStruct)
#define Py_True (&_Py_TrueStruct)
#define Py_False (&_Py_FalseStruct)
#define Py_NotImplemented (&_Py_NotImplementedStruct)
#define Py_Ellipsis (&_Py_EllipsisObject)

#define Py_LT 0
#define Py_LE 1
#define Py_EQ 2
#define Py_NE 3
#define Py_GT 4
#define Py_GE 5

#define PyBUF_SIMPLE 0
#define PyBUF_WRITABLE 0x1
#define PyBUF_FORMAT 0x4
#define PyBUF_ND 0x8
#define PyBUF_STRIDES 0x18
#define PyBUF_C_CONTIGUOUS 0x38
#define PyBUF_F_CONTIGUOUS 0x58
#define PyBUF_ANY_CONTIGUOUS 0x98
#define PyBUF_READ 0x100
#define PyBUF_WRITE 0x200

// References. The macros take a pointer to any kind of object.

inline PyObject* Py_NewRef(PyObject* object) { return Py_IncRef(object), object; }
#define Py_XNewRef Py_NewRef
#define Py_INCREF(object) Py_IncRef((PyObject*)(object))
#define Py_DECREF(object) Py_DecRef((PyObject*)(object))
#define Py_XINCREF Py_INCREF
#define Py_XDECREF Py_DECREF
#define Py_CLEAR(object)                           \
  do {                                             \
    PyObject* ds_jit_former = (PyObject*)(object); \
    (object) = nullptr;                            \
    Py_DecRef(ds_jit_former);                      \
  } while (false)
#define Py_TYPE(object) (((PyObject*)(object))->ob_type)
#define Py_REFCNT(object) ((Py_ssize_t)(uint32_t)((PyObject*)(object))->ob_refcnt)
#define Py_RETURN_NONE return Py_NewRef(Py_None)
#define Py_RETURN_TRUE return Py_NewRef(Py_True)
#define Py_RETURN_FALSE return Py_NewRef(Py_False)
#define Py_RETURN_NOTIMPLEMENTED return Py_NewRef(Py_NotImplemented)
#define Py_UNUSED(name) name [[maybe_unused]]

// Types.

inline int PyObject_TypeCheck(PyObject* object, PyTypeObject* type) {
  return object->ob_type == type || PyType_IsSubtype(object->ob_type, type) != 0;
}

#define DS_JIT_DETAIL_CHECKS(name)                                                               \
  inline int name##_Check(PyObject* object) { return PyObject_TypeCheck(object, &name##_Type); } \
  inline int name##_CheckExact(PyObject* object) { return object->ob_type == &name##_Type; }
DS_JIT_DETAIL_CHECKS(PyBool)
DS_JIT_DETAIL_CHECKS(PyByteArray)
DS_JIT_DETAIL_CHECKS(PyBytes)
DS_JIT_DETAIL_CHECKS(PyCapsule)
DS_JIT_DETAIL_CHECKS(PyCFunction)
DS_JIT_DETAIL_CHECKS(PyComplex)
DS_JIT_DETAIL_CHECKS(PyDict)
DS_JIT_DETAIL_CHECKS(PyFloat)
DS_JIT_DETAIL_CHECKS(PyFrozenSet)
DS_JIT_DETAIL_CHECKS(PyGen)
DS_JIT_DETAIL_CHECKS(PyList)
DS_JIT_DETAIL_CHECKS(PyLong)
DS_JIT_DETAIL_CHECKS(PyMemoryView)
DS_JIT_DETAIL_CHECKS(PyModule)
DS_JIT_DETAIL_CHECKS(PySet)
DS_JIT_DETAIL_CHECKS(PySlice)
DS_JIT_DETAIL_CHECKS(PyTuple)
DS_JIT_DETAIL_CHECKS(PyType)
DS_JIT_DETAIL_CHECKS(PyUnicode)
#undef DS_JIT_DETAIL_CHECKS
inline int PyAnySet_Check(PyObject* set) { return PySet_Check(set) | PyFrozenSet_Check(set); }

// A long has 64 bits here, even where Python's has 32.

inline PyObject* PyBool_FromLong(long truth) { return Py_NewRef(truth != 0 ? Py_True : Py_False); }
inline PyObject* PyLong_FromLong(long number) { return PyLong_FromLongLong(number); }
inline long PyLong_AsLong(PyObject* number) { return PyLong_AsLongLong(number); }
inline PyObject* PyLong_FromUnsignedLong(size_t size) { return PyLong_FromUnsignedLongLong(size); }
inline size_t PyLong_AsUnsignedLong(PyObject* size) { return PyLong_AsUnsignedLongLong(size); }
#define PyLong_FromSsize_t PyLong_FromLong
#define PyLong_AsSsize_t PyLong_AsLong
#define PyLong_FromSize_t PyLong_FromUnsignedLong
#define PyLong_AsSize_t PyLong_AsUnsignedLong

inline const char* PyUnicode_AsUTF8(PyObject* text) {
  return PyUnicode_AsUTF8AndSize(text, nullptr);
}
#define PyObject_Length PyObject_Size
#define PySequence_Length PySequence_Size
#define PyFloat_AS_DOUBLE PyFloat_AsDouble
#define PyBytes_AS_STRING PyBytes_AsString
#define PyBytes_GET_SIZE PyBytes_Size
#define PyTuple_GET_ITEM PyTuple_GetItem
#define PyTuple_SET_ITEM PyTuple_SetItem
#define PyTuple_GET_SIZE PyTuple_Size
#define PyList_GET_ITEM PyList_GetItem
#define PyList_SET_ITEM PyList_SetItem
#define PyList_GET_SIZE PyList_Size

using PyCapsule_Destructor = void (*)(PyObject*);
inline PyObject* PyCapsule_New(void* pointer, const char* name, PyCapsule_Destructor destructor) {
  return ds_jit::abi::ds_jit_make_capsule(pointer, name,
                                          reinterpret_cast<ds_jit::abi::Finalizer>(destructor));
}

// These take printf's conversions, and %S, %R and %U for an object.
extern "C" PyObject* PyUnicode_FromFormat(const char* format, ...);
extern "C" PyObject* PyErr_Format(PyObject* type, const char* format, ...);

// The GIL.

enum PyGILState_STATE : int { PyGILState_LOCKED, PyGILState_UNLOCKED };
extern "C" {
PyGILState_STATE PyGILState_Ensure();
PyThreadState* PyEval_SaveThread();
void PyEval_RestoreThread(PyThreadState* thread);
}
#define Py_BEGIN_ALLOW_THREADS \
  {                            \
    PyThreadState* _save = PyEval_SaveThread();
#define Py_END_ALLOW_THREADS   \
  PyEval_RestoreThread(_save); \
  }

// Modules, which can have functions and constants but no state.

using PyCFunction = PyObject* (*)(PyObject*, PyObject*);
struct PyMethodDef {
  const char* ml_name;
  PyCFunction ml_meth;
  int ml_flags;
  const char* ml_doc;
};
#define METH_VARARGS 0x1
#define METH_KEYWORDS 0x2
#define METH_NOARGS 0x4
#define METH_O 0x8
#define METH_FASTCALL 0x80

struct PyModuleDef_Slot {
  int slot;
  void* value;
};
#define Py_mod_exec 2

struct PyModuleDef_Base {};
#define PyModuleDef_HEAD_INIT \
  {                           \
  }
struct PyModuleDef {
  PyModuleDef_Base m_base;
  const char* m_name;
  const char* m_doc;
  Py_ssize_t m_size;
  PyMethodDef* m_methods;
  PyModuleDef_Slot* m_slots;
  decltype(nullptr) m_traverse, m_clear, m_free;
};

#define PyMODINIT_FUNC extern "C" PyObject*
#define PyDoc_STR(text) text
#define PyDoc_STRVAR(name, text) static const char name[] = text

extern "C" {
PyObject* PyModule_Create(PyModuleDef* definition);
PyObject* PyModuleDef_Init(PyModuleDef* definition);
int PyModule_AddFunctions(PyObject* module, PyMethodDef* functions);
int PyModule_AddObject(PyObject* module, const char* name, PyObject* value);
int PyModule_AddIntConstant(PyObject* module, const char* name, long value);
int PyModule_AddStringConstant(PyObject* module, const char* name, const char* value);
}
#define PyModule_AddObjectRef PyObject_SetAttrString
