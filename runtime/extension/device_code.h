// The kernels and the variables of one .cu file. Each kernel is compiled when it is first needed.
#pragma once

#include <ds_jit/extension/abi.h>

#include <deque>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/launch/host.h"

namespace ds_jit::runtime::extension {

// Each kernel is a module of its own, with its own copy of every variable. The copy that counts is
// in one more module. A launch copies in what the kernel uses, and copies out what it may write.
//
// The caller holds the host's lock, which is released only while a module is loaded.
class DeviceCode {
 public:
  struct Symbol {
    DeviceCode& code;
    std::string name;
    bool is_variable;
    bool is_constant;
    bool is_known_to_host = false;  // Until then a constant has its initial value in every module.
    std::map<int, std::shared_ptr<const Function>> on_gpu;
  };

  explicit DeviceCode(jit::Source source) : source_(std::move(source)) {}

  void add(const abi::DeviceSymbol& registered);

  // These throw Error unless some extension has registered such a symbol at that address.
  static Symbol& kernel_at(const void* host_address);
  static Symbol& variable_at(const void* host_address);

  cuda::Module& module_of(Host& host, Symbol& kernel, int gpu);
  void launch(Host& host, Symbol& kernel, int gpu, const abi::Launch& launch);
  std::span<std::byte> memory_of(Host& host, Symbol& variable, int gpu);

  // All that may ever be compiled.
  [[nodiscard]] std::vector<jit::Job> jobs() const;

 private:
  [[nodiscard]] jit::Job job_for(const Symbol& kernel) const;
  const Function& function_of(Host& host, Symbol& kernel, int gpu);
  void follow_earlier_launches(int gpu, void* stream, bool is_captured);

  jit::Source source_;
  std::deque<Symbol> kernels_;
  std::deque<Symbol> variables_;
  Symbol holder_of_variables_{*this};
  std::map<int, void*> last_stream_;  // By GPU, of the launches that may write a variable.
};

}  // namespace ds_jit::runtime::extension
