// Links the host code of an extension's sources, and starts it.
#pragma once

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "extension/abi.h"
#include "extension/load/device_symbols.h"
#include "runtime/cpu/elf_linker.h"
#include "runtime/cpu/imports.h"

namespace ds_jit::extension {

// libc++, the C library and the definitions behind <ds_jit/extension/...>. As with a shared
// library, the process has one copy, which all extensions use.
class SupportLibrary {
 public:
  SupportLibrary(const runtime::Installation& installation,
                 std::span<const runtime::cpu::Import> python_imports);

  [[nodiscard]] void* find(std::string_view symbol) const;

  // Throws SymbolError. `outside` ends in `find`, which knows more after a first failure.
  [[nodiscard]] std::unique_ptr<runtime::cpu::Image> link(
      std::span<const jit::ElfObject> objects, const runtime::cpu::FindSymbol& outside) const;

  // Runs the destructors of all extensions, and flushes their files.
  void finish() const { call("ds_jit_finish", nullptr); }

  // For an image whose constructors neither throw nor register anything.
  void start_own(const runtime::cpu::Image& image) const;

  // Makes exceptions able to pass through the image's functions.
  void add_unwind_tables(const runtime::cpu::Image& image) const;

  abi::Result call(const char* function, void* first, void* second = nullptr) const;

 private:
  void load(const char* file, std::unique_ptr<runtime::cpu::Image>& image) const;

  std::filesystem::path folder_;
  std::unordered_map<std::string_view, void*> imports_;
  std::unique_ptr<runtime::cpu::Image> image_;
  mutable std::unique_ptr<runtime::cpu::Image> extras_;  // What few extensions need.
};

// It must never be destroyed once it has started, since Python and torch then hold its functions.
// The caller holds the host's lock.
class Extension {
 public:
  // The units have been fetched. Throws CompileError if they do not link.
  Extension(const SupportLibrary& support, Units units);

  // Runs the constructors, which register kernels and operators, until one gives an error.
  abi::Result start();

  // A module comes from a PYBIND11_MODULE, or else from the function PyInit_NAME.
  [[nodiscard]] bool defines_a_module(const std::string& name) const;
  abi::Result fill_module(abi::Object* module, const std::string& name) const;

  [[nodiscard]] const Units& units() const { return units_; }

  // Called by the constructors that this thread is running.
  static void register_symbol(const abi::DeviceSymbol& symbol);

 private:
  static constexpr const char* kDefineModule = "ds_jit_define_module";

  [[nodiscard]] std::unique_ptr<runtime::cpu::Image> link(const Units& units) const;
  [[nodiscard]] void* find_outside(std::string_view symbol) const;

  const SupportLibrary& support_;
  Units units_;
  std::deque<DeviceSymbols> device_symbols_;
  std::unique_ptr<runtime::cpu::Image> bridges_;
  std::unique_ptr<runtime::cpu::Image> image_;
};

}  // namespace ds_jit::extension
