# What a program can reach under lind-run, and how it ends.
# shellcheck shell=bash

# Builds `probe`, whose arguments are pairs of an action and a path. It prints yes or no for each.
probe() {
  program probe.c '#include <dirent.h>
    #include <fcntl.h>
    #include <unistd.h>
    static int can(const char *action, const char *path) {
      if (!strcmp(action, "read")) return open(path, O_RDONLY) >= 0;
      if (!strcmp(action, "write")) return open(path, O_WRONLY | O_CREAT, 0666) >= 0;
      if (!strcmp(action, "remove")) return unlink(path) == 0;
      return getenv(path) != NULL;
    }
    int main(int count, char **words) {
      for (int at = 1; at < count; at += 2) printf("%s%s", at > 1 ? " " : "", can(words[at], words[at + 1]) ? "yes" : "no");
    }'
  lind-cc probe.c -o probe "$@"
}

test_only_harmless_variables_pass() {
  probe
  export SECRET=1 TZ=UTC0 LC_TIME=C
  prints 'no no yes yes yes' lind-run probe getenv SECRET getenv HOME getenv TZ getenv LC_TIME getenv PATH
  prints 'yes yes no' lind-run --env SECRET --env ADDED=1 --env ABSENT probe getenv SECRET getenv ADDED getenv ABSENT
  prints yes lind-run --env-all probe getenv SECRET
  fails 'has no name' lind-run --env =1 probe
}

test_folders_are_shared_as_asked() {
  probe
  mkdir work data
  touch data/file
  cd work || return
  local data=${PWD%/*}/data
  prints 'yes no' lind-run ../probe write here read "$data/file"
  prints 'yes yes' lind-run --dir "$data" ../probe read "$data/file" write "$data/new"
  prints 'yes no no' lind-run --dir "$data:ro" ../probe read "$data/file" write "$data/other" remove "$data/file"
  prints 'yes yes no' lind-run --dir "$data:/mnt/in" ../probe read /mnt/in/file write /mnt/in/third read "$data/file"
  prints 'yes no' lind-run --dir ../data:/in:ro ../probe read /in/file write /in/file
  prints $'file\nnew\nthird' ls "$data"
  fails 'missing' lind-run --dir missing ../probe
  fails 'absolute' lind-run --dir "$data:in" ../probe
}

test_the_home_folder_is_not_shared_unasked() {
  probe
  mkdir -p home/project
  touch home/key
  export XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache} HOME=$PWD/home
  prints no lind-run probe read home/key
  prints no env -C home lind-run ../probe read key
  prints yes env -C home lind-run --dir "$HOME" ../probe read "$HOME/key"
  prints 'yes no' env -C home/project lind-run ../../probe write new read ../key
}

test_programs_libraries_and_the_toolchain_are_read_only() { # lind
  mkdir bin secrets work
  touch bin/neighbour secrets/key
  echo 'int shared;' | lind-cc -shared -xc - -o secrets/libshared.so
  probe secrets/libshared.so -Wl,-rpath,"$PWD/secrets"
  cp probe bin/
  local top=$PWD
  prints 'no no no no' lind-run probe write probe remove probe write secrets/libshared.so write /lib/libc.so
  cd work || return
  prints 'no no no no' lind-run ../bin/probe read "$top/bin/neighbour" write "$top/bin/new" read "$top/secrets/key" write /etc/passwd
  prints 'no no' lind-run --dir "$PREFIX/.." ../probe write "$PREFIX/bin/lind-cc" write "$PREFIX/$TRIPLE/lib/new"
}

test_a_run_leaves_nothing_behind() { # lind
  probe
  local name=left-by-$$ lindfs=$LIND_WASM_ROOT/lindfs
  prints 'yes yes' lind-run probe write "/tmp/$name" write "/dev/shm/$name"
  prints 'no no' lind-run probe read "/tmp/$name" read "/dev/shm/$name"
  for path in "/tmp/$name" "$lindfs/tmp/$name" "$lindfs/dev/shm/$name" "$lindfs$PWD"; do
    [ ! -e "$path" ] || complain "$path exists"
  done
}

test_the_cache_of_machine_code_is_hidden_and_bounded() { # lind
  probe
  export XDG_CACHE_HOME=$PWD/cache LIND_RUN_CACHE_MB=0
  prints '' lind-run probe
  local entry=(cache/lind-cc/machine-code-*/module.cwasm)
  test -f "${entry[0]}"
  prints 'no no' lind-run probe read "${entry[0]}" write /run/lind-cc/.cache/wasmtime/planted
  hello
  lind-cc hello.c -o hello
  prints hello lind-run hello
  [ ! -e "${entry[0]}" ] || complain 'the older entry stayed'
}

