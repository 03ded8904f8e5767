Name: hello
Version: 1.0
Release: 1
Summary: A program for the tests
License: none
Source0: hello.c

%description
A program for the tests.

%build
%set_build_flags
$CC $CFLAGS $LDFLAGS %{SOURCE0} -o hello

%install
install -D -t %{buildroot}%{_bindir} hello

%files
%{_bindir}/hello
