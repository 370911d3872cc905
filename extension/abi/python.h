// How an extension reaches Python: a part of CPython's C interface that is the same in every
// release, and a few functions of ds_jit's own for what is not.
#pragma once

#include "basics.h"

// NOLINTBEGIN(bugprone-reserved-identifier): CPython's.
struct _typeobject;
struct _ts;
// NOLINTEND(bugprone-reserved-identifier)

namespace ds_jit::abi {

using Size = __PTRDIFF_TYPE__;  // A Py_ssize_t.
using Type = _typeobject;
using ThreadState = _ts;

// What `ensure_gil` gives once Python has ended. PyGILState_Release takes it too.
inline constexpr int kGilUntouched = 2;

// A Py_buffer.
struct Buffer {
  void* buf;
  Object* obj;
  Size len, itemsize;
  int readonly, ndim;
  char* format;
  Size *shape, *strides, *suboffsets;
  void* internal;
};

// An object of a class that an extension has bound.
struct Instance {
  Size references;
  Type* type;
  Object* weak_references;
  Object* kept_alive;  // A list, or null.
  void* values;        // The extension's.
};

// These are called with the GIL, and report an error as the functions of Python's own do.
// `keywords` names the last arguments, as in Python's vectorcall, and may be null.
using Callback = DS_JIT_DETAIL_CALLBACK Object* (*)(void* context, Object* const* arguments,
                                                    Size positional, Object* keywords);
using Finalizer = DS_JIT_DETAIL_CALLBACK void (*)(void*);
using Check = DS_JIT_DETAIL_CALLBACK bool (*)(Object*);
using BufferGetter = DS_JIT_DETAIL_CALLBACK int (*)(Object*, Buffer*, int flags);

struct Function {
  const char* name;
  const char* doc;
  Object* module_name;  // May be null.
  Callback call;
  void* context;
  Finalizer free_context;
};

struct InstanceHooks {
  Check is_initialized;  // Called when the constructor has returned.
  Finalizer clear;       // Takes the Instance.
  BufferGetter get_buffer;
  Finalizer release_buffer;  // Takes the Buffer.
};

}  // namespace ds_jit::abi

// clang-format off
// An extension calls each as ds_jit_NAME.
#define DS_JIT_DETAIL_PYTHON_IMPORTS(apply)                                                     \
  /* These four work on any thread, with or without the GIL. */                                 \
  apply(retain, void(Object*))                                                                  \
  apply(release, void(Object*))                                                                 \
  apply(ensure_gil, int())                                                                      \
  apply(retake_gil, void(ThreadState*))                                                         \
  /* The rest need the GIL, and give null with Python's error set if they fail. */              \
  apply(release_gil, ThreadState*())                                                            \
  /* A function of the module ds_jit.cpp_extension._helpers. */                                 \
  apply(helper, Object*(const char* name))                                                      \
  /* The texts must last until the context is freed. */                                         \
  apply(make_function, Object*(const Function*))                                                \
  /* The finalizer takes the capsule, and may be null. */                                       \
  apply(make_capsule, Object*(void* pointer, const char* name, Finalizer))                      \
  /* The base of all bound classes, a subclass with a buffer, and the base of their metaclass. */\
  apply(make_base_classes, Object*(const InstanceHooks*))                                       \
  /* NumPy's PyArray_FromAny and PyArray_NewFromDescr. The dtype is borrowed. */                \
  apply(array_from, Object*(Object* value, Object* dtype, int flags))                           \
  apply(make_array, Object*(Object* dtype, int rank, const Size* shape, const Size* strides,    \
                            void* data, int flags, Object* base))

