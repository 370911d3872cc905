#include "python/bindings/torch/launch.h"

#include <structmember.h>

#include <array>
#include <cstddef>
#include <type_traits>

#include "base/error.h"
#include "python/bindings/core/threads.h"
#include "python/bindings/torch/bridge.h"
#include "python/bindings/torch/launch_arguments.h"

namespace ds_jit::python {
namespace {

struct Launch {
  PyObject base;
  vectorcallfunc call;
  PyObject* owner;  // Of the kernel.
  UserKernel* kernel;
  LaunchShape shape;
};
static_assert(std::is_trivially_copyable_v<LaunchShape>);

PyTypeObject* launch_type = nullptr;

PyObject* call(PyObject* self, PyObject* const* objects, size_t count, PyObject* keywords) {
  return called_from_python([&] {
    const Launch& launch = *reinterpret_cast<Launch*>(self);
    if (keywords != nullptr && PyTuple_GET_SIZE(keywords) > 0) {
      fail<TypeError>("{} takes no keywords; pass its arguments in order", launch.kernel->name());
    }
    const auto* grid = std::get_if<runtime::Grid>(&launch.shape);
    const LaunchArguments arguments({objects, static_cast<size_t>(PyVectorcall_NARGS(count))},
                                    launch.kernel->name(), grid ? grid->stream : std::nullopt);
    const runtime::Kernel& kernel = launch.kernel->for_arguments(arguments.values);
    std::visit([&](const auto& shape) { kernel.launch(torch_host(), shape, arguments.values); },
               launch.shape);
    return py::none();
  });
}

void destroy(PyObject* self) {
  Py_DECREF(reinterpret_cast<Launch*>(self)->owner);
  PyObject_Free(self);
  Py_DECREF(launch_type);
}

}  // namespace

void bind_launch(py::module_& module) {
  static std::array<PyMemberDef, 2> members{
      {{"__vectorcalloffset__", T_PYSSIZET, offsetof(Launch, call), READONLY}}};
  std::array<PyType_Slot, 4> slots{{{Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
                                    {Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                                    {Py_tp_members, members.data()}}};
  PyType_Spec description{.name = "ds_jit._core.Launch",
                          .basicsize = sizeof(Launch),
                          .flags = Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_IMMUTABLETYPE |
                                   Py_TPFLAGS_DISALLOW_INSTANTIATION,
                          .slots = slots.data()};
  PyObject* type = PyType_FromSpec(&description);
  if (type == nullptr) throw py::error_already_set();
  launch_type = reinterpret_cast<PyTypeObject*>(type);
  module.attr("Launch") = py::handle(type);
}

PyObject* configure_launch(PyObject* kernel, PyObject* shape) {
  return called_from_python([&] {
    // Not py::cast, which would look a subclass up in a table.
    auto* user_kernel = reinterpret_cast<py::detail::instance*>(kernel)
                            ->get_value_and_holder()
                            .value_ptr<UserKernel>();
    if (user_kernel == nullptr)
      fail<TypeError>("this kernel is not initialised; get one from Program.kernel");
    const LaunchShape how = read_shape(shape, user_kernel->takes_shape());
    Launch* launch = PyObject_New(Launch, launch_type);
    if (launch == nullptr) throw py::error_already_set();
    *launch = {launch->base, call, Py_NewRef(kernel), user_kernel, how};
    return py::reinterpret_steal<py::object>(&launch->base);
  });
}

}  // namespace ds_jit::python
