-- What both layouts share. A script is a layout, this file, and a call to one
-- function. Redis does not undo a script that fails half way, so each writes
-- names first, and only then what vouches for them.

local LIVE, NEXT = {meta = KEYS[1], filter = KEYS[2]}, {meta = KEYS[3], filter = KEYS[4]}
local LEASE, SIGNUPS = KEYS[5], KEYS[6]
local ABANDONED_MS = 600000 -- an upload that no one continues expires
local MAX_FIELDS, MAX_SIGNUPS = 4096, 500

-- built returns a copy's build, if both of its keys are there.
local function built(copy)
  local meta = redis.call('HMGET', copy.meta, 'build', 'bytes')
  return meta[1] and intact(copy.filter, meta[2]) and meta[1]
end

-- find returns the copy of a build, which may have been swapped in.
local function find(build)
  if built(LIVE) == build then return LIVE end
  if built(NEXT) ~= build then return nil end
  redis.call('PEXPIRE', NEXT.meta, ABANDONED_MS)
  redis.call('PEXPIRE', NEXT.filter, ABANDONED_MS)
  return NEXT
end

local function senders(copy)
  local found = {}
  for _, field in ipairs(redis.call('HKEYS', copy.meta)) do
    if string.sub(field, 1, 2) == 't:' then found[#found + 1] = field end
  end
  return found
end

local function state()
  local reply = {redis.call('GET', LEASE) or ''}
  if not built(LIVE) then return reply end
  for _, value in ipairs(redis.call('HMGET', LIVE.meta, 'build', 'header', 'last', 'seq', 'names', 'source', 'broken', 'damaged')) do
    reply[#reply + 1] = value or ''
  end
  reply[#reply + 1] = tostring(size(LIVE.filter))
  return reply
end

-- ARGV: the revision of the build that the offsets are for, the sender's field, what to get.
local function check()
  local meta = redis.call('HMGET', LIVE.meta, 'build', 'bytes', 'damaged', ARGV[2], 'columns')
  if not (meta[1] and intact(LIVE.filter, meta[2])) then return {} end
  if meta[1] .. (meta[5] or '') ~= ARGV[1] then return {meta[1], redis.call('HGET', LIVE.meta, 'header')} end
  return {meta[1], not meta[3] and meta[4] or '', get(LIVE.filter, 3)}
end

-- ARGV: the build, an entry for SIGNUPS, how long to keep it, each, what to put.
local function signup()
  local build = built(LIVE)
  if build and build ~= ARGV[1] then return {build, redis.call('HGET', LIVE.meta, 'header')} end
  if build then redis.call('HINCRBY', LIVE.meta, 'names', put(LIVE.filter, 5, tonumber(ARGV[4]))) end
  redis.call('LPUSH', SIGNUPS, ARGV[2])
  redis.call('LTRIM', SIGNUPS, 0, MAX_SIGNUPS - 1)
  redis.call('PEXPIRE', SIGNUPS, ARGV[3])
  return {}
end

-- ARGV: the build, a field, its value.
local function mark()
  if built(LIVE) == ARGV[1] then redis.call('HSET', LIVE.meta, ARGV[2], ARGV[3]) end
  return 1
end

-- ARGV: the claimant, the term.
local function lease()
  local holder = redis.call('GET', LEASE)
  if holder and holder ~= ARGV[1] then return 0 end
  redis.call('SET', LEASE, ARGV[1], 'PX', ARGV[2])
  return 1
end

local function release()
  if redis.call('GET', LEASE) == ARGV[1] then redis.call('DEL', LEASE) end
  return 1
end

-- ARGV: the lease's holder, the build, its header, bytes, rate, capacity.
local function begin()
  if redis.call('GET', LEASE) ~= ARGV[1] then return 0 end
  redis.call('UNLINK', NEXT.meta, NEXT.filter)
  create(NEXT.filter, ARGV[4], ARGV[5], ARGV[6])
  redis.call('PEXPIRE', NEXT.filter, ABANDONED_MS)
  redis.call('HSET', NEXT.meta, 'build', ARGV[2], 'header', ARGV[3], 'bytes', ARGV[4], 'step', '0')
  redis.call('PEXPIRE', NEXT.meta, ABANDONED_MS)
  return 1
end

-- ARGV: the build, the step before, this step, an offset, bytes.
local function upload()
  if find(ARGV[1]) ~= NEXT or redis.call('HGET', NEXT.meta, 'step') ~= ARGV[2] then return 0 end
  redis.call('SETRANGE', NEXT.filter, ARGV[4], ARGV[5])
  redis.call('HSET', NEXT.meta, 'step', ARGV[3])
  return 1
end

-- ARGV: the build, a field and the value that it must have, each, the number of
-- values to set, those fields and values, what to put.
local function apply()
  local copy = find(ARGV[1])
  if not copy or redis.call('HGET', copy.meta, ARGV[2]) ~= ARGV[3] then return 0 end
  local last = 5 + tonumber(ARGV[5])
  redis.call('HINCRBY', copy.meta, 'names', put(copy.filter, last + 1, tonumber(ARGV[4])))
  -- Servers come and go, and those still here send another token.
  if redis.call('HLEN', copy.meta) > MAX_FIELDS then redis.call('HDEL', copy.meta, unpack(senders(copy))) end
  redis.call('HSET', copy.meta, unpack(ARGV, 6, last))
  return 1
end

-- ARGV: the build, whether to insist, the newest of SIGNUPS, each, what to put.
-- Returns 1 if swapped, 2 if not yet, and 0 if the build is gone.
local function swap()
  if find(ARGV[1]) ~= NEXT or redis.call('HEXISTS', NEXT.meta, 'last') == 0 then return 0 end
  if ARGV[2] == '0' then
    for _, field in ipairs(senders(LIVE)) do
      if redis.call('HEXISTS', NEXT.meta, field) == 0 then return 2 end
    end
    if (redis.call('LINDEX', SIGNUPS, 0) or '') ~= ARGV[3] then return 2 end
  end
  redis.call('HINCRBY', NEXT.meta, 'names', put(NEXT.filter, 5, tonumber(ARGV[4])))
  redis.call('UNLINK', LIVE.meta, LIVE.filter)
  redis.call('RENAME', NEXT.filter, LIVE.filter)
  redis.call('RENAME', NEXT.meta, LIVE.meta)
  redis.call('PERSIST', LIVE.filter)
  redis.call('PERSIST', LIVE.meta)
  return 1
end

