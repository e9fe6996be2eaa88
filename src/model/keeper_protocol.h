/* What the agent and muster-keeper say to each other, on the socket "keeper.sock" in the keeper's folder.
 *
 * A frame is a 32-bit little-endian length, a byte for its kind, and that many bytes: a keeper_message
 * as JSON, or raw data. Unknown members are ignored, so adding one needs no new version. The framing and
 * KEEPER_HELLO never change, because they are how a keeper of any version learns to replace itself. */
#pragma once

#include "base/fields.h"
#include "base/rotated_log.h"

#define KEEPER_SOCKET "keeper.sock"
#define KEEPER_RUNS_FOLDER "runs"
/* Names a cgroup for the keeper and its tasks, apart from the agent's: see docs/install.md. */
#define KEEPER_CGROUP_VARIABLE "MUSTER_TASKS_CGROUP"

enum {
    KEEPER_PROTOCOL_VERSION = 1,
    KEEPER_FRAME_HEADER_BYTES = 5,
    KEEPER_FRAME_MAX_BYTES = 16 << 20,
};

/* The numbers are part of the protocol. */
enum keeper_frame_kind {
    /* The agent's own connection. Requests name a `run`, and so do the reports that follow. */
    KEEPER_HELLO = 1, /* version, program, identity. Answered in kind, or by re-executing as `program`. */
    KEEPER_START = 2, /* launch, logs. The same as KEEPER_ATTACH if the run exists. */
    KEEPER_ATTACH = 3,
    KEEPER_SIGNAL = 4,
    KEEPER_KILL = 5,
    KEEPER_RELEASE = 6,
    KEEPER_PRUNE = 7, /* Releases the runs that this connection has neither started nor attached to. */
    KEEPER_USAGE = 8, /* Answered in kind, in order; with `usage` if the run is running. */
    KEEPER_STARTED = 9,
    KEEPER_FAILED = 10, /* error, permanent. The run does not exist. */
    KEEPER_EXITED = 11,
    KEEPER_MISSING = 12, /* To KEEPER_ATTACH. */
    KEEPER_WARNING = 13, /* error, for the agent's log. */

    /* A connection for each command in a run. KEEPER_KILL or hanging up kills the command, and
     * KEEPER_FAILED or KEEPER_EXITED ends the exchange. */
    KEEPER_COMMAND = 14, /* version, run, launch, input, terminal */
    KEEPER_INPUT = 15,   /* Raw. An empty one closes the input. */
    KEEPER_RESIZE = 16,
    KEEPER_STDOUT = 17, /* Raw. */
    KEEPER_STDERR = 18, /* Raw. */
};

enum bind_propagation {
    BIND_PRIVATE,
    BIND_HOST_TO_TASK,
    BIND_BIDIRECTIONAL
};

struct keeper_bind {
    char *source; /* Empty to hide the target behind an empty folder. */
    char *target;
    bool read_only;
    bool optional; /* Skipped if the source is missing. */
    enum bind_propagation propagation;
};

struct keeper_limits {
    char *cgroup_parent; /* Empty for the keeper's own. */
    int64_t cpu_shares, memory_bytes, memory_max_bytes, pids;
    char *cores;
};

/* Where a run's processes live and what they may do: all that a later command in it needs. */
struct keeper_place {
    char *root; /* The task's folder. For an isolated run it becomes "/". */
    char *work_dir;
    char *network_namespace;
    bool isolated, private_pid, private_ipc;
    uint64_t capabilities; /* The most that it can ever have. */
    uint64_t ambient;      /* What it has as a user other than root. */
};

struct keeper_launch {
    struct strlist argv, env;
    char *user;
    struct keeper_place place;
    /* For an isolated run: */
    VEC(struct keeper_bind) binds;
    bool no_pivot_root;
    struct keeper_limits limits;
};

struct keeper_start {
    int64_t pid;
    nanos time, monotonic;
};

struct keeper_exit {
    nanos time;
    int64_t code, signal;
    bool out_of_memory, unknown;
};

struct keeper_usage {
    nanos cpu_user, cpu_system, throttled_time;
    uint64_t throttled_periods, memory_rss, memory_cache, memory_swap, memory_usage, memory_max_usage;
};

struct keeper_message {
    int64_t version;
    char *program, *identity; /* The keeper that the agent would start, and what tells its builds apart. */
    char *run;
    struct keeper_launch launch;
    struct log_settings logs;
    int64_t signal, rows, columns;
    bool input, terminal;
    struct keeper_start start;
    struct keeper_exit exit;
    struct keeper_usage *usage;
    char *error;
    bool permanent;
};

extern const struct type type_log_settings, type_keeper_place, type_keeper_launch, type_keeper_start,
    type_keeper_exit, type_keeper_message;
DEFINE_CLEAR(clear_keeper_message, struct keeper_message, type_keeper_message)

struct keeper_frame {
    enum keeper_frame_kind kind;
    const char *data;
    size_t len;
};

void keeper_add_frame(struct buf *out, enum keeper_frame_kind kind, const void *data, size_t len);
void keeper_add_message(struct buf *out, enum keeper_frame_kind kind, const struct keeper_message *message);

/* How many bytes the first frame takes: 0 if it is not whole yet, -1 if it is too long. */
int keeper_next_frame(const char *data, size_t len, struct keeper_frame *frame);
int keeper_read_message(const struct keeper_frame *frame, struct keeper_message *message, struct error *err);
