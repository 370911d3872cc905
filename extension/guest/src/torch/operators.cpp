// Runs an operator: directly in libtorch where that can be done, and else through torch.ops.

#include "operator_types.h"
#include "python_side.h"

namespace ds_jit::extension {

struct Operator::Route {
  void* direct;
  Held through_python;
};

namespace {

template <class Type>
py::object argument_for_python(const Type& value) {
  if constexpr (kIsA<Type, c10::List>) {
    return py::detail::object_or_cast(value.vec());
  } else {
    return py::detail::object_or_cast(value);
  }
}

py::object argument_for_python(char type, const void* address) {
  switch (type) {
#define DS_JIT_DETAIL_CASE(letter, ...) \
  case letter:                          \
    return argument_for_python(value_at<__VA_ARGS__>(address));
    DS_JIT_DETAIL_OPERATOR_TYPES(DS_JIT_DETAIL_CASE)  // NOLINT(bugprone-branch-clone)
#undef DS_JIT_DETAIL_CASE
    default:
      TORCH_INTERNAL_ASSERT(false, "an operator takes the unknown type ", type)
  }
}

void take_result(char type, py::handle result, void* address) {
  switch (type) {
    case 'T':
      return put(address, tensor_or_undefined(result));
    case 'V':
      return put(address, tensors_or_undefined(result));
    case 'S':
      return put(address, result.cast<at::Scalar>());
    case 'F':
      return put(address, result.cast<double>());
    case 'I':
    case 'Y':
      return put(address, result.cast<int64_t>());
    case 'B':
    case 'K':
      return put(address, result.cast<bool>());
    default:  // An enum of one byte. torch.ops gives some as numbers.
      return put(address, static_cast<int8_t>(result.cast<at::IValue>().toInt()));
  }
}

void call_through_python(const Operator& op, Operator::Arguments arguments, void* const* results) {
  py::tuple given(arguments.size());
  for (size_t index = 0; index < arguments.size(); ++index) {
    given[index] = argument_for_python(op.parameter_types[index], data(arguments)[index]);
  }
  const py::object returned = py::handle(op.route->through_python.get())(given);
  if (results == nullptr) return;
  const std::string_view types = op.result_types;
  if (types.size() == 1) return take_result(types[0], returned, results[0]);
  const py::tuple each = returned;
  for (size_t index = 0; index < types.size(); ++index) {
    take_result(types[index], py::object(each[index]), results[index]);
  }
}

// Threads that race here find the same.
[[gnu::noinline]] const Operator::Route* find_route(Operator& op) {
  Held through_python = ask<Held>("find_operator", op.name, op.parameters, strlen(op.result_types));
  const auto* route = new Operator::Route{find_direct(op), std::move(through_python)};
  __atomic_store_n(&op.route, route, __ATOMIC_RELEASE);
  return route;
}

}  // namespace

void Operator::run(Arguments arguments, void* const* results) {
  const Route* known = __atomic_load_n(&route, __ATOMIC_ACQUIRE);
  if (known == nullptr) known = find_route(*this);
  if (known->direct != nullptr && call_directly(known->direct, *this, arguments, results)) return;
  in_torch([&] { call_through_python(*this, arguments, results); });
}

}  // namespace ds_jit::extension
