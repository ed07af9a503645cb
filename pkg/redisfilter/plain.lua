-- The plain layout: the filter is one string, with the bytes of a snapshot.
-- ARGV[from] onwards are offsets: of bits to put, or of the ends of blocks to get.

local function ping() return 1 end

local function create(key, bytes) redis.call('SETRANGE', key, tonumber(bytes) - 1, '\0') end

local function size(key) return redis.call('STRLEN', key) end

local function intact(key, bytes) return size(key) == tonumber(bytes) end

-- put returns how many names set a new bit. Each name has `each` offsets.
local function put(key, from, each)
  local new = 0
  for name = from, #ARGV, each do
    local known = 1
    for i = name, name + each - 1 do known = known * redis.call('SETBIT', key, ARGV[i], 1) end
    new = new + 1 - known
  end
  return new
end

local function get(key, from)
  local blocks = {}
  for i = from, #ARGV, 2 do blocks[#blocks + 1] = redis.call('GETRANGE', key, ARGV[i], ARGV[i + 1]) end
  return table.concat(blocks)
end

