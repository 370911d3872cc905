// ds-jit-clang: Clang's front end and code generators as a filter.
//
// The arguments are those of `clang -cc1`. Standard input holds the only files that exist, from
// pack_files. The result goes to standard output, and the diagnostics to standard error.

#include <clang/Basic/Diagnostic.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendActions.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Support/VirtualFileSystem.h>

#include <cstdlib>
#include <memory>
#include <tuple>

#include "jit/compiler_process.h"
#include "jit/elf_object.h"
#include "jit/file_overlay.h"
#include "platform/process.h"

namespace {

void add_targets() {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  llvm::InitializeNativeTargetAsmParser();
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
}

// It refers to the texts in `files`.
llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem> file_system_of(const ds_jit::jit::Files& files) {
  auto in_memory = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  std::ignore = in_memory->setCurrentWorkingDirectory("/");
  for (const auto& [name, text] : files) {
    in_memory->addFile(name, 0, llvm::MemoryBuffer::getMemBuffer(text));
  }
  auto mounts = in_memory->getBufferForFile(ds_jit::jit::kMountsFile);
  if (!mounts) return in_memory;
  const auto both = llvm::makeIntrusiveRefCnt<llvm::vfs::OverlayFileSystem>(
      llvm::vfs::getVFSFromYAML(std::move(*mounts), nullptr, ""));
  std::ignore = both->setCurrentWorkingDirectory("/");
  both->pushOverlay(in_memory);
  return both;
}

bool read_arguments(clang::CompilerInvocation& invocation, llvm::ArrayRef<const char*> arguments) {
  clang::DiagnosticOptions options;
  clang::TextDiagnosticPrinter printer(llvm::errs(), options);
  clang::DiagnosticsEngine diagnostics(clang::DiagnosticIDs::create(), options, &printer, false);
  if (!clang::CompilerInvocation::CreateFromArgs(invocation, arguments, diagnostics)) return false;

  std::vector<const char*> for_llvm{"ds-jit-clang"};
  for (const std::string& each : invocation.getFrontendOpts().LLVMArgs) {
    for_llvm.push_back(each.c_str());
  }
  return for_llvm.size() == 1 ||
         llvm::cl::ParseCommandLineOptions(static_cast<int>(for_llvm.size()), for_llvm.data());
}

// Clang's own table of actions would bring in the static analyser.
std::unique_ptr<clang::FrontendAction> make_action(clang::frontend::ActionKind kind) {
  using namespace clang;
  switch (kind) {
    case frontend::PrintPreprocessedInput:
      return std::make_unique<PrintPreprocessedAction>();
    case frontend::GeneratePCH:
      return std::make_unique<GeneratePCHAction>();
    case frontend::EmitLLVM:
      return std::make_unique<EmitLLVMAction>();
    case frontend::EmitBC:
      return std::make_unique<EmitBCAction>();
    case frontend::EmitAssembly:
      return std::make_unique<EmitAssemblyAction>();
    default:
      return std::make_unique<EmitObjAction>();
  }
}

// The parent checks the exact limit. This spares it from reading gigabytes first.
bool is_within_limit(llvm::StringRef object) {
  if (object.size() <= ds_jit::jit::kMaxStaticBytes + (size_t{16} << 20)) return true;
  llvm::errs() << "the CPU kernel has more than the limit of "
               << (ds_jit::jit::kMaxStaticBytes >> 20)
               << " MiB of global and static data; pass large arrays as tensors";
  return false;
}

}  // namespace

int main(int argc, const char** argv) {
  ds_jit::platform::become_child();
  add_targets();

  const auto input = llvm::MemoryBuffer::getSTDIN();
  clang::CompilerInstance compiler;
  if (!input || !read_arguments(compiler.getInvocation(), {argv + 1, argv + argc})) return 1;
  const ds_jit::jit::Files files = ds_jit::jit::unpack_files((*input)->getBuffer());
  compiler.setVirtualFileSystem(file_system_of(files));
  compiler.createDiagnostics();

  const auto kind = compiler.getFrontendOpts().ProgramAction;
  llvm::SmallString<0> object;
  if (kind == clang::frontend::EmitObj) {
    compiler.setOutputStream(std::make_unique<llvm::raw_svector_ostream>(object));
  }
  const auto action = make_action(kind);
  const bool succeeded = compiler.ExecuteAction(*action) && is_within_limit(object);
  if (succeeded) (llvm::outs() << object).flush();
  std::_Exit(succeeded ? 0 : 1);  // Tearing the compiler down would only cost time.
}
