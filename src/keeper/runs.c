#include "keeper/runs.h"

#include "base/clock.h"
#include "base/file.h"
#include "keeper/cgroup.h"
#include "keeper/descriptors.h"
#include "keeper/foreign_exit.h"
#include "keeper/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

struct kept_runs kept_runs;

static struct kept_run *add_run(struct run_record *record)
{
    struct kept_run *run = NEW(struct kept_run);
    run->record = *record;
    *record = (struct run_record){0};
    run->watch.fd = -1;
    for (size_t stream = 0; stream < ARRAY_LEN(run->outputs); stream++)
        output_init(&run->outputs[stream], &run->record, stream);
    dict_put(&kept_runs.by_key, run->record.key, run);
    kept_runs.busy++;
    return run;
}

static void free_resources(struct kept_run *run)
{
    watch_close(&run->watch);
    for (size_t stream = 0; stream < ARRAY_LEN(run->outputs); stream++)
        output_finish(&run->outputs[stream]);
    cgroups_remove(&run->record.cgroups);
}

static void forget(struct kept_run *run)
{
    if (run->state != KEPT_ENDED || run->unsaved)
        kept_runs.busy--;
    run_files_remove(run->record.key);
    dict_remove(&kept_runs.by_key, run->record.key);
    type_clear(&type_run_record, &run->record);
    free(run->failure);
    free(run);
}

static void report(const struct kept_run *run, enum keeper_frame_kind kind)
{
    if (run->claimed)
        connection_send(kept_runs.agent, kind,
                        &(struct keeper_message){
                            .run = run->record.key, .start = run->record.start, .exit = run->record.exit});
}

static void report_failure_and_forget(struct kept_run *run, const struct error *err)
{
    if (run->claimed)
        connection_send_failure(kept_runs.agent, run->record.key, err);
    forget(run);
}

static void on_swept(struct sweep *sweep)
{
    struct kept_run *run = CONTAINER_OF(sweep, struct kept_run, sweep);
    run->exit.out_of_memory = run->exit.code != 0 && cgroups_saw_oom_kill(&run->record.cgroups);
    free_resources(run);
    if (run->failure) {
        report_failure_and_forget(run, run->failure);
    } else if (run->released) {
        forget(run);
    } else {
        run->state = KEPT_ENDED;
        run->record.exit = run->exit;
        run->unsaved = run_record_save(&run->record, NULL) < 0;
        kept_runs.busy -= !run->unsaved;
        report(run, KEEPER_EXITED);
    }
}

/* `session` is 0 when the main process ended so long ago that its number may be another's. */
static void begin_sweep(struct kept_run *run, struct keeper_exit exit, pid_t session)
{
    /* An init cannot end by its task's signal, so it leaves a note. */
    AUTO(free_text) char *note = run_file_path(run->record.key, ".exit");
    int status;
    run->exit =
        run->record.place.isolated && isolation_read_exit(note, &status) ? exit_from_status(status) : exit;
    run->state = KEPT_SWEEPING;
    watch_close(&run->watch);
    run->sweep = (struct sweep){
        .tag = run->record.tag,
        .session = session,
        .everywhere = run->adopted,
        .cgroups = &run->record.cgroups,
        .done = on_swept,
    };
    sweep_begin(&run->sweep);
}

static void on_isolation_report(struct watch *watch, UNUSED uint32_t events)
{
    struct kept_run *run = CONTAINER_OF(watch, struct kept_run, watch);
    struct error err;
    bool failed = isolation_read_report(watch->fd, &err) < 0;
    watch_close(watch);
    if (failed) {
        run->failure = mem_dup(&err, sizeof err);
        return; /* Its init is about to exit. */
    }
    run->state = KEPT_RUNNING;
    run->record.start.time = clock_wall();
    run->record.start.monotonic = clock_monotonic();
    report(run, KEEPER_STARTED);
}

static void on_child_ended(struct child *child, int wait_status)
{
    struct kept_run *run = CONTAINER_OF(child, struct kept_run, child);
    if (run->state == KEPT_ISOLATING && !run->failure)
        on_isolation_report(&run->watch, EPOLLIN);
    begin_sweep(run, exit_from_status(wait_status), (pid_t)run->record.start.pid);
}

