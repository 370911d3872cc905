// ds-jit-clang: Clang's front end and code generator as a filter.
//
// The arguments are those of `clang -cc1`. Standard input holds the only files that exist, as
// NUL-terminated names and texts in turn. The object, or with -E the preprocessed text, goes to
// standard output, and the diagnostics to standard error.

#include <clang/Basic/Diagnostic.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendActions.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Support/VirtualFileSystem.h>

#include <cstdlib>
#include <memory>
#include <tuple>

#include "jit/elf_object.h"
#include "jit/file_overlay.h"
#include "platform/process.h"

namespace {

llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem> unpack_files(llvm::StringRef packed) {
  auto files = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  std::ignore = files->setCurrentWorkingDirectory("/");
  while (!packed.empty()) {
    const auto [name, after_name] = packed.split('\0');
    const auto [text, after_text] = after_name.split('\0');
    files->addFile(name, 0, llvm::MemoryBuffer::getMemBufferCopy(text));
    packed = after_text;
  }
  auto description = files->getBufferForFile(ds_jit::jit::kLibraryOverlayFile);
  if (!description) return files;
  const auto both = llvm::makeIntrusiveRefCnt<llvm::vfs::OverlayFileSystem>(
      llvm::vfs::getVFSFromYAML(std::move(*description), nullptr, ""));
  std::ignore = both->setCurrentWorkingDirectory("/");
  both->pushOverlay(files);
  return both;
}

bool read_arguments(clang::CompilerInvocation& invocation, llvm::ArrayRef<const char*> arguments) {
  clang::DiagnosticOptions options;
  clang::TextDiagnosticPrinter printer(llvm::errs(), options);
  clang::DiagnosticsEngine diagnostics(clang::DiagnosticIDs::create(), options, &printer, false);
  return clang::CompilerInvocation::CreateFromArgs(invocation, arguments, diagnostics);
}

}  // namespace

int main(int argc, const char** argv) {
  ds_jit::platform::become_child();
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  llvm::InitializeNativeTargetAsmParser();

  const auto input = llvm::MemoryBuffer::getSTDIN();
  clang::CompilerInstance compiler;
  if (!input || !read_arguments(compiler.getInvocation(), {argv + 1, argv + argc})) return 1;
  compiler.setVirtualFileSystem(unpack_files((*input)->getBuffer()));
  compiler.createDiagnostics();

  if (compiler.getFrontendOpts().ProgramAction == clang::frontend::PrintPreprocessedInput) {
    clang::PrintPreprocessedAction action;
    const bool succeeded = compiler.ExecuteAction(action);
    llvm::outs().flush();
    std::_Exit(succeeded ? 0 : 1);
  }

  llvm::SmallString<0> object;
  compiler.setOutputStream(std::make_unique<llvm::raw_svector_ostream>(object));
  clang::EmitObjAction action;
  bool succeeded = compiler.ExecuteAction(action);
  // The parent checks the exact limit. This spares it from reading gigabytes first.
  if (succeeded && object.size() > ds_jit::jit::kMaxStaticBytes + (size_t{16} << 20)) {
    llvm::errs() << "the CPU kernel has more than the limit of "
                 << (ds_jit::jit::kMaxStaticBytes >> 20)
                 << " MiB of global and static data; pass large arrays as tensors";
    succeeded = false;
  }
  if (succeeded) (llvm::outs() << object).flush();
  std::_Exit(succeeded ? 0 : 1);  // Tearing the compiler down would only cost time.
}
