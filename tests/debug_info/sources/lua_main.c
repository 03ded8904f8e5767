// Pulls in the parts of Lua that need nothing beyond WASI.
#include "lauxlib.h"
#include "lualib.h"

int main(int argc, char **argv) {
    lua_State *state = luaL_newstate();
    luaL_requiref(state, "_G", luaopen_base, 1);
    luaL_requiref(state, "string", luaopen_string, 1);
    luaL_requiref(state, "table", luaopen_table, 1);
    return luaL_dostring(state, argv[argc - 1]);
}
