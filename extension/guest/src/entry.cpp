// Where Python enters an extension: its constructors, its module and its functions.

#include <ds_jit/extension/cuda_support.h>
#include <ds_jit/extension/module.h>

#include <algorithm>
#include <random>
#include <unordered_map>

#include "precision.h"

extern "C" void __unw_add_dynamic_eh_frame_section(const void* start);

namespace ds_jit::extension {
namespace {

// The classes are those that pybind11 gives.
object current_exception_for_python() {
  const auto error = [](const char* type, const char* message) {
    return call_helper("make_builtin", {type, message});
  };
  try {
    throw;
  } catch (const pybind11::error_already_set& passing) {
    return passing.value();
  } catch (const c10::Error& thrown) {
    return error(thrown.python_class(), thrown.what());
  } catch (const std::bad_alloc& thrown) {
    return error("MemoryError", thrown.what());
  } catch (const std::out_of_range& thrown) {
    return error("IndexError", thrown.what());
  } catch (const std::overflow_error& thrown) {
    return error("OverflowError", thrown.what());
  } catch (const std::exception& thrown) {
    const bool is_about_a_value = dynamic_cast<const std::invalid_argument*>(&thrown) != nullptr ||
                                  dynamic_cast<const std::domain_error*>(&thrown) != nullptr ||
                                  dynamic_cast<const std::length_error*>(&thrown) != nullptr ||
                                  dynamic_cast<const std::range_error*>(&thrown) != nullptr;
    return error(is_about_a_value ? "ValueError" : "RuntimeError", thrown.what());
  } catch (const char* text) {
    return error("RuntimeError", text);
  } catch (...) {
    return error("RuntimeError", "the extension threw something that is not an std::exception");
  }
}

// No exception can pass through the host's frames.
template <class Work>
abi::Result for_python(const Work& work) {
  const FullPrecision precision;
  __atomic_add_fetch(&epoch, 1, __ATOMIC_RELAXED);
  try {
    try {
      object result = work();
      raise_unread_launch_error();
      return {result.release(), nullptr};
    } catch (...) {
      forget_launch_error();
      return {nullptr, current_exception_for_python().release()};
    }
  } catch (const pybind11::error_already_set& second) {  // Such as a KeyboardInterrupt.
    return {nullptr, object(second.value()).release()};
  }
}

struct Call {
  abi::Object* const* arguments;
  size_t positional;
  std::vector<std::string> keywords;

  // False if the names or the number of the arguments do not fit.
  bool arrange_for(const Overload& overload, std::vector<abi::Object*>& arranged) const {
    if (positional > std::min(overload.arity, overload.positional)) return false;
    if (overload.names.size() != overload.arity) return false;
    arranged.assign(arguments, arguments + positional);
    size_t used = 0;
    for (size_t index = positional; index < overload.arity; ++index) {
      const auto keyword = std::ranges::find(keywords, overload.names[index]);
      const bool is_given = keyword != keywords.end();
      used += is_given ? 1 : 0;
      arranged.push_back(is_given ? arguments[positional + (keyword - keywords.begin())]
                                  : overload.defaults[index].ptr());
      if (arranged.back() == nullptr) return false;
    }
    return used == keywords.size();
  }

  bool try_with(const Overload& overload, bool convert, object& result) const {
    if (keywords.empty() && positional == overload.arity && positional <= overload.positional) {
      return overload.invoke(overload.function, arguments, convert, result);
    }
    std::vector<abi::Object*> arranged;
    return arrange_for(overload, arranged) &&
           overload.invoke(overload.function, arranged.data(), convert, result);
  }
};

struct PythonFunction {
  object operator()(const Call& call) const {
    object result;
    // An overload that fits exactly comes before one that needs a conversion.
    for (const bool convert : {false, true}) {
      if (!convert && overloads.size() == 1) continue;
      for (const Overload& overload : overloads) {
        if (call.try_with(overload, convert, result)) return result;
      }
    }
    refuse(call);
  }

  [[noreturn]] void refuse(const Call& call) const {
    std::vector<std::tuple<std::string, std::vector<std::string>>> signatures;
    signatures.reserve(overloads.size());
    for (const Overload& each : overloads) signatures.emplace_back(each.signature, each.names);
    const std::vector<handle> given(call.arguments,
                                    call.arguments + call.positional + call.keywords.size());
    throw pybind11::error_already_set(
        call_helper("describe_mismatch",
                    {name, to_python(signatures), to_python(given), to_python(call.keywords)}));
  }

  object for_python_with(const std::string& doc) {
    const auto enter = [](void* self, abi::Object* const* arguments, abi::Integer positional,
                          abi::Object* keywords) {
      return for_python([&] {
        Call call{arguments, static_cast<size_t>(positional)};
        if (keywords != nullptr) load(handle(keywords), false, call.keywords);
        return (*static_cast<const PythonFunction*>(self))(call);
      });
    };
    return object::steal(abi::ds_jit_make_function(name.c_str(), doc.c_str(), enter, this));
  }

  std::string name;
  std::vector<Overload> overloads;
};

}  // namespace

object make_function(const char* name, Overload overload) {
  return (new PythonFunction{name, {std::move(overload)}})->for_python_with("");
}

void add_overload(handle owner, const char* name, Overload overload) {
  // The functions by their module, which the entry keeps alive, and their name.
  static std::unordered_map<std::string, std::pair<object, PythonFunction>> functions;
  auto& [module, function] = functions[c10::str(owner.ptr(), name)];
  module = owner;
  function.name = name;
  function.overloads.push_back(std::move(overload));
  owner.attr(name) = function.for_python_with(function.overloads.front().doc);
}

extern "C" {

void ds_jit_add_unwind_table(const void* table) { __unw_add_dynamic_eh_frame_section(table); }

abi::Result ds_jit_run_constructor(void (*constructor)()) {
  return for_python([&] { return constructor(), object(); });
}

abi::Result ds_jit_fill_module(void (*define)(pybind11::module_&), abi::Object* empty) {
  return for_python([&] {
    pybind11::module_ module{object(handle(empty))};
    return define(module), object();
  });
}

// Nothing is destroyed at exit, when Python may already be gone.
int __cxa_atexit(void (*)(void*), void*, void*) { return 0; }
int __cxa_thread_atexit(void (*)(void*), void*, void*) { return 0; }
int atexit(void (*)()) { return 0; }

// A failed assertion, or a call to exit, would end the user's whole program.
void __assert_fail(const char* condition, const char* file, int line, const char* /*function*/) {
  AT_ERROR(file, ":", line, ": the assertion `", condition, "` failed");
}
size_t strftime_l(char*, size_t, const char*, const tm*, locale_t) {
  AT_ERROR("ds_jit does not support formatting dates in an extension");
}
void exit(int status) { AT_ERROR("the extension called exit(", status, ")"); }

}  // extern "C"
}  // namespace ds_jit::extension

void pybind11::module_::apply(Overload& overload, const char* doc) { overload.doc = doc; }

void pybind11::module_::apply(Overload& overload, const arg& parameter) {
  overload.names.emplace_back(parameter.name);
  overload.defaults.push_back(parameter.fallback);
}

void pybind11::module_::apply(Overload& overload, kw_only /*marker*/) {
  overload.positional = overload.names.size();
}

std::random_device::random_device(const std::string& /*token*/) {}
std::random_device::~random_device() {}  // NOLINT(modernize-use-equals-default)
unsigned std::random_device::operator()() { return ds_jit::abi::ds_jit_entropy(); }
