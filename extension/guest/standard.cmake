# The C and C++ libraries of extensions: musl, libc++ and its unwinder.

set(llvm_flags -w -DNDEBUG -include ds_jit/extension/libcxx_config.h
    -I "${zig_lib}/libcxxabi/include" -I "${zig_lib}/libcxx/src" -I "${zig_lib}/libunwind/include")
set(libcxx_flags ${cxx_flags} ${llvm_flags} -I "${zig_lib}/libcxx/libc" -D_LIBCPP_BUILDING_LIBRARY
    -DLIBCXX_BUILDING_LIBCXXABI -DLIBC_NAMESPACE=llvm_libc)
set(unwind_flags ${llvm_flags} -D_LIBUNWIND_IS_BAREMETAL -D_LIBUNWIND_IS_NATIVE_ONLY)
set(musl_flags -std=c11 -ffreestanding -D_XOPEN_SOURCE=700 -isystem "${support}/musl"
    -isystem "${musl}/arch/x86_64" -isystem "${musl}/arch/generic" -isystem "${musl}/src/include"
    -isystem "${musl}/src/internal" -isystem "${musl}/include" ${c_headers})

set(libcxx "${zig_lib}/libcxx/src")
add_support_unit(streams "${libcxx}" "ios;ios.instantiations;locale;iostream" ${libcxx_flags})
set(files memory algorithm any bind call_once chrono exception functional hash
    mutex new new_handler new_helpers optional random_shuffle shared_mutex stdexcept string
    system_error typeinfo variant vector verbose_abort)
add_support_unit(libcxx "${libcxx}" "${files}" ${libcxx_flags}
                 -D__hash_memory=replaced_in_hashing_cpp)
# These define what the others' headers do.
foreach(file condition_variable_destructor error_category mutex_destructor)
  add_support_object(${file} "${libcxx}/${file}.cpp" ${libcxx_flags})
endforeach()
set(files abort_message cxa_aux_runtime cxa_default_handlers cxa_exception cxa_exception_storage
    cxa_guard cxa_handlers cxa_personality cxa_virtual fallback_malloc private_typeinfo
    stdlib_exception stdlib_stdexcept stdlib_typeinfo)
add_support_unit(libcxxabi "${zig_lib}/libcxxabi/src" "${files}" ${libcxx_flags}
                 -D_LIBCXXABI_BUILDING_LIBRARY -DLIBCXXABI_NON_DEMANGLING_TERMINATE -DHAS_THREAD_LOCAL)

add_support_object(libunwind "${zig_lib}/libunwind/src/libunwind.cpp" ${cxx_flags} ${unwind_flags}
                   -fno-exceptions -fno-rtti)
foreach(file UnwindLevel1.c UnwindRegistersRestore.S UnwindRegistersSave.S)
  add_support_object(${file} "${zig_lib}/libunwind/src/${file}" ${c_headers} ${unwind_flags})
endforeach()

set(own_c_flags ${musl_flags} -Wall -Werror)
foreach(file local_time system text)
  add_support_object(own_${file} "${support}/standard/${file}.c" ${own_c_flags})
endforeach()
add_own_unit(standard standard/hashing standard/memory standard/threads)
add_own_unit(openmp openmp/regions openmp/loops openmp/tasks openmp/parallel_for)