test_an_executed_program_is_compiled_once() { # lind
  program starter.c '#include <unistd.h>
    int main(int count, char **words) { return execl(words[1], "given name", NULL); }'
  program started.c 'int main(int count, char **words) { puts(words[0]); }'
  lind-cc starter.c -o starter
  lind-cc started.c -o started
  export XDG_CACHE_HOME=$PWD/cache
  prints 'given name' lind-run starter ./started
  prints 'given name' lind-run starter ./started
  prints "$PWD/started" lind-run started
  local entries=(cache/lind-cc/machine-code-*/module.cwasm)
  prints 2 echo ${#entries[@]}
}

test_the_search_prefix_is_usr_and_bin() { # lind
  lind-toolchain install prefix >/dev/null
  mkdir -p "prefix/$TRIPLE"/{bin,share}
  touch "prefix/$TRIPLE/share/data"
  program dash.c 'int main(int count, char **words) { printf("ran %s\n", words[count - 1]); }'
  lind-cc dash.c -o "prefix/$TRIPLE/bin/dash"
  program caller.c 'int main(void) { return system("this") || !fopen("/usr/share/data", "r") || !fopen("/usr/bin/dash", "r"); }'
  lind-cc caller.c
  prints 'ran this' prefix/bin/lind-run a.out
  prints 'ran that' prefix/bin/lind-run dash that
}

test_a_user_keeps_their_own_id() { # lind unshare
  program id.c '#include <unistd.h>
    int main(void) { printf("%d %d %d\n", getuid(), getgid(), fgetc(fopen("/dev/zero", "r"))); }'
  lind-cc id.c -o id
  prints '1234 567 0' unshare --map-user=1234 --map-group=567 lind-run id
}

test_signals_from_outside_reach_handlers() { # lind
  program server.c '#include <signal.h>
    #include <unistd.h>
    static volatile sig_atomic_t caught;
    static void note(int number) { caught = number; }
    int main(int count, char **words) {
      int numbers[] = {SIGHUP, SIGUSR1, SIGUSR2, SIGTERM}, ends[2];
      for (int at = 0; at < 4; at++) sigaction(numbers[at], &(struct sigaction){.sa_handler = note}, NULL);
      if (!strcmp(words[1], "daemon") && fork()) return 0;
      setbuf(stdout, NULL), pipe(ends), puts("ready");
      for (char byte;; caught = 0) {
        while (!caught) if (strcmp(words[1], "computes")) read(ends[0], &byte, 1);
        if (caught == SIGTERM) return 7;
        puts(sigabbrev_np(caught));
      }
    }'
  lind-cc -D_GNU_SOURCE server.c -o server
  for kind in computes reads daemon; do
    local status=0
    lind-run server $kind >log &
    eventually grep -q ready log
    [ $kind != daemon ] || sleep 1
    for signal in HUP USR1 USR2; do
      kill -$signal $!
      eventually grep -q $signal log
    done
    kill -TERM $!
    wait $! || status=$?
    prints "$([ $kind = daemon ] && echo 0 || echo 7)" echo $status
    rm log
  done
}

test_a_signal_without_a_handler_ends_the_run() { # lind
  program sleeper.c '#include <signal.h>
    #include <unistd.h>
    int main(int count, char **words) {
      if (count > 1) signal(SIGTERM, SIG_IGN), signal(SIGTERM, SIG_DFL), fork();
      puts("ready"), fflush(stdout), sleep(100);
    }'
  lind-cc sleeper.c -o sleeper
  for argument in '' forks; do
    local status=0
    lind-run sleeper $argument >"log$argument" &
    eventually grep -q ready "log$argument"
    kill -TERM $!
    wait $! || status=$?
    prints 143 echo $status
  done
}

# Builds `crash`, which traps in the way and at the place that its arguments name.
crasher() {
  cat >crash.c <<'END'
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
static const char *way;
static volatile int zero;
static int dive(int depth) { return dive(depth + 1) + zero; }
static void *fail(void *unused) {
    if (!strcmp(way, "null")) *(int *)zero = 1;
    if (!strcmp(way, "divide")) zero = 7 / zero;
    if (!strcmp(way, "fill")) memset((void *)zero, 0, 1000 + zero);
    if (!strcmp(way, "deep")) dive(0);
    __builtin_trap();
}
static void handle(int number) { fail(NULL); }
int main(int count, char **words) {
    way = words[1];
    for (char **place = words + 2; *place; place++) {
        int status;
        pthread_t thread;
        if (!strcmp(*place, "child") && fork()) return wait(&status), printf("signal %d\n", WTERMSIG(status)) < 0;
        if (!strcmp(*place, "thread")) pthread_create(&thread, NULL, fail, NULL), pthread_join(thread, NULL);
        if (!strcmp(*place, "handler")) signal(SIGALRM, handle), ualarm(1000, 0), pause();
        if (!strcmp(*place, "exec")) execl("./copy", "copy", way, NULL);
    }
    fail(NULL);
}
END
  lind-cc -w crash.c -o crash "$@"
  cp crash copy
}

# ends STATUS PATTERN COMMAND...
ends() {
  local said status=0
  said=$(timeout 60 "${@:3}" 2>&1) || status=$?
  [[ $status = "$1" && $said =~ $2 && $said != *'Caused by'* ]] || complain "${*:3} ended with $status, and said: $said"
}

test_a_trap_is_explained_wherever_it_happens() { # lind
  for mode in "${MODES[@]}"; do
    crasher -g "$mode"
    ends 139 'process 1: memory access out of bounds \(SIGSEGV\).*fail at .*crash.c:11.*main at .*crash.c:28' lind-run crash null
    ends 136 'divide by zero.*crash.c:12' lind-run crash divide
    ends 139 'copy or fill.*crash.c:13' lind-run crash fill
    ends 139 'stack overflow.*dive at.*\.\.\.$' lind-run crash deep
    ends 132 'unreachable.*crash.c:15' lind-run crash trap
    ends 139 'a thread of process 1.*fail at' lind-run crash null thread
    ends 139 'fail at.*handle at' lind-run crash null handler
    ends 139 'process 1.*fail at' lind-run crash null exec
    ends 0 'process 2.*fail at.*signal 11' lind-run crash null child
    ends 0 'process 2.*fail at.*signal 8' lind-run crash divide child exec
    ends 0 'process 2.*handle at.*signal 11' lind-run crash null child handler
    ends 139 'a thread of process 2' lind-run crash null child thread
  done
  crasher
  ends 139 'fail in crash.*main in crash' lind-run crash null
  lind-toolchain precompile crash >/dev/null
  ends 139 'fail in crash.*main in crash' lind-run crash null
}

test_a_panic_of_the_runtime_is_explained() { # lind
  program main.c '#include <lind_syscall.h>
    #include <sys/wait.h>
    #include <unistd.h>
    int main(int count, char **arguments) {
      enum { NO_SUCH_CALL = 400 };
      fputs("thread main panicked at own.rs:\nnot the runtime\n", stderr);
      if (count > 1 && fork() > 0) return wait(NULL);
      uint64_t self = getpid();
      return make_threei_call(NO_SUCH_CALL, 0, self, self, 0, self, 0, self, 0, self, 0, self, 0, self, 0, self, 0);
    }'
  lind-cc main.c
  ends 134 'not the runtime.lind-run: the Lind runtime failed in process 1: .*main in a.out$' lind-run a.out
  ends 134 'runtime failed in process 2' lind-run a.out child
}

test_arguments_and_variables_keep_their_bytes() { # lind
  program main.c 'int main(int count, char **words) { printf("%s %s %s", words[1], words[2], getenv("WORD")); }'
  for mode in "${MODES[@]}"; do
    lind-cc "$mode" main.c
    prints $'\xff\xc3 \xef\x9e\x80\xc3\xa4 \xe4' lind-run --env $'WORD=\xe4' a.out $'\xff\xc3' $'\xef\x9e\x80\xc3\xa4'
  done
}

test_a_run_starts_from_any_surroundings() { # binfmt_misc lind
  program main.c '#include <sys/stat.h>
    #include <unistd.h>
    int main(void) {
      printf("%03o %d%d", umask(0), dup(0) >= 0, getcwd(NULL, 0) != NULL);
      printf("%d%d ", fopen("main.c", "r") != NULL, fopen("/proc/version", "r") != NULL);
    }'
  lind-cc main.c
  cat >script <<'END'
umask 027
program=$PWD/a.out
(umask 777 && ./a.out)
(ulimit -n 32 && TMPDIR=. ./a.out <&-)
mkdir gone && cd gone && rmdir ../gone && "$program"
END
  prints '777 1111 027 0111 027 1001 ' lind-toolchain shell -- bash script
}

test_ignored_signals_stay_ignored() { # binfmt_misc lind
  program main.c '#include <signal.h>
    int main(void) {
      printf("%d %d ", signal(SIGCHLD, SIG_DFL) == SIG_IGN, signal(SIGPIPE, SIG_DFL) == SIG_IGN);
      printf("%d", system("exit 3") >> 8);
    }'
  silent env --ignore-signal=CHLD lind-cc main.c
  prints '1 1 3' lind-toolchain shell -- env --ignore-signal=CHLD,PIPE ./a.out
  prints '0 0 3' lind-toolchain shell -- env --default-signal ./a.out
}

test_the_shells_nm_reads_objects_of_both_kinds() { # binfmt_misc
  program own.c 'int own_function(void) { return 0; }'
  lind-cc -c own.c -o module.o
  gcc -c own.c -o native.o
  says 'T own_function.*T own_function' lind-toolchain shell -- nm module.o native.o
}

test_lindfs_may_have_files_in_run() { # lind
  hello
  lind-cc -static hello.c
  mkdir -p lindfs/{lib,run}
  cp -a "$LIND_WASM_ROOT/lindfs/lib" lindfs
  touch lindfs/run/server.pid
  prints hello with_own_lindfs lind-run a.out
}

test_closing_output_or_input_reaches_the_other_end() { # lind
  program main.c '#include <unistd.h>
    int main(void) {
      puts("last"), fclose(stdout), fclose(stdin);
      for (int round = 0; round < 2000 && (access("read", F_OK) || access("written", F_OK)); round++) usleep(10000);
      return access("read", F_OK) || access("written", F_OK);
    }'
  lind-cc main.c
  { yes || touch written; } | lind-run a.out | { prints last cat && touch read; }
}

test_process_ids_in_the_shell_are_the_machines() { # binfmt_misc lind
  program main.c '#include <signal.h>
    #include <sys/wait.h>
    #include <unistd.h>
    int main(int count, char **words) {
      pid_t self = getpid(), child = fork();
      if (child == 0) return getppid() == self && getpgid(self) == getpgrp() && setsid() == getpid() ? 5 : 1;
      siginfo_t ending;
      waitid(P_PID, child, &ending, WEXITED);
      printf("%d %d %d %d\n", self, getppid(), ending.si_pid == child && ending.si_status == 5, child > 1 << 22);
      return kill(-1, 0) || kill(atoi(words[1]), SIGTERM);
    }'
  lind-cc main.c
  cat >script <<'END'
sleep 100 &
native=$!
./a.out $native >printed &
module=$!
wait $native
echo $?
wait $module && [ "$(cat printed)" = "$module $$ 1 1" ] && echo alike
END
  prints $'143\nalike' lind-toolchain shell -- bash script
}

test_a_module_runs_like_a_native_program_in_the_shell() { # binfmt_misc
  program tool.c 'int main(int count, char **words) {
    printf("%s %s %s %d\n", words[0], words[1], getenv("WORD"), fgetc(fopen(words[2], "r"))); return 3; }'
  mkdir bin work
  lind-cc tool.c -o bin/tool
  printf A >input
  cat >script <<END
cd work
WORD=set PATH=$PWD/bin:\$PATH
export WORD
(exec -a name tool --help $PWD/input)
echo "\$? \$(id -u) \${LIND_SEARCH_PREFIX##*/}"
END
  local expected
  printf -v expected 'name --help set 65\n3 %s %s' "$(id -u)" "$TRIPLE"
  prints "$expected" lind-toolchain shell -- bash script
  fails 'cannot run missing' lind-toolchain shell missing
  fails 'Exec format error|cannot execute' bash -c bin/tool
}

