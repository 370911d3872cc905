// Gives each variable of a program one address on each device.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "cache/entry.h"
#include "jit/properties.h"
#include "runtime/cpu/definitions.h"
#include "runtime/cpu/linker.h"
#include "runtime/cuda/driver.h"
#include "runtime/loader/device.h"

namespace ds_jit::runtime {

// A variable lives in the first image that defines it, and every later image is linked to it there.
// Any image may hold pointers into any other, so they are all unloaded together. Thread-safe.
class Storage {
 public:
  // Both throw Error, with nothing changed, for a kernel that cannot share with the earlier ones.
  std::shared_ptr<const cpu::Module> link(const cache::Entry& entry, const jit::ElfObject& object,
                                          std::span<const cpu::Definition> definitions);
  std::shared_ptr<cuda::Module> load(const cache::Entry& entry, const jit::Properties& properties,
                                     int gpu);

  // Where the host must write to set a variable, such as "ns::table". There are several places only
  // for a __constant__ one on a GPU, which is in each image's own bank.
  [[nodiscard]] std::vector<std::span<std::byte>> places_of(const std::string& name,
                                                            Device device) const;

 private:
  struct Symbol {
    std::vector<std::span<std::byte>> places;
    bool is_writable = true;
  };
  using Symbols = std::map<std::string, Symbol, std::less<>>;

  struct OnCpu {
    std::vector<std::shared_ptr<const cpu::Module>> images;
    bool has_unshareable_variable = false;
  };

  struct OnGpu {
    std::vector<std::shared_ptr<const cuda::Image>> images;
    std::map<std::string, std::shared_ptr<cuda::Module>> kernels;  // By symbol.
    bool may_call_stored_function = false;
  };

  std::shared_ptr<const cuda::Image> add_image(const cache::Entry& entry,
                                               const jit::Properties& properties, int gpu);

  mutable std::mutex mutex_;
  std::map<Device, Symbols> symbols_;
  OnCpu cpu_;
  std::map<int, OnGpu> gpus_;
};

}  // namespace ds_jit::runtime
