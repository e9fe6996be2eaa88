#include "node/drivers/backend.h"

#include "base/dict.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/signals.h"
#include "node/drivers/docker/docker_driver.h"
#include "node/drivers/process_driver.h"

#include <ctype.h>

struct driver_host driver_host;

static struct {
    struct driver_status statuses[3];
    void (*changed)(void *context, const struct driver_status *status);
    void *context;
    struct dict runs; /* By key. */
    struct list usage_requests;
} drivers = {.statuses = {{"raw_exec"}, {"exec"}, {"docker"}}};

#define AT(member) offsetof(struct driver_host, member)
static const struct field driver_host_fields[] = {
    {"DataDir", NULL, &type_string, AT(data_dir)},
    {"StateDir", NULL, &type_string, AT(state_dir)},
    {"NodeId", NULL, &type_string, AT(node_id)},
    {"NodeName", NULL, &type_string, AT(node_name)},
    {"CgroupParent", NULL, &type_string, AT(cgroup_parent)},
    {"Plugins", NULL, &type_plugins_config, AT(plugins)},
    {"ChrootEnv", NULL, &type_strmap, AT(chroot_env)},
    {0},
};
#undef AT
static const struct type type_driver_host = STRUCT_TYPE(struct driver_host, driver_host_fields);

struct usage_request {
    char *run_key;
    void (*done)(void *context, const struct run_usage *usage);
    void *context;
    struct deferred later;
    struct link link;
};

int drivers_open(const struct drivers_options *options, struct error *err)
{
    AUTO(free_text) char *state_dir = text_format("%s/drivers", options->data_dir);
    if (directory_make(state_dir, 0700, err) < 0)
        return -1;
    driver_host = (struct driver_host){
        .data_dir = text_dup(options->data_dir),
        .state_dir = TAKE(state_dir),
        .node_id = text_dup(options->node_id),
        .node_name = text_dup(options->node_name),
        .cgroup_parent = text_dup(options->cgroup_parent),
        .cpu_mhz = options->cpu_mhz,
    };
    type_copy(&type_plugins_config, &driver_host.plugins, options->plugins);
    if (options->chroot_env)
        strmap_set_all(&driver_host.chroot_env, options->chroot_env);

    process_driver_open();
    if (docker_driver_open(err) < 0) {
        drivers_close();
        return -1;
    }
    drivers.changed = options->changed;
    drivers.context = options->context;
    return 0;
}

static void free_usage_request(struct usage_request *request)
{
    link_remove(&request->link);
    defer_cancel(&request->later);
    free(request->run_key);
    free(request);
}

void drivers_close(void)
{
    drivers.changed = NULL;
    commands_close();
    process_driver_close();
    docker_driver_close();
    list_each (request, &drivers.usage_requests, struct usage_request, link)
        free_usage_request(request);
    dict_clear(&drivers.runs);
    for (size_t i = 0; i < ARRAY_LEN(drivers.statuses); i++) {
        free(TAKE(drivers.statuses[i].description));
        strmap_clear(&drivers.statuses[i].attributes);
    }
    type_clear(&type_driver_host, &driver_host);
}

void drivers_end_unclaimed(void)
{
    process_driver_end_unclaimed();
    docker_driver_end_unclaimed();
}

const struct driver_status *drivers_status(size_t index)
{
    return index < ARRAY_LEN(drivers.statuses) ? &drivers.statuses[index] : NULL;
}

void driver_set_status(const char *name, bool detected, const char *problem, struct strmap *attributes)
{
    struct driver_status *status = drivers.statuses;
    while (!text_equal(status->name, name))
        status++;
    const char *description = text_or(problem, "Healthy");
    bool same = status->detected == detected && text_equal(status->description, description) &&
                type_equal(&type_strmap, &status->attributes, attributes);
    status->detected = detected;
    status->healthy = !problem;
    text_set(&status->description, description);
    strmap_clear(&status->attributes);
    status->attributes = *attributes;
    *attributes = (struct strmap){0};
    if (!same && drivers.changed)
        drivers.changed(drivers.context, status);
}

bool driver_isolates_files(const char *driver)
{
    return text_equal(driver, "exec") || driver_uses_image(driver);
}

bool driver_uses_image(const char *driver)
{
    return text_equal(driver, "docker");
}

/* A task's name can hold anything, so it goes in as a hash. */
static char *run_key(const struct run_id *id)
{
    uint64_t hash = hash_add_text(hash_add_text(0, id->alloc_id), id->task);
    char *key = text_format("%.36s-%016llx-%llu", id->alloc_id, (unsigned long long)hash,
                            (unsigned long long)id->number);
    for (char *at = key; *at; at++)
        if (!isalnum((unsigned char)*at))
            *at = '-';
    return key;
}

void run_init(struct run *run, const struct driver *driver, const struct run_id *id)
{
    *run = (struct run){.driver = driver, .key = run_key(id), .waiting_signal = -1};
    dict_put(&drivers.runs, run->key, run);
}

void run_discard(struct run *run)
{
    defer_cancel(&run->refuse);
    free(TAKE(run->refusal));
    free(TAKE(run->key));
}

struct run *run_find(const char *key)
{
    return dict_get(&drivers.runs, text_or_empty(key));
}

