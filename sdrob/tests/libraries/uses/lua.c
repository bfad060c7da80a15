/* Runs a script that ranks the words of a text file. */
#include "../request.h"

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

static const char script[] =
    "local text, midway = ...\n"
    "local counts, words, lines = {}, {}, {}\n"
    "for word in text:lower():gmatch('%a+') do counts[word] = (counts[word] or 0) + 1 end\n"
    "for word in pairs(counts) do words[#words + 1] = word end\n"
    "midway()\n"
    "table.sort(words, function(a, b)\n"
    "  return counts[a] > counts[b] or counts[a] == counts[b] and a < b end)\n"
    "for rank, word in ipairs(words) do\n"
    "  lines[rank] = ('%s %.3f %s'):format(word, math.log(rank) * math.sin(rank), rank / 7) end\n"
    "local ok, message = pcall(coroutine.wrap(function() error('caught') end))\n"
    "return table.concat(lines, '\\n') .. message .. os.date('!%c', 1e9) .. os.date('%F', 1e9)\n";

const void *library_with_globals(void) {
    return NULL;
}

static int midway(lua_State *state) {
    unsigned char *stray = lua_touserdata(state, lua_upvalueindex(1));
    if (stray)
        *stray = 1;
    return 0;
}

long serve(void *argument) {
    const struct request *request = argument;
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    luaL_loadstring(state, script);
    lua_pushlstring(state, (const char *)request->input, request->size);
    lua_pushlightuserdata(state, request->stray);
    lua_pushcclosure(state, midway, 1);
    uint64_t sum =
        lua_pcall(state, 2, 1, 0) == LUA_OK ? digest_text(0, lua_tostring(state, -1)) : 0;
    lua_close(state);
    return (long)sum;
}
