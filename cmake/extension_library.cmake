# Builds and installs ds_jit/_library: the C and C++ headers that extensions include, and support.o,
# the one object that they link against. It is the same System V code on Linux and on Windows.

execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import ziglang; print(ziglang.__path__[0], end='')"
  OUTPUT_VARIABLE zig COMMAND_ERROR_IS_FATAL ANY)
set(zig "${zig}/lib")
set(musl "${zig}/libc/musl")
set(support "${CMAKE_SOURCE_DIR}/runtime/extension/support")
set(support_build "${CMAKE_BINARY_DIR}/support")
find_program(support_clang clang HINTS "${toolchain}/bin" "${LLVM_TOOLS_BINARY_DIR}" REQUIRED)
find_program(support_linker ld.lld HINTS "${toolchain}/bin" "${LLVM_TOOLS_BINARY_DIR}" REQUIRED)

# These must agree with the flags in jit/extension/extension_job.cpp.
set(common_flags --no-default-config --target=x86_64-linux-musl -nostdinc -fPIC -mno-red-zone
    -fstack-clash-protection -femulated-tls -fno-stack-protector -funwind-tables -Os
    -I "${CMAKE_SOURCE_DIR}/kernels_src/extension" -I "${CMAKE_SOURCE_DIR}/kernels_src/include")
set(c_headers -isystem "${zig}/libc/include/x86_64-linux-musl"
    -isystem "${zig}/libc/include/generic-musl" -isystem "${zig}/include")
set(cxx_flags -std=c++23 -isystem "${zig}/libcxx/include" ${c_headers})
set(llvm_flags -w -DNDEBUG -include ds_jit/extension/libcxx_config.h
    -I "${zig}/libcxxabi/include" -I "${zig}/libcxx/src" -I "${zig}/libunwind/include")
set(libcxx_flags ${cxx_flags} ${llvm_flags} -I "${zig}/libcxx/libc" -D_LIBCPP_BUILDING_LIBRARY
    -DLIBCXX_BUILDING_LIBCXXABI -DLIBC_NAMESPACE=llvm_libc)
set(unwind_flags ${llvm_flags} -D_LIBUNWIND_IS_BAREMETAL -D_LIBUNWIND_IS_NATIVE_ONLY)
set(musl_flags -std=c11 -ffreestanding -D_XOPEN_SOURCE=700 -isystem "${support}/musl"
    -isystem "${musl}/arch/x86_64" -isystem "${musl}/arch/generic" -isystem "${musl}/src/include"
    -isystem "${musl}/src/internal" -isystem "${musl}/include" ${c_headers})

function(add_support_object name source)
  set(object "${support_build}/${name}.o")
  add_custom_command(
    OUTPUT "${object}"
    COMMAND "${support_clang}" ${common_flags} ${ARGN} -MD -MF "${object}.d" -c "${source}" -o "${object}"
    DEPENDS "${source}" DEPFILE "${object}.d" COMMENT "Building support object ${name}" VERBATIM)
  set_property(GLOBAL APPEND PROPERTY support_objects "${object}")
endfunction()

# Several C++ files of one folder as one unit, since most of their time goes into the same headers.
function(add_support_unit name folder files)
  list(TRANSFORM files REPLACE ".+" "#include \"${folder}/\\0.cpp\"\n")
  string(JOIN "" text ${files})
  file(CONFIGURE OUTPUT "${support_build}/${name}.cpp" CONTENT "${text}")
  add_support_object(${name} "${support_build}/${name}.cpp" ${ARGN})
endfunction()

add_support_unit(streams "${zig}/libcxx/src" "ios;ios.instantiations;locale;iostream" ${libcxx_flags})
set(files memory algorithm any bind call_once chrono exception functional hash
    mutex new new_handler new_helpers optional random_shuffle shared_mutex stdexcept string
    system_error typeinfo variant vector verbose_abort)
add_support_unit(libcxx "${zig}/libcxx/src" "${files}" ${libcxx_flags})
add_support_object(condition_variable "${support}/condition_variable.cpp" ${libcxx_flags})
# These define what the others' headers do.
foreach(file condition_variable_destructor error_category mutex_destructor)
  add_support_object(${file} "${zig}/libcxx/src/${file}.cpp" ${libcxx_flags})
endforeach()
set(files abort_message cxa_aux_runtime cxa_default_handlers cxa_exception cxa_exception_storage
    cxa_guard cxa_handlers cxa_personality cxa_virtual fallback_malloc private_typeinfo
    stdlib_exception stdlib_stdexcept stdlib_typeinfo)
add_support_unit(libcxxabi "${zig}/libcxxabi/src" "${files}" ${libcxx_flags}
                 -D_LIBCXXABI_BUILDING_LIBRARY -DLIBCXXABI_NON_DEMANGLING_TERMINATE -DHAS_THREAD_LOCAL)

add_support_object(libunwind "${zig}/libunwind/src/libunwind.cpp" ${cxx_flags} ${unwind_flags}
                   -fno-exceptions -fno-rtti)
foreach(file UnwindLevel1.c UnwindRegistersRestore.S UnwindRegistersSave.S)
  add_support_object(${file} "${zig}/libunwind/src/${file}" ${c_headers} ${unwind_flags})
endforeach()

file(STRINGS "${support}/musl/sources.txt" musl_sources REGEX "^[^#]")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${support}/musl/sources.txt")
string(REPLACE " " ";" musl_sources "${musl_sources}")
foreach(file IN LISTS musl_sources)
  string(REPLACE "/" "_" name ${file})
  add_support_object(${name} "${musl}/src/${file}.c" ${musl_flags} -w)
endforeach()

set(own_c_flags ${musl_flags} -Wall -Werror)
set(own_cxx_flags ${cxx_flags} -include ds_jit/extension/prelude.h -include ds_jit/extension/cuda_types.h
    -O2 -fno-builtin-malloc -Wall -Werror -Wno-missing-field-initializers)
add_support_object(c_library "${support}/c_library.c" ${own_c_flags})
add_support_unit(own "${support}" "entry;memory;messages;objects;tensor;threads;cuda;checks;aten" ${own_cxx_flags})

# For clang-tidy, which also reads the tests' extensions.
foreach(name torch/extension.h ATen/AccumulateType.h ATen/Parallel.h)
  file(CONFIGURE OUTPUT "${support_build}/cxx/${name}" CONTENT "#include <ds_jit/extension/aten.h>
#include <ds_jit/extension/library.h>\n#include <ds_jit/extension/module.h>\n#include <functional>
#include <iostream>\n#include <map>\n#include <mutex>\n#include <sstream>\n#include <unordered_map>\n")
endforeach()
list(APPEND own_cxx_flags -isystem "${support_build}/cxx" -DANSWER=0)
list(JOIN common_flags "\n" common_lines)
list(JOIN own_cxx_flags "\n" cxx_lines)
list(JOIN own_c_flags "\n" c_lines)
file(CONFIGURE OUTPUT "${support_build}/cxx/compile_flags.txt" CONTENT "${common_lines}\n${cxx_lines}\n")
file(CONFIGURE OUTPUT "${support_build}/c/compile_flags.txt" CONTENT "${common_lines}\n${c_lines}\n")

get_property(support_objects GLOBAL PROPERTY support_objects)
add_custom_command(
  OUTPUT "${support_build}/support.o"
  COMMAND "${support_linker}" -r --force-group-allocation --discard-locals -T "${support}/sections.ld"
          ${support_objects} -o "${support_build}/support.o"
  DEPENDS ${support_objects} "${support}/sections.ld" COMMENT "Linking support.o" VERBATIM)
add_custom_target(extension_support ALL DEPENDS "${support_build}/support.o")

set(library ds_jit/_library)
install(FILES "${support_build}/support.o" DESTINATION ${library})
install(DIRECTORY "${zig}/libcxx/include/" DESTINATION ${library}/cxx MESSAGE_NEVER)
# x86-64's headers replace generic ones of the same names. Installing one over the other would not
# do, since CMake skips a file whose time is within a second of the one that is there.
set(x86_headers "${zig}/libc/include/x86_64-linux-musl")
file(GLOB_RECURSE replaced RELATIVE "${x86_headers}" "${x86_headers}/*.h")
list(TRANSFORM replaced REPLACE ".+" "PATTERN;generic-musl/\\0;EXCLUDE")
install(DIRECTORY "${zig}/libc/include/generic-musl/" "${x86_headers}/" DESTINATION ${library}/c
        MESSAGE_NEVER ${replaced})
file(GLOB intrinsics "${zig}/include/*intrin.h" "${zig}/include/__wmm*.h" "${zig}/include/cpuid.h"
     "${zig}/include/mm_malloc.h" "${zig}/include/mm3dnow.h" "${zig}/include/stdatomic.h")
list(FILTER intrinsics EXCLUDE REGEX "/(lsx|lasx|larch|vec|htm|s390|gpu|amdgpu|nvptx|spirv)[^/]*$")
install(FILES ${intrinsics} DESTINATION ${library}/c)

# For the modules that Triton builds. Other packages keep their headers in folders beside these.
file(GLOB own_python_headers "${python_headers}/*.h")
# Debian's pyconfig.h only includes the real one.
cmake_path(GET python_headers FILENAME python_name)
set(real_pyconfig "${python_headers}/../x86_64-linux-gnu/${python_name}/pyconfig.h")
if(EXISTS "${real_pyconfig}")
  list(TRANSFORM own_python_headers REPLACE ".*/pyconfig.h" "${real_pyconfig}")
endif()
install(FILES ${own_python_headers} DESTINATION ${library}/python)
install(DIRECTORY "${python_headers}/cpython" DESTINATION ${library}/python MESSAGE_NEVER)
