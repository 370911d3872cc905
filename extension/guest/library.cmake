# Builds and installs ds_jit/_library: the C and C++ headers that extensions include, and the two
# objects that they link against. It is the same System V code on Linux and on Windows.

set(zig_lib "${ziglang}/lib")
set(musl "${zig_lib}/libc/musl")
set(guest "${CMAKE_CURRENT_LIST_DIR}")
set(support "${guest}/src")
set(generated_headers "${CMAKE_BINARY_DIR}/guest/include")
set(library ds_jit/_library)
set(support_build "${CMAKE_BINARY_DIR}/support")
if(WIN32)
  set(support_clang "${zig}" clang)
  set(support_linker "${zig}" ld.lld)
  set(clang_resources "${toolchain}/lib/clang/22")
else()
  find_program(support_clang clang HINTS "${toolchain}/bin" "${LLVM_TOOLS_BINARY_DIR}" REQUIRED)
  find_program(support_linker ld.lld HINTS "${toolchain}/bin" "${LLVM_TOOLS_BINARY_DIR}" REQUIRED)
  execute_process(COMMAND "${support_clang}" -print-resource-dir OUTPUT_VARIABLE clang_resources
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endif()

# These must agree with the flags in extension/compile/flags.cpp.
set(common_flags --no-default-config --target=x86_64-linux-musl -nostdinc -fPIC -mno-red-zone
    -fstack-clash-protection -femulated-tls -fno-stack-protector -funwind-tables -Os
    -I "${guest}/include" -I "${generated_headers}" -I "${CMAKE_SOURCE_DIR}")
set(c_headers -isystem "${zig_lib}/libc/include/x86_64-linux-musl"
    -isystem "${zig_lib}/libc/include/generic-musl" -isystem "${zig_lib}/include")
set(cxx_flags -std=c++23 -isystem "${zig_lib}/libcxx/include" ${c_headers})
set(own_cxx_flags ${cxx_flags} -include ds_jit/extension/prelude.h -O2 -fno-builtin-malloc -Wall -Werror
    -Wno-missing-field-initializers -isystem "${zig_lib}/libcxxabi/include" -isystem "${zig_lib}/libunwind/include")

set(support_group required_objects)

function(add_support_object name source)
  set(object "${support_build}/${name}.o")
  add_custom_command(
    OUTPUT "${object}"
    COMMAND ${support_clang} ${common_flags} ${ARGN} -MD -MF "${object}.d" -c "${source}" -o "${object}"
    DEPENDS "${source}" DEPFILE "${object}.d" COMMENT "Building support object ${name}" VERBATIM)
  set_property(GLOBAL APPEND PROPERTY ${support_group} "${object}")
endfunction()

# Several C++ files of one folder as one unit, since most of their time goes into the same headers.
function(add_support_unit name folder files)
  list(TRANSFORM files REPLACE ".+" "#include \"${folder}/\\0.cpp\"\n")
  string(JOIN "" text ${files})
  file(CONFIGURE OUTPUT "${support_build}/${name}.cpp" CONTENT "${text}")
  add_support_object(${name} "${support_build}/${name}.cpp" ${ARGN})
endfunction()

function(add_own_unit name)
  add_support_unit(own_${name} "${support}" "${ARGN}" ${own_cxx_flags})
endfunction()

foreach(part torch pybind standard)
  include("${guest}/${part}.cmake")
endforeach()

# For clang-tidy, which also reads the tests' extensions.
list(APPEND own_cxx_flags ${torch_flags} -DANSWER=0 -Wno-deprecated-declarations)
list(JOIN common_flags "\n" common_lines)
list(JOIN own_cxx_flags "\n" cxx_lines)
list(JOIN own_c_flags "\n" c_lines)
file(CONFIGURE OUTPUT "${support_build}/cxx/compile_flags.txt" CONTENT "${common_lines}\n${cxx_lines}\n")
file(CONFIGURE OUTPUT "${support_build}/c/compile_flags.txt" CONTENT "${common_lines}\n${c_lines}\n")

get_property(required GLOBAL PROPERTY required_objects)
get_property(optional GLOBAL PROPERTY optional_objects)
file(CONFIGURE OUTPUT "${support_build}/objects.cmake" CONTENT "set(required \"${required}\")
set(optional \"${optional}\")\nset(usual_symbols ${usual_symbols})
set(linker \"${support_linker}\")\n")
set(halves "${support_build}/support.o" "${support_build}/extras.o")
add_custom_command(
  OUTPUT ${halves} WORKING_DIRECTORY "${support_build}"
  COMMAND "${CMAKE_COMMAND}" "-DSECTIONS=${support}/sections.ld"
          "-DOBJECTS=${support_build}/objects.cmake" -P "${guest}/link.cmake"
  DEPENDS ${required} ${optional} "${support}/sections.ld" "${support_build}/objects.cmake"
          "${guest}/link.cmake"
  COMMENT "Linking support.o and extras.o" VERBATIM)
add_custom_target(extension_support ALL DEPENDS ${halves})

install(FILES ${halves} DESTINATION ${library})
install(DIRECTORY "${guest}/include" "${guest}/last_resort" DESTINATION ${library} MESSAGE_NEVER)
install(DIRECTORY "${generated_headers}/" DESTINATION ${library}/include MESSAGE_NEVER)
install(FILES extension/abi.h DESTINATION ${library}/include/extension)
install(DIRECTORY extension/abi DESTINATION ${library}/include/extension MESSAGE_NEVER)

# Clang's support for CUDA, which ziglang's copy of its headers lacks.
file(GLOB cuda_headers "${clang_resources}/include/__clang_cuda_*.h")
install(FILES ${cuda_headers} DESTINATION ${library}/cuda)
install(DIRECTORY "${clang_resources}/include/cuda_wrappers" DESTINATION ${library}/cuda MESSAGE_NEVER)

install(CODE "set(library \"\${CMAKE_INSTALL_PREFIX}/${library}\")
              set(compiler \"${CMAKE_SOURCE_DIR}/extension/compile\"
                           \"${CMAKE_SOURCE_DIR}/jit/clang_executable\")")
install(SCRIPT "${guest}/digest.cmake")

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