test_configure_runs_its_tests_in_the_shell() { # lind binfmt_misc autoconf unshare
  cat >configure.ac <<'END'
AC_INIT([answers], [1])
AC_PROG_CC
AC_RUN_IFELSE([AC_LANG_PROGRAM([], [return sizeof(long) != 4])], [echo ran], [echo failed], [echo guessed])
END
  autoconf
  says $'\nran' lind-toolchain shell ./configure --host="$TRIPLE"
  says $'\nran' unshare --map-user=1234 --map-group=567 lind-toolchain shell ./configure --host="$TRIPLE"
}

test_undefined_behaviour_is_reported() { # lind
  program overflow.c 'int main(int count, char **words) { int big = 0x7fffffff; big += count; puts("went on"); return big > 0; }'
  for mode in "${MODES[@]}"; do
    lind-cc -fsanitize=undefined "$mode" overflow.c
    ends 0 'overflow.c:4:[0-9]+: runtime error: signed integer overflow: 2147483647 \+ 1 .*went on' lind-run a.out
    UBSAN_OPTIONS=halt_on_error=1:exitcode=9 ends 9 'SUMMARY: .*overflow.c:4:[0-9]+$' lind-run a.out
  done
  echo 'signed-integer-overflow:overflow.c' >known
  UBSAN_OPTIONS=suppressions=known ends 0 '^went on$' lind-run a.out
  lind-c++ -fsanitize=undefined -fno-sanitize-recover=all -O2 -xc++ overflow.c
  ends 1 'runtime error' lind-run a.out
}

