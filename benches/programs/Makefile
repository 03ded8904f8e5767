# Builds the benchmark's programs as the linker's output, in the current folder.
# The benchmark sets SOURCES (unpacked upstream sources), PROGRAMS (this folder), CFLAGS and MODE.
# For a finished program, or one from a native CC, it empties STAGE and MULTIVALUE.
CC = lind-cc
STAGE = --lind-raw
LINK = $(CC) $(CFLAGS) $(MODE) $(STAGE)

.PHONY: zlib lua sqlite exceptions bzip2 zstd mujs arrays threads

ZLIB = $(addsuffix .o,adler32 compress crc32 deflate inffast inflate inftrees trees uncompr zutil)
$(ZLIB): %.o: $(SOURCES)/zlib/%.c
	$(CC) $(CFLAGS) -w -c $< -o $@
zlib: $(ZLIB)
	$(LINK) -I$(SOURCES)/zlib $(PROGRAMS)/compress.c $^ -o zlib.wasm

LUA = $(filter-out luac.o,$(patsubst %.c,%.o,$(notdir $(wildcard $(SOURCES)/lua5.4/src/*.c))))
$(LUA): %.o: $(SOURCES)/lua5.4/src/%.c
	$(CC) $(CFLAGS) -DLUA_USE_POSIX -c $< -o $@
lua: $(LUA)
	$(LINK) $^ -o lua.wasm

../amalgamation/sqlite3.c:
	mkdir -p $(@D) && cd $(@D) && $(SOURCES)/sqlite3/configure --disable-tcl && $(MAKE) CC=cc CFLAGS= MAKEFLAGS= sqlite3.c
sqlite3.o: ../amalgamation/sqlite3.c
	$(CC) $(CFLAGS) -DSQLITE_THREADSAFE=0 -DSQLITE_OMIT_LOAD_EXTENSION -DSQLITE_OMIT_WAL -c $< -o $@
speedtest1.o: ../amalgamation/sqlite3.c
	$(CC) $(CFLAGS) -w -I../amalgamation -c $(SOURCES)/sqlite3/test/speedtest1.c -o $@
sqlite: sqlite3.o speedtest1.o
	$(LINK) $^ -o sqlite.wasm

# Lind's Binaryen fails on C++ exceptions unless the module lists multi-value.
MULTIVALUE = -mmultivalue
exceptions:
	$(LINK) --driver-mode=g++ -std=c++17 $(MULTIVALUE) $(PROGRAMS)/exceptions.cpp -o exceptions.wasm

BZIP2 = $(addsuffix .c,$(addprefix $(SOURCES)/bzip2/,blocksort huffman crctable randtable compress decompress bzlib))
bzip2:
	$(LINK) -w -DBZIP2 -I$(SOURCES)/bzip2 $(PROGRAMS)/compress.c $(BZIP2) -o bzip2.wasm

ZSTD = $(wildcard $(addprefix $(SOURCES)/libzstd/lib/,common/*.c compress/*.c decompress/*.c))
vpath %.c $(dir $(ZSTD))
zstd-%.o: %.c
	$(CC) $(CFLAGS) -DZSTD_DISABLE_ASM -c $< -o $@
zstd: $(patsubst %.c,zstd-%.o,$(notdir $(ZSTD)))
	$(LINK) -DZSTD -I$(SOURCES)/libzstd/lib $(PROGRAMS)/compress.c $^ -o zstd.wasm

mujs.o: $(SOURCES)/mujs/one.c
	$(CC) $(CFLAGS) -c $< -o $@
mujs: mujs.o
	$(LINK) $(SOURCES)/mujs/main.c $^ -o mujs.wasm

arrays:
	$(LINK) $(PROGRAMS)/arrays.c -o arrays.wasm

threads:
	$(LINK) $(PROGRAMS)/threads.c -o threads.wasm
