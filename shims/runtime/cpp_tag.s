# LLVM leaves tags undefined in position-independent code. This one is not weak, or a shared library
# would import it from itself.
#
# Each tag has a file, since the preprocessor needs a temporary one that clang leaves on an interrupt.
    .tagtype __cpp_exception i32
    .globl __cpp_exception
    .export_name __cpp_exception, __cpp_exception
__cpp_exception:
