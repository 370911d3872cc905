// One source file of an extension, with its host code and its bitcode.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "extension/compile/flags.h"
#include "extension/compile/gpu_module.h"
#include "extension/compile/shared_headers.h"
#include "jit/elf_object.h"

namespace ds_jit::extension {

enum class Language : std::uint8_t { kCxx, kCuda };

// The start of the glue of a unit's job, which goes on to give the language.
inline constexpr std::string_view kUnitMark = "// An extension in ";

// Only its job and its folders' hold the source. Those of its kernels name it by its key.
class Unit : public std::enable_shared_from_this<Unit> {
 public:
  Unit(const Environment& environment, jit::Source source, Language language);

  // All that is needed of a unit whose binaries are cached.
  struct Outline {
    std::string key;
    std::string name;
    Options options;
    bool is_cuda = false;
    std::vector<std::string> folder_keys;  // See shared_headers.h.
  };
  // Stands for the unit that `read` gives, which is called only if its text is needed.
  using Read = std::function<std::shared_ptr<Unit>()>;
  Unit(const Environment& environment, Outline outline, Read read);

  [[nodiscard]] const Environment& environment() const { return environment_; }
  [[nodiscard]] const jit::Source& source() const { return job_.source; }  // Without its headers.
  [[nodiscard]] jit::Source whole_source() const;
  [[nodiscard]] const std::string& key() const { return key_; }
  [[nodiscard]] bool is_cuda() const { return language_ == Language::kCuda; }
  [[nodiscard]] bool is_relocatable() const;
  [[nodiscard]] Outline outline() const;
  [[nodiscard]] jit::Job job() const;
  [[nodiscard]] JobsByKey folder_jobs() const;
  [[nodiscard]] bool is_cached() const;  // Its host code, for any CPU.

  // Gets the host code and its bridge from a cache, or compiles them. Different units may do so on
  // different threads. Everything below needs that done.
  void fetch();
  // Uses this host code instead, if it is this unit's.
  void offer(const cache::Entry& entry);

  [[nodiscard]] jit::ElfObject object() const;
  [[nodiscard]] const std::shared_ptr<Unit>& bridge() const { return bridge_; }  // Or null.

  // Throws CompileError for the faults that a reading of the device code shows. Thread-safe.
  [[nodiscard]] std::shared_ptr<const Bitcode> bitcode(const Tools& tools,
                                                       const jit::Target& target) const;

  // Whether the device code is known to have compiled, for any GPU, or a pack vouches for it.
  [[nodiscard]] bool has_been_checked() const;

 private:
  using Header = std::pair<std::string, std::string>;  // Its name and its text.

  [[nodiscard]] jit::Binary compile_host_code(const Tools& tools, const jit::Target& target) const;
  [[nodiscard]] jit::Binary compile_bitcode(const Tools& tools, const jit::Target& target) const;
  [[nodiscard]] jit::Job bitcode_job() const;
  [[nodiscard]] std::string run(const Tools& tools, const Pass& pass, Options action) const;

  const Environment& environment_;
  Language language_;
  jit::Job job_;
  std::string key_;
  std::vector<std::string> folder_keys_;
  std::vector<const Header*> headers_;
  Read read_;
  cache::Entry host_code_;  // Its signature is the flag of the standard that the source needed.
  std::shared_ptr<Unit> bridge_;
  mutable std::mutex mutex_;                                                // Never held for long.
  mutable std::map<std::string, std::shared_ptr<const Bitcode>> bitcodes_;  // By target.
};

using Units = std::vector<std::shared_ptr<Unit>>;

}  // namespace ds_jit::extension
