// Defines what the cache stores, and how keys and checksums are computed.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ds_jit::cache {

struct Field {
  std::string tag;
  std::string value;

  bool operator==(const Field&) const = default;
};

// Describes the kernel to compile, independently of the target machine.
using Request = std::vector<Field>;

// XXH3-128 over the tags and values, as 32 hexadecimal digits.
std::string key_of(const Request& request);

// The same hash over any texts. Each is preceded by its length, so none can run into the next.
std::string digest(const std::vector<std::string_view>& texts);

// Identifies one binary that was compiled for a request.
struct Artifact {
  std::string request_key;
  std::string target;
  std::string compiler;

  auto operator<=>(const Artifact&) const = default;
};

struct Entry {
  Artifact artifact;
  std::string label;  // The names of the file and the kernel, for display.
  std::string symbol;
  std::string signature;
  std::string binary;

  [[nodiscard]] std::string checksum() const;
};

// An entry together with its request, which has all that is needed to compile it again.
struct Record {
  Request request;
  Entry entry;
};

}  // namespace ds_jit::cache
