/* From a program's text to code, through the cache. */
#ifndef RK_JIT_COMPILE_H
#define RK_JIT_COMPILE_H

#include "compiler.h"

/* The file that compilers are told the text came from. Messages get the user's name instead. */
#define RK_TEXT_FILE "rk_text"

typedef struct rk_kernel_text {
    const char *text, *name;
} rk_kernel_text;

/* Checks the text with either compiler, and gives output that holds its rk_signatures. */
rk_status rk_compile_signatures(const rk_kernel_text *source, rk_bytes *code);

/* Gives a GPU's image, or a shared library that exports `rk_picked`. `afresh` passes over what the
 * cache has. */
rk_status rk_compile_kernel(const rk_kernel_text *source, const char *kernel,
                            const rk_target *target, bool afresh, rk_bytes *code);

/* Fails with RK_ECOMPILE and the first error of a compiler's log, quoting the user's line. */
rk_status rk_fail_with_log(const rk_kernel_text *source, const char *tool, const char *log);

#endif
