#include "cache/entry.h"

#include <xxhash.h>

#include <bit>
#include <cstdint>

#include "base/format.h"

namespace ds_jit::cache {

std::string digest(const std::vector<std::string_view>& texts) {
  static_assert(std::endian::native == std::endian::little, "lengths are hashed as they lie");
  XXH3_state_t state;
  XXH3_INITSTATE(&state);
  XXH3_128bits_reset(&state);
  for (const std::string_view text : texts) {
    const std::uint64_t length = text.size();
    XXH3_128bits_update(&state, &length, sizeof(length));
    XXH3_128bits_update(&state, text.data(), text.size());
  }
  const XXH128_hash_t hash = XXH3_128bits_digest(&state);
  return format_text("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string key_of(const Request& request) {
  std::vector<std::string_view> texts;
  for (const auto& [tag, value] : request) texts.insert(texts.end(), {tag, value});
  return digest(texts);
}

std::string Entry::checksum() const {
  return digest(
      {artifact.request_key, artifact.target, artifact.compiler, label, symbol, signature, binary});
}

}  // namespace ds_jit::cache
