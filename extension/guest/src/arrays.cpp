// Python's buffers and NumPy's arrays.

#include <pybind11/numpy.h>

#include <numeric>

#include "bound.h"

namespace pybind11 {
namespace detail {
namespace {

// Imports NumPy when an extension first needs it. The references are never released.
PyTypeObject* numpy_class(handle& kept, const char* name) {
  if (!kept) kept = object(module_::import("numpy").attr(name)).release();
  return reinterpret_cast<PyTypeObject*>(kept.ptr());
}

PyTypeObject* dtype_class() {
  static handle kept;
  return numpy_class(kept, "dtype");
}

Py_buffer view_of(buffer_info& memory) {
  return {.buf = memory.ptr,
          .len = memory.size * memory.itemsize,
          .itemsize = memory.itemsize,
          .readonly = memory.readonly ? 1 : 0,
          .ndim = static_cast<int>(memory.ndim),
          .format = memory.format.data(),
          .shape = memory.shape.data(),
          .strides = memory.strides.data()};
}

tuple tuple_of_numbers(const std::vector<ssize_t>& numbers) {
  tuple all(numbers.size());
  for (size_t index = 0; index < numbers.size(); ++index) all[index] = numbers[index];
  return all;
}

[[noreturn]] void refuse_rank(const char* what, ssize_t given, ssize_t rank) {
  throw index_error(what + (": " + std::to_string(given)) + " (ndim = " + std::to_string(rank) +
                    ")");
}

}  // namespace

std::vector<ssize_t> f_strides(const std::vector<ssize_t>& shape, ssize_t item_size) {
  std::vector<ssize_t> strides(shape.size());
  std::exclusive_scan(shape.begin(), shape.end(), strides.begin(), item_size, std::multiplies());
  return strides;
}

std::vector<ssize_t> c_strides(const std::vector<ssize_t>& shape, ssize_t item_size) {
  std::vector<ssize_t> strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), item_size, std::multiplies());
  return strides;
}

void export_buffer(buffer_info& memory, int flags, Py_buffer& view) {
  const auto asks = [&](int what) { return (flags & what) == what; };
  if (asks(PyBUF_WRITABLE) && memory.readonly) throw buffer_error("the buffer is read-only");
  Py_buffer whole = view_of(memory);
  const char order = !asks(PyBUF_STRIDES) || asks(PyBUF_C_CONTIGUOUS) ? 'C'
                     : asks(PyBUF_F_CONTIGUOUS)                       ? 'F'
                     : asks(PyBUF_ANY_CONTIGUOUS)                     ? 'A'
                                                                      : '\0';
  if (order != '\0' && PyBuffer_IsContiguous(&whole, order) == 0) {
    throw buffer_error("the buffer is not contiguous in the order that is asked for");
  }
  if (!asks(PyBUF_FORMAT)) whole.format = nullptr;
  if (!asks(PyBUF_STRIDES)) whole.strides = nullptr;
  if (!asks(PyBUF_ND)) {
    whole.shape = nullptr;
    whole.ndim = 1;
  }
  view = whole;
}

bool is_array(PyObject* value) {
  static handle kept;
  return PyObject_TypeCheck(value, numpy_class(kept, "ndarray")) != 0;
}

bool is_dtype(PyObject* value) { return PyObject_TypeCheck(value, dtype_class()) != 0; }

PyObject* array_from(PyObject* value, handle dtype, int flags) {
  constexpr int kNoSubclass = 0x40;
  if (value != nullptr)
    return ds_jit::abi::ds_jit_array_from(value, dtype.ptr(), flags | kNoSubclass);
  set_error(PyExc_ValueError, "cannot make an array from a null object");
  return nullptr;
}

handle plain_dtype(char kind, size_t size) {
  constexpr std::string_view kKinds = "biufc";
  static handle kept[kKinds.size()][sizeof(std::complex<long double>) + 1];
  handle& found = kept[kKinds.find(kind)][size];
  if (!found) found = dtype(kind + std::to_string(size)).release();
  return found;
}

}  // namespace detail

buffer_info::buffer_info(void* ptr, ssize_t itemsize, std::string format, ssize_t ndim,
                         extents shape, extents strides, bool readonly)
    : ptr(ptr),
      itemsize(itemsize),
      format(std::move(format)),
      ndim(ndim),
      shape(std::move(*shape)),
      strides(std::move(*strides)),
      readonly(readonly) {
  if (std::ssize(this->shape) != ndim || std::ssize(this->strides) != ndim) {
    pybind11_fail("buffer_info: ndim doesn't match shape and/or strides length");
  }
  size = std::reduce(this->shape.begin(), this->shape.end(), ssize_t{1}, std::multiplies());
}

