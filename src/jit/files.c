#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool rk_path_format(rk_path path, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const int length = vsnprintf(path, PATH_MAX, format, args);
    va_end(args);
    if (length >= PATH_MAX)
        errno = ENAMETOOLONG;
    return length >= 0 && length < PATH_MAX;
}

bool rk_file_read(int file, rk_bytes *bytes)
{
    struct stat status;
    char *data = fstat(file, &status) == 0 ? malloc((size_t)status.st_size + 1) : NULL;
    if (!data)
        return false;
    size_t size = 0;
    for (ssize_t got = 1; got != 0 && size < (size_t)status.st_size;) {
        got = read(file, data + size, (size_t)status.st_size - size);
        if (got < 0 && errno != EINTR) {
            free(data);
            return false;
        }
        size += got > 0 ? (size_t)got : 0;
    }
    data[size] = '\0';
    *bytes = (rk_bytes){data, size};
    return true;
}

bool rk_file_load(const char *path, rk_bytes *bytes)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    const bool done = rk_file_read(file, bytes);
    close(file);
    return done;
}

bool rk_file_write(int file, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t put = write(file, (const char *)data + done, size - done);
        if (put < 0 && errno != EINTR)
            return false;
        done += put > 0 ? (size_t)put : 0;
    }
    return true;
}

bool rk_file_save(const char *path, const void *data, size_t size)
{
    const int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return false;
    const bool done = rk_file_write(file, data, size);
    return close(file) == 0 && done;
}

bool rk_folders_make(const char *path)
{
    rk_path folder;
    const char *slash = strrchr(path, '/');
    if (!slash || slash == path)
        return true;
    if (!rk_path_format(folder, "%.*s", (int)(slash - path), path))
        return false;
    if (mkdir(folder, 0700) == 0 || errno == EEXIST)
        return true;
    return errno == ENOENT && rk_folders_make(folder) &&
           (mkdir(folder, 0700) == 0 || errno == EEXIST);
}

void rk_hash_add_identity(rk_hash *hash, const char *path)
{
    rk_path real;
    struct stat status;
    if (!realpath(path, real) || stat(real, &status) != 0)
        return;
    const int64_t facts[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
    rk_hash_add_text(hash, real);
    rk_hash_add(hash, facts, sizeof facts);
}

int rk_words_add(char **words, int count, int most, char *text)
{
    char *rest = NULL;
    for (char *word = strtok_r(text, " ", &rest); word && count < most;
         word = strtok_r(NULL, " ", &rest))
        words[count++] = word;
    return count;
}
