// Calls, objects, sorting and regular expressions.
function ackermann(m, n) {
  return m === 0 ? n + 1 : n === 0 ? ackermann(m - 1, 1) : ackermann(m - 1, ackermann(m, n - 1));
}

var total = 0, counts = {}, words = [];
for (var round = 0; round < 1000; round++) total += ackermann(2, 9);
for (var i = 0; i < 60000; i++) {
  var word = ("w" + (i * 7919) % 5003).replace(/([0-4])(\d)/, "$2$1");
  counts[word] = (counts[word] || 0) + 1;
}
for (var key in counts) words.push(key);
words.sort();
print(total, words.length, words[100], JSON.stringify(counts).length);
