#include "extension/compile/accesses.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "base/format.h"
#include "base/text.h"

namespace ds_jit::extension {
namespace {

using Text = std::string_view;

constexpr int kWidestAccess = 16;
constexpr int kLargestCopy = 64;  // A larger one is no vector, and may hold pointers.

// Gives what precedes the separator, and leaves what follows it.
Text take(Text& text, Text separator) {
  const Text taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + separator.size(), text.size()));
  return taken;
}

int number_in(Text text) { return parse_number<int>(text).value_or(0); }

// Zero for all but numbers.
int bytes_of(Text type) {
  constexpr std::array<std::pair<Text, int>, 8> kTypes{{{"i8", 1},
                                                        {"i16", 2},
                                                        {"%struct.__half", 2},
                                                        {"%struct.__nv_bfloat16", 2},
                                                        {"i32", 4},
                                                        {"float", 4},
                                                        {"i64", 8},
                                                        {"double", 8}}};
  const auto* found = std::ranges::find(kTypes, type, &std::pair<Text, int>::first);
  return found == kTypes.end() ? 0 : found->second;
}

// Zero for all but those of CUDA's vectors that are aligned to their size.
int bytes_of_vector(Text type) {
  const auto is_one_of = [&](std::initializer_list<Text> names) {
    return type.starts_with("%struct.") && std::ranges::count(names, type.substr(8)) > 0;
  };
  if (is_one_of({"float2", "int2", "uint2"})) return 8;
  return is_one_of({"float4", "int4", "uint4", "double2", "longlong2", "ulonglong2"}) ? 16 : 0;
}

// A kernel's structure stays among its parameters, if LLVM knows that nothing else can change it.
// Another function gets the address of the copy that its caller has made anyway, since LLVM's back
// end crashes on a byval parameter if pointers are short.
std::string with_structures_in_place(Text line) {
  const bool is_kernel = contains(line, " ptx_kernel ");
  std::string result;
  while (contains(line, " byval(")) {
    result += take(line, " byval(");
    const size_t name_end = line.starts_with("%\"") ? line.find('"', 2) : 0;
    const Text type = line.substr(0, line.find(')', name_end));
    line.remove_prefix(type.size() + 1);
    result += is_kernel ? format_text(" noalias byval({})", type) : " noalias";
  }
  return result.append(line);
}

class Rewriter {
 public:
  std::string run(Text ir) && {
    out_.reserve(ir.size() + (ir.size() / 8));
    for (const auto part : std::views::split(ir, '\n')) {
      const Text line(part.begin(), part.end());
      if (!rewrite(line)) out_ += line;
      out_ += '\n';
    }
    return std::move(out_);
  }

 private:
  // What a function has computed by getelementptr.
  struct Pointer {
    bool is_field = false;  // It may be aligned better than its type, by luck.
    bool is_shared = false;
    Text element;          // Of the declared array that it points into, if any.
    int vector_bytes = 0;  // If it has been indexed as an array of vectors.
  };

  bool rewrite(Text line) {
    if (line.starts_with("define ")) pointers_.clear();
    if (line.starts_with('@')) return align_shared_array(line);
    if (contains(line, " byval(")) return out_ += with_structures_in_place(line), true;
    if (line.starts_with("  call void @llvm.memcpy.p0.p0.i64(")) return copy_as_vector(line);
    if (line.starts_with("  store ")) return align_number(line, line.substr(line.find('e') + 2));
    if (!line.starts_with("  %")) return false;

    Text rest = line.substr(2);
    const Text name = take(rest, " = ");
    const Text instruction = take(rest, " ");
    if (instruction == "getelementptr") note_pointer(name, rest);
    if (instruction == "trunc") return test_whole_bool(name, rest);
    return instruction == "load" && (load_any_bool(line, name, rest) || align_number(line, rest));
  }

  bool write_aligned(Text line, int alignment) {
    Text rest = line.substr(line.rfind(", align ") + 2);
    out_ += line.substr(0, line.size() - rest.size());
    take(rest, ",");
    out_ += format_text("align {}{}{}", alignment, rest.empty() ? "" : ",", rest);
    return true;
  }

  // Kernels that cast such an array count on where nvcc happens to put it.
  bool align_shared_array(Text line) {
    if (!contains(line, " addrspace(3) global [") || !contains(line, ", align ")) return false;
    Text alignment = line.substr(line.rfind(", align ") + Text(", align ").size());
    return number_in(take(alignment, ",")) < kWidestAccess && write_aligned(line, kWidestAccess);
  }

