# CMake reads this once it has identified zig, and again in each of its checks.

foreach(language C CXX)
  unset(CMAKE_${language}_FLAGS)  # Those for the identification.
  # The archiver is a subcommand, which CMAKE_AR cannot name.
  set(CMAKE_${language}_CREATE_STATIC_LIBRARY "<CMAKE_AR> ar rcs <TARGET> <OBJECTS>")
endforeach()
