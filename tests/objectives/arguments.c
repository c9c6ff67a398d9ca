/* Names, parameters and shapes: what is checked before any kernel runs. */
#include "reference.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

START_TEST(wrong_vectors_are_refused)
{
    const reference *ref = reference_at(_i);
    test_random random = {4};
    problem p = draw(ref, ref->ordinary[0], 10, 1, &random, false);
    vectors v = vectors_new(&p, (form){0});
    rk_context *other = ASSERT_MADE(rk_context_new("cpu", NULL));
    rk_vector *shorter = vector_of(v.form, 9, p.outputs, NULL),
              *wider = vector_of(v.form, 10, 50, NULL);
    rk_vector *whole = ASSERT_MADE(rk_vector_new(test_context(), RK_I32, 10, 1, NULL));
    rk_vector *foreign = vector_of((form){.context = other}, 10, 1, NULL);

#define WITH(field, vector, call, ...)                        \
    do {                                                      \
        vectors changed = v;                                  \
        changed.field = (vector);                             \
        ASSERT_FAILS(call(&changed), __VA_ARGS__, ref->name); \
    } while (0)
    WITH(margin, NULL, call_gradient, RK_EINVAL, "'margin' is NULL");
    WITH(targets.label, NULL, call_gradient, RK_EINVAL, "'label' is NULL");
    WITH(targets.label, shorter, call_gradient, RK_ESHAPE, "'label' has 9 rows, expected 10");
    WITH(targets.label, wider, call_gradient, RK_ESHAPE, "'label' has 50 columns, expected 1");
    WITH(targets.label, whole, call_gradient, RK_ETYPE, "'label' must be float32 or float64");
    WITH(targets.label, foreign, call_gradient, RK_EINVAL, "'label' belongs to another context");
    WITH(targets.weight, wider, call_gradient, RK_ESHAPE, "'weight'");
    WITH(grad, shorter, call_gradient, RK_ESHAPE, "'grad' has 9 rows");
    WITH(hess, wider, call_gradient, RK_ESHAPE, "'hess' has 50 columns");
    WITH(hess, v.grad, call_gradient, RK_ESHAPE, "'grad' has", "columns");
    WITH(prediction, wider, call_predict, RK_ESHAPE, "'prediction' has 50 columns");
    WITH(targets.label_upper, problem_has(&p, RK_TRAIT_UPPER_BOUNDS) ? NULL : v.margin,
         call_gradient, RK_EINVAL, "'label_upper'");
    if (!problem_has(&p, RK_TRAIT_GROUPS))
        WITH(targets.group, whole, call_gradient, RK_EINVAL, "takes no 'group'");
    if (!problem_has(&p, RK_TRAIT_MULTI_TARGET)) {
        WITH(margin, wider, call_gradient, RK_ESHAPE, "'margin' has 50 columns");
        ck_assert_int_eq(rk_objective_outputs(p.objective, 2), 0);
    }
    double out = 0;
    ASSERT_FAILS(call_loss(&v, NULL), RK_EINVAL, "'loss' is NULL");
    ASSERT_FAILS(call_base_margin(&v, NULL), RK_EINVAL, "'margins' is NULL");
    ASSERT_FAILS(rk_objective_base_margin(p.objective, &v.targets, &out, 0, NULL), RK_ESHAPE,
                 "'outputs' is 0");
    ASSERT_FAILS(rk_objective_loss(NULL, v.margin, &v.targets, &out, NULL), RK_EINVAL,
                 "'objective' is NULL");

    rk_vector *const extras[] = {shorter, wider, whole, foreign};
    for (int i = 0; i < COUNT(extras); i++)
        ASSERT_OK(rk_vector_free(extras[i]));
    ASSERT_OK(rk_context_free(other));
    vectors_free(&v);
    problem_free(&p);
}
END_TEST

/* ---- Names and parameters ---- */

/* The objective with one parameter set to `value`, and the required ones to something valid. */
static rk_objective *with_value(const rk_objective_info *info, const rk_parameter_info *which,
                                double value)
{
    char text[256];
    int used = snprintf(text, sizeof text, "%s=%.17g", which->name, value);
    for (const rk_parameter_info *const *other = info->parameters; *other; other++)
        if (*other != which && !(*other)->fallback)
            used += snprintf(text + used, sizeof text - (size_t)used, " %s=%g", (*other)->name,
                             (*other)->low);
    return rk_objective_new(info->name, text);
}

static void check_end(const rk_objective_info *info, const rk_parameter_info *which, double end,
                      bool excluded, double outwards)
{
    if (excluded)
        ASSERT_NOT_MADE(with_value(info, which, end), RK_EINVAL, info->name, which->name);
    else
        rk_objective_free(ASSERT_MADE(with_value(info, which, end)));
    ASSERT_NOT_MADE(with_value(info, which, end + outwards * (1 + fabs(end))), RK_EINVAL,
                    info->name, which->name, "got");
}

