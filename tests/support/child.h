/* Tests that need a process of their own. */
#ifndef RK_TEST_CHILD_H
#define RK_TEST_CHILD_H

#include "test.h"

/* Runs `body` in a forked child, which must end with status 0, soon, having printed nothing. Exit
 * handlers run only if `body` calls exit: a leak checker cannot follow the threads that were lost.
 */
void run_in_child(void (*body)(void));

#endif
