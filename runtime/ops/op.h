#pragma once

#include <deque>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/kernel.h"

namespace ds_jit::runtime {

// A shipped kernel template, and every list of types that it may be instantiated with.
class KernelFamily {
 public:
  struct Declaration {
    std::string_view folder;  // In kernels_src/, and the namespace within ds_jit.
    std::string file;         // A .cu file holds plain CUDA; any other, a portable CPU kernel.
    std::string_view function;
    std::vector<std::vector<DType>> variants;
  };

  // Families are never destroyed, since threads may run kernels during exit.
  static const KernelFamily& declare(Declaration declaration);
  static const KernelFamily& typed(std::string_view folder, std::string_view file,
                                   std::string_view function, std::initializer_list<DType> dtypes);
  static const KernelFamily& untyped(std::string_view folder, std::string_view file,
                                     std::string_view function);

  // Null if these types are no declared variant.
  [[nodiscard]] const Kernel* find(std::span<const DType> types) const;

  // The only variant, or the one for a dtype that the caller has checked.
  [[nodiscard]] const Kernel& for_dtype(DType dtype) const;

  // For an error message: "float32/float32, float16/float32".
  [[nodiscard]] std::string describe_variants() const;

  [[nodiscard]] const std::vector<std::vector<DType>>& variants() const {
    return declaration_.variants;
  }
  [[nodiscard]] std::string_view function() const { return declaration_.function; }
  [[nodiscard]] jit::Backend backend() const;
  [[nodiscard]] jit::Style style() const;
  [[nodiscard]] std::vector<jit::Job> jobs() const;

 private:
  explicit KernelFamily(Declaration declaration);

  Declaration declaration_;
  std::deque<Kernel> kernels_;  // One for each variant.
};

// Every kernel that an op can launch. Reports, prewarming and the tests all enumerate these.
struct Op {
  std::vector<const KernelFamily*> families;

  [[nodiscard]] std::vector<jit::Job> jobs(jit::Backend backend) const;
};

}  // namespace ds_jit::runtime
