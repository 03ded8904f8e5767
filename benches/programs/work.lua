-- Calls, sorting, strings and errors.
local function fibonacci(n) return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2) end
print(fibonacci(32))

local numbers, state = {}, 1
for i = 1, 300000 do
  state = (state * 1103515245 + 12345) % 2147483648
  numbers[i] = state
end
table.sort(numbers, function(a, b) return a < b end)
print(numbers[1], numbers[#numbers])

local words = {}
for i = 1, 200000 do words[i] = ("w" .. i % 977):upper():rep(2) end
local text = table.concat(words, " ")
print(#text, select(2, text:gsub("W(%d+)", "%1")))

local failures = 0
for i = 1, 100000 do
  if not pcall(function() if i % 10 == 0 then error("failed") end end) then failures = failures + 1 end
end
print(failures)
