// The classes that pybind11::class_ has bound, and the C++ objects in their instances.

#include <pybind11/pybind11.h>

#include <unordered_map>

#include "bound.h"
#include "entry.h"

namespace pybind11::detail {

struct bound_class {
  struct base {
    bound_class* bound;
    upcaster upcast;
  };
  struct conversion {
    bool (*accepts)(handle);
    bool is_running = false;  // The constructor that it calls must not try it again.
  };

  cpp_type* type;
  adopter adopt;
  handle python;  // Never released.
  bool is_local = false;
  std::vector<base> bases;
  std::vector<conversion> conversions;
  std::function<buffer_info(void*)> get_buffer;
};

namespace {

using ds_jit::abi::Instance;

// An instance has several only if its class, written in Python, has several bound bases.
struct Value {
  bound_class* bound;
  void* address;
  ownership held;
  std::unique_ptr<Value> next;
};

// It is guarded by the GIL, and never destroyed.
struct Registry {
  std::unordered_map<const std::type_info*, bound_class*> by_id;
  // Each extension has its own type_info, so another's class is found by its name.
  std::unordered_map<std::string_view, bound_class*> by_name;
  std::unordered_map<PyObject*, bound_class*> by_python_class;
  std::unordered_multimap<const void*, Instance*> instances;
  handle base, buffer_base, metaclass;
};
Registry& registry = *new Registry;

bool has_linkage(const std::type_info& id) {
  return !std::string_view(id.name()).contains("_GLOBAL__N_");
}

bound_class* find_class(const std::type_info& id) {
  if (const auto own = registry.by_id.find(&id); own != registry.by_id.end()) return own->second;
  const auto foreign = registry.by_name.find(id.name());
  return foreign == registry.by_name.end() ? nullptr : foreign->second;
}

bound_class* find_class(cpp_type& type) {
  if (type.bound == nullptr) type.bound = find_class(*type.id);
  return type.bound;
}

bound_class& require_class(cpp_type& type) {
  if (find_class(type) == nullptr) pybind11_fail("no pybind11::class_ has bound " + name_of(type));
  return *type.bound;
}

// Two versions of a source may bind different types of one name, so only a class that says it is
// local stands for another.
bool stands_for(const bound_class& bound, const cpp_type& wanted) {
  return &bound == wanted.bound ||
         ((bound.is_local || (wanted.bound != nullptr && wanted.bound->is_local)) &&
          std::string_view(bound.type->id->name()) == wanted.id->name() && has_linkage(*wanted.id));
}

// The object as the first of its classes that `is_wanted`, or null.
template <class Predicate>
void* upcast(const bound_class& bound, void* address, const Predicate& is_wanted) {
  if (is_wanted(bound)) return address;
  for (const bound_class::base& base : bound.bases) {
    if (void* found = upcast(*base.bound, base.upcast(address), is_wanted)) return found;
  }
  return nullptr;
}

Instance* as_instance(handle value) {
  const bool is_one =
      registry.base &&
      PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject*>(registry.base.ptr()));
  return is_one ? reinterpret_cast<Instance*>(value.ptr()) : nullptr;
}

Value* first_value(const Instance* instance) {
  return instance == nullptr ? nullptr : static_cast<Value*>(instance->values);
}

void add_value(handle self, bound_class& bound, void* address, ownership&& held) {
  auto* instance = reinterpret_cast<Instance*>(self.ptr());
  instance->values =
      new Value{&bound, address, std::move(held), std::unique_ptr<Value>(first_value(instance))};
  registry.instances.emplace(address, instance);
}

// An instance whose destruction has begun is not brought back.
handle find_instance(const bound_class* bound, const void* address) {
  for (auto [entry, end] = registry.instances.equal_range(address); entry != end; ++entry) {
    for (const Value* value = first_value(entry->second); value != nullptr;
         value = value->next.get()) {
      if (value->bound == bound && entry->second->references > 0) {
        return reinterpret_cast<PyObject*>(entry->second);
      }
    }
  }
  return {};
}

object new_instance(bound_class& bound, const void* address, ownership&& held) {
  object self = owned(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(bound.python.ptr()), 0));
  add_value(self, bound, const_cast<void*>(address), std::move(held));
  return self;
}

