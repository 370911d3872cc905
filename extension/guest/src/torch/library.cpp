// Defines operators under torch.ops, and calls them by name.

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include "python_side.h"

using ds_jit::extension::ask, ds_jit::extension::Held;

namespace torch {
namespace {

// It takes all of the arguments by position.
py::object function_for_python(ds_jit::extension::Kernel kernel) {
  if (!kernel) return py::none();
  return py::cpp_function([kernel = std::move(kernel)](const py::args& arguments) {
    auto stack = arguments.cast<c10::Stack>();
    kernel(stack);
    if (stack.size() > 1) return at::IValue(std::move(stack), true);
    return stack.empty() ? at::IValue() : std::move(stack[0]);
  });
}

}  // namespace

Library::Library(Kind kind, std::string name, std::optional<c10::DispatchKey> key, const char* file,
                 uint32_t line)
    : library_(
          ask<Held>("open_library", name, std::array{"DEF", "IMPL", "FRAGMENT"}[kind], file, line)),
      key_(key == c10::DispatchKey::CatchAll ? std::nullopt : key) {}

Library& Library::def(std::string_view schema, const Tags& tags) {
  std::vector<int> numbers;
  for (const at::Tag tag : tags) numbers.push_back(static_cast<int>(tag));
  ask("define_operator", library_, schema, numbers);
  return *this;
}

Library& Library::define_and_implement(std::string_view name_or_schema, CppFunction function,
                                       const Tags& tags) {
  const size_t end_of_name = name_or_schema.find('(');
  const bool is_only_a_name = end_of_name == std::string_view::npos;
  def(std::string(name_or_schema) + (is_only_a_name ? function.infer_schema() : ""), tags);
  return impl(name_or_schema.substr(0, end_of_name), std::move(function));
}

Library& Library::impl(std::string_view name, CppFunction function) {
  const c10::DispatchKey key =
      function.key.value_or(key_.value_or(c10::DispatchKey::CompositeImplicitAutograd));
  return impl_for_key(name, c10::toString(key), std::move(function.kernel));
}

Library& Library::impl_for_key(std::string_view name, std::string_view key,
                               ds_jit::extension::Kernel kernel) {
  const ds_jit::extension::InTorch inside;
  ask("implement_operator", library_, name, key, function_for_python(std::move(kernel)));
  return *this;
}

}  // namespace torch

namespace c10 {

Dispatcher& Dispatcher::singleton() {
  static constinit Dispatcher dispatcher;
  return dispatcher;
}

OperatorHandle Dispatcher::findSchemaOrThrow(const char* name, const char* overload) {
  return OperatorHandle(ask<Held>("find_by_name", name, overload));
}

void OperatorHandle::callBoxed(Stack* stack) const {
  *stack = ask<Stack>("call_boxed", function_, *stack);
}

}  // namespace c10
