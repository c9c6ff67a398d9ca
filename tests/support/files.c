#include "files.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static char folder[PATH_MAX];

const char *test_folder(void)
{
    char name[] = "test-XXXXXX";
    ASSERT(*folder || (mkdtemp(name) && realpath(name, folder)), "no temporary folder");
    return folder;
}

static char *path_of(const char *name)
{
    static char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", test_folder(), name);
    return path;
}

const char *test_path(const char *name)
{
    return path_of(name);
}

const char *test_write(const char *name, const char *text)
{
    char *path = path_of(name);
    for (char *slash = path + strlen(folder); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    remove(path); /* some file systems flush a file that is emptied and written again */
    FILE *file = fopen(path, "w");
    ASSERT(file && fputs(text, file) >= 0 && fclose(file) == 0, "cannot write %s", path);
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

void test_remove_folder(void)
{
    if (*folder)
        nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    *folder = '\0';
}
