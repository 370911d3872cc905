# Writes tidy/compile_flags.txt. clang-tidy cannot use the build's commands, which leave out the
# folders and macros that zig adds.

file(CONFIGURE OUTPUT tidy/empty.cpp CONTENT "")
separate_arguments(flags UNIX_COMMAND "${CMAKE_CXX_FLAGS}")
# zig may give paths relative to its working directory, and clang-tidy reads them from the file's.
execute_process(COMMAND "${zig}" c++ ${flags} -E "-###" empty.cpp
                WORKING_DIRECTORY "${CMAKE_BINARY_DIR}/tidy"
                ERROR_VARIABLE command COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "\"-(isystem|D)\" \"[^\"]*\"" added "${command}")
list(TRANSFORM added REPLACE "\"(.*)\" \"(.*)\"" "\\1\\2")
list(TRANSFORM third_party_folders PREPEND -isystem OUTPUT_VARIABLE folders)
get_target_property(macros third_party_headers INTERFACE_COMPILE_DEFINITIONS)
list(TRANSFORM macros PREPEND -D)
string(JOIN "\n" lines --no-default-config --target=x86_64-windows-gnu -std=c++${CMAKE_CXX_STANDARD}
       -nostdinc ${added} ${folders} ${macros} "-I${CMAKE_SOURCE_DIR}")
file(CONFIGURE OUTPUT tidy/compile_flags.txt CONTENT "${lines}\n")
