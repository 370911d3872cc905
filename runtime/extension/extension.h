// Links the host code of an extension's sources, and starts it.
#pragma once

#include <ds_jit/extension/abi.h>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/cpu/elf_linker.h"
#include "runtime/cpu/imports.h"
#include "runtime/extension/device_code.h"

namespace ds_jit::runtime::extension {

// One source file.
struct Unit {
  // Gets the host code from a cache, or compiles it. Different units may do so on different
  // threads.
  void fetch(Loader& loader);

  jit::Job host_job;
  std::optional<jit::Source> device_source;  // For a .cu file.
  std::shared_ptr<const Function> host_code;
};

// libc++, the C library and the definitions behind <ds_jit/extension/...>. As with a shared
// library, the process has one copy, which all extensions use.
class SupportLibrary {
 public:
  SupportLibrary(const Installation& installation, std::span<const cpu::Import> python_imports);

  [[nodiscard]] void* find(std::string_view symbol) const;

  // Makes exceptions able to pass through the image's functions.
  void add_unwind_tables(const cpu::Image& image) const;

  abi::Result call(const char* function, void* first, void* second = nullptr) const;

 private:
  std::unordered_map<std::string_view, void*> imports_;
  std::unique_ptr<cpu::Image> image_;
};

// It must never be destroyed once it has started, since Python and torch then hold its functions.
// The caller holds the host's lock.
class Extension {
 public:
  // The units have been fetched. Throws CompileError if they do not link.
  Extension(const SupportLibrary& support, std::vector<Unit> units);

  // Runs the constructors, which register kernels and operators, until one gives an error.
  abi::Result start();

  [[nodiscard]] bool defines_a_module() const { return image_->find(kDefineModule) != nullptr; }
  abi::Result fill_module(abi::Object* module) const;

  // All that it may ever compile.
  [[nodiscard]] std::vector<jit::Job> jobs() const;

  // Called by the constructors that this thread is running.
  static void register_symbol(const abi::DeviceSymbol& symbol);

 private:
  static constexpr const char* kDefineModule = "ds_jit_define_module";

  const SupportLibrary& support_;
  std::vector<Unit> units_;
  std::vector<std::unique_ptr<DeviceCode>> device_codes_;  // Null for a unit that has none.
  std::unique_ptr<cpu::Image> image_;
};

}  // namespace ds_jit::runtime::extension
