// NumPy's arrays and dtypes.
#pragma once

#include <pybind11/complex.h>
#include <pybind11/pybind11.h>

namespace pybind11 {

class dtype;

namespace detail {

// The beginning of an ndarray, which is the same in NumPy 1 and 2.
struct array_fields {
  PyObject head;
  char* data;
  int rank;
  ssize_t *shape, *strides;
  PyObject *base, *dtype;
  int flags;
};

bool is_array(PyObject* value);
bool is_dtype(PyObject* value);
// Null with Python's error set if it fails. The dtype may be null.
PyObject* array_from(PyObject* value, handle dtype, int flags);

template <class Item>
inline constexpr char kind_of = std::is_same_v<Item, bool>       ? 'b'
                                : std::is_floating_point_v<Item> ? 'f'
                                : std::is_signed_v<Item>         ? 'i'
                                                                 : 'u';
template <class Real>
inline constexpr char kind_of<std::complex<Real>> = 'c';

handle plain_dtype(char kind, size_t size);

// A source may specialise this for a type of its own.
template <class Item, class = void>
struct npy_format_descriptor {
  static_assert(std::is_arithmetic_v<Item> || kind_of<Item> == 'c',
                "ds_jit's pybind11 has no NumPy dtype for this type");
  static handle dtype() { return plain_dtype(kind_of<Item>, sizeof(Item)); }
};
template <class Enum>
struct npy_format_descriptor<Enum, std::enable_if_t<std::is_enum_v<Enum>>>
    : npy_format_descriptor<std::underlying_type_t<Enum>> {};

// Indexes an array without checks. `Item` may be const, and a rank of -1 is any.
template <class Item, ssize_t Rank>
class unchecked_view {
 public:
  explicit unchecked_view(const array_fields& array)
      : data_(array.data), rank_(array.rank), shape_(array.shape), strides_(array.strides) {
    for (ssize_t axis = 0; axis < Rank; ++axis) own_strides_[axis] = strides_[axis];
  }

  template <class... Indices>
  Item& operator()(Indices... indices) const {
    static_assert(Rank < 0 || sizeof...(Indices) == Rank, "the number of indices is not the rank");
    [[maybe_unused]] const ssize_t* stride = Rank < 0 ? strides_ : own_strides_;
    char* place = data_;
    ((place += static_cast<ssize_t>(indices) * *stride++), ...);
    return *reinterpret_cast<Item*>(place);
  }
  Item& operator[](ssize_t index) const { return (*this)(index); }
  template <class... Indices>
  const Item* data(Indices... indices) const {
    return &(*this)(indices...);
  }
  template <class... Indices>
  Item* mutable_data(Indices... indices) const {
    return &(*this)(indices...);
  }

  static constexpr ssize_t itemsize() { return sizeof(Item); }
  ssize_t ndim() const { return rank_; }
  ssize_t shape(ssize_t axis) const { return shape_[axis]; }
  ssize_t nbytes() const { return size() * itemsize(); }
  ssize_t size() const {
    ssize_t count = 1;
    for (ssize_t axis = 0; axis < rank_; ++axis) count *= shape_[axis];
    return count;
  }

 private:
  char* data_;
  ssize_t rank_;
  const ssize_t *shape_, *strides_;
  ssize_t own_strides_[Rank > 0 ? Rank : 1] = {};  // No store through an item can change these.
};

template <class Item, ssize_t Rank>
using unchecked_mutable_reference = unchecked_view<Item, Rank>;
template <class Item, ssize_t Rank>
using unchecked_reference = unchecked_view<const Item, Rank>;

}  // namespace detail

class dtype : public object {
  PYBIND11_OBJECT_DEFAULT(dtype, object, detail::is_dtype)
  explicit dtype(const buffer_info& memory);
  explicit dtype(const std::string& name) : dtype(from_args(pybind11::str(name))) {}
  explicit dtype(const char* name) : dtype(from_args(pybind11::str(name))) {}

  static dtype from_args(const object& description);
  template <class Item>
  static dtype of() {
    return reinterpret_borrow<dtype>(
        detail::npy_format_descriptor<std::remove_cv_t<Item>>::dtype());
  }

