# Defines the targets `third_party_headers`, `sqlite`, `python_module` and `clang_libraries`, and the
# variables `system_libraries`, `linker_libraries`, `python_headers` and `python_module_suffix`.

add_library(third_party_headers INTERFACE)
target_compile_definitions(third_party_headers INTERFACE FMT_HEADER_ONLY XXH_INLINE_ALL)

if(WIN32)
  include(cmake/windows.cmake)
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
add_library(python_module INTERFACE)
target_link_libraries(python_module INTERFACE pybind11::headers Python::Module)
set(python_module_suffix .${Python_SOABI}.so)
list(GET Python_INCLUDE_DIRS 0 python_headers)

set(system_libraries LLVMSupport ${CMAKE_DL_LIBS})
set(linker_libraries LLVMOrcJIT)

set(ZLIB_USE_STATIC_LIBS ON)
find_package(LLVM 22.1 REQUIRED CONFIG)
target_include_directories(third_party_headers SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})

set(clang_archives
    CodeGen Frontend Driver Options Parse Serialization Sema APINotes Edit Analysis
    AnalysisLifetimeSafety ASTMatchers AST Support Lex Basic)
list(TRANSFORM clang_archives REPLACE ".+" "${LLVM_LIBRARY_DIR}/libclang\\0.a")
add_library(clang_libraries INTERFACE)
target_link_libraries(clang_libraries INTERFACE
  "$<LINK_GROUP:RESCAN,${clang_archives}>"
  LLVM${LLVM_NATIVE_ARCH}CodeGen LLVM${LLVM_NATIVE_ARCH}AsmParser LLVMNVPTXCodeGen LLVMPasses LLVMCoverage LLVMLTO
  LLVMOption LLVMFrontendDriver LLVMFrontendHLSL LLVMFrontendOpenMP LLVMWindowsDriver
  LLVMExtensions LLVMPlugins)

add_library(sqlite INTERFACE)
if(DS_JIT_TOOLCHAIN STREQUAL "system")
  find_package(SQLite3 REQUIRED)
  target_link_libraries(sqlite INTERFACE SQLite::SQLite3)
  return()
endif()

get_target_property(support_libraries LLVMSupport INTERFACE_LINK_LIBRARIES)
list(TRANSFORM support_libraries REPLACE "zstd::.*" "${toolchain}/lib/libzstd.a")
set_target_properties(LLVMSupport PROPERTIES INTERFACE_LINK_LIBRARIES "${support_libraries}")

# conda-forge has no static SQLite. A private name keeps ours apart from the one Python loads.
set(private_sqlite "${CMAKE_BINARY_DIR}/libds_jit_sqlite.so")
if(NOT EXISTS "${private_sqlite}")
  execute_process(
    COMMAND "${toolchain}/bin/patchelf" --set-soname libds_jit_sqlite.so
            --output "${private_sqlite}" "${toolchain}/lib/libsqlite3.so"
    COMMAND_ERROR_IS_FATAL ANY)
endif()
target_link_libraries(sqlite INTERFACE "${private_sqlite}")
install(PROGRAMS "${private_sqlite}" DESTINATION ds_jit)
