/* A process's place among the ranks that a launcher started on its host, and its part of that. */
#ifndef RK_CORE_SEAT_H
#define RK_CORE_SEAT_H

typedef struct rk_seat {
    int rank, ranks;      /* 0 of 1 if it is alone */
    const char *launcher; /* NULL if it is alone */
} rk_seat;

/* Reads the launchers' variables. They are not ours, so any that make no sense are passed over. */
rk_seat rk_seat_find(void);

/* Leaves the seat's own among `*count` GPUs that every rank is taken to see. Returns how many ranks
 * use each of them. */
int rk_seat_take_gpus(rk_seat seat, int *ordinals, int *count);

/* The CPUs that the ranks have between them, which are those that their launcher may use. */
int rk_seat_shared_cpus(void);

/* How many of the `own` CPUs in its affinity are left to it, when all have `shared` and `quota`. */
int rk_seat_cpus(rk_seat seat, int own, int shared, int quota);

#endif
