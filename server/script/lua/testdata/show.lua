-- Runs the source in ARGV[1], and describes on one line all that came of it.
local lines = {}
local function show(value, depth)
  if type(value) == 'string' then
    return '"' .. value:gsub('[%c\128-\255]', function(c) return '\\' .. c:byte() end) .. '"'
  elseif type(value) == 'table' and depth < 3 then
    local fields = {}
    for k, v in next, value do fields[#fields + 1] = show(k, 3) .. '=' .. show(v, depth + 1) end
    table.sort(fields)
    return '{' .. table.concat(fields, ',') .. '}'
  elseif type(value) == 'number' or type(value) == 'boolean' then
    return tostring(value)
  end
  return type(value)
end
local function emit(...)
  local shown = {}
  for i = 1, select('#', ...) do shown[i] = show((select(i, ...)), 0) end
  lines[#lines + 1] = table.concat(shown, ' ')
  return ...
end
local chunk, message = loadstring(ARGV[1], '@user_script')
if chunk then emit(pcall(chunk, emit)) else emit(message) end
return table.concat(lines, '; ')