test_coverage_is_counted() { # lind llvm-cov-19
  printf '%s\n' 'int twice(int n) {' 'return 2 * n;' '}' >library.c
  printf '%s\n' '#include <unistd.h>' '#include <sys/wait.h>' 'extern "C" int twice(int);' 'int main() {' \
    'bool is_parent = fork() && wait(0);' 'for (int n = 0; is_parent && n < 3; n++)' \
    'try { throw twice(n); } catch (int) {}' 'return 0;' '}' >main.cpp
  mkdir objects
  lind-cc --coverage -shared -fPIC library.c -o libtwice.so
  lind-c++ --coverage -c main.cpp -o objects/main.o
  lind-c++ --coverage objects/main.o libtwice.so
  lind-run a.out
  says ' 3: +1:int twice' llvm-cov-19 gcov -t libtwice.so-library.gcda
  says ' 2: +8:return 0' llvm-cov-19 gcov -t objects/main.gcda
}

test_a_profile_names_the_busy_function() { # lind
  program busy.c '#include <time.h>
    static void spin(void) { for (volatile int turn = 0; turn < 10000000; turn++) {} }
    int main(void) { while (clock() < CLOCKS_PER_SEC / 2) spin(); }'
  lind-cc busy.c
  says $'samples\n +[0-9.]+%  spin in a.out' lind-run --profile a.out
}

