/* The system's C compiler. */
#include <elf.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "compiler.h"
#include "embedded.h"
#include "scratch.h"

enum { MOST_WORDS = 128 };

/* Mistakes that C++, and so the GPU, refuses too. Only the first error is reported. */
#define CHECKS                                                                        \
    "-std=gnu11 -pipe -fno-lto -Wfatal-errors -Werror=implicit-function-declaration " \
    "-Werror=int-conversion -Werror=incompatible-pointer-types"
/* Without the start files, no option of the user's brings in one that changes the process's modes.
 */
#define LIBRARY "-O3 -fPIC -shared -nostartfiles -Wl,-z,defs -lm"
/* It blames the line that uses a macro, as Clang does anyway. And where one selection decides
 * another, as in many formulas, it makes no path for each outcome, which it could not vectorise. */
#define GCC_ONLY "-ftrack-macro-expansion=0 -fno-thread-jumps"

static bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

/* The working directory is not searched, even if PATH names it. */
static bool find_program(const char *name, size_t length, rk_path path)
{
    if (memchr(name, '/', length))
        return rk_path_format(path, "%.*s", (int)length, name) && is_program(path);
    for (const char *next = rk_search_path(); *next; next += *next == ':') {
        const int span = (int)strcspn(next, ":");
        if (*next == '/' && rk_path_format(path, "%.*s/%.*s", span, next, (int)length, name) &&
            is_program(path))
            return true;
        next += span;
    }
    return false;
}

/* The words after the program in a command such as "ccache gcc -m64". A path may have spaces. */
static const char *rest_of(const char *command)
{
    if (!command || (strchr(command, '/') && is_program(command)))
        return "";
    command += strspn(command, " ");
    return command + strcspn(command, " ");
}

static rk_status find_tool(rk_path tool)
{
    const char *command = rk_variable("ROWKERN_CC");
    const char *first = command ? command + strspn(command, " ") : "cc";
    if (find_program(first, strlen(first) - strlen(rest_of(command)), tool))
        return RK_OK;
    if (command)
        return rk_fail(RK_ENOCOMPILER, "no C compiler: ROWKERN_CC is '%s', which was not found",
                       command);
    return rk_fail(RK_ENOCOMPILER,
                   "no C compiler: cc is not on PATH; install one, or set ROWKERN_CC");
}

static const char *users_words(void)
{
    return rest_of(rk_variable("ROWKERN_CC"));
}

/* Ours come after the user's, and so prevail. */
static bool list_options(const rk_compilation *compilation, bool gcc, rk_path options)
{
    const char *const levels[RK_LEVELS] = {"", rk_options_avx2, rk_options_avx512};
    return rk_path_format(options, "%s %s %s %s %s %s",
                          compilation->signatures ? "-O1 -c" : LIBRARY, CHECKS, rk_options,
                          levels[compilation->target.level], gcc ? rk_options_gcc : "",
                          gcc ? GCC_ONLY : "");
}

static rk_status cc_find(rk_compilation *compilation, rk_hash *key)
{
    static const char *const steering[] = {"GCC_EXEC_PREFIX", "COMPILER_PATH", "LIBRARY_PATH",
                                           "CCC_OVERRIDE_OPTIONS"};
    RK_TRY(find_tool(compilation->tool));
    rk_hash_add_identity(key, compilation->tool);
    /* Links to one wrapper stand for different compilers. */
    rk_hash_add_text(key, compilation->tool);
    rk_hash_add_text(key, users_words());
    rk_path text;
    for (const char *word = users_words(); *word; word += *word == ' ') {
        const size_t length = strcspn(word, " ");
        if (length > 0 && *word != '-' && find_program(word, length, text))
            rk_hash_add_identity(key, text);
        word += length;
    }
    list_options(compilation, true, text);
    rk_hash_add_text(key, text);
    for (size_t i = 0; i < sizeof steering / sizeof *steering; i++)
        rk_hash_add_text(key, rk_variable(steering[i]));
    return RK_OK;
}

static bool save(const char *folder, const char *name, const char *text)
{
    rk_path path;
    return rk_path_format(path, "%s/%s", folder, name) &&
           (rk_file_save(path, text, strlen(text)) ||
            (errno == ENOENT && rk_folders_make(path) && rk_file_save(path, text, strlen(text))));
}

static rk_status lay_out(const char *source, rk_path folder)
{
    int error = 0;
    for (int attempt = 0; attempt < RK_SCRATCH_PARENTS; attempt++) {
        const bool made = rk_scratch_make(attempt, folder);
        bool saved = made && save(folder, "unit.c", source);
        for (const char *header = rk_headers; saved && *header; header = rk_header_next(header))
            saved = save(folder, header, rk_header_text(header));
        if (saved)
            return RK_OK;
        error = errno;
        if (made)
            rk_scratch_remove(folder);
    }
    return rk_fail(RK_ECOMPILE, "the C compiler needs a folder to write in (%s); set TMPDIR",
                   strerror(error));
}

/* The exit status may be lost, so the output has to speak for itself. Section headers come last. */
static bool is_whole(const rk_bytes *code)
{
    ElfW(Ehdr) header;
    if (code->size < sizeof header)
        return false;
    memcpy(&header, code->data, sizeof header);
    return memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
           header.e_shoff + (size_t)header.e_shnum * header.e_shentsize <= code->size;
}

static rk_status run_in(const char *folder, rk_compilation *compilation, bool gcc)
{
    rk_path theirs, ours, input, output;
    char *argv[MOST_WORDS + 6] = {compilation->tool};
    int count = MOST_WORDS;
    if (rk_path_format(theirs, "%s", users_words()) && list_options(compilation, gcc, ours) &&
        rk_path_format(input, "%s/unit.c", folder) &&
        rk_path_format(output, "%s/unit.out", folder)) {
        char *const files[] = {"-I", (char *)folder, "-o", output, input};
        count = rk_words_add(argv, 1, MOST_WORDS, theirs);
        memcpy((void *)(argv + count), (const void *)files, sizeof files);
        count = rk_words_add(argv, count + 5, MOST_WORDS, ours);
    }
    if (count >= MOST_WORDS)
        return rk_fail(RK_EINVAL, "the C compiler's command is too long");

    bool failed = false;
    const int error = rk_scratch_run(folder, argv, &compilation->log, &failed);
    if (error != 0)
        return rk_fail(error == ENOMEM ? RK_ENOMEM : RK_ECOMPILE, "cannot run %s: %s",
                       compilation->tool, strerror(error));
    if (!failed && rk_file_load(output, &compilation->code) && !is_whole(&compilation->code)) {
        free(compilation->code.data);
        compilation->code.data = NULL;
    }
    return RK_OK;
}

/* A compiler's name does not tell its kind, and asking takes as long as being refused. */
static rk_status cc_run(rk_compilation *compilation)
{
    rk_path folder;
    RK_TRY(lay_out(compilation->source, folder));
    rk_status status = run_in(folder, compilation, true);
    if (status == RK_OK && !compilation->code.data && strstr(compilation->log.data, "'-f")) {
        free(compilation->log.data);
        compilation->log.data = NULL;
        status = run_in(folder, compilation, false);
    }
    rk_scratch_remove(folder);
    return status;
}

const rk_compiler rk_c_compiler = {cc_find, cc_run};