void clear_instance(void* erased) {
  auto* instance = static_cast<Instance*>(erased);
  for (const Value* value = first_value(instance); value != nullptr; value = value->next.get()) {
    auto entry = registry.instances.equal_range(value->address).first;
    while (entry->second != instance) ++entry;
    registry.instances.erase(entry);
  }
  ds_jit::extension::finalize(
      [&] { delete static_cast<Value*>(std::exchange(instance->values, nullptr)); });
  Py_CLEAR(instance->kept_alive);
}

buffer_info describe_buffer(handle self) {
  for (const Value* value = first_value(as_instance(self)); value != nullptr;
       value = value->next.get()) {
    const bound_class* found = nullptr;
    const auto has_getter = [&](const bound_class& each) {
      return (found = &each)->get_buffer != nullptr;
    };
    if (void* address = upcast(*value->bound, value->address, has_getter))
      return found->get_buffer(address);
  }
  throw buffer_error("the object has no buffer");
}

int get_buffer(PyObject* self, Py_buffer* view, int flags) {
  *view = {};
  const auto fill = [&] {
    auto memory = std::make_unique<buffer_info>(describe_buffer(self));
    export_buffer(*memory, flags, *view);
    view->internal = memory.release();
    view->obj = Py_NewRef(self);
  };
  return ds_jit::extension::run_aside(fill) ? 0 : -1;
}

void release_buffer(void* view) {
  delete static_cast<buffer_info*>(static_cast<Py_buffer*>(view)->internal);
}

// A subclass in Python may forget to call the constructor of a base.
bool is_initialized(PyObject* self) {
  const Instance* instance = as_instance(self);
  const Value* value = first_value(instance);
  if (instance == nullptr || (value != nullptr && value->bound->python.is(handle(self).get_type())))
    return true;
  return ds_jit::extension::run_aside([&] {
    for (const handle base : object(handle(self).get_type().attr("__mro__"))) {
      const auto bound = registry.by_python_class.find(base.ptr());
      if (bound == registry.by_python_class.end() || has_value(self, base)) continue;
      throw type_error(name_of(*bound->second->type) +
                       ".__init__() must be called when overriding __init__");
    }
  });
}

void make_base_classes() {
  static const ds_jit::abi::InstanceHooks hooks{is_initialized, clear_instance, get_buffer,
                                                release_buffer};
  const tuple made = owned(ds_jit::abi::ds_jit_make_base_classes(&hooks));
  registry.metaclass = helper("make_metaclass")(made[2]).release();
  registry.buffer_base = object(made[1]).release();
  registry.base = object(made[0]).release();
}

// The most derived class that is bound, and the object as one of those.
std::pair<bound_class*, const void*> most_derived(const outgoing& source) {
  bound_class* declared = find_class(source.type);
  bound_class* whole = source.whole_type == nullptr ? nullptr : find_class(*source.whole_type);
  if (whole != nullptr && whole != declared) return {whole, source.whole};
  return {declared, source.value};
}

handle refuse_unbound(cpp_type& type) {
  set_error(PyExc_TypeError, ("Unregistered type : " + name_of(type)).c_str());
  return {};
}

// The copy has the declared type, whatever the original's is.
handle wrap_duplicate(const outgoing& source, duplicator duplicate) {
  bound_class* bound = find_class(source.type);
  if (bound == nullptr) return refuse_unbound(source.type);
  if (duplicate == nullptr) {
    throw cast_error("the return_value_policy needs a copy of " + name_of(source.type) +
                     ", which is non-copyable");
  }
  void* address = duplicate(source.value);
  return new_instance(*bound, address, bound->adopt(address, true)).release();
}

}  // namespace

std::string type_spelled(std::string_view spelling) {
  spelling.remove_prefix(spelling.find("= ") + 2);
  return std::string(spelling.substr(0, spelling.size() - 1));
}

std::string name_of(cpp_type& type) {
  const handle python = python_class_of(type);
  if (!python) return type_spelled(type.spelling);
  return str("{0.__module__}.{0.__qualname__}").format(python);
}

handle python_class_of(cpp_type& type) {
  return find_class(type) == nullptr ? handle() : type.bound->python;
}

