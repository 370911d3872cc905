#include "python/bindings/torch/plain_floats.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <string>

#include "platform/library.h"
#include "python/bindings/torch/api.h"
#include "python/bindings/torch/bridge.h"

namespace ds_jit::python {

const PlainFloatReader& PlainFloatReader::get() {
  static const PlainFloatReader* instance = nullptr;
  return made_once(instance, [] { return PlainFloatReader(); });
}

PlainFloatReader::PlainFloatReader() {
  const TorchApi& torch = TorchApi::get();
  const auto library = platform::Library::if_loaded(platform::library_file_name("torch_cpu"));
  const bool on_rocm = !torch.module.attr("version").attr("hip").is_none();  // It says "cuda" too.
  if (!library || !shortcuts_.reaches_at_tensors() || on_rocm) return;

  const auto find = [&]<class Function>(Function*& function, const std::string& name) {
    function = library->find<Function>(("aoti_torch_" + name).c_str());
    return function != nullptr;
  };
  const auto find_code = [&](std::int32_t& code, const std::string& name) {
    std::int32_t (*function)() = nullptr;
    if (find(function, name)) code = function();
    return function != nullptr;
  };
  if (find(layout_, "get_layout") && find(dtype_, "get_dtype") &&
      find(device_type_, "get_device_type") && find(device_index_, "get_device_index") &&
      find(is_contiguous_, "is_contiguous") && find(rank_, "get_dim") &&
      find(sizes_, "get_sizes") && find(storage_offset_, "get_storage_offset") &&
      find(data_, "get_data_ptr") && find_code(strided_, "layout_strided") &&
      find_code(cpu_, "device_type_cpu") && find_code(cuda_, "device_type_cuda") &&
      find_code(dtypes_[0], "dtype_float32") && find_code(dtypes_[1], "dtype_float16") &&
      find_code(dtypes_[2], "dtype_bfloat16")) {
    types_ = {torch.tensor_type, torch.module.attr("nn").attr("Parameter")};
  }
}

bool PlainFloatReader::is_plain(PyObject* object) const {
  const py::handle type = py::type::handle_of(object);
  return type.is(types_[0]) || type.is(types_[1]);
}

bool PlainFloatReader::is_contiguous_tensor(PyObject* object) const {
  if (!types_[0] || !is_tensor(object)) return false;
  const void* source = shortcuts_.at_tensor(object);
  std::int32_t layout = 0;
  bool answer = false;
  return layout_(source, &layout) == 0 && layout == strided_ &&
         is_contiguous_(source, &answer) == 0 && answer;
}

// A TensorImpl has 24 words or more, and the first few point to its storage, gradient and version.
// If another release has them elsewhere, a prefetch of any number is still harmless.
void PlainFloatReader::prefetch(std::span<PyObject* const> objects) const {
  using Words = const char* const*;
  const auto each_impl = [&](const auto& visit) {
    for (PyObject* object : objects) {
      if (is_plain(object)) visit(*static_cast<const Words*>(shortcuts_.at_tensor(object)));
    }
  };
  for (PyObject* object : objects) __builtin_prefetch(object);
  each_impl([](Words impl) {
    for (const int word : {0, 8, 16, 23}) __builtin_prefetch(static_cast<const void*>(impl + word));
  });
  each_impl([](Words impl) {
    for (const int word : {2, 3}) {
      __builtin_prefetch(impl[word] + 16);
      __builtin_prefetch(impl[word] + 64);
    }
  });
}

bool PlainFloatReader::read(PyObject* object, runtime::Tensor& tensor,
                            std::optional<Shape>& shape) const {
  if (!is_plain(object)) return false;
  const void* source = shortcuts_.at_tensor(object);

  std::int32_t code = 0;
  if (layout_(source, &code) != 0 || code != strided_ || dtype_(source, &code) != 0) return false;
  const auto* dtype = std::ranges::find(dtypes_, code);
  if (dtype == dtypes_.end() || device_type_(source, &code) != 0) return false;
  std::int32_t index = runtime::Device::kCpu;
  if (code != cpu_ && (code != cuda_ || device_index_(source, &index) != 0)) return false;

  std::int64_t rank = 0;
  std::int64_t* sizes = nullptr;
  if (rank_(source, &rank) != 0 || sizes_(source, &sizes) != 0) return false;
  shape.emplace(sizes, rank);
  const auto length = std::accumulate(sizes, sizes + rank, std::int64_t{1}, std::multiplies());

  bool is_contiguous = false;
  void* data = nullptr;
  if (is_contiguous_(source, &is_contiguous) != 0 || !is_contiguous || length == 0 ||
      data_(source, &data) != 0 || shortcuts_.is_negated(object)) {
    return false;
  }
  tensor = {.data = data,
            .length = length,
            .dtype = kDTypes[dtype - dtypes_.begin()],
            .device = {index},
            .owner = object};
  const std::uintptr_t bytes = traits_of(tensor.dtype).size;
  if ((tensor.begin() & (bytes - 1)) != 0) return false;
  // A view into storage that is gone has its offset for an address. Real memory is rarely that low.
  std::int64_t offset = 0;
  return tensor.begin() >= std::uint64_t{1} << 40 ||
         (storage_offset_(source, &offset) == 0 && tensor.begin() != offset * bytes);
}

}  // namespace ds_jit::python
