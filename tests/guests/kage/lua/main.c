/* Runs a Lua script in a task. Lua dispatches by computed goto, and fails and yields by longjmp. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/times.h>

#include "FreeRTOS.h"
#include "lauxlib.h"
#include "lualib.h"
#include "task.h"

static const char script[] =
    "local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end\n"
    "print(_VERSION, fib(18))\n"
    "local function fail(n) if n == 0 then error({code = 7}) end error(select(2, pcall(fail, n - 1))) end\n"
    "print(select(2, pcall(fail, 8)).code, pcall(string.rep))\n"
    "local squares = coroutine.wrap(function() for n = 1, 50 do pcall(coroutine.yield, n * n) end end)\n"
    "local all = {}\n"
    "for n = 1, 50 do all[n] = squares() % 37 end\n"
    "table.sort(all)\n"
    "print(table.concat(all, ',', 45), ('kage-m'):gsub('%a+', string.upper))\n"
    "print(string.format('%.6f', math.sqrt(2) * math.pi), (load('return +')))\n"
    "for n = 1, 2000 do all[1] = {n} end\n"
    "print(all[1][1])\n";

/* Lua's base library can load files, and the time seeds its hashes and its sort. */
int _open(const char *path, int flags, int mode)
{
    (void)path, (void)flags, (void)mode;
    errno = ENOENT;
    return -1;
}

int _gettimeofday(struct timeval *now, void *zone)
{
    (void)zone;
    *now = (struct timeval){.tv_sec = xTaskGetTickCount() / configTICK_RATE_HZ};
    return 0;
}

clock_t _times(struct tms *times)
{
    *times = (struct tms){.tms_utime = xTaskGetTickCount()};
    return times->tms_utime;
}

static void run(void *unused)
{
    (void)unused;
    static const luaL_Reg libraries[] = {
        {LUA_GNAME, luaopen_base}, {"coroutine", luaopen_coroutine}, {"table", luaopen_table},
        {"string", luaopen_string}, {"math", luaopen_math},
    };
    lua_State *lua = luaL_newstate();
    for (size_t index = 0; index < sizeof libraries / sizeof *libraries; index++)
        luaL_requiref(lua, libraries[index].name, libraries[index].func, 1);
    int failed = luaL_dostring(lua, script);
    if (failed)
        puts(lua_tostring(lua, -1));
    exit(failed);
}

int main(void)
{
    xTaskCreate(run, "lua", 4096, NULL, 1, NULL);
    vTaskStartScheduler();
    return 1;
}