bool has_value(handle self, handle python_class) {
  for (const Value* value = first_value(as_instance(self)); value != nullptr;
       value = value->next.get()) {
    if (checked(PyObject_IsSubclass(value->bound->python.ptr(), python_class.ptr())) != 0)
      return true;
  }
  return false;
}

void* only_value_of(handle self) {
  const Value* value = first_value(as_instance(self));
  return value != nullptr && !value->next ? value->address : nullptr;
}

handle wrap_instance(const outgoing& source, return_value_policy policy, handle parent,
                     duplicator copy, duplicator move) {
  const auto [bound, address] = most_derived(source);
  if (bound == nullptr) return refuse_unbound(source.type);
  if (address == nullptr) return none().release();
  if (const handle existing = find_instance(bound, address)) return existing.inc_ref();
  if (policy == return_value_policy::copy) return wrap_duplicate(source, copy);
  if (policy == return_value_policy::move)
    return wrap_duplicate(source, move != nullptr ? move : copy);
  const bool take =
      policy == return_value_policy::automatic || policy == return_value_policy::take_ownership;
  object self = new_instance(*bound, address, bound->adopt(const_cast<void*>(address), take));
  if (policy == return_value_policy::reference_internal) keep_alive_impl(self, parent);
  return self.release();
}

handle wrap_instance(const outgoing& source, ownership&& held) {
  const auto [bound, address] = most_derived(source);
  if (bound == nullptr) return refuse_unbound(source.type);
  if (address == nullptr) return none().release();
  const handle existing = find_instance(bound, address);
  if (!existing) return new_instance(*bound, address, std::move(held)).release();
  // Python may only have referred to it so far.
  for (Value* value = first_value(as_instance(existing)); value != nullptr;
       value = value->next.get()) {
    if (value->bound == bound && !value->held.owner) value->held = held;
  }
  return existing.inc_ref();
}

bool type_caster_generic::load_as(cpp_type& type, handle source, bool convert) {
  if (!source) return false;
  bound_class* wanted = find_class(type);
  const auto is_wanted = [&](const bound_class& each) { return stands_for(each, type); };
  for (const Value* each = first_value(as_instance(source)); each != nullptr;
       each = each->next.get()) {
    held_ = &each->held;
    value = upcast(*each->bound, each->address, is_wanted);
    if (value != nullptr) return true;
  }
  if (!convert || wanted == nullptr) return false;
  for (bound_class::conversion& conversion : wanted->conversions) {
    if (conversion.is_running || !conversion.accepts(source)) continue;
    conversion.is_running = true;
    converted_ = reinterpret_steal<object>(
        PyObject_Vectorcall(wanted->python.ptr(), &source.ptr(), 1, nullptr));
    conversion.is_running = false;
    if (load_as(type, converted_, false)) return true;
    PyErr_Clear();
  }
  return source.is_none();
}

void* type_caster_generic::non_null() const {
  if (value == nullptr) throw reference_cast_error();
  return value;
}

const std::shared_ptr<void>& type_caster_generic::owner() const {
  if (!held_->owner)
    throw cast_error("Unable to cast from non-held to held instance (T& to Holder<T>)");
  return held_->owner;
}

std::shared_ptr<void> type_caster_generic::custom_holder(cpp_type& type,
                                                         const std::type_info& holder_type,
                                                         bool is_intrusive) const {
  const auto fits = [&](const ownership& held) {
    return held.holder_type != nullptr &&
           std::string_view(held.holder_type->name()) == holder_type.name();
  };
  if (fits(*held_)) return held_->owner;
  if (is_intrusive) {
    if (ownership joined = require_class(type).adopt(value, false); fits(joined))
      return joined.owner;
  }
  throw cast_error("Python does not hold this " + name_of(type) +
                   " in the holder that is asked for");
}

ownership deleting(void* value, void (*destroy)(void*)) { return {{value, destroy}}; }

void install_value(handle self, cpp_type& type, void* value) {
  install_value(self, type, value, value == nullptr ? ownership() : type.bound->adopt(value, true));
}

void install_value(handle self, cpp_type& type, void* value, ownership&& held) {
  if (value == nullptr) throw type_error("pybind11::init(): factory function returned nullptr");
  const gil_scoped_acquire gil;
  add_value(self, *type.bound, value, std::move(held));
}

