# One function for each Debian source package. It installs some of the source's binary packages into an
# empty root, and puts them to work. `scripts/distribution` runs them.
# shellcheck shell=bash disable=SC2016 # much of the quoted text is in other languages

export LC_ALL=C LIND_PACKAGE_ROOT=$PWD/root
TEXT=$REPOSITORY/Cargo.lock
cp "$TEXT" text

# Libraries stay modules, to be linked with.
add() {
  lind-toolchain deb-install --repository "$PACKAGES" --root root --no-precompile "$@"
}

on_lind() {
  timeout 120 lind-run "$@"
}

# Runs a command on Lind and natively, with the same input, and compares what they print.
like_native() {
  on_lind "$@" <text >ours.txt
  env "$@" <text >native.txt
  test -s native.txt
  cmp ours.txt native.txt
}

# round_trip COMMAND...: it compresses, and with -d gives the same back.
round_trip() {
  on_lind "$@" <text >packed
  test "$(wc -c <packed)" -lt "$(wc -c <text)"
  on_lind "$@" -d <packed | cmp - text
}

# calling HEADER FLAG CODE: runs the statements, linked with a library.
calling() {
  program caller.c "#include <$1>
    int main(void) { $3 }"
  lind-cc caller.c "$2" -o caller
  on_lind caller
}

check_base-files() {
  add base-files dash
  prints debian on_lind sh -c '. /etc/os-release; echo "$ID"'
}

check_netbase() {
  add netbase
  prints 22 calling netdb.h -lc 'printf("%d", ntohs(getservbyname("ssh", "tcp")->s_port));'
}

check_debianutils() {
  add debianutils dash
  mkdir parts
  printf '#!/bin/sh\necho ran\n' >parts/one
  chmod +x parts/one
  prints ran on_lind run-parts parts
  prints /usr/bin/dash on_lind --env PATH=/usr/bin sh -c 'which dash'
}

check_dash() {
  add dash
  cp "$REPOSITORY/tests/packages/jobs.sh" .
  prints "$(sh jobs.sh sh)" on_lind dash jobs.sh dash
}

check_bash() {
  add bash
  cp "$REPOSITORY/tests/packages/features.bash" .
  like_native bash features.bash
  
  # A system of these packages alone, precompiled.
  lind-toolchain deb-install --repository "$PACKAGES" --root system bash dash coreutils tar gzip make sed gawk jq
  mkdir project
  printf 'words.txt: words.in\n\ttr " " "\\n" <$< >$@\n' >project/Makefile
  echo 'pear fig pear apple fig pear' >project/words.in
  tar -czf project.tar.gz --remove-files project
  prints '{"APPLE":1,"FIG":2,"PEAR":3}' on_lind --root system bash -ec 'tar -xzf project.tar.gz && make -sC project
    sed "s/.*/\U&/" project/words.txt | awk "{ n[\$1]++ } END { for (w in n) print w, n[w] }" | sort |
      jq -Rsc "[splits(\"\n\") | select(. != \"\") | split(\" \") | {(.[0]): (.[1] | tonumber)}] | add"'
}

check_coreutils() {
  add coreutils
  sort text >sorted
  while read -ra command; do
    like_native "${command[@]}"
  done <"$REPOSITORY/tests/packages/coreutils.txt"
  on_lind cp -a text copy
  cmp text copy
}

check_sed() {
  add sed
  like_native sed -nE '/^name/ { s/.*"(.*)"/\U\1/; h; n; G; s/\n/ /p }'
  on_lind sed -i 's/version/VERSION/' text
  sed 's/version/VERSION/' "$TEXT" | cmp - text
}

check_grep() {
  add grep
  like_native grep -nP -A1 '^name = "(?!wasm)[a-c]\w+"$'
}

check_gawk() {
  add gawk
  prints 1267650600228229401496703205376 on_lind gawk -M 'BEGIN { print 2 ^ 100 }'
  prints 65 on_lind awk -l ordchr 'BEGIN { print ord("A") }'
}

check_mawk() {
  add mawk
  prints "$(grep -c '^name' text)" on_lind mawk '/^name/ { n++ } END { print n }' text
}

check_findutils() {
  add findutils coreutils
  mkdir -p tree/a/b
  touch tree/a/b/one.c tree/two.h
  like_native find tree -name '*.c' -exec basename {} ';'
  like_native xargs -d '\n' -n 1000 echo
}

check_diffutils() {
  add diffutils
  sed 's/anyhow/somehow/' text >changed
  prints "$(diff text changed)" sh -c 'lind-run diff text changed; test $? = 1'
}

check_tar() {
  add tar gzip dash
  on_lind tar -czf text.tar.gz text
  tar -xzOf text.tar.gz | cmp - text
  mkdir out
  on_lind tar -xf text.tar.gz -C out
  cmp out/text text
}

check_gzip() {
  add gzip
  round_trip gzip
  gzip -d <packed | cmp - text
}

check_xz-utils() {
  add xz-utils
  round_trip xz --threads=2 --block-size=20k
  xz -d <packed | cmp - text
}

