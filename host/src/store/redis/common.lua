-- The start of our one script. The rules are the client's: the script only keeps and swaps text.
-- docs/fleet.md describes the keys. Members use only the commands that the page's ACL lists.
--
-- KEYS: the stream of changes, which leads a cluster to the slot of all our keys.
-- ARGV: an operation, the prefix of the keys, and the operation's own. Times are in microseconds.
local operations = {}
local prefix = ARGV[2]
local clock = redis.call('TIME')
local now = clock[1] * 1000000 + clock[2]
local garbage = 0

local function whole(number)
  return string.format('%.0f', number)
end

local function failed(reply)
  return type(reply) == 'table' and reply.err
end

local function is_spoiled(reply)
  return failed(reply) and (reply.err:find('WRONGTYPE') or reply.err:find('stream'))
end

local function checked(reply)
  return failed(reply) and error(reply.err, 0) or reply
end

-- Runs a command on a key of ours, first removing the key if someone has spoiled it.
local function call(command, key, ...)
  local reply = redis.pcall(command, key, ...)
  if is_spoiled(reply) then
    garbage = 1
    checked(redis.pcall('DEL', key))
    reply = redis.pcall(command, key, ...)
  end
  return checked(reply)
end

local function is_numbers(text)
  return #text < 8192 and text:find('^%d[%d ]*$')
end

local function is_current(text)
  local expires = is_numbers(text) and text:match('^%d+ (%d+)')
  return expires and tonumber(expires) > now
end

-- Gives the values that have not expired among these fields and values, and removes the rest.
-- Each starts with when it was stored and when it expires.
local function sift(key, pairs)
  local good = {}
  for i = 1, #pairs, 2 do
    if is_current(pairs[i + 1]) then
      good[#good + 1] = pairs[i + 1]
    else
      call('HDEL', key, pairs[i])
    end
  end
  return good
end

-- Sets such a field. Few read these hashes whole, so each newcomer clears up after a few who have left.
local function put(key, field, life, text)
  if call('HSET', key, field, whole(now) .. ' ' .. whole(now + life) .. text) == 1 then
    sift(key, call('HRANDFIELD', key, 3, 'WITHVALUES'))
  end
  if call('PTTL', key) < life / 1000 then
    call('PEXPIRE', key, whole(life / 500))
  end
end

