# Defines the exception tag TAG. LLVM leaves tags undefined in position-independent code.
# It is not weak, or a shared library would import it from itself.
    .tagtype TAG i32
    .globl TAG
    .export_name TAG, TAG
TAG:
