#include "python/bindings/ops/host_memory.h"

#include <limits>

#include "python/bindings/ops.h"
#include "python/bindings/torch_api.h"
#include "python/bindings/torch_bridge.h"
#include "runtime/storage/pages.h"

namespace ds_jit::python {
namespace {

using namespace py::literals;
namespace storage = runtime::storage;

void require_tensor(py::handle object) {
  if (!is_tensor(object)) fail<TypeError>("got a {}; pass a torch.Tensor", type_name_of(object));
}

char* address_of(py::handle tensor) {
  require_tensor(tensor);
  return static_cast<char*>(PyLong_AsVoidPtr(tensor.attr("data_ptr")().ptr()));
}

// Python's buffer protocol is the one way to lend torch memory that every version has.
py::object as_buffer(const std::shared_ptr<storage::Pages>& pages) {
  using Class = py::class_<storage::Pages, std::shared_ptr<storage::Pages>>;
  static Class* registered = nullptr;
  made_once(registered, [] {
    Class type(py::handle(), "Pages", py::buffer_protocol(), py::module_local());
    return type.def_buffer([](const storage::Pages& self) {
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
  py::object bytes = bytes_of_tensor(given);
  return py::len(bytes) <= 1 ? given : bytes;
}

struct PinHandle {};

const OpBinding pin_memory_binding("pin_memory", [](py::module_& op) {
  py::class_<PinHandle> handle(op, "pin_handle", py::module_local());
  handle.def(py::init<>());
  define_locked_tensors(handle);
  handle.def_static(
      "free_cpu_locked_tensor_by_ptr",
      [](std::uintptr_t address) {
        return storage::release_locked(reinterpret_cast<void*>(address));
      },
      "address"_a);
});

const OpBinding utils_binding("utils", [](py::module_& op) {
  op.def("cast_to_byte_tensor", cast_to_bytes, "src_tensor"_a);
});

}  // namespace

py::object bytes_of_tensor(py::handle tensor) {
  require_tensor(tensor);
  const py::object whole =
      tensor.attr("detach")().attr("resolve_conj")().attr("resolve_neg")().attr("contiguous")();
  // A lone element counts as contiguous whatever its stride, which view() would refuse.
  return whole.attr("as_strided")(py::make_tuple(whole.attr("numel")()), py::make_tuple(1))
      .attr("view")(TorchApi::get().module.attr("uint8"));
}

std::span<char> memory_of(const runtime::Tensor& bytes) {
  return {static_cast<char*>(bytes.data), static_cast<size_t>(bytes.length)};
}

py::object new_locked_tensor(std::int64_t count, py::handle example) {
  require_tensor(example);
  const auto size = example.attr("element_size")().cast<std::int64_t>();
  if (count < 0 || count > std::numeric_limits<std::int64_t>::max() / size) {
    fail<ValueError>("num_elem is {}; give the number of elements", count);
  }
  std::shared_ptr<storage::Pages> pages;
  const py::module_& torch = TorchApi::get().module;
  if (count == 0)
    return torch.attr("empty")(0, "dtype"_a = example.attr("dtype"), "device"_a = "cpu");
  torch_host().run_slow([&] { pages = storage::allocate_locked(count * size); });
  return torch.attr("frombuffer")(as_buffer(pages), "dtype"_a = example.attr("dtype"));
}

bool free_locked_tensor(py::handle tensor) { return storage::release_locked(address_of(tensor)); }

bool is_pinned(py::handle tensor) {
  const char* address = address_of(tensor);
  if (!tensor.attr("is_cpu").cast<bool>()) return false;
  return storage::is_within_locked({address, tensor.attr("nbytes").cast<size_t>()}) ||
         tensor.attr("is_pinned")().cast<bool>();
}

}  // namespace ds_jit::python
