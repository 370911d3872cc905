// Wrappers of Python's own types, and its built-in functions.
#pragma once

#include <pybind11/buffer_info.h>
#include <pybind11/detail/errors.h>

#include <optional>

namespace pybind11 {

struct arg;
class bytes;

namespace detail {

template <class Number>
using if_integer = std::enable_if_t<std::is_integral_v<Number>, int>;
template <class Given>
using if_python = std::enable_if_t<is_pyobject<Given>::value, int>;

inline bool is_none(PyObject* value) { return value == Py_None; }
inline bool is_ellipsis(PyObject* value) { return value == Py_Ellipsis; }
inline bool is_weakref(PyObject* value) { return PyObject_TypeCheck(value, &_PyWeakref_RefType); }
bool is_iterable(PyObject* value);
PyObject* to_bool(PyObject* value);
PyObject* to_dict(PyObject* value);
inline PyObject* to_weakref(PyObject* value) { return PyWeakref_NewRef(value, nullptr); }

// The UTF-8 of a str, or the content of a bytes or a bytearray. It lasts as long as the object.
std::string_view text_in(handle value);

// Walks a tuple or a list, whose items it borrows, or any sequence.
template <accessor::part Kind>
class sequence_iterator {
 public:
  using iterator_category = std::random_access_iterator_tag;
  using difference_type = ssize_t;
  using value_type = std::conditional_t<Kind == accessor::part::of_sequence, accessor, handle>;
  // A const result lets a loop say `auto& item`.
  using reference = std::conditional_t<Kind == accessor::part::of_sequence, accessor, const handle>;
  struct pointer {
    const value_type* operator->() const { return &item; }
    value_type item;
  };

  sequence_iterator() = default;
  sequence_iterator(handle items, ssize_t index) : items_(items), index_(index) {}

  reference operator*() const {
    if constexpr (Kind == accessor::part::of_sequence) {
      return {items_, Kind, object(), index_};
    } else {
      const auto get = Kind == accessor::part::of_list ? PyList_GetItem : PyTuple_GetItem;
      return checked(get(items_.ptr(), index_));
    }
  }
  pointer operator->() const { return {**this}; }
  reference operator[](ssize_t steps) const { return *(*this + steps); }

  sequence_iterator& operator+=(ssize_t steps) { return index_ += steps, *this; }
  sequence_iterator& operator-=(ssize_t steps) { return *this += -steps; }
  sequence_iterator& operator++() { return *this += 1; }
  sequence_iterator& operator--() { return *this -= 1; }
  sequence_iterator operator++(int) { return {items_, index_++}; }
  sequence_iterator operator--(int) { return {items_, index_--}; }
  sequence_iterator operator+(ssize_t steps) const { return {items_, index_ + steps}; }
  sequence_iterator operator-(ssize_t steps) const { return {items_, index_ - steps}; }
  ssize_t operator-(const sequence_iterator& other) const { return index_ - other.index_; }
  bool operator==(const sequence_iterator& other) const { return index_ == other.index_; }
  bool operator!=(const sequence_iterator& other) const { return index_ != other.index_; }
  bool operator<(const sequence_iterator& other) const { return index_ < other.index_; }

 private:
  handle items_;
  ssize_t index_ = 0;
};

template <accessor::part Kind>
class sequence_api : public object {
 public:
  using object::object;

  size_t size() const { return checked(PySequence_Size(m_ptr)); }
  bool empty() const { return size() == 0; }
  accessor operator[](size_t index) const {
    return {*this, Kind, object(), static_cast<ssize_t>(index)};
  }
  template <class Key, if_python<Key> = 0>
  accessor operator[](const Key& key) const {
    return object::operator[](key.ptr());
  }
  sequence_iterator<Kind> begin() const { return {*this, 0}; }
  sequence_iterator<Kind> end() const { return {*this, static_cast<ssize_t>(size())}; }
};

class dict_iterator {
 public:
  using iterator_category = std::forward_iterator_tag;
  using difference_type = ssize_t;
  using value_type = std::pair<handle, handle>;
  using reference = const value_type;
  using pointer = const value_type*;

  dict_iterator() = default;
  explicit dict_iterator(handle items) : items_(items), place_(0) { ++*this; }

  reference operator*() const { return item_; }
  pointer operator->() const { return &item_; }
  dict_iterator& operator++() {
    if (!PyDict_Next(items_.ptr(), &place_, &item_.first.ptr(), &item_.second.ptr())) place_ = -1;
    return *this;
  }
  dict_iterator operator++(int) {
    const dict_iterator before = *this;
    return ++*this, before;
  }
  bool operator==(const dict_iterator& other) const { return place_ == other.place_; }
  bool operator!=(const dict_iterator& other) const { return place_ != other.place_; }

