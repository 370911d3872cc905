// Makes Python's functions from overloads, and chooses one for each call.

#include <pybind11/pybind11.h>

#include <algorithm>
#include <span>
#include <unordered_map>

#include "bound.h"
#include "entry.h"

namespace pybind11 {
namespace detail {

struct parameter {
  object name;  // Null if it can only be given by position.
  object fallback;
  std::string shown_fallback;
  bool may_convert = true, takes_none = true;
};

struct overload {
  invoker invoke;
  std::unique_ptr<void, void (*)(void*)> function;
  signature_facts facts;
  const void* extension;

  std::string name, doc, signature;
  handle scope;
  return_value_policy policy = return_value_policy::automatic;
  bool is_method = false, is_constructor = false, is_operator = false, comes_first = false;
  std::vector<std::pair<size_t, size_t>> keep_alives;

  std::vector<parameter> parameters;  // Until it is finished, only those that have been named.
  size_t positional = SIZE_MAX;       // How many may be given by position.
  size_t positional_only = 0;
  std::unique_ptr<bool[]> may_convert, may_not_convert;
  bool takes_plain_calls = false;  // Whether a full list of arguments needs no arranging.
};

namespace {

struct Arguments {
  std::span<PyObject* const> positional;
  PyObject* keywords;  // Their values follow the positional ones.

  size_t keyword_count() const { return keywords == nullptr ? 0 : PyTuple_Size(keywords); }
  handle keyword(size_t index) const {
    return PyTuple_GetItem(keywords, static_cast<ssize_t>(index));
  }
  handle keyword_value(size_t index) const {
    return *(positional.data() + positional.size() + index);
  }
};

// Puts each argument in its parameter's place.
class Arrangement {
 public:
  explicit Arrangement(const overload& callee) : callee_(callee), places_(callee.facts.arity) {}

  // False if the names or the number of the arguments do not fit.
  bool place(const Arguments& given) {
    const size_t count = std::min(given.positional.size(), callee_.positional);
    std::copy_n(given.positional.begin(), count, places_.begin());
    if (const int place = callee_.facts.args_place; place >= 0) {
      rest_ = tuple(given.positional.size() - count);
      for (size_t index = count; index < given.positional.size(); ++index) {
        PyTuple_SetItem(rest_.ptr(), static_cast<ssize_t>(index - count),
                        Py_NewRef(given.positional[index]));
      }
      places_[place] = rest_.ptr();
    } else if (count < given.positional.size()) {
      return false;
    }
    if (const int place = callee_.facts.kwargs_place; place >= 0) {
      places_[place] = (other_keywords_ = dict()).ptr();
    }
    for (size_t index = 0; index < given.keyword_count(); ++index) {
      if (!place_keyword(given.keyword(index), given.keyword_value(index))) return false;
    }
    return fill_the_rest();
  }

  PyObject* const* arguments() const { return places_.data(); }

 private:
  bool place_keyword(handle name, handle value) {
    const auto named = std::span(callee_.parameters).subspan(callee_.positional_only);
    // Names are nearly always interned.
    auto found =
        std::ranges::find_if(named, [&](const parameter& each) { return each.name.is(name); });
    if (found == named.end()) {
      found = std::ranges::find_if(
          named, [&](const parameter& each) { return each.name && each.name.equal(name); });
    }
    if (found != named.end()) {
      return std::exchange(places_[&*found - callee_.parameters.data()], value.ptr()) == nullptr;
    }
    if (other_keywords_) other_keywords_[name] = value;
    return static_cast<bool>(other_keywords_);
  }

  bool fill_the_rest() {
    for (size_t index = 0; index < places_.size(); ++index) {
      const parameter& each = callee_.parameters[index];
      if (places_[index] == nullptr) places_[index] = each.fallback.ptr();
      if (places_[index] == nullptr || (places_[index] == Py_None && !each.takes_none))
        return false;
    }
    return true;
  }

