-- One exchange for any number of breakers. The rules are the client's: this only keeps reports and
-- swaps records. docs/fleet.md describes the keys.
--
-- KEYS: the stream of changes, then each breaker's record and reports.
-- ARGV: for each breaker, its name and the fields of a request. Times are in microseconds.
local clock = redis.call('TIME')
local now = clock[1] * 1000000 + clock[2]
local garbage

local function whole(number)
  return string.format('%.0f', number)
end

local function failed(reply)
  return type(reply) == 'table' and reply.err
end

local function is_ours(text)
  return #text < 8192 and text:find('^%d[%d ]*$')
end

-- Runs a command on a key of ours, first removing the key if someone has spoiled it.
local function call(command, key, ...)
  local reply = redis.pcall(command, key, ...)
  if failed(reply) and (reply.err:find('WRONGTYPE') or reply.err:find('stream')) then
    garbage = 1
    redis.call('DEL', key)
    return redis.call(command, key, ...)
  end
  return failed(reply) and error(reply) or reply
end

-- Gives the reports that are still good among these fields and values, and removes the rest.
local function sift(key, pairs)
  local good = {}
  for i = 1, #pairs, 2 do
    local expires = is_ours(pairs[i + 1]) and pairs[i + 1]:match('^%d+ (%d+) ')
    if expires and tonumber(expires) > now then
      good[#good + 1] = pairs[i + 1]
    else
      redis.call('HDEL', key, pairs[i])
    end
  end
  return good
end

local function epoch_of(record)
  return record:match('^%d+') or '0'
end

local function exchange(record_key, reports_key, name, member, epoch, report, report_life, read,
                        expected, proposal, record_life)
  garbage = 0
  local record = call('GET', record_key) or ''
  if record ~= '' and not is_ours(record) then
    record, garbage = '', 1
    redis.call('DEL', record_key)
  end

  local reports = {}
  if epoch_of(record) == epoch then
    if report ~= '' then
      local value = whole(now) .. ' ' .. whole(now + report_life) .. ' ' .. report
      if call('HSET', reports_key, member, value) == 1 then
        -- A healthy fleet reads no reports, so each newcomer clears up after a few who have left.
        sift(reports_key, redis.call('HRANDFIELD', reports_key, 3, 'WITHVALUES'))
      end
      if redis.call('PTTL', reports_key) < report_life / 1000 then
        redis.call('PEXPIRE', reports_key, whole(report_life / 500))
      end
    end
    if read == '1' then
      reports = sift(reports_key, call('HGETALL', reports_key))
    end
  end

  local swapped = record_life ~= '0' and record == expected
  if swapped then
    if proposal == '' then
      redis.call('DEL', record_key)
    else
      redis.call('SET', record_key, proposal, 'PX', whole(record_life / 1000))
    end
    if epoch_of(proposal) ~= epoch_of(record) then
      redis.call('DEL', reports_key)
    end
    call('XADD', KEYS[1], 'MAXLEN', '~', 1000, '*', 'breaker', name)
    redis.call('PEXPIRE', KEYS[1], 86400000)
    record = proposal
  end
  return {record, swapped and 1 or 0, garbage, reports}
end

local replies = {}
for i = 1, (#KEYS - 1) / 2 do
  replies[i] = exchange(KEYS[2 * i], KEYS[2 * i + 1], unpack(ARGV, 9 * i - 8, 9 * i))
end
return {whole(now), replies}
