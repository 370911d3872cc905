#pragma once

#include <llvm/BinaryFormat/ELF.h>

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

namespace ds_jit::runtime::cpu {

[[noreturn]] void refuse_to_link(std::string_view cause);

// A view of a compiled CPU kernel. Everything here throws CompileError.
class ElfObject {
 public:
  // Refuses what neither linker can honour, and might otherwise pass over in silence.
  explicit ElfObject(std::string_view object);

  [[nodiscard]] const std::vector<llvm::ELF::Elf64_Shdr>& sections() const { return sections_; }
  [[nodiscard]] std::string_view bytes(std::uint64_t offset, std::uint64_t size) const;

  template <class Row>
  [[nodiscard]] std::vector<Row> table(std::uint64_t offset, std::uint64_t size) const {
    const std::string_view source = bytes(offset, size - (size % sizeof(Row)));
    std::vector<Row> rows(size / sizeof(Row));
    std::ranges::copy(source, reinterpret_cast<char*>(rows.data()));
    return rows;
  }

 private:
  std::string_view object_;
  std::vector<llvm::ELF::Elf64_Shdr> sections_;
};

}  // namespace ds_jit::runtime::cpu
