/* The part of DLPack 1.x's binary interface that rowkern uses. */
#ifndef RK_PYTHON_DLPACK_H
#define RK_PYTHON_DLPACK_H

#include "rowkern/types.h"

/* Devices. `sim` presents itself as an extension device, which no real framework will touch. */
enum { DL_CPU = 1, DL_CUDA = 2, DL_CUDA_HOST = 3, DL_EXTENSION = 12 };

/* Kinds of number. */
enum { DL_INT = 0, DL_UINT = 1, DL_FLOAT = 2, DL_BFLOAT = 4, DL_COMPLEX = 5, DL_BOOL = 6 };

enum { DL_READ_ONLY = 1, DL_COPIED = 2 };

#define DL_CAPSULE "dltensor"
#define DL_VERSIONED_CAPSULE "dltensor_versioned"
#define DL_EXCHANGE_CAPSULE "dlpack_exchange_api"

typedef struct dl_type {
    uint8_t code, bits;
    uint16_t lanes;
} dl_type;

typedef struct dl_tensor {
    void *data;
    int32_t device_type, device_id;
    int32_t ndim;
    dl_type type;
    int64_t *shape, *strides; /* strides count values; NULL is row-major */
    uint64_t byte_offset;
} dl_tensor;

typedef struct dl_managed {
    dl_tensor tensor;
    void *manager;
    void (*deleter)(struct dl_managed *self);
} dl_managed;

typedef struct dl_versioned {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(struct dl_versioned *self);
    uint64_t flags;
    dl_tensor tensor;
} dl_versioned;

/* A type's `__dlpack_c_exchange_api__`. The functions need the GIL, and return 0 or else raise. */
typedef struct dl_exchange {
    uint32_t major, minor;
    const struct dl_exchange *older;
    void (*allocate)(void);
    int (*from_object)(void *object, dl_versioned **tensor); /* orders no stream */
    void (*to_object)(void), (*view_object)(void);
    int (*current_stream)(int32_t device_type, int32_t device_id, void **stream);
} dl_exchange;

RK_INLINE dl_type dl_type_of(rk_type type)
{
    const dl_type types[] = {
        {DL_FLOAT, 32, 1}, {DL_FLOAT, 64, 1}, {DL_INT, 32, 1}, {DL_INT, 64, 1}, {DL_UINT, 8, 1}};
    return types[type - RK_F32];
}

#endif
