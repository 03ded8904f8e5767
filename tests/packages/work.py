"""Calls, dictionaries, sorting and strings."""


def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


counts: dict[str, int] = {}
for number in range(600_000):
    key = f"key{number * 7919 % 5003}"
    counts[key] = counts.get(key, 0) + number
print(fibonacci(30), sorted(counts.items(), key=lambda item: item[1])[-1])