START_TEST(the_description_is_what_the_parser_does)
{
    const rk_objective_info *info = rk_objective_list(_i);
    ASSERT(*info->summary && *info->labels && *info->library, "%s is not described", info->name);
    for (int i = 0; i < _i; i++)
        ck_assert_str_ne(rk_objective_list(i)->name, info->name);

    for (const rk_parameter_info *const *which = info->parameters; *which; which++) {
        const rk_parameter_info *it = *which;
        ASSERT_NOT_MADE(with_value(info, it, NAN), RK_EINVAL, it->name, "nan");
        if (!it->fallback)
            ASSERT_NOT_MADE(rk_objective_new(info->name, NULL), RK_EINVAL, it->name, "required");
        if (it->type == RK_PARAMETER_BOOLEAN || it->type == RK_PARAMETER_CHOICE)
            continue;
        check_end(info, it, it->low, it->excluded & RK_EXCLUDE_LOW, -1);
        check_end(info, it, it->high, it->excluded & RK_EXCLUDE_HIGH, 1);
    }

    for (const char *const *setting = reference_at(_i)->ordinary; *setting; setting++) {
        rk_objective *first = ASSERT_MADE(rk_objective_new(info->name, *setting));
        rk_objective *again =
            ASSERT_MADE(rk_objective_new(info->name, rk_objective_parameters(first)));
        ck_assert_str_eq(rk_objective_parameters(again), rk_objective_parameters(first));
        ck_assert_ptr_eq(rk_objective_describe(first), info);
        rk_objective_free(first);
        rk_objective_free(again);
    }
}
END_TEST

START_TEST(mistakes_in_the_text_are_explained)
{
    static const char *const cases[][3] = {
        {"binary:logistc", "", "did you mean 'binary:logistic'?"},
        {"softprob", "", "did you mean 'multi:softprob'?"},
        {"Poisson", "", "did you mean 'poisson'?"},
        {"reg:squared_error", "", "did you mean 'reg:squarederror'?"},
        {"multiclass", "num_classes=3", "did you mean 'num_class'?"},
        {"binary", "unbalance=1", "did you mean 'is_unbalance'?"},
        {"gamma", "alpha=1", "it takes none"},
        {"multiclass", "num_class", "name=value, got 'num_class'"},
        {"multiclass", "num_class= 3", "got ''"},
        {"multiclass", "num_class=2.5", "an integer in [2, 100000], got '2.5'"},
        {"multiclass", "num_class=3 num_class=4", "given twice"},
        {"huber", "alpha=1,5", "got '1,5'"},
        {"huber", "alpha=1e-60", "got '1e-60'"},
        {"reg:pseudohubererror", "huber_slope=0", "other than 0"},
        {"regression", "reg_sqrt=yes", "true or false, got 'yes'"},
        {"binary", "is_unbalance=True scale_pos_weight=2", "exclude each other"},
        {"binary:focal", "focal_hessian=abs", "one of 'positive', 'exact', got 'abs'"},
        {"reg:quantileerror", "quantile_alpha=[0.9, 0.1]", "ascending"},
        {"reg:quantileerror", "quantile_alpha=[0.1,", "a list like"},
        {"reg:quantileerror", "quantile_alpha=[", "a list like"},
        {"reg:quantileerror", "quantile_alpha=[]", "got ''"},
        {"reg:quantileerror", "quantile_alpha=[0.1,,0.2]", "got ''"},
        {NULL, "", "'name' is NULL"}};
    for (int i = 0; i < COUNT(cases); i++)
        ASSERT_NOT_MADE(rk_objective_new(cases[i][0], cases[i][1]), RK_EINVAL, cases[i][2]);
    ck_assert_ptr_null(rk_objective_list(-1));
    rk_objective_free(NULL);
}
END_TEST

START_TEST(parameters_are_written_in_one_way)
{
    rk_objective *objective =
        ASSERT_MADE(rk_objective_new("reg:quantileerror", "\tquantile_alpha=( .1 , 9e-1 )\n"));
    ck_assert_str_eq(rk_objective_parameters(objective), "quantile_alpha=[0.1,0.9]");
    ck_assert_int_eq(rk_objective_outputs(objective, 1), 2);
    rk_objective_free(objective);
    objective = ASSERT_MADE(rk_objective_new("binary", "is_unbalance=1"));
    ck_assert_str_eq(rk_objective_parameters(objective),
                     "sigmoid=1 scale_pos_weight=1 is_unbalance=true");
    rk_objective_free(objective);
}
END_TEST

START_TEST(a_decimal_comma_changes_nothing)
{
    ASSERT(setlocale(LC_NUMERIC, "comma") && *localeconv()->decimal_point == ',', "no locale");
    rk_objective *objective =
        ASSERT_MADE(rk_objective_new("reg:quantileerror", "quantile_alpha=[0.25,0.5]"));
    ck_assert_str_eq(rk_objective_parameters(objective), "quantile_alpha=[0.25,0.5]");
    ck_assert_str_eq(localeconv()->decimal_point, ",");
    rk_objective_free(objective);
    setlocale(LC_NUMERIC, "C");
}
END_TEST

void add_tests(void)
{
    /* CMakeLists.txt builds that locale, where it can, for a run of its own. */
    if (getenv("WITH_COMMA")) {
        if (setlocale(LC_NUMERIC, "comma"))
            add_test(a_decimal_comma_changes_nothing);
        return;
    }
    add_loop_test(wrong_vectors_are_refused, objective_count());
    add_loop_test(the_description_is_what_the_parser_does, objective_count());
    add_test(mistakes_in_the_text_are_explained);
    add_test(parameters_are_written_in_one_way);
}
