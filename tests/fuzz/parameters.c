/* The names and parameters of objectives. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mutate.h"

static const rk_objective_info *info;

static void check_values(const rk_parameter_info *parameter, const char *written)
{
    char name[80];
    snprintf(name, sizeof name, " %s=", parameter->name);
    const char *next = strstr(written, name);
    ASSERT(next, "'%s' lacks%s", written, name);
    if (parameter->type == RK_PARAMETER_BOOLEAN || parameter->type == RK_PARAMETER_CHOICE)
        return;
    next += strlen(name) - (parameter->type != RK_PARAMETER_LIST);
    do {
        char *end = NULL;
        const double value = strtod(next + 1, &end);
        ASSERT(end > next + 1 && value >= parameter->low && value <= parameter->high &&
                   !(parameter->excluded & RK_EXCLUDE_LOW && value == parameter->low) &&
                   !(parameter->excluded & RK_EXCLUDE_HIGH && value == parameter->high) &&
                   !(parameter->excluded & RK_EXCLUDE_ZERO && value == 0),
               "'%s' has%s out of range", written, name);
        next = end;
    } while (*next == ',');
}

/* What is taken is within the described ranges, and is written in a way that reads back alike. */
static bool check_parameters(const char *text)
{
    rk_objective *objective = rk_objective_new(info->name, text);
    if (!objective) {
        ASSERT(rk_last_status() == RK_EINVAL && strstr(rk_last_error(), info->name),
               "'%s' gives %d: %s", text, rk_last_status(), rk_last_error());
        return false;
    }
    char *written = NULL;
    ck_assert(asprintf(&written, " %s", rk_objective_parameters(objective)) > 0);
    for (const rk_parameter_info *const *parameter = info->parameters; *parameter; parameter++)
        check_values(*parameter, written);
    rk_objective *again = ASSERT_MADE(rk_objective_new(info->name, written));
    ASSERT(!strcmp(rk_objective_parameters(again), written + 1), "'%s' reads back as '%s'", written,
           rk_objective_parameters(again));
    rk_objective_free(again);
    rk_objective_free(objective);
    free(written);
    return true;
}

START_TEST(parameters)
{
    for (int index = 0; (info = rk_objective_list(index)); index++) {
        rk_objective *usual = ASSERT_MADE(rk_objective_new(info->name, test_required(info)));
        fuzz(check_parameters, 400, TEXTS(rk_objective_parameters(usual), test_required(info)),
             TEXTS("=", ",", "[", "]", "(", ")", ".", "e", "e-45", "e308", "0x1p", "nan", "inf",
                   ",0.9", "TRUE"));
        rk_objective_free(usual);
    }
}
END_TEST

static bool check_name(const char *text)
{
    int index = 0;
    while (rk_objective_list(index) && strcmp(rk_objective_list(index)->name, text) != 0)
        index++;
    if (!rk_objective_list(index))
        ASSERT_NOT_MADE(rk_objective_new(text, NULL), RK_EINVAL, "did you mean '");
    return rk_objective_list(index) != NULL;
}

START_TEST(names)
{
    fuzz(check_name, 300, TEXTS("binary", "reg:squarederror", "rank:ndcg"), TEXTS(":", "multi"));
}
END_TEST

void add_parameter_tests(void)
{
    add_test(parameters);
    add_test(names);
}