// The buffers of ctypes have no strides.
buffer_info::buffer_info(Py_buffer* view, bool owns_view)
    : buffer_info(view->buf, view->itemsize, view->format != nullptr ? view->format : "B",
                  view->ndim, {view->shape, view->shape + view->ndim},
                  view->strides != nullptr
                      ? std::vector(view->strides, view->strides + view->ndim)
                      : detail::c_strides({view->shape, view->shape + view->ndim}, view->itemsize),
                  view->readonly != 0) {
  view_ = {view, releaser{owns_view}};
}

void buffer_info::releaser::operator()(Py_buffer* view) const {
  if (!owns_view) return;
  if (Py_IsInitialized() != 0) PyBuffer_Release(view);
  delete view;
}

buffer_info buffer::request(bool writable) const {
  auto view = std::make_unique<Py_buffer>();
  detail::checked(PyObject_GetBuffer(
      m_ptr, view.get(), PyBUF_STRIDES | PyBUF_FORMAT | (writable ? PyBUF_WRITABLE : 0)));
  return buffer_info(view.release());
}

memoryview::memoryview(const buffer_info& memory) : memoryview(handle(), stolen_t()) {
  if (memory.view() == nullptr)
    pybind11_fail("this buffer_info is of no object; use memoryview::from_buffer");
  PyObject* owner = memory.view()->obj;
  m_ptr = detail::checked(owner != nullptr ? PyMemoryView_FromObject(owner)
                                           : PyMemoryView_FromBuffer(memory.view()));
}

memoryview memoryview::from_buffer(const void* data, ssize_t item_size, const char* format,
                                   buffer_info::extents shape, buffer_info::extents strides,
                                   bool readonly) {
  buffer_info memory(const_cast<void*>(data), item_size, format, std::ssize(*shape), *shape,
                     *strides, readonly);
  Py_buffer view = detail::view_of(memory);
  view.format = const_cast<char*>(format);  // Python copies all but this.
  return detail::owned(PyMemoryView_FromBuffer(&view));
}

dtype::dtype(const buffer_info& memory)
    : dtype(detail::helper("dtype_of_format")(memory.format, memory.itemsize)) {}

dtype dtype::from_args(const object& description) {
  return handle(&detail::dtype_class()->ob_base)(description);
}

array::array(const pybind11::dtype& type, ShapeContainer shape, StridesContainer strides,
             const void* data, handle base)
    : array(handle(), stolen_t()) {
  if (strides->empty()) *strides = detail::c_strides(*shape, type.itemsize());
  if (shape->size() != strides->size())
    pybind11_fail("NumPy: shape ndim doesn't match strides ndim");
  const bool is_shared = data != nullptr && base;
  const bool is_writeable =
      is_shared && (!isinstance<array>(base) || reinterpret_borrow<array>(base).writeable());
  const object made = detail::owned(ds_jit::abi::ds_jit_make_array(
      type.ptr(), static_cast<int>(shape->size()), shape->data(), strides->data(),
      const_cast<void*>(data), is_writeable ? kWriteable : 0, is_shared ? base.ptr() : nullptr));
  object::operator=(data == nullptr || is_shared ? made : made.attr("copy")("A"));
}

ssize_t array::itemsize() const { return dtype().itemsize(); }

array array::reshape(ShapeContainer shape) const {
  return attr("reshape")(detail::tuple_of_numbers(*shape));
}

void array::resize(ShapeContainer shape, bool check_references) {
  // Python's own check would count the reference that the call holds.
  const bool is_shared = check_references && ref_count() > 2;
  attr("resize")(detail::tuple_of_numbers(*shape), arg("refcheck") = is_shared);
}

PyObject* array::or_null(PyObject* result) {
  if (result == nullptr) PyErr_Clear();
  return result;
}

void array::require_indices(size_t count) const {
  if (std::cmp_not_equal(count, ndim()))
    detail::refuse_rank("index dimension mismatch", static_cast<ssize_t>(count), ndim());
}

ssize_t array::checked_axis(ssize_t axis) const {
  if (axis < 0 || axis >= ndim()) detail::refuse_rank("invalid axis", axis, ndim());
  return axis;
}

ssize_t array::checked_offset(std::initializer_list<ssize_t> indices) const {
  if (std::ssize(indices) > ndim())
    detail::refuse_rank("too many indices for an array", std::ssize(indices), ndim());
  ssize_t offset = 0, axis = 0;
  for (const ssize_t index : indices) {
    if (index >= shape()[axis]) {
      throw index_error("index " + std::to_string(index) + " is out of bounds for axis " +
                        std::to_string(axis) + " with size " + std::to_string(shape()[axis]));
    }
    offset += index * strides()[axis++];
  }
  return offset;
}

void array::require_rank(ssize_t rank) const {
  if (rank < 0 || rank == ndim()) return;
  throw value_error("array has incorrect number of dimensions: " + std::to_string(ndim()) +
                    "; expected " + std::to_string(rank));
}

void array::require_writeable() const {
  if (!writeable()) throw value_error("array is not writeable");
}

}  // namespace pybind11