check_bzip2() {
  add bzip2
  round_trip bzip2
  bzip2 -d <packed | cmp - text
}

check_lz4() {
  add lz4
  round_trip lz4
}

check_lzip() {
  add lzip
  round_trip lzip
}

check_pigz() {
  add pigz
  round_trip pigz -p 2 -b 32
  gzip -d <packed | cmp - text
}

check_unzip() {
  add unzip
  python3 -m zipfile -c text.zip text
  on_lind unzip -p text.zip | cmp - text
}

check_make-dfsg() {
  add make dash coreutils
  printf 'all: one two\n\t@echo $^ done\none two:\n\t@echo $@ >$@\n' >Makefile
  prints 'one two done' on_lind make -j2
  prints two cat two
}

check_zlib() {
  add zlib1g-dev
  calling zlib.h -lz 'gzFile file = gzopen("packed", "w"); gzputs(file, "some text"); return gzclose(file);'
  prints 'some text' gzip -dc <packed
}

check_libxcrypt() {
  add libcrypt-dev
  prints "$(perl -e 'print crypt "secret", q($y$j9T$saltsalt$)')" \
    calling crypt.h -lcrypt 'puts(crypt("secret", "$y$j9T$saltsalt$"));'
}

check_pcre2() {
  add pcre2-utils
  prints "$(grep -oP '(?<=name = ")w\w+' text)" on_lind pcre2grep -o '(?<=name = ")w\w+' text
}

check_ncurses() {
  add ncurses-bin ncurses-base libncurses-dev
  like_native tput -T xterm cup 3 4
  TERM=vt100 says 'on the screen' calling curses.h -lncurses 'initscr(); mvaddstr(2, 2, "on the screen"); refresh(); endwin();'
}

check_gpm() {
  add libgpm-dev
  # There is no mouse, and so no server.
  TERM=dumb prints '2.1.0 -1' calling gpm.h -lgpm \
    'Gpm_Connect wish = {0}; printf("%s ", Gpm_GetLibVersion(NULL)); printf("%d", Gpm_Open(&wish, 1));'
}

check_readline() {
  add libreadline-dev
  # Control-A goes to the start of the line.
  printf 'line\1first \n' | says '\[first line\]' calling readline/readline.h -lreadline 'printf("[%s]", readline(""));'
}

check_sqlite3() {
  add sqlite3
  on_lind sqlite3 data.db 'create table t(n); create index i on t(n);
    with recursive c(n) as (select 1 union all select n + 1 from c where n < 10000) insert into t select n from c;'
  prints $'50005000\nok' on_lind sqlite3 data.db 'select sum(n) from t; pragma integrity_check;'
}

check_lua5.4() {
  add lua5.4
  prints "$(cat "$REPOSITORY/tests/passes/data/errors.out")" on_lind lua -e 'load(io.read "a", "=script")()' \
    <"$REPOSITORY/tests/passes/data/errors.lua"
}

check_tcl8.6() {
  add tcl8.6
  echo 'puts "[expr {2 ** 80}] [lsort {b c a}] [clock format 0 -gmt 1 -format %Y]"' >script.tcl
  prints '1208925819614629174706176 a b c 1970' on_lind tclsh8.6 script.tcl
}

check_jq() {
  add jq
  echo '["abc"]' | prints '"b-c"' on_lind jq '.[0] | sub("a(?<x>.)"; "\(.x)-")'
}

check_libonig() {
  add libonig-dev
  prints 3 calling oniguruma.h -lonig 'OnigRegex regex; UChar *pattern = (UChar *)"b+c", *text = (UChar *)"abxbbc";
    onig_initialize((OnigEncoding[]){ONIG_ENCODING_UTF8}, 1);
    onig_new(&regex, pattern, pattern + 3, 0, ONIG_ENCODING_UTF8, ONIG_SYNTAX_DEFAULT, NULL);
    printf("%d", onig_search(regex, text, text + 6, text, text + 6, NULL, 0));'
}

check_attr() {
  add libattr1-dev
  # Lind has no extended attributes, so the work is that of reading /etc/xattr.conf.
  prints '1 0' calling attr/libattr.h -lattr \
    'printf("%d %d", attr_copy_check_permissions("user.x", NULL), attr_copy_check_permissions("system.posix_acl_access", NULL));'
}

check_acl() {
  add libacl1-dev
  prints $'user::rw-\ngroup::r--\nother::---' calling sys/acl.h -lacl 'fputs(acl_to_text(acl_from_text("u::rw,o::-,g::r"), NULL), stdout);'
}

check_libsepol() {
  add libsepol-dev
  prints u:r:other_t:s0 calling sepol/sepol.h -lsepol 'sepol_context_t *context; char *text;
    sepol_context_from_string(NULL, "u:r:t:s0", &context); sepol_context_set_type(NULL, context, "other_t");
    sepol_context_to_string(NULL, context, &text); puts(text);'
}

check_libselinux() {
  add libselinux1-dev
  prints u:staff_r:t:s0 calling selinux/context.h -lselinux \
    'context_t context = context_new("u:r:t:s0"); context_role_set(context, "staff_r"); puts(context_str(context));'
}

