#include "python/bindings/torch/tensor_shortcuts.h"

#include <algorithm>
#include <array>

#include "platform/library.h"
#include "python/bindings/torch/api.h"

namespace ds_jit::python {
namespace {

using namespace py::literals;

// The pointer's place among the words of the object, or 0.
size_t word_that_holds_the_tensor(py::handle tensor) {
  const auto address = py::getattr(tensor, "_cdata", py::int_(-1)).cast<std::intptr_t>();
  const std::span words(reinterpret_cast<const std::intptr_t*>(tensor.ptr()),
                        Py_TYPE(tensor.ptr())->tp_basicsize / sizeof(void*));
  const auto found = std::ranges::find(words, address);
  return found == words.end() ? 0 : found - words.begin();
}

}  // namespace

const TensorShortcuts& TensorShortcuts::get() {
  static const TensorShortcuts* instance = nullptr;
  return made_once(instance, [] { return TensorShortcuts(); });
}

TensorShortcuts::TensorShortcuts() {
  const TorchApi& torch = TorchApi::get();
  increment_version_ = torch.module.attr("_C").attr("_increment_version");
  const auto library = platform::Library::if_loaded(platform::library_file_name("torch_cpu"));
  if (!library || !torch.has_c_interface()) return;

  // Under their names on Linux and on Windows.
  const auto find = [&]<class Function>(Function*& function, const char* gnu, const char* msvc) {
    function = library->find<Function>(gnu);
    if (function == nullptr) function = library->find<Function>(msvc);
    return function != nullptr;
  };
  if (!find(is_neg_, "_ZN2at6native6is_negERKNS_6TensorE",
            "?is_neg@native@at@@YA_NAEBVTensor@2@@Z") ||
      !find(is_inference_, "_ZN2at6native12is_inferenceERKNS_6TensorE",
            "?is_inference@native@at@@YA_NAEBVTensor@2@@Z") ||
      !find(bump_version_, "_ZN5torch8autograd4impl12bump_versionERKN2at6TensorE",
            "?bump_version@impl@autograd@torch@@YAXAEBVTensor@at@@@Z")) {
    return;
  }
  try {
    // The trial's tensors must be ordinary ones, whatever the caller is doing.
    const PythonContext no_overrides(torch.module.attr("_C").attr("DisableTorchFunction")());
    const PythonContext no_modes(torch.module.attr("_C").attr("_DisableTorchDispatch")());
    const PythonContext with_versions(torch.module.attr("inference_mode")(false));
    const py::object tensor = torch.module.attr("empty")(1, "device"_a = "cpu");
    word_ = word_that_holds_the_tensor(tensor);
    if (word_ != 0 && !passes_trial(tensor, torch.module.attr("_neg_view")(tensor))) word_ = 0;
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_Exception)) throw;
    word_ = 0;
  }
}

bool TensorShortcuts::passes_trial(py::handle tensor, py::handle negated) const {
  if (word_that_holds_the_tensor(negated) != word_) return false;
  bump_versions(std::array<void*, 1>{tensor.ptr()});
  return is_negated(negated.ptr()) && !is_negated(tensor.ptr()) &&
         tensor.attr("_version").cast<int>() == 1;
}

bool TensorShortcuts::is_negated(PyObject* tensor) const {
  if (word_ != 0) return is_neg_(at_tensor(tensor));
  static const py::handle is_neg = interned("is_neg");
  return call_method(tensor, is_neg).ptr() == Py_True;
}

void TensorShortcuts::bump_versions(std::span<void* const> tensors) const {
  if (word_ != 0) {
    for (const void* tensor : tensors) {
      // An inference tensor has no version, and torch would throw.
      if (!is_inference_(at_tensor(tensor))) bump_version_(at_tensor(tensor));
    }
    return;
  }
  if (tensors.empty()) return;
  const py::tuple objects(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i)
    objects[i] = py::handle(static_cast<PyObject*>(tensors[i]));
  if (TorchApi::get().version >= std::pair(2, 5)) {
    increment_version_(objects);
    return;
  }
  for (const py::handle tensor : objects) {
    if (!tensor.attr("is_inference")().cast<bool>()) increment_version_(tensor);
  }
}

}  // namespace ds_jit::python
