/* Lua in one file, less the libraries that need an operating system, running the script in script.inc. */
#define LUA_CORE
#define LUA_LIB
#include "lprefix.h"

#include "lapi.c"
#include "lauxlib.c"
#include "lbaselib.c"
#include "lcode.c"
#include "lcorolib.c"
#include "lctype.c"
#include "ldebug.c"
#include "ldo.c"
#include "ldump.c"
#include "lfunc.c"
#include "lgc.c"
#include "llex.c"
#include "lmem.c"
#include "lobject.c"
#include "lopcodes.c"
#include "lparser.c"
#include "lstate.c"
#include "lstring.c"
#include "lstrlib.c"
#include "ltable.c"
#include "ltablib.c"
#include "ltm.c"
#include "lundump.c"
#include "lvm.c"
#include "lzio.c"

static const char script[] = {
#include "script.inc"
};

int main(void) {
    lua_State *state = luaL_newstate();
    luaL_requiref(state, LUA_GNAME, luaopen_base, 1);
    luaL_requiref(state, LUA_COLIBNAME, luaopen_coroutine, 1);
    luaL_requiref(state, LUA_STRLIBNAME, luaopen_string, 1);
    luaL_requiref(state, LUA_TABLIBNAME, luaopen_table, 1);
    int failed = luaL_loadbuffer(state, script, sizeof script, "=script") || lua_pcall(state, 0, 0, 0);
    if (failed) puts(lua_tostring(state, -1));
    lua_close(state);
    return failed;
}
