/* What kernels may rely on in a band of sparse data. */
#ifndef RK_TREES_BAND_BINS_H
#define RK_TREES_BAND_BINS_H

/* The most bins in a band of several features. They fit the second-level cache a few times. */
enum { RK_BAND_BINS = 1 << 12 };

#endif
