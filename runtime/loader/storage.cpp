#include "runtime/loader/storage.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "jit/symbol_names.h"
#include "runtime/cpu/elf_linker.h"

namespace ds_jit::runtime {

std::shared_ptr<const cpu::Module> Storage::link(const cache::Entry& entry,
                                                 const jit::ElfObject& object,
                                                 std::span<const cpu::Definition> definitions) {
  using Kind = cpu::Definition::Kind;
  const std::scoped_lock lock(mutex_);
  const auto unshareable = std::ranges::find_if(definitions, [](const cpu::Definition& each) {
    return each.kind != Kind::kFixed && !each.is_shareable;
  });
  if (unshareable != definitions.end() && cpu_.has_unshareable_variable) {
    fail<Error>(
        "{} cannot share the variable {} with the program's other kernels; declare it outside any "
        "lambda, and without a section attribute",
        entry.label, jit::source_name_of(std::string(unshareable->symbol)));
  }

  Symbols& symbols = symbols_[Device{}];
  cpu::SectionAddresses elsewhere;
  for (const cpu::Definition& each : definitions) {
    const auto known = symbols.find(each.symbol);
    if (known == symbols.end() || !each.is_shareable) continue;
    elsewhere[each.section] = reinterpret_cast<char*>(known->second.places.front().data());
  }
  const std::shared_ptr<const cpu::Image> image = cpu::link_elf(object, elsewhere);

  for (const cpu::Definition& each : definitions) {
    if (each.kind == Kind::kFixed && !each.is_shareable) continue;
    auto* const address = reinterpret_cast<std::byte*>(image->sections.at(each.section));
    symbols.emplace(each.symbol, Symbol{{std::span(address + each.offset, each.bytes)},
                                        each.kind != Kind::kFixed});
  }
  if (unshareable != definitions.end()) cpu_.has_unshareable_variable = true;
  return cpu_.images.emplace_back(image);
}

// Every image has all the __global__ functions that are not templates, so most programs need one.
std::shared_ptr<cuda::Module> Storage::load(const cache::Entry& entry,
                                            const jit::Properties& properties, int gpu) {
  const std::scoped_lock lock(mutex_);
  OnGpu& loaded = gpus_[gpu];
  std::shared_ptr<cuda::Module>& kernel = loaded.kernels[entry.symbol];
  if (kernel) return kernel;
  const auto holder = std::ranges::find_if(
      loaded.images, [&](const auto& image) { return image->function(entry.symbol) != nullptr; });
  kernel = std::make_shared<cuda::Module>(
      holder != loaded.images.end() ? *holder : add_image(entry, properties, gpu), entry.symbol,
      properties.synchronises_grid);
  return kernel;
}

std::shared_ptr<const cuda::Image> Storage::add_image(const cache::Entry& entry,
                                                      const jit::Properties& properties, int gpu) {
  OnGpu& loaded = gpus_[gpu];
  // On a GPU, a function's address is an offset that means something else in another image.
  if (!loaded.images.empty() &&
      (loaded.may_call_stored_function || properties.may_call_stored_function)) {
    fail<Error>(
        "{} is not in the module of the program's earlier kernels, so it cannot share variables "
        "that may hold pointers to functions or to objects with virtual functions; declare a table "
        "of functions __constant__ and store an index, or use __global__ kernels and instantiate "
        "each template explicitly in the source",
        entry.label);
  }

  Symbols& symbols = symbols_[Device{gpu}];
  cuda::Image::Addresses elsewhere;
  for (const std::string& symbol : properties.variables) {
    const auto known = symbols.find(symbol);
    if (known != symbols.end()) elsewhere[symbol] = known->second.places.front().data();
  }
  const auto image = std::make_shared<const cuda::Image>(gpu, entry.binary, elsewhere);

  loaded.images.push_back(image);
  loaded.may_call_stored_function = properties.may_call_stored_function;
  for (const auto* defined : {&properties.variables, &properties.constants}) {
    for (const std::string& symbol : *defined) {
      if (elsewhere.contains(symbol)) continue;
      const std::span<std::byte> place = image->variable(symbol);
      if (!place.empty()) symbols[symbol].places.push_back(place);
    }
  }
  return image;
}

std::vector<std::span<std::byte>> Storage::places_of(const std::string& name, Device device) const {
  const std::scoped_lock lock(mutex_);
  const auto symbols = symbols_.find(device);
  if (symbols == symbols_.end()) return {};
  // A variable hides one of its name in an unnamed namespace, whose symbol is longer.
  const Symbols::value_type* best = nullptr;
  for (const auto& each : symbols->second) {
    const bool is_it = each.second.is_writable && jit::source_name_of(each.first) == name;
    if (is_it && (best == nullptr || each.first.size() < best->first.size())) best = &each;
  }
  return best == nullptr ? std::vector<std::span<std::byte>>() : best->second.places;
}

}  // namespace ds_jit::runtime
