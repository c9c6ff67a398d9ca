/* A tour of the library that reads every kind of text and computes with awkward numbers. It writes
 * down each message and the bits of each result, and does no floating-point arithmetic itself, so
 * that two transcripts differ only where rowkern does. */
#ifndef TEST_GUEST_TRANSCRIPT_H
#define TEST_GUEST_TRANSCRIPT_H

#include "test.h"

typedef struct transcript {
    char text[1 << 17];
    size_t length;
    int results; /* of calls that succeeded */
} transcript;

/* Writes the files that the tour reads, in test_folder(). */
void transcript_prepare(void);

/* Its formula is interpreted unless it `compiles`; the bits are the same. */
void transcript_take(transcript *to, bool compiles);

#endif
