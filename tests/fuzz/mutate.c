#include "mutate.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST = 1000, POOL = 64 };

static const char *const awkward[] = {"0",
                                      "1",
                                      "9",
                                      "-",
                                      "+",
                                      " ",
                                      "\t",
                                      "\n",
                                      "\r",
                                      "%s%n",
                                      "\xFF",
                                      "32",
                                      "33",
                                      "2147483648",
                                      "4294967297",
                                      "9223372036854775807",
                                      "18446744073709551617",
                                      NULL};

static test_random chance;

static size_t below(size_t bound)
{
    return (size_t)random_below(&chance, (int64_t)bound);
}

static size_t count_of(const char *const *list)
{
    size_t count = 0;
    while (list[count])
        count++;
    return count;
}

static const char *any_of(const char *const *list)
{
    return list[below(count_of(list))];
}

/* Replaces a stretch of `text`, often an empty one, with something or nothing. */
static void edit(char text[LONGEST + 1], const char *other, const char *const *words)
{
    const size_t length = strlen(text), at = below(length + 1);
    const size_t cut = below(2) ? 0 : below(1 + (below(4) ? at < length : length - at));
    const char byte[] = {(char)below(256), '\0'};
    const char *const pieces[] = {
        "", byte, any_of(awkward), any_of(words), any_of(words), other + below(strlen(other) + 1)};
    const char *piece = pieces[below(COUNT(pieces))];
    const size_t size = strlen(piece);
    size_t times = below(30) ? 1 : below(300);
    while (length - cut + times * size > LONGEST)
        times--;
    memmove(text + at + times * size, text + at + cut, length - at - cut + 1);
    for (size_t i = 0; i < times * size; i++)
        text[at + i] = piece[i % size];
}

static bool check_a_copy(bool (*check)(const char *), const char *text)
{
    char *copy = ASSERT_MADE(strdup(text));
    const bool taken = check(copy);
    free(copy);
    return taken;
}

void fuzz(bool (*check)(const char *text), int runs, const char *const *seeds,
          const char *const *words)
{
    static char pool[POOL][LONGEST + 1];
    const char *rounds = getenv("ROWKERN_TEST_ROUNDS");
    const size_t seed_count = count_of(seeds);
    size_t taken = 0, refused = 0;
    for (size_t s = 0; s < seed_count; s++)
        ASSERT(check_a_copy(check, seeds[s]), "the seed '%s' is refused", seeds[s]);
    for (long run = runs * (rounds ? strtol(rounds, NULL, 10) : 1); run > 0; run--) {
        char text[LONGEST + 1];
        const char *parent = taken && below(2) ? pool[below(taken) % POOL] : any_of(seeds);
        memcpy(text, parent, strlen(parent) + 1);
        for (size_t edits = 1 + below(1 + below(4)); edits > 0; edits--)
            edit(text, any_of(seeds), words);
        if (check_a_copy(check, text))
            memcpy(pool[taken++ % POOL], text, strlen(text) + 1);
        else
            refused++;
    }
    ASSERT(taken && refused, "%zu texts were taken and %zu refused", taken, refused);
}

bool matches(regex_t *compiled, const char *pattern, const char *text)
{
    /* Every pattern has a group. */
    ASSERT(compiled->re_nsub || !regcomp(compiled, pattern, REG_EXTENDED | REG_NOSUB),
           "%s is no pattern", pattern);
    return regexec(compiled, text, 0, NULL, 0) == 0;
}

void add_tests(void)
{
    add_setting_tests();
    add_file_tests();
    add_parameter_tests();
}
