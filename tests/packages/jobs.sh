# Pipelines, background jobs and waits. $1 is the shell to start again.
# shellcheck shell=sh disable=SC2016
printf 'b\na\n' | while read -r line; do echo "<$line>"; done | "$1" -c 'while read -r line; do echo "$line$line"; done'
(exit 3) &
first=$!
"$1" -c 'exit 4' &
wait $!
echo "second $?"
wait $first
echo "first $?"
"$1" -c 'kill -TERM $$' 2>/dev/null &
wait $! 2>/dev/null
echo "killed $?"
trap 'echo trapped' USR1
"$1" -c 'kill -USR1 $PPID'
echo "nested $("$1" -c 'echo "$0 $(echo inner)"' name)"
