/* The runs that the keeper holds, from their start until the agent releases them. */
#pragma once

#include "base/dict.h"
#include "keeper/connection.h"
#include "keeper/output.h"
#include "keeper/sweep.h"

enum kept_state {
    KEPT_ISOLATING, /* Its init is at work; the task's own program has not been executed yet. */
    KEPT_RUNNING,
    KEPT_SWEEPING, /* The main process has ended. */
    KEPT_ENDED,
};

struct kept_run {
    struct run_record record;
    enum kept_state state;
    bool claimed;            /* By the agent's present connection. */
    bool released;           /* Forget it once it has ended. */
    bool adopted;            /* It is not our child. */
    bool unsaved;            /* Its exit is known to this process only. */
    struct keeper_exit exit; /* Goes into the record when the sweep is over. */
    struct error *failure;   /* Of its isolation. */
    struct child child;
    struct watch watch; /* While isolating, its init's report. When adopted, a pidfd. */
    struct output outputs[2];
    struct sweep sweep;
};

struct kept_runs {
    struct dict by_key;
    struct connection *agent; /* Gets the reports. NULL while there is none. */
    size_t busy;              /* Runs that would suffer if the keeper left. */
};

extern struct kept_runs kept_runs;

/* Takes the message's launch and log settings. Reports follow, of success or failure. */
void kept_run_start(struct keeper_message *request);
/* Takes over a predecessor's run, and the record. `exit` is how its main process ended, or NULL. */
void kept_run_adopt(struct run_record *record, const struct keeper_exit *exit);
/* Claims it for the agent, and reports all that has happened to it so far. */
void kept_run_attach(struct kept_run *run);
void kept_run_signal(const struct kept_run *run, int signal);
void kept_run_kill(const struct kept_run *run);
void kept_run_release(struct kept_run *run);
/* False unless it is running. */
bool kept_run_usage(const struct kept_run *run, struct keeper_usage *usage);
