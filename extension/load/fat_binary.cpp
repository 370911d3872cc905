#include "extension/load/fat_binary.h"

#include <cstdint>
#include <string>

#include "base/arithmetic.h"
#include "extension/compile/environment.h"

namespace ds_jit::extension {
namespace {

// As in fatbinary_section.h.
struct Wrapper {
  std::uint32_t magic = 0x466243b1, version = 1;
  const void* image;
  const void* unused = nullptr;
};

// The start of a fat binary that holds one text of PTX, as NVIDIA's `fatbinary` writes it.
struct PtxHeaders {
  std::uint32_t magic = 0xba55ed50;
  std::uint16_t version = 1, own_bytes = 16;
  std::uint64_t following_bytes;

  std::uint16_t kind = 1, entry_version = 0x101;
  std::uint32_t entry_bytes = 80;
  std::uint64_t text_bytes;
  std::uint32_t compressed_bytes = 0, options_offset = 64;
  std::uint16_t isa_minor = 8, isa_major = 8;
  std::uint32_t architecture;
  std::uint64_t no_name = 0;
  std::uint64_t flags = 0x11;  // For 64 bits, and from Linux.
  std::uint64_t unused[2] = {};
  std::uint32_t options_text_offset = 72, options_bytes = 0;
  std::uint64_t no_options = 0;
};

std::string fat_binary_of(std::string ptx, const jit::Target& target) {
  ptx.resize(round_up(std::ssize(ptx) + 1, 8));
  PtxHeaders headers{.text_bytes = ptx.size(),
                     .architecture = static_cast<std::uint32_t>(target.level)};
  headers.following_bytes = headers.entry_bytes + ptx.size();
  if (target.suffix != 0) headers.flags |= target.suffix == 'a' ? 0x100000 : 0x200000;
  return std::string(reinterpret_cast<const char*>(&headers), sizeof(headers)) + ptx;
}

}  // namespace

// The runtime takes a bare cubin in place of a fat binary.
void* keep_for_runtime(const cache::Entry& module) {
  const jit::Target target = jit::Target::from_name(module.artifact.target).value_or(jit::Target());
  const auto* image =
      new std::string(target.kind == jit::Target::Kind::kPtx ? fat_binary_of(module.binary, target)
                                                             : module.binary);
  return new Wrapper{.image = image->data()};
}

}  // namespace ds_jit::extension
