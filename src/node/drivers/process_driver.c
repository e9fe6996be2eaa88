#include "node/drivers/process_driver.h"

#include "base/file.h"
#include "node/drivers/keeper_link.h"

#include <errno.h>
#include <signal.h>
#include <sys/mount.h>
#include <unistd.h>

/* All that has to be said again to a keeper that may not have heard it. */
struct process_run {
    struct run run;
    struct keeper_message *start; /* Until the keeper has answered. */
    bool may_start, killed;
    int unsent_signal;
    struct link link;
};

static struct {
    struct list runs;
    bool restored;   /* Every run that should exist is in `runs`. */
    bool prune_owed; /* The keeper may hold others. */
    VEC(struct usage_request *) measuring;
} processes;

static struct process_run *process_of(struct run *run)
{
    return CONTAINER_OF(run, struct process_run, run);
}

static void send_about(const struct process_run *process, enum keeper_frame_kind kind, int signal)
{
    keeper_link_send(kind, &(struct keeper_message){.run = process->run.key, .signal = signal});
}

static void drop_start(struct process_run *process)
{
    type_free(&type_keeper_message, TAKE(process->start));
}

static void announce(struct process_run *process)
{
    if (process->start)
        keeper_link_send(KEEPER_START, process->start);
    else
        send_about(process, KEEPER_ATTACH, 0);
    if (process->unsent_signal)
        send_about(process, KEEPER_SIGNAL, process->unsent_signal);
    process->unsent_signal = 0;
    if (process->killed)
        send_about(process, KEEPER_KILL, 0);
}

static void on_ready(void)
{
    list_each (process, &processes.runs, struct process_run, link)
        if (!process->run.refusal)
            announce(process);
    if (processes.restored)
        keeper_link_send(KEEPER_PRUNE, &(struct keeper_message){0});
    processes.prune_owed = false;
}

static void report_start(struct run *run, const struct keeper_start *start)
{
    /* After a loss of power, the record may not say when. */
    run_report_started(run,
                       &(struct run_start){.time = start->time ? start->time : clock_wall(),
                                           .monotonic = start->time ? start->monotonic : clock_monotonic(),
                                           .pid = start->pid});
}

static void report_exit(struct run *run, const struct keeper_exit *exit)
{
    const char *message = exit->out_of_memory ? "OOM Killed"
                          : exit->unknown
                              ? "The exit code is unknown, because the keeper or the machine restarted"
                              : "";
    run_report_exited(run, &(struct run_exit){exit->time, (int)exit->code, (int)exit->signal,
                                              exit->out_of_memory, exit->unknown, message});
}

static void report_missing(struct process_run *process)
{
    static const struct error abandoned = {.message = "the start was abandoned"};
    if (process->may_start && !process->run.started)
        run_report_failed(&process->run, &abandoned);
    else
        report_exit(&process->run, &(struct keeper_exit){.time = clock_wall(), .code = -1, .unknown = true});
}

static void take_usage(const struct keeper_usage *usage)
{
    struct usage_request *request = processes.measuring.items[0];
    vec_remove(&processes.measuring, 0);
    usage_request_finish(request, usage);
}

static void on_message(enum keeper_frame_kind kind, const struct keeper_message *message)
{
    if (kind == KEEPER_USAGE && processes.measuring.len > 0) {
        take_usage(message->usage);
        return;
    }
    struct run *run = run_find(message->run);
    if (!run || run->driver != &process_driver)
        return;
    drop_start(process_of(run));
    if (kind == KEEPER_STARTED) {
        report_start(run, &message->start);
    } else if (kind == KEEPER_EXITED) {
        report_exit(run, &message->exit);
    } else if (kind == KEEPER_MISSING) {
        report_missing(process_of(run));
    } else if (kind == KEEPER_FAILED) {
        struct error err;
        error_of_kind(&err, message->permanent ? ERROR_INVALID : ERROR_FAILED, "%s",
                      text_or_empty(message->error));
        run_report_failed(run, &err);
    }
}

