-- What an operator reads, and the end of the script. Nothing here writes.

local function read(command, key, missing)
  local reply = redis.pcall(command, prefix .. key)
  if is_spoiled(reply) then
    garbage = 1
    return missing
  end
  return checked(reply) or missing
end

function operations.roll()
  local names, processes = {}, {}
  local seen, standing = read('HGETALL', 'names', {}), read('HGETALL', 'standing', {})
  for i = 1, #seen, 2 do
    if (tonumber(seen[i + 1]) or 0) > now then
      names[#names + 1] = seen[i]
    end
  end
  for i = 1, #standing, 2 do
    names[#names + 1] = standing[i]
  end
  local present = read('HGETALL', 'processes', {})
  for i = 1, #present, 2 do
    processes[#processes + 1] = read('GET', 'process:' .. present[i], nil)
  end
  return {whole(now), names, processes, garbage}
end

-- ARGV: a cursor. Finds the names that only members of older releases use, if the user may scan.
function operations.scan()
  local reply = redis.pcall('SCAN', ARGV[3], 'MATCH', prefix .. 're*', 'COUNT', 1000)
  if failed(reply) then
    return {'0', {}}
  end
  local names = {}
  for _, key in ipairs(reply[2]) do
    names[#names + 1] = key:sub(#prefix + 1):match('^%a+:(.+)')
  end
  return {reply[1], names}
end

-- ARGV: names.
function operations.inspect()
  local replies = {}
  for i = 3, #ARGV do
    local name = ARGV[i]
    local function cause_of(kind, record)
      return is_open(record) and read('GET', kind .. name, '') or ''
    end
    local record, dry = read('GET', 'record:' .. name, ''), read('GET', 'dry-record:' .. name, '')
    local overrides = read('GET', 'overrides:' .. name, '')
    local texts = {record, cause_of('cause:', record), dry, cause_of('dry-cause:', dry), overrides}
    local reports, dry_reports = read('HGETALL', 'reports:' .. name, {}), read('HGETALL', 'dry-reports:' .. name, {})
    replies[#replies + 1] = {texts, reports, dry_reports}
  end
  return replies
end

-- Redis 6.2 would bury the store's own error under one about the script, and leads it with a line number.
local succeeded, result = pcall(operations[ARGV[1]])
if succeeded then
  return result
end
local message = (failed(result) or tostring(result)):gsub('^@user_script: %d+: %-?', '')
return redis.error_reply(message)
