#include "runtime/cpu_linker.h"

#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>

#include <memory>
#include <mutex>
#include <utility>

#include "base/error.h"
#include "runtime/cpu_imports.h"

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
    session_.setErrorReporter(
        [this](llvm::Error error) { reported_ += llvm::toString(std::move(error)); });
    orc::SymbolMap symbols;
    for (const auto& [name, address] : imports()) {
      symbols[session_.intern(name)] = {orc::ExecutorAddr::fromPtr(address),
                                        llvm::JITSymbolFlags::Exported};
    }
    llvm::cantFail(imports_.define(orc::absoluteSymbols(std::move(symbols))));
  }

  void* link(const std::string& object, const std::string& symbol) {
    const std::scoped_lock lock(mutex_);
    reported_.clear();
    // A library of its own, since every object uses the same names.
    orc::JITDylib& library = session_.createBareJITDylib(std::to_string(++objects_));
    library.addToLinkOrder(imports_);
    if (auto error = layer_.add(library, llvm::MemoryBuffer::getMemBufferCopy(object))) {
      fail_with(std::move(error));
    }
    auto found = session_.lookup({&library}, session_.intern(symbol));
    if (!found) fail_with(found.takeError());
    return found->getAddress().toPtr<void*>();
  }

 private:
  [[noreturn]] void fail_with(llvm::Error error) const {
    const std::string cause = llvm::toString(std::move(error));
    fail<CompileError>(
        "cannot link the CPU kernel ({}); it may call only its own functions and the "
        "maths functions of <ds_jit/kernel.h>, and may not use thread_local",
        reported_.empty() ? cause : reported_);
  }

  std::mutex mutex_;
  orc::ExecutionSession session_;
  orc::ObjectLinkingLayer layer_;
  orc::JITDylib& imports_;
  std::string reported_;
  int objects_ = 0;
};

}  // namespace

void* load_function(const std::string& object, const std::string& symbol) {
  static auto* const linker = new Linker;  // Never destroyed: threads may run kernels during exit.
  return linker->link(object, symbol);
}

}  // namespace ds_jit::runtime::cpu