static bool on_lost(const struct error *err)
{
    vec_each (request, &processes.measuring)
        usage_request_decline(*request);
    vec_clear(&processes.measuring);
    list_each (process, &processes.runs, struct process_run, link) {
        if (err && process->start) {
            drop_start(process);
            run_refuse(&process->run, err);
        }
    }
    return list_first(&processes.runs) || processes.prune_owed;
}

static const struct keeper_link_handler link_handler = {on_ready, on_message, on_lost};

static int plan_start(struct process_run *process, const struct run_request *request, struct error *err)
{
    process->start = NEW(struct keeper_message);
    process->start->run = text_dup(process->run.key);
    run_log_settings(request, &process->start->logs);
    return process_launch_plan(request, &process->start->launch, err);
}

static struct run *create_run(const struct run_request *request, bool may_start)
{
    struct process_run *process = NEW(struct process_run);
    run_init(&process->run, &process_driver, &request->id);
    process->may_start = may_start;
    list_append(&processes.runs, &process->link);
    struct error err;
    if (may_start && plan_start(process, request, &err) < 0) {
        drop_start(process);
        run_refuse(&process->run, &err);
        return &process->run;
    }
    keeper_link_open(&link_handler);
    if (keeper_link_is_ready())
        announce(process);
    return &process->run;
}

static void signal_run(struct run *run, int signal)
{
    signal = signal ? signal : SIGINT;
    if (keeper_link_is_ready())
        send_about(process_of(run), KEEPER_SIGNAL, signal);
    else
        process_of(run)->unsent_signal = signal;
}

static void kill_run(struct run *run)
{
    struct process_run *process = process_of(run);
    process->killed = true;
    drop_start(process);
    send_about(process, KEEPER_KILL, 0);
}

static void free_run(struct process_run *process)
{
    link_remove(&process->link);
    drop_start(process);
    run_discard(&process->run);
    free(process);
}

static void release_run(struct run *run)
{
    struct process_run *process = process_of(run);
    send_about(process, KEEPER_RELEASE, 0);
    processes.prune_owed |= !keeper_link_is_ready() && !run->refusal;
    free_run(process);
}

static void measure_run(struct run *run, struct usage_request *request)
{
    if (!keeper_link_is_ready()) {
        usage_request_decline(request);
        return;
    }
    vec_push(&processes.measuring, request);
    send_about(process_of(run), KEEPER_USAGE, 0);
}

const struct driver process_driver = {create_run,  signal_run,  kill_run,
                                      release_run, measure_run, process_command_start};

static const char *exec_problem(void)
{
    if (geteuid() != 0)
        return "Driver must run as root";
    if (access("/sys/fs/cgroup/cgroup.controllers", F_OK) < 0 &&
        access("/sys/fs/cgroup/memory/tasks", F_OK) < 0)
        return "No cgroups are mounted at /sys/fs/cgroup";
    if (mount_setattr(-1, "", 0, NULL, 0) < 0 && errno == ENOSYS)
        return "Driver needs Linux 5.12 or later";
    return NULL;
}

static void set_status(const char *name, const char *attribute, const char *problem)
{
    struct strmap attributes = {0};
    if (!problem)
        strmap_set(&attributes, attribute, "1");
    driver_set_status(name, !problem, problem, &attributes);
}

void process_driver_open(void)
{
    set_status("raw_exec", "driver.raw_exec", driver_host.plugins.raw_exec.enabled ? NULL : "disabled");
    set_status("exec", "driver.exec", exec_problem());
}

void process_driver_close(void)
{
    keeper_link_close();
    list_each (process, &processes.runs, struct process_run, link)
        free_run(process);
    vec_clear(&processes.measuring);
    processes.restored = processes.prune_owed = false;
}

void process_driver_end_unclaimed(void)
{
    processes.restored = true;
    if (keeper_link_is_ready()) {
        keeper_link_send(KEEPER_PRUNE, &(struct keeper_message){0});
        return;
    }
    AUTO(free_text) char *folder = text_format("%s/" KEEPER_RUNS_FOLDER, driver_host.state_dir);
    AUTO(strlist_clear) struct strlist records = {0};
    directory_list(folder, &records, NULL);
    processes.prune_owed |= records.len > 0;
    if (processes.prune_owed)
        keeper_link_open(&link_handler);
}
