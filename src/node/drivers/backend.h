/* What the drivers share, behind driver.h. */
#pragma once

#include "model/keeper_protocol.h"
#include "net/loop.h"
#include "node/drivers/driver.h"

/* A copy of drivers_options. */
struct driver_host {
    char *data_dir;
    char *state_dir; /* The drivers' own folder in it. */
    char *node_id, *node_name, *cgroup_parent;
    struct plugins_config plugins;
    struct strmap chroot_env;
    int64_t cpu_mhz;
};

extern struct driver_host driver_host;

/* Announces the status if it differs from the last. Takes `attributes`. */
void driver_set_status(const char *name, bool detected, const char *problem, struct strmap *attributes);

struct usage_request;

struct driver {
    /* Returns a run that run_init has prepared. */
    struct run *(*create)(const struct run_request *request, bool may_start);
    void (*signal)(struct run *run, int signal); /* 0 for the usual stop signal. */
    void (*kill)(struct run *run);
    /* Frees it, now or later, after calling run_discard. */
    void (*release)(struct run *run);
    void (*measure)(struct run *run, struct usage_request *request);
    struct command *(*command)(struct run *run, const struct command_request *request);
};

/* The first member of a driver's own struct for a run. */
struct run {
    const struct driver *driver;
    char *key;                           /* Its ID as one word, which is safe in the name of a file. */
    const struct run_observer *observer; /* NULL once it has ended or been released. */
    void *context;
    bool started;
    int waiting_signal; /* Asked for before the start; -1 for none. */
    struct {
        nanos at, user, system;
    } last_cpu;
    struct error *refusal;
    struct deferred refuse;
};

void run_init(struct run *run, const struct driver *driver, const struct run_id *id);
void run_discard(struct run *run);
/* NULL once it has been released. */
struct run *run_find(const char *key);
void run_log_settings(const struct run_request *request, struct log_settings *logs);

/* In bytes. Users choose the number, so it is kept within bounds. */
static inline int64_t megabytes(int64_t count)
{
    return MIN(MAX(count, 0), INT32_MAX) << 20;
}

/* These call the observer, which may release the run. Each is harmless when it comes too late. */
void run_report_progress(struct run *run, const char *message, const char *image);
void run_report_started(struct run *run, const struct run_start *start);
void run_report_failed(struct run *run, const struct error *err);
void run_report_exited(struct run *run, const struct run_exit *exit);
/* run_report_failed, from the loop: for a failure within `create`. */
void run_refuse(struct run *run, const struct error *err);

/* Answers the request, with NULL if there is nothing to measure, and frees it. */
void usage_request_finish(struct usage_request *request, const struct keeper_usage *usage);
/* The same with NULL, from the loop: for use within `measure`. */
void usage_request_decline(struct usage_request *request);

struct command_backend {
    /* 0 bytes closes the input. Returns how much is waiting to be passed on. */
    size_t (*write)(struct command *command, const void *data, size_t len);
    void (*resize)(struct command *command, int rows, int columns);
    void (*pause)(struct command *command, bool paused);
    void (*kill)(struct command *command); /* command_finish follows. */
    /* Releases what it holds, and kills the command if it is still running. */
    void (*close)(struct command *command);
};

/* The first member of a driver's own struct for a command, which is freed for it. */
struct command {
    const struct command_backend *backend; /* NULL for one that could not start. */
    const struct command_observer
        *observer; /* NULL once it is over. The struct lasts until the loop's next turn. */
    void *context;
    bool timed_out;
    struct error *refusal;
    struct script *script;
    struct timer timeout;
    struct deferred later;
    struct link link;
};

/* A command that ends with this error as soon as the loop turns. */
struct command *command_refused(const struct error *err);
void command_report_output(struct command *command, int stream, const char *data, size_t len);
void command_report_drained(struct command *command);
/* `err` may be NULL. */
void command_finish(struct command *command, int code, const struct error *err);
void commands_close(void);
