cmake_minimum_required(VERSION 3.21)
project(greeter C)
include(CheckFunctionExists)
include(CheckTypeSize)

check_type_size(long SIZEOF_LONG)
check_function_exists(strlen HAVE_STRLEN)
check_function_exists(made_up HAVE_MADE_UP)

add_library(greet greet.c)
set_target_properties(greet PROPERTIES SOVERSION 1)
target_compile_definitions(greet PRIVATE SIZEOF_LONG=${SIZEOF_LONG}
  $<$<BOOL:${HAVE_STRLEN}>:HAVE_STRLEN> $<$<BOOL:${HAVE_MADE_UP}>:HAVE_MADE_UP>)
add_executable(greeter main.c)
target_link_libraries(greeter greet)
install(TARGETS greet greeter)

enable_testing()
add_test(NAME greets COMMAND greeter world)
