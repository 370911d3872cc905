// One overload of an ATen operator. The build generates them all, in operators.h.
#pragma once

#include <ATen/core/ATen_fwd.h>
#include <ATen/core/IListRef.h>

#include <initializer_list>
#include <tuple>

namespace ds_jit::extension {

struct Operator {
  using Arguments = std::initializer_list<const void*>;  // Their addresses.
  struct Route;

  template <class Result>
  Result call(Arguments arguments) {
    Result result{};
    fill(arguments, result);
    return result;
  }

  // `results` has the address of each, unless they are references to arguments.
  void run(Arguments arguments, void* const* results = nullptr);

  const char* name;
  const char* parameters;       // Such as "self other alpha=1".
  const char* parameter_types;  // A letter for each.
  const char* result_types;
  bool writes_a_tensor;
  const Route* route = nullptr;  // Until the first call.

 private:
  template <class Result>
  void fill(Arguments arguments, Result& result) {
    void* const address = &result;
    run(arguments, &address);
  }

  template <class... Results>
  void fill(Arguments arguments, std::tuple<Results...>& results) {
    const auto run_into = [&](Results&... each) {
      void* const addresses[] = {&each...};
      run(arguments, addresses);
    };
    std::apply(run_into, results);
  }
};

}  // namespace ds_jit::extension