  ssize_t itemsize() const { return attr("itemsize").cast<ssize_t>(); }
  ssize_t alignment() const { return attr("alignment").cast<ssize_t>(); }
  int num() const { return attr("num").cast<int>(); }
  char kind() const { return attr("kind").cast<char>(); }
  char char_() const { return attr("char").cast<char>(); }
  char byteorder() const { return attr("byteorder").cast<char>(); }
  bool has_fields() const { return !attr("names").is_none(); }
};

class array : public buffer {
 public:
  enum { c_style = 0x1, f_style = 0x2, forcecast = 0x10 };
  using ShapeContainer = detail::any_container<ssize_t>;
  using StridesContainer = detail::any_container<ssize_t>;

  PYBIND11_OBJECT_CVT(array, buffer, detail::is_array, from_any)

  // The data is copied, unless a base is given to keep it alive.
  array(const pybind11::dtype& type, ShapeContainer shape, StridesContainer strides,
        const void* data = nullptr, handle base = handle());
  array(const pybind11::dtype& type, ShapeContainer shape, const void* data = nullptr,
        handle base = handle())
      : array(type, std::move(shape), {}, data, base) {}
  template <class Count, detail::if_integer<Count> = 0>
  array(const pybind11::dtype& type, Count count, const void* data = nullptr,
        handle base = handle())
      : array(type, ShapeContainer{count}, {}, data, base) {}
  template <class Item>
  array(ShapeContainer shape, StridesContainer strides, const Item* data, handle base = handle())
      : array(pybind11::dtype::of<Item>(), std::move(shape), std::move(strides), data, base) {}
  template <class Item>
  array(ShapeContainer shape, const Item* data, handle base = handle())
      : array(std::move(shape), {}, data, base) {}
  template <class Item>
  explicit array(ssize_t count, const Item* data, handle base = handle())
      : array(ShapeContainer{count}, {}, data, base) {}
  explicit array(const buffer_info& memory, handle base = handle())
      : array(pybind11::dtype(memory), memory.shape, memory.strides, memory.ptr, base) {}
  array() : array(pybind11::dtype::of<double>(), 0) {}

  // Null if the object cannot be converted.
  static array ensure(handle value, int flags = 0) {
    return reinterpret_steal<array>(or_null(detail::array_from(value.ptr(), handle(), flags)));
  }

  pybind11::dtype dtype() const { return reinterpret_borrow<pybind11::dtype>(fields().dtype); }
  object base() const { return reinterpret_borrow<object>(fields().base); }
  ssize_t ndim() const { return fields().rank; }
  const ssize_t* shape() const { return fields().shape; }
  const ssize_t* strides() const { return fields().strides; }
  ssize_t shape(ssize_t axis) const { return shape()[checked_axis(axis)]; }
  ssize_t strides(ssize_t axis) const { return strides()[checked_axis(axis)]; }
  ssize_t size() const { return detail::unchecked_view<char, -1>(fields()).size(); }
  ssize_t itemsize() const;
  ssize_t nbytes() const { return size() * itemsize(); }
  int flags() const { return fields().flags; }
  bool owndata() const { return (flags() & kOwnsData) != 0; }
  bool writeable() const { return (flags() & kWriteable) != 0; }

  template <class... Indices>
  ssize_t offset_at(Indices... indices) const {
    if constexpr (sizeof...(Indices) == 0) return 0;
    return checked_offset({static_cast<ssize_t>(indices)...});
  }
  template <class... Indices>
  ssize_t index_at(Indices... indices) const {
    return offset_at(indices...) / itemsize();
  }
  template <class... Indices>
  const void* data(Indices... indices) const {
    return fields().data + offset_at(indices...);
  }
  template <class... Indices>
  void* mutable_data(Indices... indices) {
    require_writeable();
    return fields().data + offset_at(indices...);
  }

  template <class Item, ssize_t Rank = -1>
  detail::unchecked_reference<Item, Rank> unchecked() const {
    require_rank(Rank);
    return detail::unchecked_reference<Item, Rank>(fields());
  }
  template <class Item, ssize_t Rank = -1>
  detail::unchecked_mutable_reference<Item, Rank> mutable_unchecked() {
    require_rank(Rank);
    require_writeable();
    return detail::unchecked_mutable_reference<Item, Rank>(fields());
  }