// CPython's functions, under their own names. None takes a callback, or a pointer to a long.
#define DS_JIT_DETAIL_CPYTHON_FUNCTIONS(apply)                                                  \
  apply(Py_IncRef, void(Object*))                                                               \
  apply(Py_DecRef, void(Object*))                                                               \
  apply(Py_IsInitialized, int())                                                                \
  apply(PyGILState_Check, int())                                                                \
  apply(PyGILState_Release, void(int))                                                          \
  apply(PyType_GetFlags, unsigned long long(Type*))                                             \
  apply(PyType_GenericAlloc, Object*(Type*, Size))                                              \
  apply(PyType_IsSubtype, int(Type*, Type*))                                                    \
  apply(PyObject_GetAttr, Object*(Object*, Object*))                                            \
  apply(PyObject_GetAttrString, Object*(Object*, const char*))                                  \
  apply(PyObject_SetAttr, int(Object*, Object*, Object*))                                       \
  apply(PyObject_SetAttrString, int(Object*, const char*, Object*))                             \
  apply(PyObject_HasAttr, int(Object*, Object*))                                                \
  apply(PyObject_HasAttrString, int(Object*, const char*))                                      \
  apply(PyObject_GetItem, Object*(Object*, Object*))                                            \
  apply(PyObject_SetItem, int(Object*, Object*, Object*))                                       \
  apply(PyObject_DelItem, int(Object*, Object*))                                                \
  apply(PyObject_Size, Size(Object*))                                                           \
  apply(PyObject_LengthHint, Size(Object*, Size))                                               \
  apply(PyObject_Str, Object*(Object*))                                                         \
  apply(PyObject_Repr, Object*(Object*))                                                        \
  apply(PyObject_Hash, Size(Object*))                                                           \
  apply(PyObject_IsTrue, int(Object*))                                                          \
  apply(PyObject_IsInstance, int(Object*, Object*))                                             \
  apply(PyObject_IsSubclass, int(Object*, Object*))                                             \
  apply(PyObject_RichCompare, Object*(Object*, Object*, int))                                   \
  apply(PyObject_RichCompareBool, int(Object*, Object*, int))                                   \
  apply(PyObject_GetIter, Object*(Object*))                                                     \
  apply(PyObject_Call, Object*(Object*, Object*, Object*))                                      \
  apply(PyObject_CallObject, Object*(Object*, Object*))                                         \
  apply(PyObject_CallNoArgs, Object*(Object*))                                                  \
  apply(PyObject_Vectorcall, Object*(Object*, Object* const*, __SIZE_TYPE__, Object*))          \
  apply(PyObject_CheckBuffer, int(Object*))                                                     \
  apply(PyObject_GetBuffer, int(Object*, Buffer*, int))                                         \
  apply(PyBuffer_Release, void(Buffer*))                                                        \
  apply(PyBuffer_IsContiguous, int(const Buffer*, char))                                        \
  apply(PyMemoryView_FromBuffer, Object*(const Buffer*))                                        \
  apply(PyMemoryView_FromMemory, Object*(char*, Size, int))                                     \
  apply(PyMemoryView_FromObject, Object*(Object*))                                              \
  apply(PyCallable_Check, int(Object*))                                                         \
  apply(PyInstanceMethod_New, Object*(Object*))                                                 \
  apply(PyIter_Check, int(Object*))                                                             \
  apply(PyIter_Next, Object*(Object*))                                                          \
  apply(PyIndex_Check, int(Object*))                                                            \
  apply(PyNumber_Check, int(Object*))                                                           \
  apply(PyNumber_Index, Object*(Object*))                                                       \
  apply(PyNumber_Long, Object*(Object*))                                                        \
  apply(PyNumber_Float, Object*(Object*))                                                       \
  apply(PyNumber_Negative, Object*(Object*))                                                    \
  apply(PyNumber_Invert, Object*(Object*))                                                      \
  apply(PyNumber_Add, Object*(Object*, Object*))                                                \
  apply(PyNumber_Subtract, Object*(Object*, Object*))                                           \
  apply(PyNumber_Multiply, Object*(Object*, Object*))                                           \
  apply(PyNumber_TrueDivide, Object*(Object*, Object*))                                         \
  apply(PyNumber_And, Object*(Object*, Object*))                                                \
  apply(PyNumber_Or, Object*(Object*, Object*))                                                 \
  apply(PyNumber_Xor, Object*(Object*, Object*))                                                \
  apply(PyNumber_Lshift, Object*(Object*, Object*))                                             \
  apply(PyNumber_Rshift, Object*(Object*, Object*))                                             \
  apply(PyNumber_InPlaceAdd, Object*(Object*, Object*))                                         \
  apply(PyNumber_InPlaceSubtract, Object*(Object*, Object*))                                    \
  apply(PyNumber_InPlaceMultiply, Object*(Object*, Object*))                                    \
  apply(PyNumber_InPlaceTrueDivide, Object*(Object*, Object*))                                  \
  apply(PyNumber_InPlaceAnd, Object*(Object*, Object*))                                         \
  apply(PyNumber_InPlaceOr, Object*(Object*, Object*))                                          \
  apply(PyNumber_InPlaceXor, Object*(Object*, Object*))                                         \
  apply(PyNumber_InPlaceLshift, Object*(Object*, Object*))                                      \
  apply(PyNumber_InPlaceRshift, Object*(Object*, Object*))                                      \
  apply(PyLong_FromLongLong, Object*(long long))                                                \
  apply(PyLong_FromUnsignedLongLong, Object*(unsigned long long))                               \
  apply(PyLong_FromVoidPtr, Object*(void*))                                                     \
  apply(PyLong_AsLongLong, long long(Object*))                                                  \
  apply(PyLong_AsUnsignedLongLong, unsigned long long(Object*))                                 \
  apply(PyLong_AsVoidPtr, void*(Object*))                                                       \
  apply(PyLong_AsDouble, double(Object*))                                                       \
  apply(PyFloat_FromDouble, Object*(double))                                                    \
  apply(PyFloat_AsDouble, double(Object*))                                                      \
  apply(PyComplex_FromDoubles, Object*(double, double))                                         \
  apply(PyComplex_RealAsDouble, double(Object*))                                                \
  apply(PyComplex_ImagAsDouble, double(Object*))                                                \
  apply(PyUnicode_FromString, Object*(const char*))                                             \
  apply(PyUnicode_FromStringAndSize, Object*(const char*, Size))                                \
  apply(PyUnicode_InternFromString, Object*(const char*))                                       \
  apply(PyUnicode_Decode, Object*(const char*, Size, const char*, const char*))                 \
  apply(PyUnicode_DecodeLatin1, Object*(const char*, Size, const char*))                        \
  apply(PyUnicode_DecodeUTF8, Object*(const char*, Size, const char*))                          \
  apply(PyUnicode_AsUTF8String, Object*(Object*))                                               \
  apply(PyUnicode_AsEncodedString, Object*(Object*, const char*, const char*))                  \
  apply(PyUnicode_AsUTF8AndSize, const char*(Object*, Size*))                                   \
  apply(PyUnicode_CompareWithASCIIString, int(Object*, const char*))                            \
  apply(PyBytes_FromString, Object*(const char*))                                               \
  apply(PyBytes_FromStringAndSize, Object*(const char*, Size))                                  \
  apply(PyBytes_AsString, char*(Object*))                                                       \
  apply(PyBytes_AsStringAndSize, int(Object*, char**, Size*))                                   \
  apply(PyBytes_Size, Size(Object*))                                                            \
  apply(PyByteArray_FromObject, Object*(Object*))                                               \
  apply(PyByteArray_FromStringAndSize, Object*(const char*, Size))                              \
  apply(PyByteArray_AsString, char*(Object*))                                                   \
  apply(PyByteArray_Size, Size(Object*))                                                        \
  apply(PyTuple_New, Object*(Size))                                                             \
  apply(PyTuple_Size, Size(Object*))                                                            \
  apply(PyTuple_GetItem, Object*(Object*, Size))                                                \
  apply(PyTuple_SetItem, int(Object*, Size, Object*))                                           \
  apply(PyList_New, Object*(Size))                                                              \
  apply(PyList_Size, Size(Object*))                                                             \
  apply(PyList_GetItem, Object*(Object*, Size))                                                 \
  apply(PyList_SetItem, int(Object*, Size, Object*))                                            \
  apply(PyList_SetSlice, int(Object*, Size, Size, Object*))                                     \
  apply(PyList_Append, int(Object*, Object*))                                                   \
  apply(PyList_Insert, int(Object*, Size, Object*))                                             \
  apply(PyDict_New, Object*())                                                                  \
  apply(PyDict_Size, Size(Object*))                                                             \
  apply(PyDict_Clear, void(Object*))                                                            \
  apply(PyDict_Contains, int(Object*, Object*))                                                 \
  apply(PyDict_GetItem, Object*(Object*, Object*))                                              \
  apply(PyDict_GetItemString, Object*(Object*, const char*))                                    \
  apply(PyDict_SetItem, int(Object*, Object*, Object*))                                         \
  apply(PyDict_SetItemString, int(Object*, const char*, Object*))                               \
  apply(PyDict_DelItem, int(Object*, Object*))                                                  \
  apply(PyDict_Next, int(Object*, Size*, Object**, Object**))                                   \
  apply(PySet_New, Object*(Object*))                                                            \
  apply(PyFrozenSet_New, Object*(Object*))                                                      \
  apply(PySet_Add, int(Object*, Object*))                                                       \
  apply(PySet_Clear, int(Object*))                                                              \
  apply(PySet_Size, Size(Object*))                                                              \
  apply(PySequence_Check, int(Object*))                                                         \
  apply(PySequence_Size, Size(Object*))                                                         \
  apply(PySequence_Contains, int(Object*, Object*))                                             \
  apply(PySequence_GetItem, Object*(Object*, Size))                                             \
  apply(PySequence_SetItem, int(Object*, Size, Object*))                                        \
  apply(PySequence_List, Object*(Object*))                                                      \
  apply(PySequence_Tuple, Object*(Object*))                                                     \
  apply(PyMapping_Check, int(Object*))                                                          \
  apply(PyMapping_Items, Object*(Object*))                                                      \
  apply(PySlice_New, Object*(Object*, Object*, Object*))                                        \
  apply(PySlice_Unpack, int(Object*, Size*, Size*, Size*))                                      \
  apply(PySlice_AdjustIndices, Size(Size, Size*, Size*, Size))                                  \
  apply(PyCapsule_IsValid, int(Object*, const char*))                                           \
  apply(PyCapsule_GetPointer, void*(Object*, const char*))                                      \
  apply(PyCapsule_SetPointer, int(Object*, void*))                                              \
  apply(PyCapsule_GetName, const char*(Object*))                                                \
  apply(PyCapsule_SetName, int(Object*, const char*))                                           \
  apply(PyCapsule_GetContext, void*(Object*))                                                   \
  apply(PyCapsule_SetContext, int(Object*, void*))                                              \
  apply(PyWeakref_NewRef, Object*(Object*, Object*))                                            \
  apply(PyModule_New, Object*(const char*))                                                     \
  apply(PyModule_GetDict, Object*(Object*))                                                     \
  apply(PyImport_AddModule, Object*(const char*))                                               \
  apply(PyImport_ImportModule, Object*(const char*))                                            \
  apply(PyImport_ReloadModule, Object*(Object*))                                                \
  apply(PyEval_GetGlobals, Object*())                                                           \
  apply(PyErr_Occurred, Object*())                                                              \
  apply(PyErr_Clear, void())                                                                    \
  apply(PyErr_Print, void())                                                                    \
  apply(PyErr_NoMemory, Object*())                                                              \
  apply(PyErr_SetNone, void(Object*))                                                           \
  apply(PyErr_SetString, void(Object*, const char*))                                            \
  apply(PyErr_SetObject, void(Object*, Object*))                                                \
  apply(PyErr_Fetch, void(Object**, Object**, Object**))                                        \
  apply(PyErr_Restore, void(Object*, Object*, Object*))                                         \
  apply(PyErr_NormalizeException, void(Object**, Object**, Object**))                           \
  apply(PyErr_ExceptionMatches, int(Object*))                                                   \
  apply(PyErr_GivenExceptionMatches, int(Object*, Object*))                                     \
  apply(PyErr_NewException, Object*(const char*, Object*, Object*))                             \
  apply(PyErr_WarnEx, int(Object*, const char*, Size))                                          \
  apply(PyErr_WriteUnraisable, void(Object*))                                                   \
  apply(PyErr_CheckSignals, int())                                                              \
  apply(PyException_GetTraceback, Object*(Object*))                                             \
  apply(PyException_SetTraceback, int(Object*, Object*))                                        \
  apply(PyException_SetCause, void(Object*, Object*))                                           \
  apply(PyException_SetContext, void(Object*, Object*))

