; The record of an array's `alloca` has two blocks of stack, each as its start and its size: the largest that an
; exception has left behind, and the latest. A size of zero stands for none.

; Drops the blocks that have been freed, before anything else takes their place.
define internal void @__lind_cc_forget_arrays(ptr %blocks, i32 %count, ptr %bottom) noinline {
entry:
  br label %next
next:
  %index = phi i32 [ 0, %entry ], [ %following, %next ]
  %start.at = getelementptr [2 x i32], ptr %blocks, i32 %index, i32 0
  %size.at = getelementptr [2 x i32], ptr %blocks, i32 %index, i32 1
  %start = load ptr, ptr %start.at
  %size = load i32, ptr %size.at
  %is.freed = icmp ult ptr %start, %bottom
  %remaining = select i1 %is.freed, i32 0, i32 %size
  store i32 %remaining, ptr %size.at
  %following = add i32 %index, 1
  %is.done = icmp eq i32 %following, %count
  br i1 %is.done, label %done, label %next
done:
  ret void
}

; The number of bytes to allocate. A block at the bottom grows in place. Any other is given up for one of at least
; twice its size, which bounds the sum of all.
define internal i32 @__lind_cc_array_lacks(ptr %record, ptr %bottom, i32 %size) noinline {
  %latest.at = getelementptr i32, ptr %record, i32 2
  %latest.size.at = getelementptr i32, ptr %record, i32 3
  %latest.size = load i32, ptr %latest.size.at
  %was.freed = icmp eq i32 %latest.size, 0
  %left.at = select i1 %was.freed, ptr %record, ptr %latest.at
  %left = load { ptr, i32 }, ptr %left.at
  store { ptr, i32 } %left, ptr %record
  %left.start = extractvalue { ptr, i32 } %left, 0
  %left.size = extractvalue { ptr, i32 } %left, 1

  %is.at.bottom = icmp eq ptr %left.start, %bottom
  %twice = shl i32 %left.size, 1
  %least = select i1 %is.at.bottom, i32 0, i32 %twice
  %is.small = icmp ult i32 %size, %least
  %grown = select i1 %is.small, i32 %least, i32 %size
  %fits = icmp ule i32 %size, %left.size
  %new.size = select i1 %fits, i32 %left.size, i32 %grown
  store i32 %new.size, ptr %latest.size.at

  %is.reused = or i1 %fits, %is.at.bottom
  %reused = select i1 %is.reused, i32 %left.size, i32 0
  %lack = sub i32 %new.size, %reused
  ret i32 %lack
}

; The address of the array, once `more` has been allocated.
define internal ptr @__lind_cc_place_array(ptr %record, ptr %more, i32 %lack) noinline {
  %left.start = load ptr, ptr %record
  %left.size.at = getelementptr i32, ptr %record, i32 1
  %left.size = load i32, ptr %left.size.at
  %lacks.nothing = icmp eq i32 %lack, 0
  %has.left = icmp ne i32 %left.size, 0
  %fits = and i1 %lacks.nothing, %has.left
  %start = select i1 %fits, ptr %left.start, ptr %more
  %latest.at = getelementptr i32, ptr %record, i32 2
  store ptr %start, ptr %latest.at
  ret ptr %start
}