  const overload& callee_;
  std::vector<PyObject*> places_;
  object rest_, other_keywords_;
};

void apply_keep_alives(const function_call& call, PyObject* result) {
  const auto party = [&](size_t number) {
    return number == 0 ? result : call.arguments[number - 1];
  };
  for (const auto& [nurse, patient] : call.keeper->keep_alives) {
    const bool needs_result = nurse == 0 || patient == 0;
    if (needs_result == (result != nullptr)) keep_alive_impl(party(nurse), party(patient));
  }
}

PyObject* invoke(const overload& callee, PyObject* const* arguments, bool convert) try {
  if (callee.is_constructor && has_value(arguments[0], callee.scope)) return Py_NewRef(Py_None);
  const function_call call{callee.function.get(),
                           arguments,
                           convert ? callee.may_convert.get() : callee.may_not_convert.get(),
                           callee.policy,
                           callee.facts.arity > 0 ? arguments[0] : nullptr,
                           callee.keep_alives.empty() ? nullptr : &callee};
  PyObject* result = callee.invoke(call);
  if (call.keeper == nullptr || result == nullptr || result == PYBIND11_TRY_NEXT_OVERLOAD)
    return result;
  auto kept = reinterpret_steal<object>(result);
  apply_keep_alives(call, result);
  return kept.release().ptr();
} catch (const reference_cast_error&) {  // None was given for a reference.
  return PYBIND11_TRY_NEXT_OVERLOAD;
}

[[gnu::noinline]] PyObject* arrange_and_invoke(const overload& callee, const Arguments& given,
                                               bool convert) {
  Arrangement arranged(callee);
  if (!arranged.place(given)) return PYBIND11_TRY_NEXT_OVERLOAD;
  return invoke(callee, arranged.arguments(), convert);
}

struct Function {
  PyObject* operator()(const Arguments& given) const {
    // An overload that fits exactly comes before one that needs a conversion.
    for (bool convert = overloads.size() == 1;; convert = true) {
      for (const auto& each : overloads) {
        const bool is_plain = each->takes_plain_calls && given.keywords == nullptr &&
                              given.positional.size() == each->positional;
        PyObject* result = is_plain ? invoke(*each, given.positional.data(), convert)
                                    : arrange_and_invoke(*each, given, convert);
        if (result == nullptr) explain_missing_result(*each);
        if (result != PYBIND11_TRY_NEXT_OVERLOAD) return result;
      }
      if (convert) return refuse(given);
    }
  }

  [[gnu::cold]] static void explain_missing_result(const overload& callee) {
    const std::string message =
        "Unable to convert function return value to a Python type! The signature was " +
        callee.signature;
    if (PyErr_Occurred() == nullptr) throw type_error(message);
    raise_from(PyExc_TypeError, message.c_str());
  }

  [[gnu::cold, gnu::noinline]] PyObject* refuse(const Arguments& given) const {
    const overload& first = *overloads.front();
    if (first.is_operator) return Py_NewRef(Py_NotImplemented);
    std::string types, accepted;
    const auto add = [&](const std::string& label, handle value) {
      types += (types.empty() ? "" : ", ") + label + value.ptr()->ob_type->tp_name;
    };
    for (PyObject* each : given.positional) add("", each);
    for (size_t index = 0; index < given.keyword_count(); ++index) {
      add(std::string(str(given.keyword(index))) + "=", given.keyword_value(index));
    }
    for (const auto& each : overloads)
      accepted += (accepted.empty() ? "" : " or ") + each->signature;
    throw type_error(first.name + "(): incompatible " +
                     (first.is_constructor ? "constructor" : "function") + " arguments (" + types +
                     "); it takes " + accepted);
  }

  std::vector<std::shared_ptr<const overload>> overloads;
  std::string doc;
  PyObject* python = nullptr;  // It owns this.
};

std::unordered_map<PyObject*, const Function*>& all_functions() {
  static auto& functions = *new std::unordered_map<PyObject*, const Function*>;
  return functions;
}

std::string text_of(const descr& name) {
  std::string text;
  size_t used = 0;
  for (const char letter : std::string_view(name.text)) {
    const bool is_type = letter == '%' && used < descr::kMostTypes && name.types[used] != nullptr;
    text += is_type ? name_of(*name.types[used++]) : std::string(1, letter);
  }
  return text;
}

std::string signature_text(const overload& callee) {
  std::string text;
  for (size_t index = 0; index < callee.parameters.size(); ++index) {
    const parameter& each = callee.parameters[index];
    if (index > 0) text += ", ";
    if (std::cmp_equal(index, callee.facts.args_place)) {
      text += "*args";
    } else if (std::cmp_equal(index, callee.facts.kwargs_place)) {
      text += "**kwargs";
    } else {
      if (index == callee.positional) text += "*, ";
      text += each.name ? std::string(str(each.name))
                        : "arg" + std::to_string(index - (callee.is_method ? 1 : 0));
      text += ": " + text_of(*callee.facts.types[index + 1]);
      if (each.fallback) text += " = " + each.shown_fallback;
      if (index + 1 == callee.positional_only) text += ", /";
    }
  }
  return "(" + text + ") -> " + text_of(*callee.facts.types[0]);
}

std::string doc_text(const Function& function) {
  const bool numbers_them = function.overloads.size() > 1 && options::show_function_signatures();
  std::string text;
  if (numbers_them)
    text = function.overloads[0]->name + "(*args, **kwargs)\nOverloaded function.\n";
  int number = 0;
  for (const auto& each : function.overloads) {
    if (numbers_them) text += "\n" + std::to_string(++number) + ". ";
    if (options::show_function_signatures()) text += each->name + each->signature + "\n";
    if (each->doc.empty() || !options::show_user_defined_docstrings()) continue;
    text +=
        (text.empty() ? "" : "\n") + each->doc + (options::show_function_signatures() ? "\n" : "");
  }
  return text;
}

// pybind11::arg is given for every parameter or for none, but never for self, *args or **kwargs.
void complete_parameters(overload& callee) {
  const signature_facts& facts = callee.facts;
  std::vector<parameter>& all = callee.parameters;
  const size_t self_count = callee.is_method && facts.arity > 0 && facts.args_place != 0 ? 1 : 0;
  const size_t nameable = facts.arity - self_count - (facts.args_place >= 0 ? 1 : 0) -
                          (facts.kwargs_place >= 0 ? 1 : 0);
  if (!all.empty() && all.size() != nameable) {
    pybind11_fail(callee.name + " has " + std::to_string(nameable) + " parameters, but " +
                  std::to_string(all.size()) + " pybind11::arg");
  }
  all.resize(nameable);
  if (self_count > 0) all.insert(all.begin(), {.name = str("self")});
  if (callee.positional_only > 0) callee.positional_only += self_count;
  callee.positional = std::min(callee.positional, nameable) + self_count;
  if (facts.args_place >= 0) {
    callee.positional = facts.args_place;
    all.emplace(all.begin() + facts.args_place);
  }
  all.resize(facts.arity);

  callee.may_convert = std::make_unique<bool[]>(all.size());
  callee.may_not_convert = std::make_unique<bool[]>(all.size());
  std::ranges::transform(all, callee.may_convert.get(), &parameter::may_convert);
  callee.takes_plain_calls =
      callee.positional == all.size() && std::ranges::all_of(all, &parameter::takes_none);
}

object for_python(std::unique_ptr<Function> function) {
  const auto call = [](void* context, PyObject* const* arguments, ssize_t positional,
                       PyObject* keywords) {
    const auto& callee = *static_cast<const Function*>(context);
    const Arguments given{{arguments, static_cast<size_t>(positional)}, keywords};
    return ds_jit::extension::for_python([&] { return callee(given); },
                                         callee.overloads[0]->extension);
  };
  const auto free_context = [](void* context) {
    const auto* doomed = static_cast<const Function*>(context);
    all_functions().erase(doomed->python);
    ds_jit::extension::finalize([&] { delete doomed; });
  };
  const overload& first = *function->overloads.front();
  const object module_name =
      first.scope ? getattr(first.scope,
                            PyType_Check(first.scope.ptr()) ? "__module__" : "__name__", handle())
                  : object();
  function->doc = doc_text(*function);
  const ds_jit::abi::Function description{first.name.c_str(), function->doc.c_str(),
                                          module_name.ptr(),  call,
                                          function.get(),     free_context};
  Function* kept = function.release();
  object made = owned(ds_jit::abi::ds_jit_make_function(&description));
  all_functions()[kept->python = made.ptr()] = kept;
  return made;
}

}  // namespace

function_builder::function_builder(invoker invoke, void* function, void (*destroy)(void*),
                                   const signature_facts& signature, const void* extension)
    : overload_(new overload{
          invoke,
          {function, destroy != nullptr ? destroy : +[](void* plain) { ::operator delete(plain); }},
          signature,
          extension}) {}

function_builder::~function_builder() { delete overload_; }

void function_builder::add(const char* text) { overload_->doc = text == nullptr ? "" : text; }
void function_builder::add(const pybind11::name& given) { overload_->name = given.value; }
void function_builder::add(const pybind11::scope& given) { overload_->scope = given.value; }
void function_builder::add(const sibling& given) { sibling_ = given.value; }
void function_builder::add(return_value_policy policy) { overload_->policy = policy; }
void function_builder::add(is_operator /*marker*/) { overload_->is_operator = true; }
void function_builder::add(is_constructor /*marker*/) { overload_->is_constructor = true; }
void function_builder::add(prepend /*marker*/) { overload_->comes_first = true; }
void function_builder::add(kw_only /*marker*/) {
  overload_->positional = overload_->parameters.size();
}
void function_builder::add(pos_only /*marker*/) {
  overload_->positional_only = overload_->parameters.size();
}

void function_builder::add(const is_method& given) {
  overload_->is_method = true;
  overload_->scope = given.python_class;
}

void function_builder::add(const arg& given) {
  overload_->parameters.push_back(
      {.name = given.name == nullptr ? object() : owned(PyUnicode_InternFromString(given.name)),
       .may_convert = !given.flag_noconvert,
       .takes_none = given.flag_none});
}

void function_builder::add(const arg_v& given) {
  add(static_cast<const arg&>(given));
  overload_->parameters.back().fallback = given.value;
  overload_->parameters.back().shown_fallback =
      given.descr != nullptr ? given.descr : std::string(repr(given.value));
}

void function_builder::add_keep_alive(size_t nurse, size_t patient) {
  if (std::cmp_greater(std::max(nurse, patient), overload_->facts.arity)) {
    pybind11_fail("a keep_alive of " + overload_->name + " names a parameter that it lacks");
  }
  overload_->keep_alives.emplace_back(nurse, patient);
}

// Python keeps the docstring, so each overload makes a new function.
object function_builder::finish() {
  const std::shared_ptr<overload> added(std::exchange(overload_, nullptr));
  complete_parameters(*added);
  added->signature = signature_text(*added);

  auto function = std::make_unique<Function>();
  const auto earlier = all_functions().find(sibling_.ptr());
  if (earlier != all_functions().end() && earlier->second->overloads[0]->scope.is(added->scope)) {
    function->overloads = earlier->second->overloads;
  }
  auto& all = function->overloads;
  all.insert(added->comes_first ? all.begin() : all.end(), added);
  return for_python(std::move(function));
}

void keep_arguments_alive(const function_call& call) { apply_keep_alives(call, nullptr); }

object sibling_in(handle owner, const char* name) { return getattr(owner, name, handle()); }

iterator iterator_calling(handle next) { return helper("IteratorCalling")(next); }

}  // namespace detail

options::choices& options::current() {
  static choices chosen{true, true};
  return chosen;
}

}  // namespace pybind11
