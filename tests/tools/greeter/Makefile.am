lib_LTLIBRARIES = libgreet.la
libgreet_la_SOURCES = greet.c
libgreet_la_LDFLAGS = -version-info 1 -export-symbols-regex '^greet'
bin_PROGRAMS = greeter
greeter_SOURCES = main.c
greeter_LDADD = libgreet.la