test_a_module_starts_native_programs_in_the_shell_alone() { # lind binfmt_misc
  # shellcheck disable=SC2016 # it is C
  program caller.c '#include <fcntl.h>
    #include <signal.h>
    #include <spawn.h>
    #include <sys/stat.h>
    #include <sys/wait.h>
    #include <unistd.h>
    int main(void) {
      char line[99];
      int status, first = open("log", O_WRONLY | O_CREAT, 0666), second = open("log", O_WRONLY);
      pid_t child;
      umask(027);
      setenv("WORD", "a b", 1);
      FILE *output = popen("echo $WORD $(umask) ${PWD##*/}; echo 12 >&4; lind-cc caller.c -o nested", "r");
      if (!output || !fgets(line, sizeof line, output)) return puts("refused") < 0;
      status = pclose(output);
      printf("%s%d %d %d\n", line, status, (int)lseek(first, 0, SEEK_CUR), (int)lseek(second, 0, SEEK_CUR));
      printf("%d %d\n", WEXITSTATUS(system("exit 7")), WTERMSIG(system("kill -USR1 $$")));
      for (int *signal = (int[]){SIGTERM, SIGKILL, 0}; *signal; signal++) {
        posix_spawnp(&child, "sleep", NULL, NULL, (char *[]){"sleep", "60", NULL}, NULL);
        kill(child, *signal);
        waitpid(child, &status, 0);
        printf("%d ", WTERMSIG(status));
      }
    }'
  for mode in "${MODES[@]}"; do
    lind-cc "$mode" caller.c -o caller
    prints "a b 0027 ${PWD##*/}"$'\n0 0 3\n7 10\n15 9 ' lind-toolchain shell ./caller
    prints refused lind-run nested
  done
  cp /bin/true native
  program direct.c '#include <unistd.h>
    int main(void) { execl("./native", "native", NULL); perror("exec"); }'
  lind-cc direct.c -o direct
  says 'exec: Exec format error' lind-run direct
  says 'exec: Exec format error' lind-toolchain shell lind-run direct
  silent lind-toolchain shell ./direct
  silent lind-toolchain shell bash -c 'exec 200</dev/null; ulimit -n 100; ./direct'
}