static void watch_child(struct kept_run *run)
{
    run->child =
        (struct child){.pid = (pid_t)run->record.start.pid, .is_a_run = true, .ended = on_child_ended};
    child_watch(&run->child);
}

static pid_t start_isolated(struct kept_run *run, const struct keeper_launch *launch,
                            const struct spawn_request *request, struct error *err)
{
    if (cgroups_create(&run->record.cgroups, &launch->limits, err) < 0)
        return -1;
    int report_pipe[2];
    if (pipe2(report_pipe, O_CLOEXEC | O_NONBLOCK) < 0)
        return error_errno(err, "create a pipe");
    AUTO(close_fd) int report_end = report_pipe[1];
    run->watch = (struct watch){.fd = report_pipe[0], .ready = on_isolation_report};
    watch_for(&run->watch, EPOLLIN);

    AUTO(free_text) char *note = run_file_path(run->record.key, ".exit");
    struct isolation isolation = {.launch = *launch, .cgroups = run->record.cgroups, .exit_note = note};
    return spawn_isolated(&isolation, request, report_end, err);
}

static pid_t start_process(struct kept_run *run, struct keeper_launch *launch, struct error *err)
{
    struct run_record *record = &run->record;
    if (launch->argv.len == 0 || text_is_empty(launch->place.root))
        return error_of_kind(err, ERROR_INVALID, "the run has no command or no directory");
    if (descriptors_allow_start(err) < 0)
        return -1;
    if (launch->place.isolated && cgroups_plan(record->key, &launch->limits, &record->cgroups, err) < 0)
        return -1;
    /* From here on, a successor knows that there may be something to clear away. */
    if (run_record_save(record, err) < 0)
        return -1;

    AUTO(close_fd) int out = -1;
    AUTO(close_fd) int errors = -1;
    if (!record->logs.disabled && ((out = output_create(&run->outputs[0], record->key, err)) < 0 ||
                                   (errors = output_create(&run->outputs[1], record->key, err)) < 0))
        return -1;
    record->start = (struct keeper_start){.time = clock_wall(), .monotonic = clock_monotonic()};
    AUTO(free_text) char *path = run_file_path(record->key, "");
    AUTO(free_text) char *line = run_record_line(record);
    struct spawn_request request = {
        .tag = record->tag, .standard = {-1, out, errors}, .witness_path = path, .witness_line = line};
    return launch->place.isolated ? start_isolated(run, launch, &request, err)
                                  : spawn_plain(launch, &request, err);
}

void kept_run_start(struct keeper_message *request)
{
    struct run_record record = {
        .version = RUN_RECORD_VERSION,
        .key = text_dup(request->run),
        .boot_id = text_dup(clock_boot_id()),
        .tag = tag_for_run(),
    };
    type_copy(&type_log_settings, &record.logs, &request->logs);
    type_copy(&type_keeper_place, &record.place, &request->launch.place);
    struct kept_run *run = add_run(&record);
    run->claimed = true;

    struct error err;
    pid_t pid = start_process(run, &request->launch, &err);
    if (pid < 0) {
        free_resources(run);
        report_failure_and_forget(run, &err);
        return;
    }
    struct process_status status = {0};
    process_read_status(pid, &status);
    run->record.start =
        (struct keeper_start){.pid = pid, .time = clock_wall(), .monotonic = clock_monotonic()};
    run->record.start_ticks = status.start_ticks;
    run_record_save(&run->record, NULL); /* Without it, a successor goes by the tag. */
    watch_child(run);
    if (!run->record.place.isolated) {
        run->state = KEPT_RUNNING;
        report(run, KEEPER_STARTED);
    }
}

static struct keeper_exit unknown_exit(void)
{
    return (struct keeper_exit){.time = clock_wall(), .code = -1, .unknown = true};
}

static void on_adopted_ended(struct watch *watch, UNUSED uint32_t events)
{
    struct kept_run *run = CONTAINER_OF(watch, struct kept_run, watch);
    pid_t pid = (pid_t)run->record.start.pid;
    int status;
    bool is_known = foreign_exit_read(pid, run->record.start_ticks, watch->fd, &status);
    begin_sweep(run, is_known ? exit_from_status(status) : unknown_exit(), pid);
}

