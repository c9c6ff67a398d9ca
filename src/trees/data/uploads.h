/* Dense features on the host, made ready for the devices to find their quantiles and bin them. */
#ifndef RK_TREES_UPLOADS_H
#define RK_TREES_UPLOADS_H

#include "raw_features.h"

typedef struct rk_upload {
    rk_vector *values; /* stands in for the caller's */
    rk_vector *locked; /* the caller's, while `values` borrows its memory */
} rk_upload;

/* The bytes that each of the context's devices could be given; 0 if it has none. */
rk_status rk_upload_room(rk_context *context, size_t *room);

/* Whether features with this many rows are binned sooner by devices with so much room. */
bool rk_upload_pays(const rk_raw_features *raw, int32_t max_bin, size_t room);

/* Points dense features on the host to a copy on the devices, if that is small beside `room`, and
 * else has each pass stream them. It leaves other features alone. Closing accepts an upload that is
 * all zero, or that failed. */
rk_status rk_upload_open(rk_upload *upload, rk_raw_features *raw, size_t room);
void rk_upload_close(rk_upload *upload);

#endif
