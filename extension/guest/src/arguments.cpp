// References to Python's objects, and conversions from them.

#include <ds_jit/extension/casters.h>
#include <ds_jit/extension/host_calls.h>

#include <algorithm>

namespace ds_jit::extension {
namespace {

// A Python exception on its way through C++. It arrives unchanged.
struct PythonError : c10::Error {
  explicit PythonError(object raised)
      : Error(call_helper("make_builtin", {"str", raised}).cast<std::string>()),
        exception(std::move(raised)) {}

  object exception;
};

}  // namespace

void throw_torch_error(PyObject* exception) {
  throw PythonError(object::steal({exception, nullptr}));
}

void translate_torch_exception(std::exception_ptr error) {
  try {
    std::rethrow_exception(error);
  } catch (const PythonError& passing) {
    const pybind11::handle exception = passing.exception.ptr();
    pybind11::set_error(exception.get_type(), exception);
  } catch (const c10::Error& thrown) {
    pybind11::set_error(pybind11::detail::builtin(thrown.python_class()), thrown.what());
  }
}

bool handle::is_none() const {
  abi::Value unused;
  return abi::ds_jit_read_object(pointer_, abi::Kind::kNone, false, &unused);
}

object::object(handle borrowed) : handle(borrowed) {
  if (pointer_ != nullptr) abi::ds_jit_retain(pointer_);
}

object::~object() {
  if (pointer_ != nullptr) abi::ds_jit_release(pointer_);
}

object object::steal(abi::Result result) {
  object owner;
  owner.pointer_ = take(result);
  return owner;
}

using abi::Kind;

constinit const Argument Argument::kAbsent{abi::Value()};

object make_object(const Argument& value) { return object::steal(abi::ds_jit_make_object(&value)); }

object get_attribute(handle owner, const char* name) {
  TORCH_CHECK(owner.ptr() != nullptr, "an undefined tensor has no ", name)
  return object::steal(abi::ds_jit_get_attribute(owner.ptr(), name));
}

object get_item(handle sequence, size_t index) {
  return object::steal(abi::ds_jit_get_item(sequence.ptr(), static_cast<abi::Integer>(index)));
}

object call(handle callee, std::initializer_list<Argument> arguments) {
  const auto given = std::ranges::find(arguments, Kind::kAbsent, &Argument::kind);
  const abi::Result result = abi::ds_jit_call(callee.ptr(), arguments.begin(),
                                              static_cast<int>(given - arguments.begin()));
  __atomic_add_fetch(&epoch, 1, __ATOMIC_RELAXED);
  return object::steal(result);
}

object call_helper(const char* name, std::initializer_list<Argument> arguments) {
  return call(object::steal(abi::ds_jit_find_helper(name)), arguments);
}

namespace {

template <class Type, class Make>
bool load_as(Kind kind, handle from, bool convert, Type& to, const Make& make) {
  abi::Value value;
  if (!abi::ds_jit_read_object(from.ptr(), kind, convert, &value)) return false;
  to = make(value);
  return true;
}

template <class Enum>
Enum enum_in(const abi::Value& value) {
  return static_cast<Enum>(value.integer);
}

}  // namespace

bool load(handle from, bool convert, at::Tensor& to) {
  return load_as(Kind::kTensor, from, convert, to, [&](auto&) { return at::Tensor(from); });
}

bool load(handle from, bool convert, at::Scalar& to) {
  bool truth = false;
  int64_t whole = 0;
  double real = 0;
  return (load(from, false, truth) && (to = truth, true)) ||
         (load(from, false, whole) && (to = whole, true)) ||
         (load(from, convert, real) && (to = real, true));
}

bool load(handle from, bool convert, at::ScalarType& to) {
  return load_as(Kind::kDType, from, convert, to, enum_in<at::ScalarType>);
}

bool load(handle from, bool convert, at::MemoryFormat& to) {
  return load_as(Kind::kMemoryFormat, from, convert, to, enum_in<at::MemoryFormat>);
}

bool load(handle from, bool convert, at::Device& to) {
  return load_as(Kind::kDevice, from, convert, to, [](const abi::Value& value) {
    return at::Device(enum_in<at::DeviceType>(value), static_cast<at::DeviceIndex>(value.size));
  });
}

bool load(handle from, bool convert, bool& to) {
  return load_as(Kind::kBool, from, convert, to, enum_in<bool>);
}

bool load(handle from, bool convert, std::string_view& to) {
  return load_as(Kind::kText, from, convert, to, [](const abi::Value& value) {
    return std::string_view(static_cast<const char*>(value.address), value.size);
  });
}

bool load(handle from, bool convert, std::string& to) {
  std::string_view text;
  return load(from, convert, text) && (to = text, true);
}

bool load(handle from, bool convert, const char*& to) {
  std::string_view text;
  return load(from, convert, text) && (to = text.data(), true);  // Python ends it with a NUL.
}

}  // namespace ds_jit::extension
