/* What goes into a step of a task's or an allocation's machine, and what comes out. */
#pragma once

#include "base/random.h"
#include "model/causes.h"
#include "model/job.h"

/* Stands for a task's index where no one task is meant. */
#define NO_TASK SIZE_MAX

enum life_event_kind {
    /* To the allocation. */
    LIFE_ON_RESUME, /* The first event of a new machine, and of one read back in the same boot. */
    LIFE_ON_REBOOT, /* The first event of one read back in another boot. */
    LIFE_ON_SET_UP,
    LIFE_ON_SET_UP_FAILED, /* See `fatal`. */
    LIFE_ON_SET_UP_LOST,   /* Its network is gone: the tasks stop, and start again in a new one. */
    LIFE_ON_STOP,          /* The servers no longer want it. See `skip_delay`. */
    LIFE_ON_RESTART_ALL,
    LIFE_ON_WITHDRAWN, /* No entry is left that should be gone. */
    LIFE_ON_TIMER,
    LIFE_ON_TORN_DOWN,

    /* To `task`. */
    LIFE_ON_PREPARED,
    LIFE_ON_STARTED,      /* See `started_at`. */
    LIFE_ON_START_FAILED, /* Preparing failed, or the driver did. See `fatal`. */
    LIFE_ON_EXITED,       /* See `success` and `cause`. */
    LIFE_ON_RESTART,      /* With NO_TASK, to each that runs. See `cause`. */
    LIFE_ON_FAIL,         /* Stop it for good, as a failure. */
};

struct life_event {
    enum life_event_kind kind;
    size_t task;
    nanos started_at;
    bool success;
    bool fatal;               /* No restart can help. */
    enum restart_cause cause; /* A restart for CAUSE_CHECK counts against the restart policy. */
    bool skip_delay;
};

enum effect_kind {
    /* To do. Each of the first four is answered by an event. */
    EFFECT_SET_UP,    /* Directories and network. Doing it again must be harmless. */
    EFFECT_TEAR_DOWN, /* Also abandons a set-up. */
    EFFECT_PREPARE,
    EFFECT_START,   /* Once the machine is on disk. Starting a run that exists finds it instead. */
    EFFECT_RECOVER, /* Find the run again. */
    EFFECT_ABANDON, /* The preparation: no answer is wanted. */
    EFFECT_SIGNAL,  /* kill_signal */
    EFFECT_KILL,
    EFFECT_RELEASE, /* The run that ended, once the machine is on disk. */

    /* To tell the user. */
    NOTE_KILLING,        /* `duration` is the kill timeout. */
    NOTE_SHUTDOWN_DELAY, /* `duration` */
    NOTE_KILLED,
    NOTE_RESTARTING,     /* `duration`, `reason` and `cause` */
    NOTE_NOT_RESTARTING, /* `reason` and `cause` */
    NOTE_SIBLING_FAILED, /* `sibling` */
    NOTE_LEADER_DEAD,
    NOTE_MAIN_DEAD,
};

enum restart_reason {
    REASON_REQUESTED,
    REASON_REBOOT,
    REASON_WITHIN_POLICY,
    REASON_INTERVAL_USED_UP, /* In mode "delay". */
    REASON_ATTEMPTS_USED_UP, /* In mode "fail". */
    REASON_NO_ATTEMPTS,
    REASON_UNRECOVERABLE,
};

struct effect {
    enum effect_kind kind;
    size_t task;
    nanos duration;
    enum restart_reason reason;
    enum restart_cause cause;
    size_t sibling;
};

struct effects {
    VEC_OF(struct effect);
};

struct life_step {
    const struct job *job; /* As it is now: policies may change between steps. */
    const struct task_group *group;
    nanos now; /* Monotonic. */
    nanos max_kill_timeout;
    struct random *random;
    struct effects *effects; /* The step adds to these, in the order in which to carry them out. */
};
