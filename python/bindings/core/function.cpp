#include "python/bindings/core/function.h"

#include <pybind11/eval.h>

#include <algorithm>
#include <array>
#include <deque>
#include <vector>

#include "python/bindings/core/threads.h"

namespace ds_jit::python {
namespace {

constexpr size_t kMaxParameters = 24;

using Slots = std::array<PyObject*, kMaxParameters>;

// One call's arguments, as Python's vectorcall protocol gives them.
struct Given {
  PyObject* const* objects;
  size_t positional;
  PyObject* keywords;

  [[nodiscard]] size_t named() const {
    return keywords == nullptr ? 0 : PyTuple_GET_SIZE(keywords);
  }
};

// One list of parameters that a function takes.
class Form {
 public:
  Form(std::string_view signature, Invoker invoker)
      : signature_(signature), invoker_(std::move(invoker)) {
    const size_t first = signature.find('(') + 1;
    for (const std::string& word :
         split(signature.substr(first, signature.rfind(')') - first), ", ")) {
      if (word == "/") {
        takes_keywords_ = false;
      } else if (word == "*ignored") {
        ignores_the_rest_ = true;
      } else {
        const size_t equals = word.find('=');
        names_.push_back(word.substr(0, equals));
        defaults_.push_back(equals == std::string::npos
                                ? py::object()
                                : py::eval(py::str(word.substr(equals + 1)), py::dict()));
      }
    }
  }

  [[nodiscard]] const std::string& signature() const { return signature_; }
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  py::object invoke(const Slots& slots) const { return invoker_(slots.data(), names_.data()); }

  // Puts each argument in its parameter's slot. Says what does not fit, or nothing.
  std::string bind(const Given& given, Slots& slots) const {
    if (given.positional > names_.size() && !ignores_the_rest_) {
      return format_text("got {} arguments", given.positional);
    }
    for (size_t i = 0; i < names_.size(); ++i) {
      slots[i] = i < given.positional ? given.objects[i] : nullptr;
    }
    for (size_t i = 0; i < given.named(); ++i) {
      const std::string keyword = py::str(PyTuple_GET_ITEM(given.keywords, i));
      const auto place = static_cast<size_t>(std::ranges::find(names_, keyword) - names_.begin());
      if (place == names_.size() && ignores_the_rest_) continue;
      if (place == names_.size() || !takes_keywords_) {
        return format_text("got the keyword {:.40}", keyword);
      }
      if (slots[place] != nullptr) return format_text("got {} twice", keyword);
      slots[place] = given.objects[given.positional + i];
    }
    for (size_t i = given.positional; i < names_.size(); ++i) {
      if (slots[i] == nullptr) slots[i] = defaults_[i].ptr();
      if (slots[i] == nullptr) return format_text("is missing the argument {}", names_[i]);
    }
    return "";
  }

 private:
  std::string signature_;
  Invoker invoker_;
  std::vector<std::string> names_;
  std::vector<py::object> defaults_;
  bool takes_keywords_ = true;
  bool ignores_the_rest_ = false;
};

// Never destroyed, like the op that has it.
struct OpFunction {
  static constexpr const char* kCapsuleName = "ds_jit function";

  static OpFunction* in(PyObject* capsule) {
    return static_cast<OpFunction*>(PyCapsule_GetPointer(capsule, kCapsuleName));
  }

  py::object call(const Given& given) const {
    Slots slots;
    for (const Form& form : forms) {
      if (form.bind(given, slots).empty()) return form.invoke(slots);
    }
    fail<TypeError>("{} {}; call it as {}", name, forms.front().bind(given, slots),
                    join(forms, " or ", &Form::signature));
  }

  std::string name;
  std::deque<Form> forms;
  PyMethodDef definition{};
};

PyObject* call_op_function(PyObject* capsule, PyObject* const* objects, Py_ssize_t count,
                           PyObject* keywords) {
  return called_from_python([&] {
    return OpFunction::in(capsule)->call({objects, static_cast<size_t>(count), keywords});
  });
}

// Null if the scope has no function of this name yet.
OpFunction* already_defined(py::handle scope, const std::string& name) {
  const py::object found = scope.attr("__dict__").attr("get")(name);
  PyObject* function = PyInstanceMethod_Check(found.ptr())
                           ? PyInstanceMethod_GET_FUNCTION(found.ptr())
                           : found.ptr();
  return PyCFunction_Check(function) ? OpFunction::in(PyCFunction_GET_SELF(function)) : nullptr;
}

}  // namespace

void refuse_argument(py::handle object, const ArgumentName& name, std::string_view wanted) {
  constexpr size_t kLongestShown = 30;
  PyObject* const given = object.ptr();
  if (object.is_none()) fail<TypeError>("{} is None; pass {}", name.text(), wanted);
  const bool is_short =
      PyFloat_Check(given) || (PyUnicode_Check(given) && py::len(object) <= kLongestShown);
  fail<TypeError>("{} is a {}{}; pass {}", name.text(), type_name_of(object),
                  is_short ? format_text(" ({})", std::string(py::repr(object))) : "", wanted);
}

void define_invoker(py::handle scope, std::string_view signature, size_t parameters,
                    Invoker invoker) {
  Form form(signature, std::move(invoker));
  if (form.names().size() != parameters || parameters > kMaxParameters) {
    fail<Error>("{} does not match its function's {} parameters", signature, parameters);
  }
  const std::string name(signature.substr(0, signature.find('(')));
  if (OpFunction* known = already_defined(scope, name)) {
    known->forms.push_back(std::move(form));
    return;
  }
  auto* function = new OpFunction{.name = name};
  const Form& first = function->forms.emplace_back(std::move(form));
  function->definition = {
      .ml_name = function->name.c_str(),
      .ml_meth = reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call_op_function)),
      .ml_flags = METH_FASTCALL | METH_KEYWORDS,
      .ml_doc = first.signature().c_str()};
  const py::capsule self(function, OpFunction::kCapsuleName);
  const py::object callable =
      result_of(PyCFunction_NewEx(&function->definition, self.ptr(), scope.attr("__name__").ptr()));
  const bool is_method = parameters > 0 && first.names().front() == "self";
  scope.attr(name.c_str()) = is_method ? result_of(PyInstanceMethod_New(callable.ptr())) : callable;
}

}  // namespace ds_jit::python