/* Watches the record's process, if it still exists. */
static bool find_process(struct kept_run *run)
{
    pid_t pid = (pid_t)run->record.start.pid;
    if (pid <= 0 || !text_equal(run->record.boot_id, clock_boot_id()))
        return false;
    /* Opened before the check, so that it cannot be of a later process with the same number. */
    AUTO(close_fd) int pidfd = pidfd_open(pid, 0);
    struct process_status status;
    if (!process_read_status(pid, &status) || status.start_ticks != run->record.start_ticks)
        return false;
    run->adopted = status.parent != getpid();
    if (!run->adopted) {
        watch_child(run);
        return true;
    }
    run->watch = (struct watch){.fd = take_fd(&pidfd), .ready = on_adopted_ended};
    watch_for(&run->watch, EPOLLIN);
    return run->watch.fd >= 0;
}

/* For a run that a keeper was starting when it died. False if it never had a process. */
static bool recover_start(struct run_record *record)
{
    if (record->start.pid > 0 || !text_equal(record->boot_id, clock_boot_id()))
        return true;
    return tag_find_leader(record->tag, &record->start.pid, &record->start_ticks) || record->start.time != 0;
}

void kept_run_adopt(struct run_record *record, const struct keeper_exit *exit)
{
    struct kept_run *run = add_run(record);
    if (run->record.exit.time != 0) {
        run->state = KEPT_ENDED;
        kept_runs.busy--;
        return;
    }
    if (!recover_start(&run->record)) {
        free_resources(run);
        forget(run); /* The agent asks for it again. */
        return;
    }
    output_adopt(&run->outputs[0], run->record.key, (int)run->record.stdout_fd);
    output_adopt(&run->outputs[1], run->record.key, (int)run->record.stderr_fd);
    run->record.stdout_fd = run->record.stderr_fd = 0;
    run->state = KEPT_RUNNING;
    if (exit || !find_process(run)) {
        run->adopted = true;
        begin_sweep(run, exit ? *exit : unknown_exit(), 0);
    }
}

void kept_run_attach(struct kept_run *run)
{
    run->claimed = true;
    if (run->state != KEPT_ISOLATING && !run->failure)
        report(run, KEEPER_STARTED);
    if (run->state == KEPT_ENDED)
        report(run, KEEPER_EXITED);
}

void kept_run_signal(const struct kept_run *run, int signal)
{
    if (run->state != KEPT_RUNNING)
        return;
    pid_t pid = (pid_t)run->record.start.pid;
    if (run->record.place.isolated)
        isolation_relay_signal(pid, signal);
    else if (run->adopted)
        pidfd_send_signal(run->watch.fd, signal, NULL, 0);
    else
        kill(pid, signal);
}

void kept_run_kill(const struct kept_run *run)
{
    if (run->state == KEPT_ISOLATING || run->state == KEPT_RUNNING)
        process_kill_tree((pid_t)run->record.start.pid);
}

void kept_run_release(struct kept_run *run)
{
    run->claimed = false;
    run->released = true;
    if (run->state == KEPT_ENDED)
        forget(run);
    else
        kept_run_kill(run);
}

bool kept_run_usage(const struct kept_run *run, struct keeper_usage *usage)
{
    if (run->state != KEPT_RUNNING)
        return false;
    if (run->record.cgroups.len > 0) {
        cgroups_read_usage(&run->record.cgroups, usage);
        return true;
    }
    AUTO(free_vec) struct pids roots = {0};
    AUTO(free_vec) struct pids all = {0};
    vec_push(&roots, (pid_t)run->record.start.pid);
    sweep_list_orphans(run->record.tag, &roots);
    vec_each (root, &roots)
        process_tree(*root, &all);
    vec_each (pid, &all) {
        struct process_status status = {0};
        process_read_status(*pid, &status);
        usage->cpu_user += status.cpu_user;
        usage->cpu_system += status.cpu_system;
        usage->memory_rss += status.resident_bytes;
    }
    return true;
}
