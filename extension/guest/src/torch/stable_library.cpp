// The stable interface's values, and its ways to define operators and to call them by name.

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <bit>

#include "python_side.h"
#include "stable.h"

namespace ds_jit::extension::stable {
namespace {

using Items = std::vector<StableIValue>;
using BoxedKernel = void (*)(StableIValue* stack, uint64_t arguments, uint64_t results);

// For each argument and each result, as stable_types in Python spells them.
struct Types {
  Types(std::string_view name, std::string_view overload) {
    std::tie(arguments, results) =
        ask<std::pair<std::vector<std::string>, std::vector<std::string>>>("stable_types", name,
                                                                           overload);
  }
  std::vector<std::string> arguments, results;
};

// The word owns what it points to.
StableIValue word_for(const at::IValue& value, const char* type) {
  switch (*type) {
    case '?':
      return value.isNone() ? 0 : new_handle<StableIValue>(word_for(value, type + 1));
    case '[': {
      Items items;
      for (const at::IValue& each : value.toListRef()) items.push_back(word_for(each, type + 1));
      return new_handle<StableIValue>(std::move(items));
    }
    case 'T':
      return new_handle<StableIValue>(value.to<at::Tensor>());
    case 'W':
      return new_handle<StableIValue>(value.toStringRef());
    case 'G':
      return new_handle<StableIValue>(value.toGenerator());
    case 'F':
      return std::bit_cast<StableIValue>(value.to<double>());
    case 'D':
      return (static_cast<StableIValue>(value.toDevice().type()) << 32U) |
             static_cast<uint32_t>(int32_t{value.toDevice().index()});
    default:
      return value.to<int64_t>();
  }
}

template <class Object>
Object take_from(StableIValue word) {
  return std::move(*std::unique_ptr<Object>(&behind<Object>(word)));
}

at::IValue value_in(StableIValue word, const char* type) {
  switch (*type) {
    case '?':
      return word == 0 ? at::IValue() : value_in(take_from<StableIValue>(word), type + 1);
    case '[': {
      c10::Stack items;
      for (const StableIValue each : take_from<Items>(word))
        items.push_back(value_in(each, type + 1));
      return {std::move(items), false};
    }
    case 'T':
      return take_from<at::Tensor>(word);
    case 'W':
      return take_from<std::string>(word);
    case 'G':
      return take_from<at::Generator>(word);
    case 'F':
      return std::bit_cast<double>(word);
    case 'B':
      return static_cast<uint8_t>(word) != 0;
    case 'D':
      return device_of(static_cast<int32_t>(word >> 32U), static_cast<int32_t>(word));
    default:
      return static_cast<int64_t>(word);
  }
}

void write_words(const c10::Stack& values, const std::vector<std::string>& types,
                 StableIValue* words) {
  for (size_t at = 0; at < types.size(); ++at)
    words[at] = word_for(values.at(at), types[at].c_str());
}

c10::Stack read_words(const StableIValue* words, const std::vector<std::string>& types) {
  c10::Stack values;
  for (size_t at = 0; at < types.size(); ++at)
    values.push_back(value_in(words[at], types[at].c_str()));
  return values;
}

struct Library {
  void implement(std::string_view given, BoxedKernel kernel) {
    const size_t dot = std::min(given.find('.'), given.size());
    const std::string name =
        (given.contains("::") ? "" : space + "::") + std::string(given.substr(0, dot));
    const std::string overload(given.substr(std::min(dot + 1, given.size())));
    // The schema may be defined later, by another source. A kernel runs with the GIL.
    library.impl_for_key(given, key,
                         // NOLINTNEXTLINE(bugprone-exception-escape): moving it copies a string.
                         [=, types = std::optional<Types>()](c10::Stack& stack) mutable {
                           if (!types) types = Types(name, overload);
                           Items words(std::max(types->arguments.size(), types->results.size()));
                           write_words(stack, types->arguments, words.data());
                           kernel(words.data(), types->arguments.size(), types->results.size());
                           stack = read_words(words.data(), types->results);
                         });
  }

