#include "python/bindings/ops/storage/host_memory.h"

#include <limits>

#include "python/bindings/core/op_binding.h"
#include "python/bindings/torch/api.h"
#include "python/bindings/torch/bridge.h"
#include "python/bindings/torch/memory.h"
#include "runtime/ops/storage/pages.h"

namespace ds_jit::python::storage {
namespace {

using namespace py::literals;
using runtime::storage::Pages;

char* address_of(py::handle tensor, const ArgumentName& name) {
  require_tensor(tensor, name);
  return static_cast<char*>(PyLong_AsVoidPtr(tensor.attr("data_ptr")().ptr()));
}

// Python's buffer protocol is the one way to lend torch memory that every version has.
py::object as_buffer(const std::shared_ptr<Pages>& pages) {
  using Class = py::class_<Pages, std::shared_ptr<Pages>>;
  static Class* registered = nullptr;
  made_once(registered, [] {
    Class type(py::handle(), "Pages", py::buffer_protocol(), py::module_local());
    return type.def_buffer([](const Pages& self) {
      return py::buffer_info(reinterpret_cast<std::uint8_t*>(self.bytes().data()),
                             std::ssize(self.bytes()));
    });
  });
  return py::cast(pages);
}

py::object cast_to_bytes(const py::object& given) {
  if (py::isinstance<py::list>(given) || py::isinstance<py::tuple>(given)) {
    py::list each;
    for (const py::handle tensor : given) {
      each.append(cast_to_bytes(py::reinterpret_borrow<py::object>(tensor)));
    }
    return std::move(each);
  }
  py::object bytes = bytes_of_tensor(given, {"src_tensor"});
  return py::len(bytes) <= 1 ? given : bytes;
}

py::object new_locked_tensor(std::int64_t count, py::handle example) {
  require_tensor(example, {"example_tensor"});
  const auto size = example.attr("element_size")().cast<std::int64_t>();
  if (count < 0 || count > std::numeric_limits<std::int64_t>::max() / size) {
    fail<ValueError>("num_elem is {}; give the number of elements", count);
  }
  std::shared_ptr<Pages> pages;
  const py::module_& torch = TorchApi::get().module;
  if (count == 0)
    return torch.attr("empty")(0, "dtype"_a = example.attr("dtype"), "device"_a = "cpu");
  torch_host().run_slow([&] { pages = runtime::storage::allocate_locked(count * size); });
  return torch.attr("frombuffer")(as_buffer(pages), "dtype"_a = example.attr("dtype"));
}

bool free_locked_tensor(py::handle tensor) {
  return runtime::storage::release_locked(address_of(tensor, {"tensor"}));
}

struct PinHandle {};

const runtime::Op pin_memory_op{.name = "pin_memory"};
const runtime::Op utils_op{.name = "utils"};

const OpBinding pin_memory_binding(pin_memory_op, [](py::module_& op) {
  py::class_<PinHandle> handle(op, "pin_handle", py::module_local());
  handle.def(py::init<>());
  define_locked_tensors(handle);
  define(handle, "free_cpu_locked_tensor_by_ptr(address)", [](std::uintptr_t address) {
    return runtime::storage::release_locked(reinterpret_cast<void*>(address));
  });
});

const OpBinding utils_binding(utils_op, [](py::module_& op) {
  define(op, "cast_to_byte_tensor(src_tensor)", cast_to_bytes);
});

}  // namespace

py::object bytes_of_tensor(py::handle tensor, const ArgumentName& name) {
  require_tensor(tensor, name);
  const py::object whole =
      tensor.attr("detach")().attr("resolve_conj")().attr("resolve_neg")().attr("contiguous")();
  // A lone element counts as contiguous whatever its stride, which view() would refuse.
  return whole.attr("as_strided")(py::make_tuple(whole.attr("numel")()), py::make_tuple(1))
      .attr("view")(TorchApi::get().module.attr("uint8"));
}

std::span<char> memory_of(const runtime::Tensor& bytes) {
  return {static_cast<char*>(bytes.data), static_cast<size_t>(bytes.length)};
}

py::object new_page_aligned_bytes(std::int64_t count) {
  if (count == 0) return tensor_of(new_array({0}, DType::kUInt8, {}));
  const py::module_& torch = TorchApi::get().module;
  return torch.attr("frombuffer")(as_buffer(std::make_shared<Pages>(count)),
                                  "dtype"_a = torch.attr("uint8"));
}

void define_locked_tensors(py::handle handle_class) {
  define(handle_class, "new_cpu_locked_tensor(num_elem, example_tensor)", new_locked_tensor);
  define(handle_class, "free_cpu_locked_tensor(tensor)", free_locked_tensor);
  define(handle_class, "is_pinned(buffer)", is_pinned);
}

bool is_pinned(py::handle tensor) {
  const char* address = address_of(tensor, {"buffer"});
  if (!tensor.attr("is_cpu").cast<bool>()) return false;
  return runtime::storage::is_within_locked({address, tensor.attr("nbytes").cast<size_t>()}) ||
         tensor.attr("is_pinned")().cast<bool>();
}

}  // namespace ds_jit::python::storage