 private:
  handle items_;
  ssize_t place_ = -1;
  value_type item_;
};

template <class Given>
inline constexpr bool is_keyword = std::is_base_of_v<arg, std::decay_t<Given>> ||
                                   std::is_same_v<std::decay_t<Given>, kwargs_proxy>;

}  // namespace detail

class none : public object {
  PYBIND11_OBJECT(none, object, detail::is_none)
  none() : object(Py_None, borrowed_t()) {}
};

class ellipsis : public object {
  PYBIND11_OBJECT(ellipsis, object, detail::is_ellipsis)
  ellipsis() : object(Py_Ellipsis, borrowed_t()) {}
};

class type : public object {
  PYBIND11_OBJECT(type, object, PyType_Check)

  static handle handle_of(handle value) { return value.get_type(); }
  static type of(handle value) { return {handle_of(value), borrowed_t()}; }
  template <class Bound>
  static handle handle_of();
  template <class Bound>
  static type of() {
    return {handle_of<Bound>(), borrowed_t()};
  }
};

class iterable : public object {
  PYBIND11_OBJECT_DEFAULT(iterable, object, detail::is_iterable)
};

class function : public object {
  PYBIND11_OBJECT_DEFAULT(function, object, PyCallable_Check)
};

class bool_ : public object {
  PYBIND11_OBJECT_CVT(bool_, object, PyBool_Check, detail::to_bool)
  bool_(bool truth = false) : object(truth ? Py_True : Py_False, borrowed_t()) {}
  operator bool() const { return m_ptr == Py_True; }
};

class int_ : public object {
  PYBIND11_OBJECT_CVT(int_, object, PyLong_Check, PyNumber_Long)
  int_() : int_(0) {}
  template <class Number, detail::if_integer<Number> = 0>
  int_(Number number)
      : object(detail::owned(std::is_signed_v<Number> ? PyLong_FromLongLong(number)
                                                      : PyLong_FromUnsignedLongLong(number))) {}

  template <class Number, detail::if_integer<Number> = 0>
  operator Number() const {
    return std::is_signed_v<Number> ? static_cast<Number>(PyLong_AsLongLong(m_ptr))
                                    : static_cast<Number>(PyLong_AsUnsignedLongLong(m_ptr));
  }
};

class float_ : public object {
  PYBIND11_OBJECT_CVT(float_, object, PyFloat_Check, PyNumber_Float)
  float_(double number = 0) : object(detail::owned(PyFloat_FromDouble(number))) {}
  operator double() const { return PyFloat_AsDouble(m_ptr); }
  operator float() const { return static_cast<float>(PyFloat_AsDouble(m_ptr)); }
};

class str : public object {
  PYBIND11_OBJECT_CVT(str, object, PyUnicode_Check, PyObject_Str)
  str(const char* text, size_t size)
      : object(detail::owned(PyUnicode_FromStringAndSize(text, static_cast<ssize_t>(size)))) {}
  str(const char* text = "") : str(text, strlen(text)) {}
  str(const std::string& text) : str(text.data(), text.size()) {}
  template <class View, std::enable_if_t<std::is_same_v<View, std::string_view>, int> = 0>
  str(View text) : str(text.data(), text.size()) {}
  explicit str(const bytes& encoded);
  explicit str(handle value) : object(detail::owned(PyObject_Str(value.ptr()))) {}

  operator std::string() const { return std::string(detail::text_in(*this)); }

  template <class... Arguments>
  str format(Arguments&&... arguments) const {
    return attr("format")(std::forward<Arguments>(arguments)...);
  }
};

class bytes : public object {
  PYBIND11_OBJECT(bytes, object, PyBytes_Check)
  bytes(const char* data, size_t size)
      : object(detail::owned(PyBytes_FromStringAndSize(data, static_cast<ssize_t>(size)))) {}
  bytes(const char* text = "") : bytes(text, strlen(text)) {}
  bytes(const std::string& data) : bytes(data.data(), data.size()) {}
  template <class View, std::enable_if_t<std::is_same_v<View, std::string_view>, int> = 0>
  bytes(View data) : bytes(data.data(), data.size()) {}
  explicit bytes(const str& text) : bytes(detail::text_in(text)) {}

