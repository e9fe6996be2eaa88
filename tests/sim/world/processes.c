/* In place of the drivers and probes: processes that are slow to start and to listen, and may ignore a
 * signal. */
#include "node/drivers/driver.h"
#include "node/probes/probe.h"
#include "sim/world/judge.h"

#include <string.h>

#define NEWS_DELAY (2 * MILLISECOND)

enum {
    EXIT_UNKNOWN = -1,
    EXIT_KILLED = 137
};

struct run {
    struct link link;
    struct process *process;
    const struct run_observer *observer;
    void *context;
    struct timer news;
    bool is_recovered, is_pulling, start_is_told, end_is_told;
};

static struct list runs;

/* ---- What a process does ---- */

static void tell(struct timer *timer);

static void have_news(struct process *process)
{
    if (process->run && !timer_is_set(&process->run->news))
        host_after(process->instance->host, &process->run->news, up_to(NEWS_DELAY), tell);
}

void process_end(struct process *process, int exit_code)
{
    if (process->ended_at)
        return;
    trace("%.8s/%s ends with %d", process->instance->record->id, role_task(process->role), exit_code);
    judge_end(process);
    timer_stop(&process->timer);
    process->ended_at = process->instance->stirred_at = world.now;
    process->exit_code = exit_code;
    have_news(process);
}

static void on_exit_due(struct timer *timer)
{
    struct process *process = CONTAINER_OF(timer, struct process, timer);
    process_end(process, process->sick_at != 0);
}

static void on_start_due(struct timer *timer)
{
    struct process *process = CONTAINER_OF(timer, struct process, timer);
    trace("%.8s/%s starts", process->instance->record->id, role_task(process->role));
    process->started_at = process->instance->stirred_at = world.now;
    /* Often late in its grace, but always inside it. */
    process->listens_at = world.now + up_to(chance(50) ? world.setting.grace - SECOND / 2 : SECOND / 10);
    if (process->role >= ROLE_PRESTART || (process->sick_at && chance(50)))
        timer_set_after(timer, up_to(2 * SECOND), on_exit_due);
    have_news(process);
}

void processes_lose_power(struct host *host)
{
    vec_each (instance, &instances)
        if ((*instance)->host == host)
            vec_each (process, &(*instance)->processes)
                process_end(*process, EXIT_UNKNOWN);
}

/* ---- Runs ---- */

static void tell(struct timer *timer)
{
    static const struct error abandoned = {ERROR_FAILED, .message = "the start was abandoned"};
    struct run *run = CONTAINER_OF(timer, struct run, news);
    struct process *process = run->process;
    const struct host *host = process->instance->host;
    if (run->is_pulling) {
        run->is_pulling = false;
        have_news(process);
        run->observer->progress(run->context, "Downloading image", NULL);
    } else if (process->started_at && !run->start_is_told) {
        run->start_is_told = true;
        process->told_at = process->told_at ? process->told_at : world.now;
        if (process->ended_at)
            timer_set_after(timer, 0, tell);
        run->observer->started(run->context,
                               &(struct run_start){.time = host_wall(host, process->started_at),
                                                   .monotonic = host_monotonic(host, process->started_at)});
    } else if (process->ended_at && !run->end_is_told) {
        run->end_is_told = true;
        if (!process->started_at && !run->is_recovered)
            run->observer->failed(run->context, &abandoned);
        else
            run->observer->exited(run->context,
                                  &(struct run_exit){.time = host_wall(host, process->ended_at),
                                                     .code = process->exit_code,
                                                     .unknown = process->exit_code == EXIT_UNKNOWN,
                                                     .message = ""});
    }
}

static enum role role_of(const char *task)
{
    enum role role = ROLE_WEB;
    while (role < ROLE_POSTSTOP && !text_equal(role_task(role), task))
        role++;
    return role;
}

static struct process *find_process(const struct run_id *id)
{
    struct instance *instance = instance_find(id->alloc_id);
    if (!instance)
        violate(ACKNOWLEDGED_SURVIVES, "%.8s runs, and the server has never stored it", id->alloc_id);
    vec_each (process, &instance->processes)
        if ((*process)->role == role_of(id->task) && (*process)->number == id->number &&
            !(*process)->is_forgotten)
            return *process;
    return NULL;
}

static struct process *add_process(const struct run_id *id)
{
    struct process *process = NEW(struct process);
    *process = (struct process){instance_find(id->alloc_id), role_of(id->task), id->number};
    vec_push(&process->instance->processes, process);
    return process;
}

static struct run *attach(struct process *process, const struct run_observer *observer, void *context)
{
    struct run *run = process->run = NEW(struct run);
    *run = (struct run){.process = process, .observer = observer, .context = context};
    list_append(&runs, &run->link);
    have_news(process);
    return run;
}

struct run *driver_start(const struct run_request *request, const struct run_observer *observer,
                         void *context)
{
    struct process *process = find_process(&request->id);
    if (process)
        return attach(process, observer, context);

    judge_start(instance_find(request->id.alloc_id), role_of(request->id.task), request);
    process = add_process(&request->id);
    if (strmap_get(request->env, "BROKEN"))
        process->sick_at = world.now;
    struct run *run = attach(process, observer, context);
    run->is_pulling = chance(15);
    host_after(OUTSIDE, &process->timer, up_to(run->is_pulling ? 6 * SECOND : 30 * MILLISECOND),
               on_start_due);
    return run;
}