check_gmp() {
  add libgmp-dev
  prints 15511210043330985984000000 calling gmp.h -lgmp 'mpz_t n; mpz_init(n); mpz_fac_ui(n, 25); gmp_printf("%Zd", n);'
}

check_mpfr4() {
  add libmpfr-dev
  prints 3.141592653589793238462643383280 calling mpfr.h -lmpfr \
    'mpfr_t pi; mpfr_init2(pi, 200); mpfr_const_pi(pi, MPFR_RNDN); mpfr_printf("%.30Rf", pi);'
}

check_libsigsegv() {
  add libsigsegv-dev
  # A trap cannot be handled on Lind, so the work is that of its table of areas.
  prints '7 0' calling sigsegv.h -lsigsegv 'static char area[1 << 16]; sigsegv_dispatcher table; sigsegv_init(&table);
    sigsegv_register(&table, area, sizeof area, (sigsegv_area_handler_t)strlen, NULL); strcpy(area + 9, "handled");
    printf("%d %d", sigsegv_dispatch(&table, area + 9), sigsegv_dispatch(&table, area + sizeof area));'
}

check_hostname() {
  add hostname
  prints "$(uname -n)" on_lind hostname
}

check_libmd() {
  add libmd-dev
  prints "$(sha256sum <text | cut -c-64)" calling sha2.h -lmd 'puts(SHA256File("text", NULL));'
}

check_xxhash() {
  add xxhash
  prints 'ef46db3751d8e999  stdin' on_lind xxhsum </dev/null
  says 'text: OK' sh -c 'lind-run xxhsum -H2 text >sums && lind-run xxhsum -c sums'
}

check_less() {
  add less
  like_native less -s
}

check_ed() {
  add ed
  printf 'g/^checksum/d\nw\nq\n' | on_lind ed -s text
  grep -v ^checksum "$TEXT" | cmp - text
}

check_bc() {
  add bc dc
  echo 'scale=20; 4 * a(1)' | prints 3.14159265358979323844 on_lind bc -l
  prints 1024 on_lind dc -e '2 10 ^ p'
}

check_tree() {
  add tree
  mkdir -p top/inner
  touch top/inner/leaf
  prints $'top\n`-- inner\n    `-- leaf' on_lind tree --noreport top
}

check_time() {
  add time dash
  prints 'status 3' sh -c 'lind-run time -q -f "status %x" sh -c "exit 3" 2>&1; test $? = 3'
}

check_file() {
  add file
  gzip -k text
  like_native file text text.gz
}

check_popt() {
  add libpopt-dev
  prints '12 rest' calling popt.h -lpopt 'int count; struct poptOption options[] = {{"count", 0, POPT_ARG_INT, &count}, POPT_TABLEEND};
    poptContext context = poptGetContext(NULL, 3, (const char *[]){"name", "--count=12", "rest"}, options, 0);
    poptGetNextOpt(context); printf("%d %s", count, poptGetArg(context));'
}

check_libyaml() {
  add libyaml-dev
  echo 'key: [one, two]' | prints 'key one two ' calling yaml.h -lyaml 'yaml_parser_t parser; yaml_event_t event;
    yaml_parser_initialize(&parser); yaml_parser_set_input_file(&parser, stdin);
    while (yaml_parser_parse(&parser, &event) && event.type != YAML_STREAM_END_EVENT)
      if (event.type == YAML_SCALAR_EVENT) printf("%s ", event.data.scalar.value);'
}

check_jansson() {
  add libjansson-dev
  echo '{"b": [1, 2.5], "a": null}' | prints '{"a":null,"b":[1,2.5]}' calling jansson.h -ljansson \
    'json_dumpf(json_loadf(stdin, 0, NULL), stdout, JSON_COMPACT | JSON_SORT_KEYS);'
}

check_libpng1.6() {
  add libpng-dev
  prints 'six px' calling png.h -lpng 'png_image image = {.version = PNG_IMAGE_VERSION, .width = 3, .height = 2}; char pixels[7] = "";
    png_image_write_to_file(&image, "image.png", 0, "six px", 0, NULL); png_image_begin_read_from_file(&image, "image.png");
    png_image_finish_read(&image, NULL, pixels, 0, NULL); puts(pixels);'
  says 'PNG image data, 3 x 2' file image.png
}

check_libogg() {
  add libogg-dev
  prints 'OggS packet' calling ogg/ogg.h -logg 'ogg_stream_state stream; ogg_page page; ogg_stream_init(&stream, 1);
    ogg_stream_packetin(&stream, &(ogg_packet){(unsigned char *)"packet", 7}); ogg_stream_flush(&stream, &page);
    printf("%.4s %s", page.header, page.body);'
}

check_libestr() {
  add libestr-dev
  prints 'one two' calling libestr.h -lestr \
    'es_str_t *text = es_newStrFromCStr("ONE", 3); es_addBuf(&text, " Two", 4); es_tolower(text); puts(es_str2cstr(text, NULL));'
}
