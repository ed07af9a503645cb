-- The RedisBloom layout. ARGV[from] onwards are items: 8-byte hashes of keys.

-- ping returns 0 if the server has no such module.
local function ping()
  local reply = redis.pcall('BF.EXISTS', KEYS[2], '')
  if type(reply) ~= 'table' or not reply.err then return 1 end
  -- This raises an error only for a command that does not exist.
  return pcall(redis.acl_check_cmd, 'BF.EXISTS', KEYS[2], '') and reply or 0
end

-- A scaling filter, because a full one that does not scale drops names.
local function create(key, _, rate, capacity) redis.call('BF.RESERVE', key, rate, capacity, 'EXPANSION', 2) end

local function size(key) return redis.call('BF.INFO', key)[4] end

-- BF.MEXISTS would call every name absent from a missing key, or one of another type.
local function intact(key) return string.find(redis.call('TYPE', key).ok, 'bloom') ~= nil end

-- put returns how many names were new.
local function put(key, from)
  if from > #ARGV then return 0 end
  local new, replies = 0, redis.call('BF.INSERT', key, 'NOCREATE', 'ITEMS', unpack(ARGV, from))
  for i = 1, #ARGV - from + 1 do
    if type(replies[i]) ~= 'number' then error('RedisBloom did not store every name') end
    new = new + replies[i]
  end
  return new
end

local function get(key, from)
  if from > #ARGV then return '' end
  return table.concat(redis.call('BF.MEXISTS', key, unpack(ARGV, from)))
end