  torch::Library library;
  std::string space, key;
};

AOTITorchError open_library(torch::Library::Kind kind, const char* space, const char* key,
                            const char* file, uint32_t line, TorchLibraryHandle* out) {
  return guarded([&] {
    *out =
        new_handle<TorchLibraryHandle>(Library{{kind, space, std::nullopt, file, line},
                                               space,
                                               key != nullptr ? key : "CompositeImplicitAutograd"});
  });
}

}  // namespace

extern "C" {

AOTITorchError aoti_torch_library_init_def(const char* space, const char* file, uint32_t line,
                                           TorchLibraryHandle* out) {
  return open_library(torch::Library::DEF, space, nullptr, file, line, out);
}
AOTITorchError aoti_torch_library_init_fragment(const char* space, const char* file, uint32_t line,
                                                TorchLibraryHandle* out) {
  return open_library(torch::Library::FRAGMENT, space, nullptr, file, line, out);
}
AOTITorchError aoti_torch_library_init_impl(const char* space, const char* key, const char* file,
                                            uint32_t line, TorchLibraryHandle* out) {
  return open_library(torch::Library::IMPL, space, key, file, line, out);
}

// clang-format off
DS_JIT_DETAIL_STABLE(aoti_torch_delete_library_object, (TorchLibraryHandle self),
                     delete reinterpret_cast<Library*>(self))
DS_JIT_DETAIL_STABLE(aoti_torch_library_def, (TorchLibraryHandle self, const char* schema),
                     behind<Library>(self).library.def(schema))
DS_JIT_DETAIL_STABLE(torch_library_def_with_tags,
                     (TorchLibraryHandle self, const char* schema, const int32_t* numbers, int32_t count),
                     torch::Library::Tags tags;
                     for (int at = 0; at < count; ++at) tags.push_back(static_cast<at::Tag>(numbers[at]));
                     behind<Library>(self).library.def(schema, tags))
DS_JIT_DETAIL_STABLE(torch_library_set_python_module, (TorchLibraryHandle self, const char* module, const char* context),
                     behind<Library>(self).library.set_python_module(module, context))
DS_JIT_DETAIL_STABLE(aoti_torch_library_impl, (TorchLibraryHandle self, const char* name, BoxedKernel kernel),
                     behind<Library>(self).implement(name, kernel))
DS_JIT_DETAIL_STABLE(torch_library_impl, (TorchLibraryHandle self, const char* name, BoxedKernel kernel, uint64_t),
                     behind<Library>(self).implement(name, kernel))
DS_JIT_DETAIL_STABLE(torch_library_impl_v2,
                     (TorchLibraryHandle self, const char* name, BoxedKernel kernel, uint64_t, uint64_t),
                     behind<Library>(self).implement(name, kernel))
// clang-format on

AOTITorchError aoti_torch_call_dispatcher(const char* name, const char* overload,
                                          StableIValue* words) {
  return guarded([&] {
    const Types types(name, overload);
    c10::Stack stack = read_words(words, types.arguments);
    c10::Dispatcher::findSchemaOrThrow(name, overload).callBoxed(&stack);
    write_words(stack, types.results, words);
  });
}
AOTITorchError torch_call_dispatcher(const char* name, const char* overload, StableIValue* words,
                                     uint64_t /*built_with*/) {
  return aoti_torch_call_dispatcher(name, overload, words);
}
AOTITorchError torch_call_dispatcher_v2(const char* name, const char* overload, StableIValue* words,
                                        uint64_t /*built_with*/, uint64_t /*meant_for*/) {
  return aoti_torch_call_dispatcher(name, overload, words);
}

// clang-format off
DS_JIT_DETAIL_STABLE(torch_new_stable_ivalue, (StableIValue** out), *out = new StableIValue())
DS_JIT_DETAIL_STABLE(torch_delete_stable_ivalue, (StableIValue* word), delete word)

DS_JIT_DETAIL_STABLE(torch_new_list_reserve_size, (size_t count, StableListHandle* out),
                     *out = new_handle<StableListHandle>(Items()); behind<Items>(*out).reserve(count))
DS_JIT_DETAIL_STABLE(torch_list_size, (StableListHandle list, size_t* out), *out = behind<Items>(list).size())
DS_JIT_DETAIL_STABLE(torch_list_get_item, (StableListHandle list, size_t index, StableIValue* out),
                     *out = behind<Items>(list).at(index))
DS_JIT_DETAIL_STABLE(torch_list_set_item, (StableListHandle list, size_t index, StableIValue item),
                     behind<Items>(list).at(index) = item)
DS_JIT_DETAIL_STABLE(torch_list_push_back, (StableListHandle list, StableIValue item), behind<Items>(list).push_back(item))
DS_JIT_DETAIL_STABLE(torch_delete_list, (StableListHandle list), delete reinterpret_cast<Items*>(list))

DS_JIT_DETAIL_STABLE(torch_new_string_handle, (const char* text, size_t length, StringHandle* out),
                     *out = new_handle<StringHandle>(std::string(text, length)))
DS_JIT_DETAIL_STABLE(torch_string_length, (StringHandle text, size_t* out), *out = behind<std::string>(text).size())
DS_JIT_DETAIL_STABLE(torch_string_c_str, (StringHandle text, const char** out), *out = behind<std::string>(text).c_str())
DS_JIT_DETAIL_STABLE(torch_delete_string, (StringHandle text), delete reinterpret_cast<std::string*>(text))

DS_JIT_DETAIL_STABLE(torch_new_generator_handle, (AtenGeneratorHandle self, AtenGeneratorHandle* out),
                     *out = new_handle<AtenGeneratorHandle>(behind<at::Generator>(self)))
DS_JIT_DETAIL_STABLE(torch_delete_generator, (AtenGeneratorHandle self), delete reinterpret_cast<at::Generator*>(self))
DS_JIT_DETAIL_STABLE(torch_generator_get_device, (AtenGeneratorHandle self, int32_t* type, int32_t* index),
                     const at::Device device = behind<at::Generator>(self).device();
                     *type = static_cast<int32_t>(device.type()); *index = int32_t{device.index()})

// A word is the number itself, since none is symbolic.
DS_JIT_DETAIL_STABLE(torch_symint_from_int, (int64_t number, int64_t* out), *out = number)
DS_JIT_DETAIL_STABLE(torch_symint_guard_int, (int64_t word, const char*, int64_t, int64_t* out), *out = word)
DS_JIT_DETAIL_STABLE(torch_symint_maybe_as_int, (int64_t word, int64_t* out, bool* is_plain), *out = word; *is_plain = true)
DS_JIT_DETAIL_STABLE(torch_incref_symint, (int64_t), )
DS_JIT_DETAIL_STABLE(torch_decref_symint, (int64_t), )
// clang-format on

}  // extern "C"
}  // namespace ds_jit::extension::stable
