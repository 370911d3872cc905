// Checks a launch's arguments against the kernel's parameters, and lays them out for the launch.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "jit/signature.h"
#include "runtime/launch/tensor.h"

namespace ds_jit::runtime {

// A struct passed by value, at an address that is aligned for it.
using Bytes = std::span<const std::byte>;

template <class Struct>
Bytes bytes_of(const Struct& value) {
  return std::as_bytes(std::span(&value, 1));
}

// std::uint64_t is used only for integers that are too large for std::int64_t.
using Number = std::variant<bool, std::int64_t, std::uint64_t, double>;

// A struct passed by value, as one number for each of its members.
using Members = std::span<const Number>;

// A struct passed by value, whose type is known to the caller too.
struct Record {
  // Numbers of one dtype, side by side. DType::kVoid stands for bytes that may hold anything.
  struct Field {
    std::string name;
    size_t offset;
    size_t bytes;
    DType dtype;
  };

  Bytes bytes;
  std::span<const Field> fields;
};

using Argument = std::variant<std::nullptr_t, bool, std::int64_t, std::uint64_t, double, Tensor,
                              Bytes, Members, Record>;

// Hands out zeroed memory that is aligned for any struct, and lasts as long as this does.
class StructMemory {
 public:
  std::byte* allocate(size_t bytes) {
    return allocations_.emplace_back((bytes / sizeof(Block)) + 1).front().bytes.data();
  }

 private:
  struct alignas(64) Block {
    std::array<std::byte, 64> bytes;
  };

  std::vector<std::vector<Block>> allocations_;
};

// The device of the tensors, if there are any. Throws ValueError if they disagree.
std::optional<Device> device_of(std::span<const Argument> arguments, std::string_view kernel);

// Arguments that have been checked against a kernel's parameters, laid out as both back ends take
// them: an array of their addresses.
class BoundArguments {
 public:
  static constexpr size_t kMaxArguments = 128;

  // Throws TypeError or ValueError, naming the argument.
  BoundArguments(std::span<const jit::Parameter> parameters, std::span<const Argument> arguments,
                 std::string_view kernel);
  BoundArguments(const BoundArguments&) = delete;
  BoundArguments& operator=(const BoundArguments&) = delete;

  void** addresses() { return &addresses_[1]; }

  // Returns the addresses for a portable kernel on a GPU. Its entry point takes the index space,
  // then the arguments, and then every argument a second time, so that tensors can be passed as
  // __restrict__ pointers. ds_jit/detail/entry.h explains why.
  void** portable_addresses(void* index_space) {
    addresses_[0] = index_space;
    std::copy_n(addresses(), count_, addresses() + count_);
    return addresses_.data();
  }

  // Returns the addresses for a portable kernel on the CPU, where the index space comes last.
  void** cpu_addresses(void* index_space) {
    addresses()[count_] = index_space;
    return addresses();
  }

  // The sizes that were stored for an argument whose parameter is a view of this rank.
  [[nodiscard]] std::span<const std::int64_t> sizes_of_view(size_t position, int rank) const {
    return {static_cast<const std::int64_t*>(addresses_[position + 1]) + 1,
            static_cast<size_t>(rank)};
  }

  // The owners of the tensors that the kernel may change.
  [[nodiscard]] std::span<void* const> written() const { return {written_.data(), written_count_}; }

 private:
  struct alignas(8) Slot {
    std::array<std::byte, 16> bytes;
  };

  // Left uninitialised: a launch fills only what it uses.
  std::array<Slot, kMaxArguments> slots_;
  std::array<void*, (2 * kMaxArguments) + 1> addresses_;
  std::array<void*, kMaxArguments> written_;
  StructMemory larger_than_slots_;
  size_t count_;
  size_t written_count_ = 0;
};

}  // namespace ds_jit::runtime
