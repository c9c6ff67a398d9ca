#include "child.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef WITH_COVERAGE
void __gcov_dump(void);
#endif

enum { HANG_SECONDS = 60 };

void run_in_child(void (*body)(void))
{
    FILE *output = tmpfile();
    ASSERT(output, "no temporary file");
    fflush(NULL);
    const pid_t child = fork();
    ASSERT(child >= 0, "fork failed");
    if (child == 0) {
        dup2(fileno(output), STDOUT_FILENO);
        dup2(fileno(output), STDERR_FILENO);
        signal(SIGALRM, SIG_DFL);
        alarm(HANG_SECONDS);
        body();
#ifdef WITH_COVERAGE
        __gcov_dump();
#endif
        _exit(EXIT_SUCCESS);
    }

    int status = -1;
    char text[512] = "";
    waitpid(child, &status, 0);
    rewind(output);
    const size_t length = fread(text, 1, sizeof text - 1, output);
    fclose(output);
    /* A failed assertion in the child has left its own message, which a second one would hide. */
    if (WIFEXITED(status) && WEXITSTATUS(status) == 1 && length == 0)
        _exit(EXIT_FAILURE);
    ASSERT(status == 0 && length == 0, "the child ended with %#x and printed '%s'", status, text);
}

bool can_fork_after_threads(void)
{
    return !test_emulated();
}
