#include "runtime/extension/extension.h"

#include <fstream>
#include <utility>

#include "base/text.h"
#include "jit/extension/extension_job.h"
#include "platform/files.h"
#include "runtime/extension/c_imports.h"
#include "runtime/extension/link_errors.h"
#include "runtime/loader/compilers.h"

namespace ds_jit::runtime::extension {
namespace {

constexpr auto kExtension = jit::ElfObject::Role::kExtension;

thread_local DeviceCode* being_registered = nullptr;

std::string read_support_object(const Installation& installation) {
  const std::filesystem::path path = library_folder_of(installation) / "support.o";
  const auto info = platform::file_info(path);
  std::string bytes(info ? info->size : 0, '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
    fail<UnavailableError>("cannot read {}; reinstall ds-jit", to_utf8(path));
  }
  return bytes;
}

}  // namespace

void Unit::fetch(Loader& loader) { host_code = loader.load(host_job, Device()); }

SupportLibrary::SupportLibrary(const Installation& installation,
                               std::span<const cpu::Import> python_imports) {
  for (const auto& group :
       {cpu::imports(), c_imports(), {python_imports.begin(), python_imports.end()}}) {
    for (const auto& [name, address] : group) imports_.emplace(name, address);
  }
  // The unwinder looks for a table between these before it looks among those that were added.
  for (const char* bound :
       {"__eh_frame_start", "__eh_frame_end", "__eh_frame_hdr_start", "__eh_frame_hdr_end"}) {
    imports_.emplace(bound, this);
  }
  const std::string bytes = read_support_object(installation);
  const jit::ElfObject object(bytes, kExtension);
  image_ = cpu::link_elf({&object, 1}, [this](std::string_view name) { return find(name); });
  add_unwind_tables(*image_);
  using Constructor = DS_JIT_KERNEL_ABI void (*)();
  for (const auto& each : image_->constructors) reinterpret_cast<Constructor>(each.function)();
}

void* SupportLibrary::find(std::string_view symbol) const {
  if (void* own = image_ ? image_->find(symbol) : nullptr) return own;
  const auto import = imports_.find(symbol);
  return import == imports_.end() ? nullptr : import->second;
}

// No template, since GCC drops the calling convention from a type that depends on one.
abi::Result SupportLibrary::call(const char* function, void* first, void* second) const {
  using Entry = DS_JIT_KERNEL_ABI abi::Result (*)(void*, void*);
  return reinterpret_cast<Entry>(image_->address_of(function))(first, second);
}

void SupportLibrary::add_unwind_tables(const cpu::Image& image) const {
  for (void* table : image.unwind_tables) call("ds_jit_add_unwind_table", table);
}

Extension::Extension(const SupportLibrary& support, std::vector<Unit> units)
    : support_(support), units_(std::move(units)) {
  std::vector<jit::ElfObject> objects;
  for (const Unit& unit : units_) {
    objects.emplace_back(unit.host_code->unlinked_object(), kExtension);
    device_codes_.push_back(unit.device_source ? std::make_unique<DeviceCode>(*unit.device_source)
                                               : nullptr);
  }
  try {
    image_ = cpu::link_elf(objects, [&](std::string_view name) { return support.find(name); });
  } catch (const cpu::SymbolError& error) {
    refuse_symbol(error, units_[error.object].host_job.source);
  }
}

abi::Result Extension::start() {
  support_.add_unwind_tables(*image_);
  for (const auto& [function, unit] : image_->constructors) {
    DeviceCode* const outer = std::exchange(being_registered, device_codes_[unit].get());
    const abi::Result result = support_.call("ds_jit_run_constructor", function);
    being_registered = outer;
    if (result.error != nullptr) return result;
  }
  return {};
}

abi::Result Extension::fill_module(abi::Object* module) const {
  return support_.call("ds_jit_fill_module", image_->address_of(kDefineModule), module);
}

void Extension::register_symbol(const abi::DeviceSymbol& symbol) { being_registered->add(symbol); }

std::vector<jit::Job> Extension::jobs() const {
  std::vector<jit::Job> all;
  for (size_t unit = 0; unit < units_.size(); ++unit) {
    all.push_back(units_[unit].host_job);
    if (device_codes_[unit])
      std::ranges::move(device_codes_[unit]->jobs(), std::back_inserter(all));
  }
  return all;
}

}  // namespace ds_jit::runtime::extension
