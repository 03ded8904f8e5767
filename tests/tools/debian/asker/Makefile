CPPFLAGS += $(shell $(PKG_CONFIG) --cflags answer)
LDLIBS = $(shell $(PKG_CONFIG) --libs answer)
PKG_CONFIG ?= $(DEB_HOST_GNU_TYPE)-pkg-config

asker: asker.c

check: asker
	test "$$(./asker)" = 42 && echo the test has passed

install:
	install -D -t $(DESTDIR)/usr/bin asker
