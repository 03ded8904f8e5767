LIB = $(DESTDIR)/usr/lib/$(DEB_HOST_MULTIARCH)

all: libanswer.a libanswer.so.1

libanswer.a: answer.o
	$(DEB_HOST_GNU_TYPE)-ar rcs $@ $^

# WASI has no shared libraries, so there the archive takes its place.
libanswer.so.1: libanswer.a
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -fPIC -Wl,-soname,$@ answer.c -o $@ || cp $< $@

install:
	install -Dm644 -t $(DESTDIR)/usr/include/answer answer.h
	install -Dm644 -t $(LIB) libanswer.a libanswer.so.1
	install -Dm644 -t $(LIB)/pkgconfig answer.pc
	ln -s libanswer.so.1 $(LIB)/libanswer.so
