/* Where fwrite, fputs and printf end up for a file.

   Lind's version lacks the step that makes a buffer, or flushes a full one. So most streams stay
   unbuffered, a line is not flushed at its end, and a large write overtakes the bytes before it. */
#include "base.h"

#include <stdio.h>

/* glibc's flags of a stream */
enum { IS_LINE_BUFFERED = 0x200, IS_PUTTING = 0x800 };
/* Below this size, a buffer is not worth writing whole blocks for. */
enum { SMALLEST_BLOCK = 128 };

size_t glibc_put_bytes(FILE *stream, const void *bytes, size_t size) ORIGINAL(_IO_new_file_xsputn);
size_t _IO_default_xsputn(FILE *stream, const void *bytes, size_t size);

/* The buffer is empty. glibc's function writes whole blocks directly if it finds no room there. */
static size_t write_past_buffer(FILE *stream, const char *bytes, size_t size) {
    stream->_IO_write_end = stream->_IO_write_ptr;
    stream->_flags &= ~IS_PUTTING;
    size_t written = glibc_put_bytes(stream, bytes, size);
    stream->_flags |= IS_PUTTING;
    return written;
}

/* Returns how many bytes go into the buffer before it is flushed, if it has to be. */
static size_t measure_head(const FILE *stream, const char *bytes, size_t size, bool *must_flush) {
    bool goes_by_lines = (stream->_flags & (IS_LINE_BUFFERED | IS_PUTTING)) == (IS_LINE_BUFFERED | IS_PUTTING);
    const char *end = goes_by_lines ? stream->_IO_buf_end : stream->_IO_write_end;
    size_t room = end > stream->_IO_write_ptr ? end - stream->_IO_write_ptr : 0;
    const char *line_end = goes_by_lines && size <= room ? memrchr(bytes, '\n', size) : NULL;
    *must_flush = line_end || size > room;
    return line_end ? line_end + 1 - bytes : MINIMUM(size, room);
}

size_t _IO_new_file_xsputn(FILE *stream, const void *bytes, size_t size) {
    bool must_flush;
    size_t done = measure_head(stream, bytes, size, &must_flush);
    if (done > 0) stream->_IO_write_ptr = mempcpy(stream->_IO_write_ptr, bytes, done);
    if (!must_flush) return size;
    /* To fwrite, EOF means that the bytes were taken although the flush failed. */
    if (__overflow(stream, EOF) == EOF) return done == size ? (size_t)EOF : done;

    size_t block = stream->_IO_buf_end - stream->_IO_buf_base, left = size - done;
    size_t direct = block < SMALLEST_BLOCK ? left : left - left % block;
    size_t written = direct > 0 ? write_past_buffer(stream, (const char *)bytes + done, direct) : 0;
    done += written;
    return written < direct ? done : done + _IO_default_xsputn(stream, (const char *)bytes + done, size - done);
}