# support.o takes only what it needs of the rest, and what most extensions use.
block()
  set(support_group optional_objects)
  add_support_object(own_files "${support}/standard/files.c" ${own_c_flags})
  add_own_unit(numbers standard/numbers)

  add_support_unit(threads "${libcxx}" "condition_variable;future;thread" ${libcxx_flags})
  add_support_unit(waiting "${libcxx}" "atomic;barrier" ${libcxx_flags}
                   -idirafter "${zig_lib}/libc/include/any-linux-any"
                   -idirafter "${zig_lib}/libc/include/x86-linux-any")
  add_support_unit(charconv "${libcxx}" "charconv;ryu/d2fixed;ryu/d2s;ryu/f2s" ${libcxx_flags})
  add_support_unit(random_device "${libcxx}" random ${libcxx_flags}
                   -D_LIBCPP_USING_GETENTROPY -include unistd.h)
  add_support_unit(rare "${libcxx}" "memory_resource;regex;valarray" ${libcxx_flags})
  add_support_unit(demangle "${zig_lib}/libcxxabi/src" cxa_demangle ${libcxx_flags})

  # One binary serves both systems, so it asks at run time whether a backslash ends a folder's name.
  file(READ "${libcxx}/filesystem/path_parser.h" parser)
  string(REPLACE "if (C == '/')" "if (C == '/' || (C == '\\\\' && ds_jit_has_backslashes()))"
         parser "extern \"C\" bool ds_jit_has_backslashes();\n${parser}")
  file(CONFIGURE OUTPUT "${support_build}/path_parser.h" CONTENT "${parser}" @ONLY)
  set(files directory_entry directory_iterator filesystem_clock filesystem_error operations path)
  add_support_unit(filesystem "${libcxx}/filesystem" "${files}" ${libcxx_flags}
                   -I "${libcxx}/filesystem" -include "${support_build}/path_parser.h")

  file(STRINGS "${support}/musl/sources.txt" lines REGEX "^[^#]")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${support}/musl/sources.txt")
  foreach(line IN LISTS lines)
    string(REPLACE " " ";" files "${line}")
    list(POP_FRONT files folder)
    list(TRANSFORM files APPEND .c REGEX "^[^.]*$")
    foreach(file IN LISTS files)
      cmake_path(GET file STEM name)
      add_support_object(musl_${name} "${musl}/src/${folder}/${file}" ${musl_flags} -w
                         -x $<IF:$<STREQUAL:${file},${name}.c>,c,assembler-with-cpp>)
    endforeach()
  endforeach()
endblock()
set(usual_symbols fprintf printf putchar puts snprintf sprintf)

# For Inductor's kernels.
set(files config float16 traits vector_math)
list(TRANSFORM files REPLACE ".+" "${CMAKE_SOURCE_DIR}/kernels_src/include/ds_jit/detail/\\0.h")
install(FILES ${files} DESTINATION ${library}/include/ds_jit/detail)

install(DIRECTORY "${zig_lib}/libcxx/include/" "${zig_lib}/libcxxabi/include/" DESTINATION ${library}/cxx
        MESSAGE_NEVER)
# x86-64's headers replace generic ones of the same names. Installing one over the other would not
# do, since CMake skips a file whose time is within a second of the one that is there.
set(x86_headers "${zig_lib}/libc/include/x86_64-linux-musl")
file(GLOB_RECURSE replaced RELATIVE "${x86_headers}" "${x86_headers}/*.h")
list(TRANSFORM replaced REPLACE ".+" "PATTERN;generic-musl/\\0;EXCLUDE")
install(DIRECTORY "${zig_lib}/libc/include/generic-musl/" "${x86_headers}/" DESTINATION ${library}/c
        MESSAGE_NEVER ${replaced})
install(CODE "execute_process(
  COMMAND \"${Python_EXECUTABLE}\" \"${CMAKE_SOURCE_DIR}/tools/integer_null.py\"
          \"\${CMAKE_INSTALL_PREFIX}/${library}/c\" COMMAND_ERROR_IS_FATAL ANY)")
file(GLOB intrinsics "${zig_lib}/include/*intrin.h" "${zig_lib}/include/__wmm*.h" "${zig_lib}/include/cpuid.h"
     "${zig_lib}/include/mm_malloc.h" "${zig_lib}/include/mm3dnow.h" "${zig_lib}/include/stdatomic.h")
list(FILTER intrinsics EXCLUDE REGEX "/(lsx|lasx|larch|vec|htm|s390|gpu|amdgpu|nvptx|spirv)[^/]*$")
install(FILES ${intrinsics} DESTINATION ${library}/c)
