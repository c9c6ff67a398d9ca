/* The suite for objectives whose rows depend on each other, and for AFT's special cases. */
#ifndef RK_TEST_ORDERED_H
#define RK_TEST_ORDERED_H

#include "reference.h"

/* Holds the gradient, hessian and loss to the objective's reference. */
void check_against_reference(const problem *p);

/* Holds each row's gradient to central differences of the loss. No margins may be closer than 1/64.
 */
void check_against_loss(problem *p);

void add_survival_tests(void);
void add_ranking_tests(void);
void add_prepared_tests(void);

#endif
