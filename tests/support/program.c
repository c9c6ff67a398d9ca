#include <stdio.h>
#include <stdlib.h>

#include "test.h"

const char *test_run_program(const char *path)
{
    static char output[1 << 16];
    setenv("ROWKERN_DEVICES", test_devices(), 1);
    setenv("ROWKERN_TEST_PROGRAM", path, 1); /* needs no quoting this way */
    FILE *program = popen("exec $ROWKERN_TEST_EMULATOR \"$ROWKERN_TEST_PROGRAM\"", "r");
    unsetenv("ROWKERN_DEVICES");
    ASSERT(program, "%s could not be started", path);
    output[fread(output, 1, sizeof output - 1, program)] = '\0';
    const int status = pclose(program);
    ASSERT(!status, "%s ended with wait status %d after printing: %.1000s", path, status, output);
    return output;
}
