/* Task drivers: raw_exec, exec, docker and muster-proxy behind one interface.
 *
 * A run is one process (or container) of one task, named by an ID that the node stores before it
 * starts it. Runs outlive the agent, and starting is idempotent by that ID, so a crash at any
 * instant neither doubles nor loses one:
 *
 *     store "run N is starting"   driver_start    (after a restart: driver_start again)
 *     started: store that                         (after a restart: driver_recover)
 *     exited:  store that         driver_release  (after a restart: drivers_end_unclaimed does it)
 *
 * Use from the loop thread only. Nothing here blocks. Arguments are borrowed for the call, and
 * those of a callback for the callback. No callback runs before the function that it was given to
 * returns, and a callback may call anything here. */
#pragma once

#include "base/error.h"
#include "model/driver_config.h"

/* ---- The drivers of this node ---- */

struct driver_status {
    const char *name; /* "docker" */
    bool detected, healthy;
    char *description;        /* "Healthy", or what is wrong. */
    struct strmap attributes; /* Of the node: "driver.docker" = "1", "driver.docker.version"... */
};

struct drivers_options {
    const char *data_dir; /* Absolute. The drivers keep their state in its folder "drivers". */
    const char *node_id, *node_name;
    const struct plugins_config *plugins; /* With its defaults applied. */
    const struct strmap *chroot_env; /* Host path to path in an exec task; NULL or empty for the default. */
    int64_t cpu_mhz;                 /* Of the whole node. */
    const char *cgroup_parent;       /* Of exec tasks, from the root of the tree. Empty for our own cgroup. */

    /* A driver's status changed. Docker's first one comes a moment after drivers_open. */
    void (*changed)(void *context, const struct driver_status *status);
    void *context;
};

/* On return, drivers_status has raw_exec and exec. */
int drivers_open(const struct drivers_options *options, struct error *err);
/* Frees every run, command and pause request with no callback. Tasks go on running. */
void drivers_close(void);

/* The drivers that jobs can name, from 0; NULL past the last. */
const struct driver_status *drivers_status(size_t index);

/* Call once restore has started or recovered every run, and asked again for every pause container,
 * that it knows of. Kills and forgets all others of this node. */
void drivers_end_unclaimed(void);

/* ---- Runs ---- */

struct run_id {
    const char *alloc_id;
    const char *task;
    uint64_t number; /* Never the same for two runs of the task. */
};

struct run_port {
    const char *label;
    const char *host_ip;
    int64_t value;
    int64_t to;   /* 0 or less for the same as `value`. */
    bool of_task; /* From its own resources.network, not the group's. */
};

struct run_mount {
    const char *host_path; /* Absolute. */
    const char *task_path; /* Absolute, or relative to the task's root. */
    bool read_only;
    const char *propagation; /* NULL, "private", "host-to-task" or "bidirectional". */
};

struct run_request {
    struct run_id id;
    const char *driver;         /* "raw_exec", "exec", "docker" or "muster-proxy". */
    const struct value *config; /* Interpolated. muster-proxy takes only `args`. */
    const struct strmap *env;   /* All of it. Docker adds NOMAD_PORT_* for its port_map. */
    const char *user;           /* Empty for the driver's default. */

    const char *job_id, *job_name, *parent_job_id, *group_name, *namespace; /* For containers' labels. */

    /* Absolute, and they exist: <alloc_dir>/alloc/logs, and <task_dir>/{local,secrets,tmp}. exec and
     * docker tasks see /alloc, /local and /secrets (see driver_isolates_files). */
    const char *alloc_dir, *task_dir;

    /* Output goes to <alloc_dir>/alloc/logs/<task>.std{out,err}.N */
    struct {
        bool disabled;
        int64_t max_files, max_file_mb;
    } logs;

    struct {
        int64_t cpu_mhz, memory_mb, memory_max_mb;
        const char *cores; /* Reserved, as "0-1,4"; or NULL. */
    } resources;

    const char *kill_signal; /* What a stop by Docker itself sends. May be NULL. */

    /* The group's ports, then those of the task's own resources.network. */
    const struct run_port *ports;
    size_t port_count;

    const struct run_mount *mounts;
    size_t mount_count;

    struct {
        const char *namespace_path;     /* The group's network namespace; NULL for the host's. */
        const char *pause_container;    /* Holds that namespace, when the group has Docker tasks. */
        const char *hostname, *address; /* In that namespace, for /etc/hosts. */
        const struct strlist *dns_servers, *dns_searches, *dns_options; /* network.dns; each may be NULL. */
    } network;
};

struct run_start {
    nanos time;      /* On the wall clock. */
    nanos monotonic; /* The same moment on clock_monotonic(). */
    int64_t pid;
    const struct driver_network *network; /* NULL but for Docker. */
};

struct run_exit {
    nanos time; /* On the wall clock. */
    int code;   /* 128 + signal after a signal, as in Nomad. -1 when unknown. */
    int signal;
    bool out_of_memory;
    bool unknown;        /* It is gone, and nobody saw how: a reboot, or the keeper's death. */
    const char *message; /* For the Terminated event. May be empty. */
};

