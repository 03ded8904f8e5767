# The counterpart of cpp_tag.s.
    .tagtype __c_longjmp i32
    .globl __c_longjmp
    .export_name __c_longjmp, __c_longjmp
__c_longjmp:
