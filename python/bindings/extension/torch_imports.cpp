// The imports through which an extension uses torch's objects and threads.

#include "python/bindings/core/threads.h"
#include "python/bindings/extension/imports.h"
#include "python/bindings/extension/values.h"
#include "python/bindings/torch/bridge.h"

namespace ds_jit::python::extension {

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

Result describe_tensor(Object* tensor, TensorFacts* facts) {
  return for_result([&] { read_facts(for_python(tensor), *facts); });
}

}  // namespace ds_jit::python::extension
