/* One stream of a run's output: a FIFO that the keeper drains into rotated files.
 *
 * Both sides open the FIFO for reading and writing. So the task gets no SIGPIPE when the keeper dies,
 * only a full pipe until the next keeper opens it by name. */
#pragma once

#include "keeper/record.h"
#include "keeper/watch.h"

struct output {
    struct watch watch;
    struct rotated_log log;
    bool is_wide;
    bool failing; /* Said so already. */
};

/* Where complaints about log files go. */
extern void (*output_warn)(const char *message);

/* Borrows the record. `stream` is 0 or 1. */
void output_init(struct output *output, const struct run_record *record, size_t stream);
/* Makes the FIFO and the first log file, and returns the task's end. */
int output_create(struct output *output, const char *key, struct error *err);
/* Takes over a predecessor's FIFO: by `inherited_fd` unless that is 0. */
void output_adopt(struct output *output, const char *key, int inherited_fd);
/* Writes what is left in the FIFO, and closes it. */
void output_finish(struct output *output);