  array squeeze() const { return attr("squeeze")(); }
  array view(const std::string& type) const { return attr("view")(type); }
  array reshape(ShapeContainer shape) const;
  void resize(ShapeContainer shape, bool check_references = true);

 protected:
  static constexpr int kOwnsData = 0x4, kWriteable = 0x400;

  const detail::array_fields& fields() const {
    return *reinterpret_cast<const detail::array_fields*>(m_ptr);
  }
  static PyObject* or_null(PyObject* result);
  void require_indices(size_t count) const;

 private:
  static PyObject* from_any(PyObject* value) { return detail::array_from(value, handle(), 0); }
  ssize_t checked_axis(ssize_t axis) const;
  ssize_t checked_offset(std::initializer_list<ssize_t> indices) const;
  void require_rank(ssize_t rank) const;
  void require_writeable() const;
};

template <class Item, int Flags = array::forcecast>
class array_t : public array {
 public:
  using value_type = Item;

  PYBIND11_OBJECT_COMMON(array_t, array, fits)
  array_t(const object& other) : array(detail::checked(converted(other)), stolen_t()) {}

  array_t() : array_t(0) {}
  array_t(ShapeContainer shape, StridesContainer strides, const Item* data = nullptr,
          handle base = handle())
      : array(std::move(shape), std::move(strides), data, base) {}
  explicit array_t(ShapeContainer shape, const Item* data = nullptr, handle base = handle())
      : array(
            *shape,
            ((Flags & f_style) != 0 ? detail::f_strides : detail::c_strides)(*shape, sizeof(Item)),
            data, base) {}
  explicit array_t(ssize_t count, const Item* data = nullptr, handle base = handle())
      : array(count, data, base) {}
  explicit array_t(const buffer_info& memory, handle base = handle()) : array(memory, base) {}

  static array_t ensure(handle value) {
    return reinterpret_steal<array_t>(or_null(converted(value)));
  }

  constexpr ssize_t itemsize() const { return sizeof(Item); }

  template <class... Indices>
  const Item* data(Indices... indices) const {
    return static_cast<const Item*>(array::data(indices...));
  }
  template <class... Indices>
  Item* mutable_data(Indices... indices) {
    return static_cast<Item*>(array::mutable_data(indices...));
  }
  template <class... Indices>
  const Item& at(Indices... indices) const {
    return require_indices(sizeof...(indices)), *data(indices...);
  }
  template <class... Indices>
  Item& mutable_at(Indices... indices) {
    return require_indices(sizeof...(indices)), *mutable_data(indices...);
  }

  template <ssize_t Rank = -1>
  auto unchecked() const {
    return array::unchecked<Item, Rank>();
  }
  template <ssize_t Rank = -1>
  auto mutable_unchecked() {
    return array::mutable_unchecked<Item, Rank>();
  }

 private:
  static bool fits(PyObject* value) {
    if (!detail::is_array(value)) return false;
    constexpr int kOrder = Flags & (c_style | f_style);
    const auto given = reinterpret_borrow<array>(value);
    return (given.flags() & kOrder) == kOrder && given.dtype().equal(pybind11::dtype::of<Item>());
  }
  static PyObject* converted(handle value) {
    return detail::array_from(value.ptr(), pybind11::dtype::of<Item>(), Flags);
  }
};

namespace detail {

template <>
struct handle_type_name<array> {
  static constexpr descr name = "numpy.ndarray";
};

template <class Item, int Flags>
struct pyobject_caster<array_t<Item, Flags>> {
  using Array = array_t<Item, Flags>;
  PYBIND11_TYPE_CASTER(Array, descr("numpy.ndarray[") + make_caster<Item>::name + "]");

  pyobject_caster() : value(handle(), object::stolen_t()) {}
  bool load(handle source, bool convert) {
    return (convert || Array::check_(source)) && (value = Array::ensure(source));
  }
  static handle cast(const handle& source, return_value_policy /*policy*/, handle /*parent*/) {
    return source.inc_ref();
  }
};

}  // namespace detail
}  // namespace pybind11