  // [inbounds] [nuw] type, ptr base, indices
  void note_pointer(Text name, Text rest) {
    Text type = take(rest, ", ptr ");
    Pointer pointer{.is_field = contains(rest.substr(rest.rfind(')') + 1), ", i32 0, i32 ")};
    pointer.is_shared = !pointer.is_field && (contains(rest, " addrspace(3) @") ||
                                              pointer_named(take(rest, ",")).is_shared);
    if (!pointer.is_field) pointer.vector_bytes = bytes_of_vector(type.substr(type.rfind(' ') + 1));
    if (type.ends_with(']')) {
      type = type.substr(0, type.find(']'));
      pointer.element = type.substr(type.rfind(" x ") + Text(" x ").size());
    }
    pointers_[name] = pointer;
  }

  [[nodiscard]] Pointer pointer_named(Text name) const {
    const auto found = pointers_.find(name);
    return found == pointers_.end() ? Pointer{} : found->second;
  }

  // Whether only a cast can have made it the address of this many bytes of shared memory.
  [[nodiscard]] bool is_cast_of_shared(Text name, int bytes) const {
    const Pointer pointer = pointer_named(name);
    const int element = bytes_of(pointer.element);
    return pointer.is_shared && (pointer.element.empty() || (element != 0 && element < bytes));
  }

  // [volatile] type [value], ptr address, align N
  bool align_number(Text line, Text rest) {
    if (rest.starts_with("volatile ")) take(rest, " ");
    const int bytes = bytes_of(rest.substr(0, rest.find_first_of(" ,")));
    take(rest, ", ptr ");
    const Text address = take(rest, ", align ");
    return number_in(take(rest, ",")) < bytes && is_cast_of_shared(address, bytes) &&
           write_aligned(line, bytes);
  }

  // (ptr align N to, ptr align N from, i64 bytes, i1 is_volatile)
  bool copy_as_vector(Text rest) {
    take(rest, "(ptr align ");
    int to_alignment = number_in(take(rest, " "));
    const Text to = take(rest, ", ptr align ");
    int from_alignment = number_in(take(rest, " "));
    const size_t size_at = rest.rfind(", i64 ");
    if (to_alignment == 0 || from_alignment == 0 || size_at == Text::npos) return false;
    const Text from = rest.substr(0, size_at);
    rest.remove_prefix(size_at + Text(", i64 ").size());
    const int bytes = number_in(take(rest, ", "));
    const int width = std::min(bytes, kWidestAccess);
    for (auto [address, alignment] : {std::tie(to, to_alignment), std::tie(from, from_alignment)}) {
      const Pointer pointer = pointer_named(address);
      if (pointer.is_shared && pointer.vector_bytes == bytes)
        alignment = std::max(alignment, bytes);
    }
    const bool is_vector = bytes >= 4 && bytes <= kLargestCopy && (bytes & (bytes - 1)) == 0 &&
                           std::max(to_alignment, from_alignment) >= width;
    if (!is_vector || !rest.starts_with("i1 false")) return false;

    // The type is not in the call, but the other side has its alignment.
    const auto widen = [&](int& alignment, Text address, Text other) {
      const bool is_narrow = alignment < width && is_cast_of_shared(address, bytes);
      if (is_narrow && !pointer_named(other).is_field) alignment = width;
      return is_narrow;
    };
    const bool is_narrow = widen(to_alignment, to, from) || widen(from_alignment, from, to);
    if (bytes < kWidestAccess && !is_narrow) return false;  // LLVM makes an integer of it.
    out_ += format_text(
        "  %copy.{0} = load <{1} x i32>, ptr {2}, align {3}\n"
        "  store <{1} x i32> %copy.{0}, ptr {4}, align {5}",
        copies_++, bytes / 4, from, from_alignment, to, to_alignment);
    return true;
  }

  // A mask of bytes that a kernel reads as bools may hold any number.
  bool load_any_bool(Text line, Text name, Text rest) {
    if (!rest.starts_with("i8, ") || !contains(rest, ", !range ")) return false;
    last_bool_ = name;
    out_ += take(line, ", !range ");
    return true;
  }

  bool test_whole_bool(Text name, Text rest) {
    take(rest, "i8 ");
    if (take(rest, " to ") != last_bool_ || rest != "i1") return false;
    out_ += format_text("  {} = icmp ne i8 {}, 0", name, std::exchange(last_bool_, "none"));
    return true;
  }

  std::string out_;
  std::unordered_map<Text, Pointer> pointers_;
  Text last_bool_ = "none";
  int copies_ = 0;
};

}  // namespace

std::string with_accesses_of_nvcc(std::string_view ir) { return Rewriter().run(ir); }

}  // namespace ds_jit::extension
