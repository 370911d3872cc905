// The imports through which an extension uses Python's objects and torch's threads.

#include <array>

#include "python/bindings/core/threads.h"
#include "python/bindings/extension/imports.h"
#include "python/bindings/extension/values.h"
#include "python/bindings/torch/bridge.h"

namespace ds_jit::python::extension {
namespace {

// Never freed, like the extension whose function it is.
struct ExtensionFunction {
  static PyObject* call(PyObject* capsule, PyObject* const* arguments, Py_ssize_t positional,
                        PyObject* keywords) {
    const auto* self = static_cast<ExtensionFunction*>(PyCapsule_GetPointer(capsule, nullptr));
    return called_from_python([&] {
      const GilNote held(true);
      return take(self->callback(self->context, reinterpret_cast<Object* const*>(arguments),
                                 positional, for_extension(keywords)));
    });
  }

  std::string name, doc;
  Callback callback;
  void* context;
  PyMethodDef definition{name.c_str(),
                         reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call)),
                         METH_FASTCALL | METH_KEYWORDS, doc.c_str()};
};

}  // namespace

void retain(Object* object) {
  const WithGil gil;
  for_python(object).inc_ref();
}

void release(Object* object) {
  const WithGil gil;
  for_python(object).dec_ref();
}

Result make_object(const Value* value) {
  return for_result([&] { return object_of(*value); });
}

bool read_object(Object* object, Kind kind, bool convert, Value* value) {
  const WithGil gil;
  try {
    return read_value(for_python(object), kind, convert, *value);
  } catch (const std::exception&) {
    return false;
  }
}

Result get_item(Object* sequence, Integer index) {
  return for_result(
      [&] { return result_of(PySequence_GetItem(for_python(sequence).ptr(), index)); });
}

Result get_attribute(Object* owner, const char* name) {
  return for_result([&] { return py::getattr(for_python(owner), name); });
}

Result find_helper(const char* name) {
  return for_result([&] { return py::getattr(helpers(), name); });
}

Result call(Object* callee, const Value* arguments, int count) {
  return for_result([&] {
    const py::object all = object_of({Kind::kTuple, count, {.address = arguments}});
    return result_of(PyObject_Call(for_python(callee).ptr(), all.ptr(), nullptr));
  });
}

Result make_function(const char* name, const char* doc, Callback callback, void* context) {
  return for_result([&] {
    auto* function = new ExtensionFunction{name, doc, callback, context};
    const py::capsule self(function);
    return result_of(PyCFunction_NewEx(&function->definition, self.ptr(), nullptr));
  });
}

Result describe_tensor(Object* tensor, TensorFacts* facts) {
  return for_result([&] { read_facts(for_python(tensor), *facts); });
}

// The pieces may need the GIL.
void parallel_for(Integer count, Integer grain, RangeCallback callback, void* context) {
  struct Work {
    RangeCallback callback;
    void* context;
  } work{callback, context};
  const auto run = [](std::int64_t begin, std::int64_t end, void* erased) {
    const auto* self = static_cast<Work*>(erased);
    self->callback(begin, end, self->context);
  };
  const WithGil gil;
  runtime::Host& host = torch_host();
  const GilNote released(false);
  host.run_slow([&] { host.parallel_for(count, grain, run, &work); });
}

}  // namespace ds_jit::python::extension
