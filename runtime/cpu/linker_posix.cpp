#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>

#include <memory>
#include <mutex>
#include <utility>

#include "jit/elf_object.h"
#include "runtime/cpu/imports.h"
#include "runtime/cpu/linker.h"

namespace ds_jit::runtime::cpu {
namespace {

namespace orc = llvm::orc;

class Linker {
 public:
  Linker()
      : session_(llvm::cantFail(orc::SelfExecutorProcessControl::Create(
            nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))),  // Starts no thread.
        layer_(session_),
        imports_(session_.createBareJITDylib("imports")) {
    // Only this report names a missing symbol; the failed lookup names the entry point.
    session_.setErrorReporter([this](llvm::Error error) {
      reported_by_system_ = reported_by_system_ || error.isA<llvm::ECError>();
      reported_ += llvm::toString(std::move(error));
    });
    orc::SymbolMap symbols;
    for (const auto& [name, address] : imports()) {
      symbols[session_.intern(name)] = {orc::ExecutorAddr::fromPtr(address),
                                        llvm::JITSymbolFlags::Exported};
    }
    llvm::cantFail(imports_.define(orc::absoluteSymbols(std::move(symbols))));
  }

  // A library of its own, since every object uses the same names.
  orc::JITDylib& add(std::string_view object) {
    const std::scoped_lock lock(mutex_);
    orc::JITDylib& library = session_.createBareJITDylib(std::to_string(++objects_));
    library.addToLinkOrder(imports_);
    if (auto error = layer_.add(library, llvm::MemoryBuffer::getMemBufferCopy(object))) {
      llvm::consumeError(session_.removeJITDylib(library));
      jit::refuse_to_link(llvm::toString(std::move(error)));
    }
    return library;
  }

  void* find(orc::JITDylib& library, const std::string& symbol) {
    const std::scoped_lock lock(mutex_);
    reported_.clear();
    reported_by_system_ = false;
    auto found = session_.lookup({&library}, session_.intern(symbol));
    if (found) return found->getAddress().toPtr<void*>();
    const std::string cause = llvm::toString(found.takeError());
    if (reported_by_system_) fail_to_map(reported_);
    jit::refuse_to_link(reported_.empty() ? cause : reported_);
  }

  void remove(orc::JITDylib& library) {
    const std::scoped_lock lock(mutex_);
    llvm::consumeError(session_.removeJITDylib(library));
    session_.getSymbolStringPool()->clearDeadEntries();
  }

 private:
  std::mutex mutex_;
  orc::ExecutionSession session_;
  orc::ObjectLinkingLayer layer_;
  orc::JITDylib& imports_;
  std::string reported_;
  bool reported_by_system_ = false;
  int objects_ = 0;
};

class OrcModule final : public Module {
 public:
  explicit OrcModule(std::string_view object) : library_(linker().add(object)) {}
  OrcModule(const OrcModule&) = delete;
  OrcModule& operator=(const OrcModule&) = delete;
  ~OrcModule() override { linker().remove(library_); }

  [[nodiscard]] void* address_of(const std::string& symbol) const override {
    return linker().find(library_, symbol);
  }

 private:
  static Linker& linker() {
    static auto* const instance =
        new Linker;  // Never destroyed: threads may run kernels during exit.
    return *instance;
  }

  orc::JITDylib& library_;
};

}  // namespace

std::unique_ptr<Module> link(const jit::ElfObject& object) {
  return std::make_unique<OrcModule>(object.bytes());
}

}  // namespace ds_jit::runtime::cpu