// CPython's variables, under their own names.
#define DS_JIT_DETAIL_CPYTHON_CONSTANTS(apply)                                                  \
  apply(_Py_NoneStruct) apply(_Py_TrueStruct) apply(_Py_FalseStruct)                            \
  apply(_Py_NotImplementedStruct) apply(_Py_EllipsisObject)

#define DS_JIT_DETAIL_CPYTHON_TYPES(apply)                                                      \
  apply(PyBaseObject_Type) apply(PyBool_Type) apply(PyByteArray_Type) apply(PyBytes_Type)       \
  apply(PyCapsule_Type) apply(PyCFunction_Type) apply(PyComplex_Type) apply(PyDict_Type)        \
  apply(PyFloat_Type) apply(PyFrozenSet_Type) apply(PyGen_Type) apply(PyList_Type)              \
  apply(PyLong_Type) apply(PyMemoryView_Type) apply(PyModule_Type) apply(PyProperty_Type)       \
  apply(PySet_Type) apply(PySlice_Type) apply(PyStaticMethod_Type) apply(PyTuple_Type)          \
  apply(PyType_Type) apply(PyUnicode_Type) apply(_PyWeakref_RefType)

#define DS_JIT_DETAIL_CPYTHON_EXCEPTIONS(apply)                                                 \
  apply(PyExc_ArithmeticError) apply(PyExc_AssertionError) apply(PyExc_AttributeError)          \
  apply(PyExc_BaseException) apply(PyExc_BufferError) apply(PyExc_DeprecationWarning)           \
  apply(PyExc_EOFError) apply(PyExc_Exception) apply(PyExc_FileNotFoundError)                   \
  apply(PyExc_FloatingPointError) apply(PyExc_FutureWarning) apply(PyExc_ImportError)           \
  apply(PyExc_IndexError) apply(PyExc_IOError) apply(PyExc_KeyboardInterrupt)                   \
  apply(PyExc_KeyError) apply(PyExc_LookupError) apply(PyExc_MemoryError)                       \
  apply(PyExc_ModuleNotFoundError) apply(PyExc_NameError) apply(PyExc_NotImplementedError)      \
  apply(PyExc_OSError) apply(PyExc_OverflowError) apply(PyExc_PermissionError)                  \
  apply(PyExc_RuntimeError) apply(PyExc_RuntimeWarning) apply(PyExc_StopIteration)              \
  apply(PyExc_SystemError) apply(PyExc_SystemExit) apply(PyExc_TimeoutError)                    \
  apply(PyExc_TypeError) apply(PyExc_UserWarning) apply(PyExc_ValueError) apply(PyExc_Warning)  \
  apply(PyExc_ZeroDivisionError)
// clang-format on
