#include "extension/load/extension.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "extension/compile/bridge.h"
#include "extension/compile/host_object.h"
#include "extension/load/c_imports.h"
#include "extension/load/link_errors.h"
#include "platform/files.h"
#include "runtime/loader/compilers.h"

namespace ds_jit::extension {
namespace {

constexpr auto kExtension = jit::ElfObject::Role::kExtension;

thread_local DeviceSymbols* being_registered = nullptr;

}  // namespace

SupportLibrary::SupportLibrary(const runtime::Installation& installation,
                               std::span<const runtime::cpu::Import> python_imports)
    : folder_(runtime::library_folder_of(installation)) {
  for (const auto& group :
       {runtime::cpu::imports(), c_imports(), {python_imports.begin(), python_imports.end()}}) {
    for (const auto& [name, address] : group) imports_.emplace(name, address);
  }
  // The unwinder looks for a table between these before it looks among those that were added.
  for (const char* bound :
       {"__eh_frame_start", "__eh_frame_end", "__eh_frame_hdr_start", "__eh_frame_hdr_end"}) {
    imports_.emplace(bound, this);
  }
  load("support.o", image_);
}

void SupportLibrary::load(const char* file, std::unique_ptr<runtime::cpu::Image>& image) const {
  const auto bytes = platform::read_file(folder_ / file);
  if (!bytes) fail<UnavailableError>("cannot read {}; reinstall ds-jit", to_utf8(folder_ / file));
  const jit::ElfObject object(*bytes, kExtension);
  image =
      runtime::cpu::link_elf({&object, 1}, [this](std::string_view name) { return find(name); });
  start_own(*image);
}

void SupportLibrary::start_own(const runtime::cpu::Image& image) const {
  add_unwind_tables(image);
  using Constructor = DS_JIT_KERNEL_ABI void (*)();
  for (const auto& each : image.constructors) reinterpret_cast<Constructor>(each.function)();
}

std::unique_ptr<runtime::cpu::Image> SupportLibrary::link(
    std::span<const jit::ElfObject> objects, const runtime::cpu::FindSymbol& outside) const {
  // A .cpp file may declare a kernel as a plain function, to give its address to CUDA.
  const auto stub_of = [&](std::string_view kernel) {
    for (const jit::ElfObject& object : objects) {
      if (const auto stub = stub_of_kernel(object, kernel); !stub.empty()) return stub;
    }
    return std::string_view();
  };
  try {
    return runtime::cpu::link_elf(objects, outside, stub_of);
  } catch (const runtime::cpu::SymbolError& error) {
    if (extras_ || error.is_duplicate) throw;
  }
  load("extras.o", extras_);
  return runtime::cpu::link_elf(objects, outside, stub_of);
}

void* SupportLibrary::find(std::string_view symbol) const {
  if (void* own = image_ ? image_->find(symbol) : nullptr) return own;
  if (void* extra = extras_ ? extras_->find(symbol) : nullptr) return extra;
  const auto import = imports_.find(symbol);
  return import == imports_.end() ? nullptr : import->second;
}

abi::Result SupportLibrary::call(const char* function, void* first, void* second) const {
  using Entry = DS_JIT_KERNEL_ABI abi::Result (*)(void*, void*);
  return reinterpret_cast<Entry>(image_->address_of(function))(first, second);
}

void SupportLibrary::add_unwind_tables(const runtime::cpu::Image& image) const {
  for (void* table : image.unwind_tables) call("ds_jit_add_unwind_table", table);
}

Extension::Extension(const SupportLibrary& support, Units units)
    : support_(support), units_(std::move(units)) {
  Units bridges;
  for (const auto& unit : units_) {
    if (unit->bridge()) bridges.push_back(unit->bridge());
  }
  if (!bridges.empty()) bridges_ = link(bridges);
  image_ = link(units_);
  for (DeviceCode& code : DeviceCode::of(units_)) device_symbols_.emplace_back(std::move(code));
}

std::unique_ptr<runtime::cpu::Image> Extension::link(const Units& units) const {
  std::vector<jit::ElfObject> objects;
  for (const auto& unit : units) objects.push_back(unit->object());
  try {
    return support_.link(objects, [&](std::string_view name) { return find_outside(name); });
  } catch (const runtime::cpu::SymbolError& error) {
    refuse_symbol(error, units[error.object]->whole_source());
  }
}

void* Extension::find_outside(std::string_view symbol) const {
  constexpr std::string_view kForRelocatable = "__cudaRegisterLinkedBinary";
  if (void* found = support_.find(symbol.starts_with(kForRelocatable) ? kForRelocatable : symbol)) {
    return found;
  }
  if (!bridges_ || !symbol.starts_with("cu")) return nullptr;
  auto* const bridge =
      static_cast<void**>(bridges_->find(std::string(kBridgePrefix).append(symbol)));
  return bridge == nullptr ? nullptr : *bridge;
}

abi::Result Extension::start() {
  if (bridges_) support_.add_unwind_tables(*bridges_);
  support_.add_unwind_tables(*image_);
  for (const auto& [function, unit] : image_->constructors) {
    const auto symbols = std::ranges::find_if(device_symbols_, [&](const DeviceSymbols& each) {
      return std::ranges::count(each.code().units(), units_[unit]) > 0;
    });
    DeviceSymbols* const outer =
        std::exchange(being_registered, symbols == device_symbols_.end() ? nullptr : &*symbols);
    const abi::Result result = support_.call("ds_jit_run_constructor", function);
    being_registered = outer;
    if (result.error != nullptr) return result;
  }
  return {};
}

bool Extension::defines_a_module(const std::string& name) const {
  return image_->find(kDefineModule) != nullptr || image_->find("PyInit_" + name) != nullptr;
}

abi::Result Extension::fill_module(abi::Object* module, const std::string& name) const {
  if (void* define = image_->find(kDefineModule)) {
    return support_.call("ds_jit_fill_module", define, module);
  }
  return support_.call("ds_jit_copy_module", image_->address_of("PyInit_" + name), module);
}

void Extension::register_symbol(const abi::DeviceSymbol& symbol) { being_registered->add(symbol); }

}  // namespace ds_jit::extension