bool is_of_a_subclass(handle self, cpp_type& type) {
  return !self.get_type().is(type.bound->python);
}

void keep_alive_impl(handle nurse, handle patient) {
  if (!nurse || !patient) pybind11_fail("Could not activate keep_alive!");
  if (nurse.is_none() || patient.is_none()) return;
  Instance* instance = as_instance(nurse);
  if (instance == nullptr) return void(helper("keep_alive")(nurse, patient));
  if (instance->kept_alive == nullptr) instance->kept_alive = list().release().ptr();
  checked(PyList_Append(instance->kept_alive, patient.ptr()));
}

function find_override(cpp_type& type, const void* value, const char* name) {
  const handle self = find_instance(find_class(type), value);
  if (!self) return {};
  const object found = helper("find_override")(self, name);
  return found.is_none() ? function() : function(found);
}

class_builder::class_builder(cpp_type& type, adopter adopt)
    : bound_(new bound_class{&type, adopt}) {}

void class_builder::add_base(cpp_type& base, upcaster upcast) {
  bound_->bases.push_back({&require_class(base), upcast});
}

// Nothing says where such a base lies in the object, so it is taken to come first.
void class_builder::add(handle base) {
  const auto found = registry.by_python_class.find(base.ptr());
  if (found == registry.by_python_class.end())
    pybind11_fail("a base of a pybind11::class_ must be one too");
  bound_->bases.push_back({found->second, [](void* address) { return address; }});
}

void class_builder::add_alias(cpp_type& alias) { alias_ = &alias; }

object class_builder::finish(handle scope, const char* name) {
  cpp_type& type = *bound_->type;
  if (type.bound != nullptr && type.bound->type == &type) {
    pybind11_fail(std::string("generic_type: type \"") + name + "\" is already registered!");
  }
  if (!registry.base) make_base_classes();
  list bases;
  for (const bound_class::base& base : bound_->bases) bases.append(base.bound->python);
  const handle root = has_buffer_ ? registry.buffer_base : registry.base;
  object made = helper("make_class")(registry.metaclass, scope ? scope : none(), name, bases, root,
                                     doc_, has_dict_, is_final_);
  bound_->python = made.inc_ref();
  bound_->is_local = is_local_;
  registry.by_python_class[made.ptr()] = bound_;
  for (cpp_type* each : {&type, alias_}) {
    if (each == nullptr) continue;
    registry.by_id[each->id] = each->bound = bound_;
    if (!is_local_ && has_linkage(*each->id)) registry.by_name[each->id->name()] = bound_;
  }
  return made;
}

void add_method(handle python_class, const char* name, handle function) {
  setattr(python_class, name, owned(PyInstanceMethod_New(function.ptr())));
  // As for a class statement.
  if (std::string_view(name) == "__eq__" && !python_class.attr("__dict__").contains("__hash__")) {
    setattr(python_class, "__hash__", none());
  }
}

void add_static_method(handle python_class, const char* name, handle function) {
  setattr(python_class, name, handle(&PyStaticMethod_Type.ob_base)(function));
}

void add_property(handle python_class, const char* name, handle getter, handle setter,
                  bool is_static, const char* doc) {
  const object kind = is_static ? helper("StaticProperty") : builtin("property");
  setattr(
      python_class, name,
      kind(getter ? getter : none(), setter ? setter : none(), none(), doc != nullptr ? doc : ""));
}

void set_buffer_getter(cpp_type& type, std::function<buffer_info(void*)> getter) {
  if (checked(PyObject_IsSubclass(type.bound->python.ptr(), registry.buffer_base.ptr())) == 0) {
    pybind11_fail("def_buffer needs pybind11::buffer_protocol() in the class_ of " + name_of(type));
  }
  type.bound->get_buffer = std::move(getter);
}

void add_implicit_conversion(cpp_type& to, bool (*accepts)(handle)) {
  require_class(to).conversions.push_back({accepts});
}

void make_enum(handle python_class, bool is_arithmetic, bool converts_to_int) {
  helper("complete_enum")(python_class, is_arithmetic, converts_to_int);
}

}  // namespace pybind11::detail