void run_log_settings(const struct run_request *request, struct log_settings *logs)
{
    *logs = (struct log_settings){
        .alloc_dir = text_dup(request->alloc_dir),
        .task = text_dup(request->id.task),
        .disabled = request->logs.disabled,
        .max_files = MIN(MAX(request->logs.max_files, 1), INT32_MAX),
        .max_file_bytes = megabytes(MAX(request->logs.max_file_mb, 1)),
    };
}

static struct run *create_run(const struct run_request *request, bool may_start,
                              const struct run_observer *observer, void *context)
{
    const struct driver *driver = driver_uses_image(request->driver) ? &docker_driver : &process_driver;
    struct run *run = driver->create(request, may_start);
    run->observer = observer;
    run->context = context;
    return run;
}

struct run *driver_start(const struct run_request *request, const struct run_observer *observer,
                         void *context)
{
    return create_run(request, true, observer, context);
}

struct run *driver_recover(const struct run_request *request, const struct run_observer *observer,
                           void *context)
{
    return create_run(request, false, observer, context);
}

int driver_signal(struct run *run, const char *signal, struct error *err)
{
    int number = signal_number(signal);
    if (number == 0 && !text_is_empty(signal))
        return error_of_kind(err, ERROR_INVALID, "\"%s\" is not the name of a signal", signal);
    if (!run->started)
        run->waiting_signal = number;
    else if (run->observer)
        run->driver->signal(run, number);
    return 0;
}

void driver_kill(struct run *run)
{
    if (run->observer && !run->refusal)
        run->driver->kill(run);
}

void driver_release(struct run *run)
{
    if (run_find(run->key) == run)
        dict_remove(&drivers.runs, run->key);
    run->observer = NULL;
    run->driver->release(run);
}

void run_report_progress(struct run *run, const char *message, const char *image)
{
    if (run->observer && run->observer->progress)
        run->observer->progress(run->context, message, image);
}

void run_report_started(struct run *run, const struct run_start *start)
{
    if (run->started || !run->observer)
        return;
    run->started = true;
    run->last_cpu.at = start->monotonic;
    if (run->waiting_signal >= 0)
        run->driver->signal(run, run->waiting_signal);
    run->observer->started(run->context, start);
}

void run_report_failed(struct run *run, const struct error *err)
{
    const struct run_observer *observer = TAKE(run->observer);
    if (observer)
        observer->failed(run->context, err);
}

void run_report_exited(struct run *run, const struct run_exit *exit)
{
    const struct run_observer *observer = TAKE(run->observer);
    if (observer)
        observer->exited(run->context, exit);
}

static void report_refusal(struct deferred *deferred)
{
    struct run *run = CONTAINER_OF(deferred, struct run, refuse);
    struct error err = *run->refusal;
    run_report_failed(run, &err);
}

void run_refuse(struct run *run, const struct error *err)
{
    if (!run->refusal)
        run->refusal = mem_dup(err, sizeof *err);
    defer(&run->refuse, report_refusal);
}

static void finish_unmeasured(struct deferred *deferred)
{
    usage_request_finish(CONTAINER_OF(deferred, struct usage_request, later), NULL);
}

void usage_request_decline(struct usage_request *request)
{
    defer(&request->later, finish_unmeasured);
}

void driver_usage(struct run *run, void (*done)(void *context, const struct run_usage *usage), void *context)
{
    struct usage_request *request = NEW(struct usage_request);
    *request = (struct usage_request){.run_key = text_dup(run->key), .done = done, .context = context};
    list_append(&drivers.usage_requests, &request->link);
    if (run->started && run->observer)
        run->driver->measure(run, request);
    else
        usage_request_decline(request);
}

static double percent_of(nanos used, nanos elapsed)
{
    return used > 0 && elapsed > 0 ? 100.0 * (double)used / (double)elapsed : 0;
}

static struct run_usage note_usage(struct run *run, const struct keeper_usage *counters)
{
    nanos now = clock_monotonic();
    double user = percent_of(counters->cpu_user - run->last_cpu.user, now - run->last_cpu.at);
    double system = percent_of(counters->cpu_system - run->last_cpu.system, now - run->last_cpu.at);
    run->last_cpu.at = now;
    run->last_cpu.user = counters->cpu_user;
    run->last_cpu.system = counters->cpu_system;
    return (struct run_usage){
        .time = clock_wall(),
        .cpu_user = counters->cpu_user,
        .cpu_system = counters->cpu_system,
        .cpu_percent = user + system,
        .cpu_user_percent = user,
        .cpu_system_percent = system,
        .throttled_periods = counters->throttled_periods,
        .throttled_time = counters->throttled_time,
        .memory_rss = counters->memory_rss,
        .memory_cache = counters->memory_cache,
        .memory_swap = counters->memory_swap,
        .memory_usage = counters->memory_usage,
        .memory_max_usage = counters->memory_max_usage,
    };
}

void usage_request_finish(struct usage_request *request, const struct keeper_usage *usage)
{
    struct run *run = usage ? run_find(request->run_key) : NULL;
    struct run_usage measured = run ? note_usage(run, usage) : (struct run_usage){0};
    request->done(request->context, run ? &measured : NULL);
    free_usage_request(request);
}
