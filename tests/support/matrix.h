/* A vector beside a plain array of what it should hold. Values start as seeded integers from 0 to
 * 99, which every type holds and adds exactly, so results are compared with no tolerance. */
#ifndef RK_TEST_MATRIX_H
#define RK_TEST_MATRIX_H

#include "test.h"

/* Where the vector's values lie at first. On the CPU, "device" means the host. */
typedef enum storage {
    OWNED,            /* on the host */
    OWNED_COLUMNS,    /* the same, column-major */
    RESIDENT,         /* on the devices alone, in uneven shards */
    RESIDENT_COLUMNS, /* the same, column-major */
    BORROWED,         /* dense host memory */
    BORROWED_OFFSET,  /* the same, one value past a multiple of 16 bytes */
    BORROWED_PITCHED, /* host memory with gaps between the rows */
    BORROWED_COLUMNS, /* host memory, column-major, with gaps between the columns */
    DEVICE_OFFSET,    /* the last device's memory, one value past a multiple of 16 bytes */
    DEVICE_PITCHED,   /* the last device's memory, with gaps between the rows */
    STORAGES
} storage;

typedef struct matrix {
    rk_vector *vector;
    const char *label;
    rk_type type;
    int64_t rows, width;
    double *expected; /* row-major */

    rk_context *context;
    storage storage;
    char *memory; /* borrowed, with its gaps */
    int64_t length, first, pitch;
} matrix;

/* The label seeds the values. */
matrix matrix_new(rk_context *context, const char *label, rk_type type, int64_t rows, int64_t width,
                  storage where);

static inline double *matrix_at(const matrix *m, int64_t row, int64_t column)
{
    return &m->expected[row * m->width + column];
}

/* Writes rows [begin, end) of `expected` to the vector, or compares them with it. */
rk_status matrix_scatter(const matrix *m, int64_t begin, int64_t end);
void matrix_check_rows(const matrix *m, int64_t begin, int64_t end);
/* Compares them unless they cannot be read. */
rk_status matrix_gather(const matrix *m, int64_t begin, int64_t end);

/* Changes one value on both sides. */
void matrix_set(const matrix *m, int64_t row, int64_t column, double value);

/* Checks all rows, and that the gaps of borrowed memory are untouched. */
void matrix_check(const matrix *m);
void matrix_check_and_free(matrix *m);
/* For an output that a failed call left unspecified. */
void matrix_free(matrix *m);

/* Leaves the only copy of a vector on its devices, in the given distribution. */
void move_to_devices(rk_vector *vector, const rk_distribution *distribution);

rk_vector_info vector_info(rk_vector *vector);

#endif
