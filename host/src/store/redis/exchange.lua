-- What members ask of the store.

local function epoch_of(record)
  return record:match('^%d+') or '0'
end

local function is_open(record)
  return record:find('^%d+ [1-9]')
end

local function is_list(text)
  return text:find('^%[')
end

local function get(key, is_ours)
  local text = call('GET', key) or ''
  if text ~= '' and not is_ours(text) then
    text, garbage = '', 1
    call('DEL', key)
  end
  return text
end

-- Keeps the name in the index of those that are open or overridden, or takes it out.
local function index(name, texts)
  local key, life = prefix .. 'standing', 0
  for kind, text in pairs(texts) do
    if kind == 'overrides' and #text > #'[]' or is_open(text) then
      life = math.max(life, 1000, call('PTTL', prefix .. kind .. ':' .. name))
    end
  end
  if life == 0 then
    call('HDEL', key, name)
  else
    call('HSET', key, name, 1)
    if call('PTTL', key) < life then
      call('PEXPIRE', key, whole(life))
    end
  end
end

-- Remembers names. Past the most, each new one replaces the oldest of a few.
local function remember(names, life, most)
  local key, count_key = prefix .. 'names', prefix .. 'names-count'
  local count = call('PTTL', key) > 0 and tonumber(call('GET', count_key) or 0) or 0
  for _, name in ipairs(names) do
    count = count + call('HSET', key, name, whole(now + life))
    if count > most then
      local few, oldest = call('HRANDFIELD', key, 3, 'WITHVALUES'), 1
      for i = 3, #few, 2 do
        oldest = few[i + 1] < few[oldest + 1] and i or oldest
      end
      count = count - call('HDEL', key, few[oldest])
    end
  end
  call('PEXPIRE', key, whole(life / 1000))
  call('SET', count_key, whole(count), 'PX', whole(life / 1000))
end

local function swap(name, target, before, proposal, life, cause)
  local key, kind = prefix .. target .. ':' .. name, prefix .. target:gsub('record$', '')
  life = whole(math.ceil(life / 1000))
  if proposal == '' then
    call('DEL', key)
  else
    call('SET', key, proposal, 'PX', life)
  end
  if target ~= 'overrides' then
    local cause_key = kind .. 'cause:' .. name
    if epoch_of(proposal) == epoch_of(before) then
      call('PEXPIRE', cause_key, life)
    else
      call('DEL', kind .. 'reports:' .. name, cause_key)
      if cause ~= '' then
        call('SET', cause_key, cause, 'PX', life)
      end
    end
  end
  call('XADD', KEYS[1], 'MAXLEN', '~', 1000, '*', 'breaker', name)
  call('PEXPIRE', KEYS[1], 86400000)
end

-- The flags are r to read the reports, i to remember the name, and l to look at every text.
local function exchange(name, target, flags, member, epoch, report, report_life, expected, proposal,
                        life, cause)
  garbage = 0
  local texts = {
    record = get(prefix .. 'record:' .. name, is_numbers),
    overrides = get(prefix .. 'overrides:' .. name, is_list),
  }
  local looks = flags:find('l')
  if target ~= 'record' or looks or life ~= '0' then
    texts['dry-record'] = get(prefix .. 'dry-record:' .. name, is_numbers)
  end

  local before, reports = texts[target], {}
  if epoch_of(before) == epoch then
    local key = prefix .. (target == 'record' and 'reports:' or 'dry-reports:') .. name
    if report ~= '' then
      put(key, member, report_life, ' ' .. report)
    end
    if flags:find('r') then
      reports = sift(key, call('HGETALL', key))
    end
  end

  local swapped = life ~= '0' and before == expected
  if swapped then
    swap(name, target, before, proposal, life, cause)
    texts[target] = proposal
  end
  if swapped or looks then
    index(name, texts)
  end

  local function cause_of(kind, record)
    return is_open(record) and call('GET', prefix .. kind .. name) or ''
  end
  local dry = texts['dry-record'] or ''
  local all = {texts.record, cause_of('cause:', texts.record), dry, cause_of('dry-cause:', dry), texts.overrides}
  return {all, swapped and 1 or 0, garbage, reports}
end

-- ARGV: how long names and the history are kept, and how many of each. Then for each breaker, the
-- arguments of `exchange` and an entry for the history.
function operations.exchange()
  local memory, replies, names = tonumber(ARGV[3]), {}, {}
  for at = 6, #ARGV, 12 do
    local reply, log = exchange(unpack(ARGV, at, at + 10)), ARGV[at + 11]
    replies[#replies + 1] = reply
    if reply[2] == 1 and log ~= '' then
      call('XADD', prefix .. 'log', 'MAXLEN', '~', ARGV[5], '*', 'entry', log)
      call('PEXPIRE', prefix .. 'log', whole(memory / 1000))
    end
    if ARGV[at + 2]:find('i') then
      names[#names + 1] = ARGV[at]
    end
  end
  if #names > 0 then
    remember(names, memory, tonumber(ARGV[4]))
  end
  return {whole(now), replies}
end

-- ARGV: 1 to add the names of the latest changes, since older releases keep no index.
function operations.standing()
  local names, pairs = {}, call('HGETALL', prefix .. 'standing')
  for i = 1, #pairs, 2 do
    names[#names + 1] = pairs[i]
  end
  if ARGV[3] == '1' then
    for _, change in ipairs(call('XREVRANGE', KEYS[1], '+', '-')) do
      names[#names + 1] = change[2][2]
    end
  end
  return names
end

-- ARGV: the process, for how long it is present (0 to leave), and any new description.
function operations.attend()
  local key, process, life = prefix .. 'process:' .. ARGV[3], ARGV[3], tonumber(ARGV[4])
  if life == 0 then
    call('DEL', key)
    return call('HDEL', prefix .. 'processes', process)
  end
  put(prefix .. 'processes', process, life, '')
  if ARGV[5] then
    call('SET', key, ARGV[5])
  end
  return call('PEXPIRE', key, whole(life / 1000))
end

