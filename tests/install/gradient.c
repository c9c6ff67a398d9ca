/* A plain C program, with no kernel of its own: the logistic gradient, which is p - y. */
#include <rowkern.h>
#include <stdio.h>

int main(void)
{
    float margins[] = {0, 0, 40}, labels[] = {0, 1, 0}, pairs[3][2];
    rk_context *context = rk_context_new(NULL, NULL);
    rk_objective *logistic = rk_objective_new("binary:logistic", NULL);
    rk_vector *margin = rk_vector_wrap(context, RK_F32, 3, 1, margins, NULL);
    rk_vector *label = rk_vector_wrap(context, RK_F32, 3, 1, labels, NULL);
    rk_vector *out = rk_vector_wrap(context, RK_F32, 3, 2, pairs, NULL);
    const rk_targets targets = {.size = sizeof targets, .label = label};
    if (rk_objective_gradient(logistic, margin, &targets, out, out, NULL)) {
        puts(rk_last_error());
        return 1;
    }
    printf("rowkern %s: %.4f %.4f %.4f\n", rk_version(), pairs[0][0], pairs[1][0], pairs[2][0]);
    rk_vector_free(margin);
    rk_vector_free(label);
    rk_vector_free(out);
    rk_objective_free(logistic);
    return rk_context_free(context);
}
