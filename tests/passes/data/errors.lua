-- Errors and coroutines, which Lua builds on longjmp.
local function dive(depth)
  if depth == 0 then error({ code = 0 }) end
  local _, problem = pcall(dive, depth - 1)
  error({ code = problem.code + depth })
end
print(select(2, pcall(dive, 10)).code)
print(xpcall(function() return 1 + {} end, function(message) return message:upper() end))
print(load("return 1 +"))

local squares = coroutine.wrap(function()
  for i = 1, 50 do pcall(function() coroutine.yield(i * i) error("again") end) end
end)
local sum = 0
for _ = 1, 50 do sum = sum + squares() end
print(sum)

local numbers = {}
for i = 1, 300 do numbers[i] = i * 7919 % 307 end
print(pcall(table.sort, numbers, function(a, b) return a == 100 and error("in sort", 0) or a < b end))
table.sort(numbers)
print(table.concat(numbers, ",", 1, 8))
print(pcall(string.gsub, "one two three", "%a+", function(word) assert(#word < 5, word) end))
print(pcall(function()
  local _ <close> = setmetatable({}, { __close = function(_, problem) print("closing", problem) end })
  error(("%.3f"):format(2 ^ 0.5), 0)
end))
collectgarbage()
