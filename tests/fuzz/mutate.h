/* A seeded fuzzer for texts, which needs no compiler's help and so runs in every build. Under the
 * sanitizers a text lies in a block of exactly its size. ROWKERN_TEST_ROUNDS=n tries n times as
 * many. */
#ifndef TEST_FUZZ_MUTATE_H
#define TEST_FUZZ_MUTATE_H

#include <regex.h>

#include "test.h"

#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Calls `check` on the seeds, and on so many `runs` of texts that are made from them by editing,
 * splicing and putting in `words` or awkward numbers. `check` asserts what must hold of any text,
 * and returns whether the parser took it; those texts breed further. Some must be taken and some
 * refused. */
void fuzz(bool (*check)(const char *text), int runs, const char *const *seeds,
          const char *const *words);

/* Whether all of `text` matches an extended regular expression, which is compiled once. */
#define MATCHES(text, pattern)                       \
    __extension__({                                  \
        static regex_t compiled;                     \
        matches(&compiled, "^(" pattern ")$", text); \
    })
bool matches(regex_t *compiled, const char *pattern, const char *text);

void add_setting_tests(void);
void add_file_tests(void);
void add_parameter_tests(void);

#endif
