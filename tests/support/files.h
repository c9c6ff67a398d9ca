/* A folder for a test's own files, which goes with all that is in it when the test ends. */
#ifndef RK_TEST_FILES_H
#define RK_TEST_FILES_H

#include "test.h"

const char *test_folder(void);

/* The path of `name` in it, which lasts until the next call. */
const char *test_path(const char *name);

/* Writes a file there, with the folders above it, and returns its path likewise. */
const char *test_write(const char *name, const char *text);

void test_remove_folder(void);

#endif