  operator std::string() const { return std::string(detail::text_in(*this)); }
  operator std::string_view() const { return detail::text_in(*this); }
};

inline str::str(const bytes& encoded) : str(detail::text_in(encoded)) {}

class bytearray : public object {
  PYBIND11_OBJECT_CVT(bytearray, object, PyByteArray_Check, PyByteArray_FromObject)
  bytearray(const char* data, size_t size)
      : object(detail::owned(PyByteArray_FromStringAndSize(data, static_cast<ssize_t>(size)))) {}
  bytearray() : bytearray("", 0) {}
  explicit bytearray(const std::string& data) : bytearray(data.data(), data.size()) {}

  size_t size() const { return PyByteArray_Size(m_ptr); }
  explicit operator std::string() const { return std::string(detail::text_in(*this)); }
};

class sequence : public detail::sequence_api<detail::accessor::part::of_sequence> {
  PYBIND11_OBJECT_DEFAULT(sequence, sequence_api, PySequence_Check)
};

class tuple : public detail::sequence_api<detail::accessor::part::of_tuple> {
  PYBIND11_OBJECT_CVT(tuple, sequence_api, PyTuple_Check, PySequence_Tuple)
  template <class Size, detail::if_integer<Size> = 0>
  explicit tuple(Size size) : tuple(detail::checked(PyTuple_New(size)), stolen_t()) {}
  tuple() : tuple(0) {}
};

class list : public detail::sequence_api<detail::accessor::part::of_list> {
  PYBIND11_OBJECT_CVT(list, sequence_api, PyList_Check, PySequence_List)
  template <class Size, detail::if_integer<Size> = 0>
  explicit list(Size size) : list(detail::checked(PyList_New(size)), stolen_t()) {}
  list() : list(0) {}

  template <class Item>
  void append(Item&& item) const {
    detail::checked(PyList_Append(m_ptr, detail::object_or_cast(std::forward<Item>(item)).ptr()));
  }
  template <class Item>
  void insert(ssize_t index, Item&& item) const {
    const object inserted = detail::object_or_cast(std::forward<Item>(item));
    detail::checked(PyList_Insert(m_ptr, index, inserted.ptr()));
  }
  void clear() const { detail::checked(PyList_SetSlice(m_ptr, 0, PY_SSIZE_T_MAX, nullptr)); }
};

class dict : public object {
  PYBIND11_OBJECT_CVT(dict, object, PyDict_Check, detail::to_dict)
  dict() : object(detail::owned(PyDict_New())) {}
  template <class... Keywords, std::enable_if_t<(detail::is_keyword<Keywords> && ...), int> = 0>
  explicit dict(Keywords&&... keywords)
      : object(handle(&PyDict_Type.ob_base)(std::forward<Keywords>(keywords)...)) {}

  size_t size() const { return PyDict_Size(m_ptr); }
  bool empty() const { return size() == 0; }
  void clear() const { PyDict_Clear(m_ptr); }
  detail::dict_iterator begin() const { return detail::dict_iterator(*this); }
  detail::dict_iterator end() const { return {}; }
};

class args : public tuple {
  PYBIND11_OBJECT_DEFAULT(args, tuple, PyTuple_Check)
};

class kwargs : public dict {
  PYBIND11_OBJECT_DEFAULT(kwargs, dict, PyDict_Check)
};

class anyset : public object {
  PYBIND11_OBJECT(anyset, object, PyAnySet_Check)
  size_t size() const { return PySet_Size(m_ptr); }
  bool empty() const { return size() == 0; }
};

class set : public anyset {
  PYBIND11_OBJECT_CVT(set, anyset, PySet_Check, PySet_New)
  set() : set(detail::checked(PySet_New(nullptr)), stolen_t()) {}

  template <class Item>
  bool add(Item&& item) const {
    return PySet_Add(m_ptr, detail::object_or_cast(std::forward<Item>(item)).ptr()) == 0;
  }
  void clear() const { PySet_Clear(m_ptr); }
};

class frozenset : public anyset {
  PYBIND11_OBJECT_CVT(frozenset, anyset, PyFrozenSet_Check, PyFrozenSet_New)
};

class slice : public object {
  PYBIND11_OBJECT_DEFAULT(slice, object, PySlice_Check)
  slice(handle start, handle stop, handle step)
      : object(detail::owned(PySlice_New(start.ptr(), stop.ptr(), step.ptr()))) {}
  slice(std::optional<ssize_t> start, std::optional<ssize_t> stop, std::optional<ssize_t> step);

