/* Runs one HTTP, TCP, gRPC or script check over and over, on the schedule of lifecycle/check.h.
 *
 * Embed it in its owner, zeroed; set the members above the line and machine.state; then begin or resume.
 * It must not move or be freed until it is stopped. */
#pragma once

#include "lifecycle/check.h"
#include "net/loop.h"

struct command;
struct command_result;
struct probe;
struct probe_result;

struct check_result {
    const char *output;
    int status_code; /* HTTP's, or 0. */
    nanos began;
    bool counts; /* False for an extra probe. */
};

typedef void script_done(void *context, const struct command_result *result, const struct buf *output);

struct check_runner {
    /* Borrowed. It may be pointed at an equal one at any time; for a different one, begin again. */
    const struct health_definition *definition;
    /* After each probe, with `machine` up to date. It may stop or free the runner. */
    void (*probed)(struct check_runner *runner, const struct check_result *result);
    /* Only for scripts. Starts one, with the runner as the context of `done`; NULL to try again soon. */
    struct command *(*start_script)(struct check_runner *runner, script_done *done);
    bool script_has_no_task; /* It then fails without being run. */

    struct check_machine machine;
    /* ---- */
    struct timer timer;
    struct probe *probe;
    struct command *command;
    nanos began;
};

/* One probe of an HTTP, TCP or gRPC check, as probe_start. */
struct probe *check_probe_start(const struct health_definition *definition,
                                void (*done)(const struct probe_result *result, void *context),
                                void *context);
enum health_status check_probe_status(const struct probe_result *result);

/* For a new target: probes at once, and eagerly until it first passes. */
void check_runner_begin(struct check_runner *runner);
/* Carries on from a stored machine.state. */
void check_runner_resume(struct check_runner *runner);
/* An extra probe, unless one is under way. */
void check_runner_probe_now(struct check_runner *runner);
/* Harmless on one that never began. */
void check_runner_stop(struct check_runner *runner);
