/* What works only while every module of the process takes part. */
#include "loader.h"

bool has_foreign_code;

void note_foreign_code(void) {
    has_foreign_code = true;
    decide_on_jumps();
}

void decide_on_jumps(void) {
    bool do_all_pass = program.module && !has_foreign_code;
    for (const struct module *module = latest_module; module; module = module->earlier) {
        if (!(module->flags & MODULE_PASSES_JUMPS)) do_all_pass = false;
    }
    for (struct module *module = latest_module; module; module = module->earlier) {
        if (module->flags & MODULE_PASSES_JUMPS) module->jumps_by_unwinding = do_all_pass;
    }
}