struct run *driver_recover(const struct run_request *request, const struct run_observer *observer,
                           void *context)
{
    struct process *process = find_process(&request->id);
    if (!process) {
        process = add_process(&request->id);
        process_end(process, EXIT_UNKNOWN);
    }
    struct run *run = attach(process, observer, context);
    run->is_recovered = true;
    return run;
}

int driver_signal(struct run *run, UNUSED const char *signal, UNUSED struct error *err)
{
    struct process *process = run->process;
    if (!process_is_alive(process))
        return 0;
    trace("%.8s/%s is signalled", process->instance->record->id, role_task(process->role));
    judge_signal(process);
    if (!timer_is_set(&process->timer) && chance(70))
        host_after(OUTSIDE, &process->timer, up_to(SECOND), on_exit_due);
    return 0;
}

void driver_kill(struct run *run)
{
    if (process_is_alive(run->process))
        judge_kill(run->process, run->start_is_told || run->is_recovered);
    process_end(run->process, EXIT_KILLED);
}

static void run_free(struct run *run)
{
    run->process->run = NULL;
    timer_stop(&run->news);
    link_remove(&run->link);
    free(run);
}

void driver_release(struct run *run)
{
    driver_kill(run);
    run->process->is_forgotten = true;
    run_free(run);
}

int drivers_open(UNUSED const struct drivers_options *options, UNUSED struct error *err)
{
    return 0;
}

/* A start that is under way may go with its agent. */
void drivers_close(void)
{
    list_each (run, &runs, struct run, link) {
        struct process *process = run->process;
        if (process->instance->host != world.current)
            continue;
        run_free(run);
        if (!process->started_at && chance(50)) {
            process_end(process, EXIT_UNKNOWN);
            process->is_forgotten = true;
        }
    }
}

void drivers_end_unclaimed(void)
{
    vec_each (instance, &instances) {
        vec_each (each, &(*instance)->processes) {
            struct process *process = *each;
            if ((*instance)->host != world.current || process->run)
                continue;
            if (process_is_alive(process))
                judge_unclaimed(process);
            process_end(process, EXIT_KILLED);
            process->is_forgotten = true;
        }
    }
}

const struct driver_status *drivers_status(size_t index)
{
    static char healthy[] = "Healthy";
    static const struct driver_status statuses[] = {{"raw_exec", true, true, healthy}};
    return index < ARRAY_LEN(statuses) ? &statuses[index] : NULL;
}

/* ---- Probes and scripts ---- */

static bool passes(struct process *process)
{
    if (!process_is_well(process))
        return false;
    process->passed_at = process->passed_at ? process->passed_at : world.now;
    return true;
}

bool probe_passes(struct host *host, const char *target)
{
    const char *endpoint = text_or(text_after(target, "http://"), target);
    const char *colon = strrchr(endpoint, ':');
    int64_t port = colon ? strtol(colon + 1, NULL, 10) : 0;
    struct process *listener = NULL;
    bool is_known = false;
    vec_each (instance, &instances) {
        for (enum role role = ROLE_WEB; role <= ROLE_SIDECAR; role++) {
            if ((*instance)->host != host || instance_port(*instance, role) != port)
                continue;
            AUTO(free_text) char *expected = instance_endpoint(*instance, role);
            is_known = text_starts_with(endpoint, expected);
            if (process_is_alive(instance_process(*instance, role)))
                listener = instance_process(*instance, role);
        }
    }
    require(ONE_ADDRESS, is_known, "%s probes %s, which is no allocation's address", host->name, target);
    return passes(listener);
}

struct probe {
    struct timer timer;
    bool passes;
    void (*done)(const struct probe_result *result, void *context);
    void *context;
};

static void on_probed(struct timer *timer)
{
    AUTO(free_memory) struct probe *probe = CONTAINER_OF(timer, struct probe, timer);
    probe->done(&(struct probe_result){.verdict = probe->passes ? PROBE_PASSING : PROBE_CRITICAL,
                                       .output = probe->passes ? "ok" : "refused",
                                       .body = ""},
                probe->context);
}

struct probe *probe_start(const struct probe_options *options,
                          void (*done)(const struct probe_result *result, void *context), void *context)
{
    struct probe *probe = NEW(struct probe);
    *probe = (struct probe){
        .passes = probe_passes(world.current, options->target), .done = done, .context = context};
    timer_set_after(&probe->timer, up_to(NEWS_DELAY), on_probed);
    return probe;
}

void probe_cancel(struct probe *probe)
{
    if (probe)
        timer_stop(&probe->timer);
    free(probe);
}

struct command {
    struct timer timer;
    bool passes;
    void (*done)(void *context, const struct command_result *result, const struct buf *output);
    void *context;
};

static void on_script_ended(struct timer *timer)
{
    AUTO(free_memory) struct command *command = CONTAINER_OF(timer, struct command, timer);
    command->done(command->context, &(struct command_result){.code = command->passes ? 0 : 2},
                  &(struct buf){0});
}

struct command *
driver_script(struct run *run, UNUSED const struct command_request *request, UNUSED size_t max_output,
              void (*done)(void *context, const struct command_result *result, const struct buf *output),
              void *context)
{
    struct command *command = NEW(struct command);
    *command = (struct command){.passes = passes(run->process), .done = done, .context = context};
    timer_set_after(&command->timer, up_to(50 * MILLISECOND), on_script_ended);
    return command;
}

void command_cancel(struct command *command)
{
    timer_stop(&command->timer);
    free(command);
}
