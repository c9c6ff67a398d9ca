/* Tests that need a process of their own. */
#ifndef RK_TEST_CHILD_H
#define RK_TEST_CHILD_H

#include "test.h"

/* Runs `body` in a forked child, which must end with status 0, soon, having printed nothing. Exit
 * handlers run only if `body` calls exit: a leak checker cannot follow the threads that were lost.
 */
void run_in_child(void (*body)(void));

/* qemu-user 7.2 itself crashes when the child of a process with threads starts one. */
bool can_fork_after_threads(void);

#endif
