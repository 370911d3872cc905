#include "python/bindings/torch/api.h"

#include <string>

#include "base/error.h"
#include "base/text.h"
#include "platform/environment.h"

namespace ds_jit::python {
namespace {

const DLPackExchangeAPI* find_exchange_table(py::handle tensor_type) {
  // Lets the tests take an older torch's path on a newer one.
  if (!platform::environment_variable("_DS_JIT_OLD_TORCH").empty()) return nullptr;
  const py::object capsule = py::getattr(tensor_type, "__dlpack_c_exchange_api__", py::none());
  if (!py::isinstance<py::capsule>(capsule)) return nullptr;
  const auto* table = capsule.cast<py::capsule>().get_pointer<DLPackExchangeAPI>();
  const bool usable = table->header.version.major == DLPACK_MAJOR_VERSION &&
                      table->dltensor_from_py_object_no_sync != nullptr;
  return usable ? table : nullptr;
}

TorchApi look_up_torch() {
  TorchApi api;
  try {
    api.module = py::module_::import("torch");
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_ModuleNotFoundError)) throw;
    fail<UnavailableError>("an op needs torch; run `pip install torch`");
  }
  const auto numbers = split(api.module.attr("__version__").cast<std::string>(), ".");
  api.version = {std::stoi(numbers.at(0)), std::stoi(numbers.at(1))};
  api.tensor_type = api.module.attr("Tensor");
  api.exchange = find_exchange_table(api.tensor_type);
  return api;
}

}  // namespace

const TorchApi& TorchApi::get() {
  static const TorchApi* instance = nullptr;
  return made_once(instance, look_up_torch);
}

bool TorchApi::is_imported() {
  static bool seen = false;
  if (!seen) {
    const PyObject* module = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
    seen = module != nullptr && module != Py_None;
  }
  return seen;
}

}  // namespace ds_jit::python
