// Calls libtorch's at::_ops::NAME::call, as g++'s code would: in System V's convention, and with
// the layouts of libstdc++. Those of std::optional and of c10's own types are the same here.

#include <algorithm>
#include <forward_list>

#include "operator_types.h"
#include "python_side.h"

namespace ds_jit::extension {
namespace {

using abi::Integer;
using abi::TensorHandle;

// How a demangler spells each type. The function is used only if its name has exactly these.
constexpr std::pair<char, std::string_view> kSpellings[] = {
    {'T', "at::Tensor"},
    {'L', "c10::ArrayRef<at::Tensor>"},
    {'R', "c10::IListRef<at::Tensor>"},
    {'S', "c10::Scalar"},
    {'C', "c10::ArrayRef<c10::Scalar>"},
    {'B', "bool"},
    {'2', "std::array<bool,2ul>"},
    {'3', "std::array<bool,3ul>"},
    {'4', "std::array<bool,4ul>"},
    {'I', "long"},
    {'Y', "c10::SymInt"},
    {'A', "c10::ArrayRef<long>"},
    {'a', "c10::OptionalArrayRef<long>"},
    {'Z', "c10::ArrayRef<c10::SymInt>"},
    {'z', "c10::OptionalArrayRef<c10::SymInt>"},
    {'F', "double"},
    {'E', "c10::ArrayRef<double>"},
    {'W', "std::basic_string_view<char,std::char_traits<char>>"},
    {'P', "c10::ScalarType"},
    {'U', "c10::Layout"},
    {'M', "c10::MemoryFormat"},
    {'D', "c10::Device"},
    {'G', "at::Generator"},
};

// Empty for a type that only Python can pass.
std::string spelling_of(char type) {
  for (const auto& [letter, spelling] : kSpellings) {
    if (letter == type) return std::string(spelling);
  }
  return type >= 'a' ? "std::optional<" + spelling_of(static_cast<char>(toupper(type))) + ">" : "";
}

TensorHandle undefined_tensor = nullptr;  // libtorch's. The first find_direct sets it.

const TensorHandle& handle_of(const at::Tensor& tensor) {
  return tensor.defined() ? tensor.unsafeGetTensorImpl()->handle() : undefined_tensor;
}

bool are_plain(at::IntArrayRef numbers) {
  return std::ranges::all_of(numbers, c10::SymInt::check_range);
}

// Puts each argument where the convention wants it.
class Frame {
 public:
  explicit Frame(abi::DirectCall& call) : call_(call) {}

  // False if only Python can pass this value.
  bool add(char type, const void* address) {
    const auto* words = static_cast<const Integer*>(address);
    switch (type) {
      case 'T':
        return pointer(static_cast<const void*>(&handle_of(value_at<at::Tensor>(address))));
      case 't': {
        const auto& tensor = value_at<std::optional<at::Tensor>>(address);
        return pointer(kept({tensor ? word_of(handle_of(*tensor)) : 0, tensor ? 1 : 0}));
      }
      case 'L':
      case 'R':
        return tensors(value_at<at::TensorList>(address), type == 'R');
      case 'S':
      case 's':
        return pointer(address);
      case 'I':
        return integers({words[0]});
      case 'Y':
        return c10::SymInt::check_range(words[0]) && pointer(kept({words[0]}));
      case 'y': {
        const auto& number = value_at<std::optional<int64_t>>(address);
        return c10::SymInt::check_range(number.value_or(0)) && pointer(kept({words[0], words[1]}));
      }
      case 'Z':
        if (!are_plain(value_at<at::IntArrayRef>(address))) return false;
        [[fallthrough]];
      case 'A':
      case 'C':
      case 'i':
        return integers({words[0], words[1]});
      case 'z':
        if (!are_plain(value_at<at::OptionalIntArrayRef>(address).value_or(at::IntArrayRef()))) {
          return false;
        }
        [[fallthrough]];
      case 'a':
      case 'e':
        return on_stack({words[0], words[1], words[2]});
      case 'W':  // libstdc++ has the length first.
        return integers({words[1], words[0]});
      case 'w':
        return on_stack({words[1], words[0], words[2]});
      case 'F':
        return reals_ < std::size(call_.reals) ? real(address) : on_stack({words[0]});
      case 'f':
        if (reals_ < std::size(call_.reals) && integers_ < std::size(call_.integers)) {
          return real(address) && integers({words[1]});
        }
        return on_stack({words[0], words[1]});
      case 'g':
        return !value_at<std::optional<at::Generator>>(address) && pointer(kept({0, 0}));
      case 'B':
      case 'P':
      case 'U':
      case 'M':
        return small<1>(address);
      case '3':
      case 'd':
        return small<3>(address);
      case '4':
        return small<4>(address);
      default:  // A Device, two bools, or an optional of one byte.
        return small<2>(address);
    }
  }

  bool pointer(const void* address) { return integers({word_of(address)}); }

 private:
  static Integer word_of(const void* address) { return reinterpret_cast<Integer>(address); }

