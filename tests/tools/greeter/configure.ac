AC_INIT([greeter], [1])
AM_INIT_AUTOMAKE([foreign])
LT_INIT
AC_CHECK_FUNCS([strlen made_up])
AC_CHECK_SIZEOF([long])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
