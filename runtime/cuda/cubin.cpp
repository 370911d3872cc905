#include "runtime/cuda/cubin.h"

#include <llvm/BinaryFormat/ELF.h>

#include <cstdint>
#include <cstring>

#include "base/error.h"

namespace ds_jit::runtime::cuda {
namespace {

using namespace llvm::ELF;

class Cubin {
 public:
  explicit Cubin(std::string& bytes) : bytes_(bytes), header_(read<Elf64_Ehdr>(0)) {}

  template <class Row>
  [[nodiscard]] Row read(std::uint64_t offset) const {
    Row row;
    std::memcpy(&row, at(offset, sizeof(row)), sizeof(row));
    return row;
  }

  template <class Row>
  void write(std::uint64_t offset, const Row& row) {
    std::memcpy(at(offset, sizeof(row)), &row, sizeof(row));
  }

  [[nodiscard]] size_t sections() const { return header_.e_shnum; }
  [[nodiscard]] Elf64_Shdr section(size_t index) const {
    return read<Elf64_Shdr>(header_.e_shoff + (index * sizeof(Elf64_Shdr)));
  }
  [[nodiscard]] std::string_view name_of(const Elf64_Shdr& each) const {
    return string_in(header_.e_shstrndx, each.sh_name);
  }
  [[nodiscard]] std::string_view string_in(size_t table, size_t offset) const {
    return at(section(table).sh_offset + offset, 1);
  }

 private:
  [[nodiscard]] char* at(std::uint64_t offset, size_t size) const {
    if (offset > bytes_.size() || size > bytes_.size() - offset) {
      fail<CompileError>("the cubin is truncated");
    }
    return bytes_.data() + offset;
  }

  std::string& bytes_;
  Elf64_Ehdr header_;
};

}  // namespace

void undefine_variables(std::string& bytes,
                        const std::function<bool(std::string_view)>& is_chosen) {
  Cubin cubin(bytes);
  for (size_t index = 0; index < cubin.sections(); ++index) {
    // From sm_100 on there is a second table, for the GPUs that finish the code themselves.
    const Elf64_Shdr table = cubin.section(index);
    if (!cubin.name_of(table).ends_with(".symtab")) continue;
    for (std::uint64_t row = 0; row < table.sh_size; row += sizeof(Elf64_Sym)) {
      const auto symbol = cubin.read<Elf64_Sym>(table.sh_offset + row);
      if (!is_chosen(cubin.string_in(table.sh_link, symbol.st_name))) continue;
      Elf64_Sym undefined{.st_name = symbol.st_name, .st_size = symbol.st_size};
      undefined.setBindingAndType(STB_GLOBAL, STT_OBJECT);
      cubin.write(table.sh_offset + row, undefined);
    }
  }
}

}  // namespace ds_jit::runtime::cuda
