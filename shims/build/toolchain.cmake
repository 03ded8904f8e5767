# CMake toolchain file for lind-cc: cmake --toolchain THIS_FILE
get_filename_component(_lind_prefix "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
set(_lind_triple wasm32-unknown-linux-gnu)
set(_lind_tool "${_lind_prefix}/bin/${_lind_triple}")

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR wasm32)

set(CMAKE_C_COMPILER "${_lind_tool}-cc")
set(CMAKE_CXX_COMPILER "${_lind_tool}-c++")
set(CMAKE_ASM_COMPILER "${_lind_tool}-cc")
foreach(_lind_name ar ranlib nm objdump strip)
  string(TOUPPER ${_lind_name} _lind_variable)
  set(CMAKE_${_lind_variable} "${_lind_tool}-${_lind_name}" CACHE FILEPATH "")
endforeach()
foreach(_lind_language C CXX)
  set(CMAKE_${_lind_language}_COMPILER_AR "${_lind_tool}-ar" CACHE FILEPATH "")
  set(CMAKE_${_lind_language}_COMPILER_RANLIB "${_lind_tool}-ranlib" CACHE FILEPATH "")
endforeach()
set(CMAKE_LINKER "${_lind_tool}-ld" CACHE FILEPATH "")
set(PKG_CONFIG_EXECUTABLE "${_lind_tool}-pkg-config" CACHE FILEPATH "")

# Tests see the source and build folders, and the variables that CTest sets.
set(CMAKE_CROSSCOMPILING_EMULATOR "${_lind_prefix}/bin/lind-run" --env-all "--dir=${CMAKE_SOURCE_DIR}" "--dir=${CMAKE_BINARY_DIR}")

# Libraries and headers come from the search prefix and the sysroot, never from this machine.
execute_process(COMMAND "${CMAKE_C_COMPILER}" -print-file-name=libc.a
  OUTPUT_VARIABLE _lind_libc OUTPUT_STRIP_TRAILING_WHITESPACE)
get_filename_component(_lind_libraries "${_lind_libc}" DIRECTORY)
get_filename_component(_lind_target "${_lind_libraries}" NAME)
get_filename_component(_lind_headers "${_lind_libraries}/../../include/${_lind_target}" ABSOLUTE)
list(APPEND CMAKE_FIND_ROOT_PATH "${_lind_prefix}/${_lind_triple}" "${_lind_libraries}" "${_lind_headers}")
list(APPEND CMAKE_SYSTEM_LIBRARY_PATH /)
list(APPEND CMAKE_SYSTEM_INCLUDE_PATH /)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

# CMake can only edit the run path of an ELF file. The driver records its own.
set(CMAKE_SKIP_RPATH ON CACHE BOOL "")
