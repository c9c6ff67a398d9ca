#include "driver.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#define LIBRARY "libcuda.so.1"
#define FORKED "CUDA cannot be used in a child of fork() once the parent has started it"

#define TEXT(name) #name
#define VERSIONED(name) TEXT(name)

rk_cuda_driver rk_cuda;

static const struct symbol {
    const char *name;
    void *function; /* the address of the table's field */
} symbols[] = {{"cuCtxCreate_v2", (void *)&rk_cuda.create_context},
               {"cuEventElapsedTime", (void *)&rk_cuda.elapsed_time},
               {"cuDeviceGetUuid_v2", (void *)&rk_cuda.uuid},
#define SYMBOL(name) {VERSIONED(name), (void *)&rk_cuda.name},
               RK_CUDA_FUNCTIONS(SYMBOL)};

static bool find(void *library, const char *name, void *function)
{
    void *address = dlsym(library, name);
    memcpy(function, (void *)&address, sizeof address);
    return address != NULL;
}

static rk_status cannot_start(CUresult result)
{
    const char *why = "the CUDA driver failed to start";
    switch (result) {
    case CUDA_ERROR_STUB_LIBRARY:
        why = LIBRARY " is the toolkit's stub, not a CUDA driver";
        break;
    case CUDA_ERROR_NO_DEVICE:
        why = "the CUDA driver found no device";
        break;
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
    case CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
        why = "the CUDA driver does not match the system's kernel module";
        break;
    case CUDA_ERROR_NOT_INITIALIZED:
        why = "the CUDA driver failed to start; " FORKED;
        break;
    case CUDA_ERROR_DEINITIALIZED:
        why = "the CUDA driver has shut down";
        break;
    default:
        break;
    }
    return rk_fail(RK_ENODEVICE, "%s (error %d)", why, (int)result);
}

static void after_fork(void)
{
    rk_cuda.forked = true;
}

/* The library is never closed: the driver's threads may outlive any use of it. */
static rk_status start(void)
{
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return rk_fail(RK_ENODEVICE, "no CUDA driver: %s", dlerror());

    __typeof__(cuDriverGetVersion) *get_version = NULL;
    __typeof__(cuInit) *init = NULL;
    if (!find(library, "cuDriverGetVersion", (void *)&get_version) ||
        !find(library, "cuInit", (void *)&init))
        return rk_fail(RK_ENODEVICE, LIBRARY " is no CUDA driver: %s", dlerror());

    /* A driver runs the code of any toolkit of its own major version, and of older ones. */
    int version = 0;
    if (get_version(&version) == CUDA_SUCCESS && version > 0 &&
        version / 1000 < CUDA_VERSION / 1000)
        return rk_fail(RK_ENODEVICE,
                       "the CUDA driver is too old: it supports CUDA %d.%d, and rowkern was built "
                       "with CUDA %d",
                       version / 1000, version % 1000 / 10, CUDA_VERSION / 1000);

    const CUresult result = init(0);
    if (result != CUDA_SUCCESS)
        return cannot_start(result);
    for (size_t i = 0; i < sizeof symbols / sizeof *symbols; i++)
        if (!find(library, symbols[i].name, symbols[i].function))
            return rk_fail(RK_ENODEVICE, "the CUDA driver is too old: it lacks %s",
                           symbols[i].name);
    rk_cuda.major = version / 1000;
    pthread_atfork(NULL, NULL, after_fork);
    return RK_OK;
}

static rk_error outcome;

static void start_once(void)
{
    rk_error_keep(&outcome, start());
}

rk_status rk_cuda_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_once);
    return rk_cuda.forked ? rk_fail(RK_ENODEVICE, FORKED) : rk_error_raise(&outcome);
}

static int count_loads(struct dl_phdr_info *info, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = info->dlpi_adds;
    return 1;
}

/* The loader's lock would stay taken in a child that is forked while another thread peeks. */
static pthread_rwlock_t peeking = PTHREAD_RWLOCK_INITIALIZER;

static void stop_peeking(void)
{
    pthread_rwlock_wrlock(&peeking);
}

static void resume_peeking(void)
{
    pthread_rwlock_unlock(&peeking);
}

/* The child's thread has another id, so the lock does not know it as its holder. */
static void restart_peeking(void)
{
    pthread_rwlock_init(&peeking, NULL);
}

__attribute__((constructor)) static void guard_peeking(void)
{
    pthread_atfork(stop_peeking, resume_peeking, restart_peeking);
}

rk_cuda_pointer_query rk_cuda_peek(void)
{
    static _Atomic(rk_cuda_pointer_query) known;
    static atomic_ullong searched_at;
    if (rk_cuda.forked)
        return NULL;
    if (known)
        return known;

    /* A vain dlopen searches the file system, so try again only when something has been loaded. */
    unsigned long long loads = 0;
    pthread_rwlock_rdlock(&peeking);
    dl_iterate_phdr(count_loads, &loads);
    if (loads != searched_at) {
        void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);
        rk_cuda_pointer_query query = NULL;
        if (library && find(library, VERSIONED(cuPointerGetAttributes), (void *)&query))
            known = query;
        searched_at = loads;
    }
    pthread_rwlock_unlock(&peeking);
    return known;
}

static rk_status status_of(CUresult result)
{
    /* By number, since older toolkits have no names for some. All but the first two (shutting down,
     * and a context that someone destroyed) are sticky: they last until the process ends. */
    static const int fatal[] = {4,   709, 214, 226, 700, 702, 710, 714,
                                715, 716, 717, 718, 719, 721, 810, 911};
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++)
        if ((int)result == fatal[i])
            return RK_EFATAL;
    return result == CUDA_ERROR_OUT_OF_MEMORY ? RK_ENOMEM : RK_EDEVICE;
}

rk_status rk_cuda_fail(const char *device, const char *action, CUresult result)
{
    if (rk_cuda.forked)
        return rk_fail(RK_EFATAL, "%s: " FORKED, device);
    const char *text = NULL;
    if (rk_cuda.cuGetErrorString(result, &text) != CUDA_SUCCESS || !text)
        text = "unknown error";
    return rk_fail(status_of(result), "%s: %s failed: %s (CUDA error %d)", device, action, text,
                   (int)result);
}
