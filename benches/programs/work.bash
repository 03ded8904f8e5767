# Functions, arithmetic, arrays and patterns. It does not fork, so that an uninstrumented shell can run it.
declare -A seen
total=0
add() { total=$(((total * 31 + $1) % 1000003)); }
for ((i = 0; i < 40000; i++)); do
  add "$i"
  word=item$((i % 500))
  [[ $word == item*7 ]] && seen[${word#item}]=$i
done
echo "$total ${#seen[@]}"
