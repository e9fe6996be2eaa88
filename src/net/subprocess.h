/* Runs a short-lived helper program without blocking the loop. It is watched by pidfd, gets its own
 * process group and default signals, and inherits no descriptor but the three standard ones. What it
 * leaves running in that group is killed when it exits. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/nanos.h"

struct subprocess_options {
    const char *const *argv; /* Ends with NULL. A first word without a slash is sought in our PATH. */
    const char *const *env;  /* "NAME=value", ending with NULL. NULL for our own. */
    const char *directory;   /* NULL for our own. */
    const char *input;       /* Its standard input, which then ends. */
    size_t input_len;
    bool merge_output; /* Standard error goes to `output` too. */
    size_t max_output; /* For each of the two; the rest is read and dropped. 0 for 1 MiB. */
    nanos timeout;     /* Then its process group is killed. 0 for none. */
    /* Called, with the context of `done`, when `output` has grown. It may consume from it. May be NULL. */
    void (*printed)(struct buf *output, void *context);
};

struct subprocess_result {
    int exit_code; /* -1 after a signal. */
    int signal;
    bool timed_out, truncated;
    struct buf output, errors; /* Freed after `done`, which may buf_take them. */
};

struct subprocess;

/* NULL if it could not start. Otherwise `done` is called once, when the program has exited, and never
 * before this returns; the handle is then gone. Nothing in `options` is kept. */
struct subprocess *subprocess_start(const struct subprocess_options *options,
                                    void (*done)(struct subprocess_result *result, void *context),
                                    void *context, struct error *err);
/* Kills its process group. `done` is not called. Accepts NULL. */
void subprocess_cancel(struct subprocess *process);

/* 0 if it exited with 0. Otherwise says how it ended, and what it last printed. */
int subprocess_check(const struct subprocess_result *result, struct error *err);