/* A run ends with exactly one of `failed` (it never ran) and `exited`. `exited` follows `started`,
 * except for a recovered run of which there is no trace. By then none of its processes is left, and
 * its logs are complete. */
struct run_observer {
    /* For a task event of type Driver: "Downloading image". `image` may be NULL. */
    void (*progress)(void *context, const char *message, const char *image);
    /* Also for a run that was found running or ended, with the time when it really started. */
    void (*started)(void *context, const struct run_start *start);
    /* ERROR_INVALID means that no restart can help. Any other kind follows the restart policy. */
    void (*failed)(void *context, const struct error *err);
    void (*exited)(void *context, const struct run_exit *exit);
};

struct run;

/* Pulls the image if need be and starts the run, unless it exists already, running or ended.
 * `observer` must outlive the run. */
struct run *driver_start(const struct run_request *request, const struct run_observer *observer,
                         void *context);
/* For a run that is known to have started: never starts anything. Needs no `env`, `mounts` or
 * `network`. While Docker is unreachable, it waits. */
struct run *driver_recover(const struct run_request *request, const struct run_observer *observer,
                           void *context);

/* Signals the main process, once it has started. Fails only for a name that is no signal
 * ("SIGHUP", "hup"). An empty name is the driver's usual stop signal. */
int driver_signal(struct run *run, const char *signal, struct error *err);
/* Ends the run and all its descendants now, or abandons its start; `failed` or `exited` follows. */
void driver_kill(struct run *run);
/* Frees the run and forgets it for good, killing it if it still lives. No more callbacks. Its
 * commands end, with their `ended` callbacks. */
void driver_release(struct run *run);

/* Whether tasks of this driver see /alloc, /local and /secrets rather than the host's paths. */
bool driver_isolates_files(const char *driver);
/* Whether they start from the image's environment rather than the agent's. */
bool driver_uses_image(const char *driver);

/* ---- Usage ---- */

struct run_usage {
    nanos time;                                               /* On the wall clock. */
    nanos cpu_user, cpu_system;                               /* Since the start. */
    double cpu_percent, cpu_user_percent, cpu_system_percent; /* Of one core, since the last reading. */
    uint64_t throttled_periods;
    nanos throttled_time;
    uint64_t memory_rss, memory_cache, memory_swap, memory_usage, memory_max_usage; /* Bytes. */
};

/* Measures now. Calls `done` exactly once, even after a release: with NULL if the run is not running. */
void driver_usage(struct run *run, void (*done)(void *context, const struct run_usage *usage), void *context);

/* ---- Commands inside a run: script checks, and alloc exec ---- */

struct command_request {
    const struct strlist *argv;
    const struct strmap *env; /* The task's, and its `user`: runs keep neither. Docker needs neither. */
    const char *user;
    nanos timeout; /* 0 for none. */
    bool input;    /* Standard input stays open for command_write. */
    bool terminal; /* All output then comes as stream 1. */
};

struct command_result {
    int code; /* 128 + signal after a signal. */
    bool timed_out;
    const struct error *error; /* Not NULL when it could not run, or its end is unknown. */
};

struct command_observer {
    void (*output)(void *context, int stream, const char *data, size_t len); /* 1 or 2 */
    /* Last, and once; the command is then freed. Nothing that it started is left, except in a container
     * after a command that ended by itself. */
    void (*ended)(void *context, const struct command_result *result);
    void (*drained)(void *context); /* Its input has been passed on. May be NULL. */
};

struct command;

struct command *driver_command(struct run *run, const struct command_request *request,
                               const struct command_observer *observer, void *context);
/* Takes all of it. False asks for no more until `drained`. */
bool command_write(struct command *command, const void *data, size_t len);
void command_close_input(struct command *command);
void command_resize(struct command *command, int rows, int columns);
/* Stops and resumes `output`, for a slow reader. */
void command_pause(struct command *command, bool paused);
/* Kills and frees it. No more callbacks. Not after `ended`. */
void command_cancel(struct command *command);

/* A command whose output, both streams together, is collected up to `max_output` bytes (the last
 * ones). Stop it with command_cancel. */
struct command *driver_script(struct run *run, const struct command_request *request, size_t max_output,
                              void (*done)(void *context, const struct command_result *result,
                                           const struct buf *output),
                              void *context);

/* ---- Pause containers: the network namespace of a bridged group with Docker tasks ---- */

struct pause_container {
    const char *id;
    const char *namespace_path;
    bool created; /* False when it was running already, so its network may be set up. */
};

struct pause_request;

/* Makes the allocation's pause container, or finds it. `done` gets one of `pause` and `err`. */
struct pause_request *driver_pause_ensure(const char *alloc_id, const char *hostname,
                                          void (*done)(void *context, const struct pause_container *pause,
                                                       const struct error *err),
                                          void *context);
/* Before `done`: it is then not called. Follow with driver_pause_remove. */
void driver_pause_cancel(struct pause_request *request);
/* In the background, until it is gone. Harmless when there is none. */
void driver_pause_remove(const char *alloc_id);
