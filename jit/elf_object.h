// Reads the object file that Clang produces for a CPU kernel, and enforces the limits on its static
// data and stack.
#pragma once

#include <llvm/BinaryFormat/ELF.h>

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

namespace ds_jit::jit {

// All of a program's global and static variables together, constants included.
inline constexpr std::uint64_t kMaxStaticBytes = std::uint64_t{256} << 20;

// The local variables of any one function.
inline constexpr std::uint64_t kMaxFrameBytes = std::uint64_t{8} << 20;

[[noreturn]] void refuse_to_link(std::string_view cause);

// What a kernel may put on the stack, apart from recursion.
struct StackUse {
  std::uint64_t bytes = 0;   // The sum of all its functions' frames.
  bool dynamic = false;      // Some function has an array whose size is known only when it runs.
  bool may_recurse = false;  // The entry point, which nothing calls, is not its only function.
};

// A view of the object's bytes. Everything here throws CompileError.
class ElfObject {
 public:
  // Only an extension's constructors are run.
  enum class Role : std::uint8_t { kKernel, kExtension };

  // Rejects an object that exceeds a limit, or that uses a feature which the linkers do not support
  // and might silently ignore.
  explicit ElfObject(std::string_view object, Role role = Role::kKernel);

  [[nodiscard]] const std::vector<llvm::ELF::Elf64_Shdr>& sections() const { return sections_; }
  [[nodiscard]] const std::vector<llvm::ELF::Elf64_Sym>& symbols() const { return symbols_; }
  [[nodiscard]] std::string_view name_of(const llvm::ELF::Elf64_Sym& symbol) const;
  [[nodiscard]] std::string_view name_of(const llvm::ELF::Elf64_Shdr& section) const;
  [[nodiscard]] const StackUse& stack_use() const { return stack_use_; }
  [[nodiscard]] std::string_view bytes() const { return object_; }
  [[nodiscard]] std::string_view bytes(std::uint64_t offset, std::uint64_t size) const;

  template <class Row>
  [[nodiscard]] std::vector<Row> table(std::uint64_t offset, std::uint64_t size) const {
    const std::string_view source = bytes(offset, size - (size % sizeof(Row)));
    std::vector<Row> rows(size / sizeof(Row));
    std::ranges::copy(source, reinterpret_cast<char*>(rows.data()));
    return rows;
  }

 private:
  [[nodiscard]] std::string_view string_in(size_t section, size_t offset) const;
  void check_sections(Role role) const;
  void measure_stack();

  std::string_view object_;
  std::vector<llvm::ELF::Elf64_Shdr> sections_;
  std::vector<llvm::ELF::Elf64_Sym> symbols_;
  size_t section_of_symbol_names_ = 0;
  size_t section_of_section_names_ = 0;
  StackUse stack_use_;
};

}  // namespace ds_jit::jit