  bool compute(ssize_t length, ssize_t* start, ssize_t* stop, ssize_t* step, ssize_t* count) const;
  bool compute(size_t length, size_t* start, size_t* stop, size_t* step, size_t* count) const;
};

class weakref : public object {
  PYBIND11_OBJECT_CVT(weakref, object, detail::is_weakref, detail::to_weakref)
  weakref() = default;
  explicit weakref(handle target, handle callback = {})
      : object(detail::owned(PyWeakref_NewRef(target.ptr(), callback.ptr()))) {}
};

class capsule : public object {
  PYBIND11_OBJECT_DEFAULT(capsule, object, PyCapsule_CheckExact)
  explicit capsule(const void* pointer, const char* name = nullptr,
                   PyCapsule_Destructor destructor = nullptr)
      : object(detail::owned(PyCapsule_New(const_cast<void*>(pointer), name, destructor))) {}
  capsule(const void* pointer, PyCapsule_Destructor destructor)
      : capsule(pointer, nullptr, destructor) {}
  capsule(const void* pointer, const char* name, void (*destructor)(void*));
  capsule(const void* pointer, void (*destructor)(void*)) : capsule(pointer, nullptr, destructor) {}
  explicit capsule(void (*destructor)());

  template <class Type = void>
  Type* get_pointer() const {
    return static_cast<Type*>(PyCapsule_GetPointer(m_ptr, name()));
  }
  template <class Type>
  operator Type*() const {
    return get_pointer<Type>();
  }
  void set_pointer(const void* pointer) {
    detail::checked(PyCapsule_SetPointer(m_ptr, const_cast<void*>(pointer)));
  }
  const char* name() const { return PyCapsule_GetName(m_ptr); }
  void set_name(const char* name) { detail::checked(PyCapsule_SetName(m_ptr, name)); }
};

class buffer : public object {
  PYBIND11_OBJECT_DEFAULT(buffer, object, PyObject_CheckBuffer)
  buffer_info request(bool writable = false) const;
};

class memoryview : public object {
  PYBIND11_OBJECT_CVT(memoryview, object, PyMemoryView_Check, PyMemoryView_FromObject)
  explicit memoryview(const buffer_info& memory);

  static memoryview from_buffer(const void* data, ssize_t item_size, const char* format,
                                buffer_info::extents shape, buffer_info::extents strides,
                                bool readonly = true);
  static memoryview from_buffer(void* data, ssize_t item_size, const char* format,
                                buffer_info::extents shape, buffer_info::extents strides) {
    return from_buffer(data, item_size, format, *shape, *strides, false);
  }
  template <class Item>
  static memoryview from_buffer(Item* data, buffer_info::extents shape,
                                buffer_info::extents strides,
                                bool readonly = std::is_const_v<Item>) {
    return from_buffer(data, sizeof(Item), format_descriptor<std::remove_const_t<Item>>::value,
                       *shape, *strides, readonly);
  }

  static memoryview from_memory(void* data, ssize_t size, bool readonly = false) {
    const int access = readonly ? PyBUF_READ : PyBUF_WRITE;
    return detail::owned(PyMemoryView_FromMemory(static_cast<char*>(data), size, access));
  }
  static memoryview from_memory(const void* data, ssize_t size) {
    return from_memory(const_cast<void*>(data), size, true);
  }
  static memoryview from_memory(std::string_view data) {
    return from_memory(data.data(), static_cast<ssize_t>(data.size()));
  }
};

inline namespace literals {
inline str operator""_s(const char* text, size_t size) { return {text, size}; }
}  // namespace literals

inline bool isinstance(handle value, handle type) {
  return detail::checked(PyObject_IsInstance(value.ptr(), type.ptr())) != 0;
}

inline bool hasattr(handle owner, handle name) { return PyObject_HasAttr(owner.ptr(), name.ptr()); }
inline bool hasattr(handle owner, const char* name) {
  return PyObject_HasAttrString(owner.ptr(), name);
}

inline object getattr(handle owner, handle name) { return owner.attr(name); }
inline object getattr(handle owner, const char* name) { return owner.attr(name); }
object getattr(handle owner, handle name, handle otherwise);
object getattr(handle owner, const char* name, handle otherwise);

inline void setattr(handle owner, handle name, handle value) {
  detail::checked(PyObject_SetAttr(owner.ptr(), name.ptr(), value.ptr()));
}
inline void setattr(handle owner, const char* name, handle value) {
  detail::checked(PyObject_SetAttrString(owner.ptr(), name, value.ptr()));
}
inline void delattr(handle owner, handle name) { setattr(owner, name, handle()); }
inline void delattr(handle owner, const char* name) { setattr(owner, name, handle()); }

inline size_t len(handle sized) { return detail::checked(PyObject_Size(sized.ptr())); }
size_t len_hint(handle iterable);
ssize_t hash(handle value);
inline str repr(handle value) { return detail::owned(PyObject_Repr(value.ptr())); }
inline iterator iter(handle iterable) { return iterable.begin(); }
dict globals();

}  // namespace pybind11