  // An argument goes into registers only if all of it fits.
  bool integers(std::initializer_list<Integer> words) {
    if (integers_ + words.size() > std::size(call_.integers)) return on_stack(words);
    for (const Integer word : words) call_.integers[integers_++] = word;
    return true;
  }

  bool on_stack(std::initializer_list<Integer> words) {
    if (call_.stack_words + words.size() > std::size(call_.stack)) return false;
    for (const Integer word : words) call_.stack[call_.stack_words++] = word;
    return true;
  }

  bool real(const void* address) {
    call_.reals[reals_++] = value_at<double>(address);
    return true;
  }

  template <size_t Bytes>
  bool small(const void* address) {
    Integer word = 0;
    memcpy(&word, address, Bytes);
    return integers({word});
  }

  bool tensors(at::TensorList list, bool as_list_reference) {
    Integer* const handles = room_for(list.size());
    for (size_t index = 0; index < list.size(); ++index) {
      handles[index] = word_of(handle_of(list[index]));
    }
    const Integer first = word_of(handles);
    const auto count = static_cast<Integer>(list.size());
    constexpr Integer kUnboxed = 0;
    return as_list_reference ? pointer(kept({first, count, kUnboxed})) : integers({first, count});
  }

  // For an object that is passed by its address.
  const Integer* kept(std::initializer_list<Integer> words) {
    Integer* const copy = room_for(words.size());
    std::ranges::copy(words, copy);
    return copy;
  }

  Integer* room_for(size_t words) {
    if (used_ + words > std::size(room_)) return more_room_.emplace_front(words).data();
    return &room_[std::exchange(used_, used_ + words)];
  }

  abi::DirectCall& call_;
  size_t integers_ = 0, reals_ = 0, used_ = 0;
  Integer room_[48];
  std::forward_list<std::vector<Integer>> more_room_;
};

at::Tensor adopt(TensorHandle handle) {
  return handle == undefined_tensor ? at::Tensor() : tensor_of(handle);
}

// Returns what lies behind the result.
const Integer* take_result(char type, const Integer* words, void* address) {
  switch (type) {
    case 'T':
      put(address, adopt(reinterpret_cast<TensorHandle>(words[0])));
      return words + 1;
    case 'V': {
      auto* const first = reinterpret_cast<TensorHandle*>(words[0]);
      auto& tensors = *static_cast<std::vector<at::Tensor>*>(address);
      tensors.reserve(reinterpret_cast<TensorHandle*>(words[1]) - first);
      std::transform(first, reinterpret_cast<TensorHandle*>(words[1]), std::back_inserter(tensors),
                     adopt);
      abi::ds_jit_free_for_libtorch(static_cast<void*>(first));
      return words + 3;
    }
    case 'S':
      TORCH_CHECK(!value_at<at::Scalar>(words).isSymbolic(),
                  "an extension cannot use a number that torch is tracing")
      put(address, value_at<at::Scalar>(words));
      return words + 4;
    case 'I':
    case 'F':
      memcpy(address, words, sizeof(Integer));
      return words + 1;
    default:
      memcpy(address, words, 1);
      return words + 1;
  }
}

constexpr size_t kMostResultWords = 16;

bool is_returned_in_memory(const char* types) {
  return types[0] == 'T' || types[0] == 'V' || types[0] == 'S' || (types[0] != 0 && types[1] != 0);
}

}  // namespace

void* find_direct(const Operator& op) {
  const std::string_view results = op.result_types;
  if (results.find_first_not_of(results.size() > 1 ? "TVIF&" : "TVIF&SBPQ") != results.npos ||
      results.size() + (2 * std::ranges::count(results, 'V')) > kMostResultWords) {
    return nullptr;
  }
  std::string name = op.name;
  std::ranges::replace(name, '.', '_');
  std::string parameters;
  for (const char type : std::string_view(op.parameter_types)) {
    parameters += (parameters.empty() ? "" : ",") + spelling_of(type);
  }
  return abi::ds_jit_find_operator(name.c_str(), parameters.c_str(), &undefined_tensor);
}

bool call_directly(void* function, const Operator& op, Operator::Arguments arguments,
                   void* const* results) {
  abi::DirectCall call;
  call.function = function;
  call.stack_words = 0;
  Frame frame(call);
  alignas(at::Scalar) Integer returned[kMostResultWords];
  const bool is_in_memory = is_returned_in_memory(op.result_types);
  if (is_in_memory) frame.pointer(returned);
  const char* type = op.parameter_types;
  for (const void* argument : arguments) {
    if (!frame.add(*type++, argument)) return false;
  }

  const abi::Result outcome = abi::ds_jit_call_directly(&call);
  if (op.writes_a_tensor) advance_epoch();
  check(outcome);

  if (results == nullptr) return true;
  if (!is_in_memory) {
    memcpy(returned, op.result_types[0] == 'F' ? static_cast<void*>(call.reals) : call.integers,
           sizeof(Integer));
  }
  const Integer* next = returned;  // A tuple has its last item first.
  for (size_t index = strlen(op.result_types); index-- > 0;) {
    next = take_result(op.result_types[index], next, results[index]);
  }
  return true;
}

}  // namespace ds_jit::extension
