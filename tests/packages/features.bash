# shellcheck shell=bash disable=SC2016,SC2030,SC2031,SC2050
factorial() { if (($1 < 2)); then echo 1; else echo $(($1 * $(factorial $(($1 - 1))))); fi; }
trap 'echo "exit trap"' EXIT
trap 'echo "signal trap"' USR1

factorial 6
printf '%s\n' c a b | while read -r word; do echo "${word^^}"; done | { mapfile -t words && echo "${words[*]}"; }
value=outer
(value=inner && echo "$value" && exit 3)
echo "$? $value"
kill -USR1 $$
declare -A ages=([ada]=36)
[[ ada-36 =~ ^([a-z]+)-([0-9]+)$ ]] && echo "${ages[${BASH_REMATCH[1]}]}"
(echo $((1 / 0))) 2>/dev/null || echo "arithmetic error"
(exit 5) &
wait $!
echo "job ended with $?"
read -r line <<<"here string" && echo "$line"
"$BASH" -c 'echo "nested $1" | { read -r text; echo "$text"; }; exit 4' bash shell
echo "nested shell ended with $?"