test_an_older_program_gets_the_whole_c_library() { # lind
  program starter.c '#include <unistd.h>
    int main(int count, char **words) { execv(words[1], words + 1); }'
  program older.c 'int main(void) { return puts(strsep(&(char *){strdup("rare call")}, " ")) < 0; }'
  lind-cc starter.c -o starter
  # Without the driver's knowledge of the link, the host binds every call.
  lind-cc --lind-raw older.c -o older.raw
  lind-opt --target=main older.raw -o older
  cp older precompiled
  lind-toolchain precompile precompiled
  for older in older precompiled; do
    prints rare lind-run starter ./starter "./$older"
  done
}

test_a_module_inherits_every_descriptor_in_the_shell_alone() { # lind binfmt_misc
  program copier.c '#include <unistd.h>
    int main(void) { char text[3]; printf("%d", (int)write(7, text, read(3, text, 3) == 3 ? 3 : 0)); }'
  for mode in "${MODES[@]}"; do
    lind-cc "$mode" copier.c -o copier
    prints 33 lind-toolchain shell bash -c 'exec 3< <(echo onetwo) 7>copy; ./copier; printf - >&7; ./copier'
    prints one-two cat copy
    prints -1 lind-run copier 3<copier.c 7>copy
  done
}

test_an_inherited_descriptor_takes_one_place_under_the_limit() { # lind binfmt_misc
  program opener.c '#include <fcntl.h>
    #include <unistd.h>
    int main(void) {
      int count = 0;
      while (open("opener.c", O_RDONLY) >= 0) count++;
      for (int fd = 3; fd < 10; fd++) close(fd);
      printf("%d", count);
    }'
  lind-cc opener.c -o opener
  room=$(lind-toolchain shell bash -c 'ulimit -n 50; ./opener')
  prints $((room - 2)) lind-toolchain shell bash -c 'ulimit -n 50; ./opener 8<opener.c 9<opener.c'
}

test_the_root_is_the_same_for_modules_that_run_at_once() { # lind binfmt_misc
  program root.c '#include <sys/stat.h>
    int main(void) {
      struct stat root;
      stat("/", &root);
      printf("%llu\n", (unsigned long long)root.st_dev);
      fflush(stdout);
      while (getchar() != EOF) {}
    }'
  lind-cc root.c -o root
  # The first still runs when the second starts.
  lind-toolchain shell bash -c '{ until [ -s first ]; do sleep 0.1; done; ./root </dev/null >second; } | ./root >first'
  prints "$(cat first)" cat second
}

test_a_module_in_the_shell_sees_its_own_files_as_they_are() { # lind binfmt_misc
  program value.c 'int value(void) { return 5; }'
  program self.c '#include <unistd.h>
    int value(void);
    int main(int count, char **words) {
      int first = fgetc(fopen(words[0], "r")), removal = unlink("libvalue.so");
      printf("%d %d %d", first, removal, value());
    }'
  lind-cc -shared value.c -o libvalue.so
  lind-cc self.c -L. -lvalue -o self
  mkdir home
  prints '0 0 5' lind-toolchain shell env -u XDG_CACHE_HOME HOME="$PWD/home" ./self
  prints '' ls -A home
}
