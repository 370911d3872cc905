// c10::Storage, which refers to a torch.UntypedStorage.
#pragma once

#include <c10/core/Allocator.h>
#include <ds_jit/extension/torch/held.h>

#include <memory>

namespace c10 {

struct Storage {
  Storage() = default;
  explicit Storage(ds_jit::extension::Held storage) : storage_(std::move(storage)) {}

  explicit operator bool() const { return storage_.get() != nullptr; }
  void* mutable_data() const;
  const void* data() const { return mutable_data(); }
  const DataPtr& data_ptr() const;  // It does not own the memory.
  const DataPtr& mutable_data_ptr() const { return data_ptr(); }
  size_t nbytes() const;
  bool resizable() const;
  Device device() const;
  DeviceType device_type() const { return device().type(); }
  bool is_alias_of(const Storage& other) const;

  const ds_jit::extension::Held& python() const { return storage_; }

 private:
  ds_jit::extension::Held storage_;
  mutable std::shared_ptr<DataPtr> pointer_;
};

}  // namespace c10
