#include "node/drivers/docker/docker_driver.h"

#include "base/signals.h"
#include "node/drivers/docker/container.h"
#include "node/drivers/docker/container_command.h"
#include "node/drivers/docker/container_logs.h"
#include "node/drivers/docker/container_spec.h"
#include "node/drivers/docker/exec_kill.h"
#include "node/drivers/docker/image_name.h"
#include "node/drivers/docker/pause.h"
#include "node/drivers/docker/removal.h"

#include <signal.h>

struct docker_run {
    struct run run;
    struct container container;
    struct log_settings log_settings; /* Until `logs` takes them. */
    struct container_logs *logs;
    struct driver_network network;
    bool advertise_ipv6;
    char *image_id;
    pid_t pid;
    int stop_signal, unsent_signal;
    struct run_exit exit;
    struct timer exit_report; /* When there are no logs to wait for. */
    struct link link;
};

static struct list runs;

DEFINE_CLEAR(clear_docker_config, struct docker_config, type_docker_config)

static struct docker_run *docker_of(struct run *run)
{
    return CONTAINER_OF(run, struct docker_run, run);
}

static struct docker_run *owner_of(struct container *container)
{
    return CONTAINER_OF(container, struct docker_run, container);
}

static void on_progress(struct container *container, const char *message)
{
    run_report_progress(&owner_of(container)->run, message, container->image.reference);
}

static void on_failed(struct container *container, const struct error *err)
{
    run_report_failed(&owner_of(container)->run, err);
}

static nanos time_or_now(const char *text)
{
    nanos time;
    return time_parse(text_or_empty(text), &time) && time > 0 ? time : clock_wall();
}

/* An address on Docker's default bridge means nothing to other machines, unless it is IPv6. */
static void note_address(struct docker_run *docker, const struct container_info *info)
{
    vec_each (endpoint, &info->network.networks) {
        const char *address = docker->advertise_ipv6 ? endpoint->value.ipv6_address : endpoint->value.address;
        if (text_is_empty(address))
            continue;
        text_set(&docker->network.address, address);
        docker->network.auto_advertise = docker->advertise_ipv6 || !text_equal(endpoint->key, "bridge");
        return;
    }
}

static void note_container(struct docker_run *docker, const struct container_info *info)
{
    docker->pid = (pid_t)info->state.pid;
    if (docker->image_id)
        return;
    docker->image_id = text_dup(text_or_empty(info->image));
    image_hold(docker->image_id);
    docker->stop_signal = signal_number(info->config.stop_signal);
    note_address(docker, info);
    if (!docker->log_settings.disabled && !driver_host.plugins.docker.disable_log_collection)
        docker->logs = container_logs_new(docker->run.key, &docker->log_settings, info->id, info->config.tty);
}

static void report_start(struct docker_run *docker, const struct container_info *info)
{
    nanos time = time_or_now(info->state.started_at);
    nanos monotonic = clock_monotonic() - MAX(clock_wall() - time, 0);
    run_report_started(&docker->run, &(struct run_start){time, monotonic, info->state.pid, &docker->network});
}

static void signal_run(struct run *run, int signal)
{
    struct docker_run *docker = docker_of(run);
    signal = signal ? signal : docker->stop_signal ? docker->stop_signal : SIGTERM;
    docker->unsent_signal = engine_is_up() ? 0 : signal;
    if (engine_is_up())
        engine_callf(NULL, NULL, "POST", "/containers/%s/kill?signal=%d", docker->container.id, signal);
}

static void on_running(struct container *container, const struct container_info *info)
{
    struct docker_run *docker = owner_of(container);
    note_container(docker, info);
    if (docker->logs)
        container_logs_follow(docker->logs);
    if (docker->unsent_signal)
        signal_run(&docker->run, docker->unsent_signal);
    report_start(docker, info);
}

static void report_exit(void *context)
{
    struct docker_run *docker = context;
    AUTO(free_text)
    char *message = text_format("Docker container exited with non-zero exit code: %d", docker->exit.code);
    struct run_exit exit = docker->exit;
    exit.message = exit.unknown         ? "The exit code is unknown, because the container was removed"
                   : exit.out_of_memory ? "OOM Killed"
                   : exit.code          ? message
                                        : "";
    run_report_exited(&docker->run, &exit);
}

static void on_exit_due(struct timer *timer)
{
    report_exit(CONTAINER_OF(timer, struct docker_run, exit_report));
}

static void on_ended(struct container *container, const struct container_info *info)
{
    struct docker_run *docker = owner_of(container);
    docker->exit = (struct run_exit){.time = clock_wall(), .code = -1, .unknown = true};
    if (info) {
        note_container(docker, info);
        docker->exit =
            (struct run_exit){.time = time_or_now(info->state.finished_at),
                              .code = (int)info->state.exit_code,
                              .out_of_memory = info->state.out_of_memory && info->state.exit_code != 0};
    }
    if (docker->logs)
        container_logs_finish(docker->logs, report_exit, docker);
    else
        timer_set(&docker->exit_report, 0, on_exit_due);
    if (info)
        report_start(docker, info);
}

static void describe_image(const struct run_request *request, const struct docker_config *config,
                           struct image_source *image)
{
    AUTO(image_name_clear) struct image_name name;
    image_name_parse(config->image, &name);
    bool is_loaded = !text_is_empty(config->load);
    *image = (struct image_source){
        .reference = text_dup(image_reference(config->image)),
        .always_fetch = config->force_pull || text_equal(name.tag, "latest"),
        .timeout = config->image_pull_timeout,
        .auth_soft_fail = config->auth_soft_fail,
        .archive_folder = is_loaded ? text_dup(request->task_dir) : NULL,
        .archive = is_loaded ? text_format("local/%s", config->load) : NULL,
    };
    type_copy(&type_docker_auth, &image->auth, &config->auth);
}

static int plan(struct docker_run *docker, const struct run_request *request, bool may_start,
                struct error *err)
{
    AUTO(clear_docker_config) struct docker_config config = {0};
    if (driver_config_decode(&type_docker_config, request->config, &config, err) < 0)
        return may_start ? -1 : 0;
    docker->advertise_ipv6 = config.advertise_ipv6_address;
    container_port_map(request, &config, &docker->network);
    if (!may_start)
        return 0;
    describe_image(request, &config, &docker->container.image);
    docker->container.spec = container_spec(request, &config, docker->run.key, err);
    return docker->container.spec ? 0 : -1;
}

static struct run *create_run(const struct run_request *request, bool may_start)
{
    static const struct container_handler handler = {on_progress, on_running, on_ended, on_failed};
    struct docker_run *docker = NEW(struct docker_run);
    run_init(&docker->run, &docker_driver, &request->id);
    run_log_settings(request, &docker->log_settings);
    list_append(&runs, &docker->link);
    docker->container = (struct container){
        .handler = &handler, .name = container_name(&request->id), .key = text_dup(docker->run.key)};
    struct error err;
    if (plan(docker, request, may_start, &err) < 0)
        run_refuse(&docker->run, &err);
    else
        container_begin(&docker->container);
    return &docker->run;
}

static void kill_run(struct run *run)
{
    container_kill(&docker_of(run)->container);
}

static void free_run(struct docker_run *docker, bool forget)
{
    if (docker->image_id)
        image_let_go(docker->image_id);
    link_remove(&docker->link);
    timer_stop(&docker->exit_report);
    container_logs_free(docker->logs, forget);
    container_clear(&docker->container);
    type_clear(&type_log_settings, &docker->log_settings);
    type_clear(&type_driver_network, &docker->network);
    run_discard(&docker->run);
    free(docker->image_id);
    free(docker);
}

static void release_run(struct run *run)
{
    struct docker_run *docker = docker_of(run);
    if (docker->container.id)
        removal_begin(docker->container.id, !driver_host.plugins.docker.gc.container);
    else if (docker->container.call)
        removal_search_soon(); /* It may be coming into being. */
    free_run(docker, true);
}

static uint64_t count_in(const struct value *object, const char *key)
{
    const struct value *member = value_get(object, key);
    return member && member->kind == VALUE_INT && member->integer > 0 ? (uint64_t)member->integer : 0;
}

static void on_stats(struct http_response *response, const struct net_failure *failure, void *context)
{
    AUTO(value_clear) struct value stats = {0};
    if (engine_decode(response, failure, &type_value, &stats, NULL) < 0) {
        usage_request_finish(context, NULL);
        return;
    }
    const struct value *cpu = value_get(&stats, "cpu_stats"), *memory = value_get(&stats, "memory_stats");
    const struct value *time = value_get(cpu, "cpu_usage"), *throttling = value_get(cpu, "throttling_data");
    const struct value *details = value_get(memory, "stats"); /* Named as by cgroup v1 or by v2. */
    struct keeper_usage usage = {
        .cpu_user = (nanos)count_in(time, "usage_in_usermode"),
        .cpu_system = (nanos)count_in(time, "usage_in_kernelmode"),
        .throttled_time = (nanos)count_in(throttling, "throttled_time"),
        .throttled_periods = count_in(throttling, "throttled_periods"),
        .memory_rss = count_in(details, "rss") + count_in(details, "anon"),
        .memory_cache = count_in(details, "cache") + count_in(details, "file"),
        .memory_swap = count_in(details, "swap"),
        .memory_usage = count_in(memory, "usage"),
        .memory_max_usage = count_in(memory, "max_usage"),
    };
    usage_request_finish(context, &usage);
}

static void measure_run(struct run *run, struct usage_request *request)
{
    engine_callf(on_stats, request, "GET", "/containers/%s/stats?stream=false&one-shot=true",
                 docker_of(run)->container.id);
}

static struct command *start_command(struct run *run, const struct command_request *request)
{
    return container_command_start(docker_of(run)->container.id, docker_of(run)->pid, request);
}

const struct driver docker_driver = {create_run,  signal_run,  kill_run,
                                     release_run, measure_run, start_command};

int docker_driver_open(struct error *err)
{
    return engine_open(removal_on_engine_up, err);
}

void docker_driver_close(void)
{
    list_each (docker, &runs, struct docker_run, link)
        free_run(docker, false);
    pauses_close();
    exec_kills_close();
    removal_close();
    images_close();
    engine_close();
}

static bool is_claimed(const char *key)
{
    return run_find(key) || pause_is_claimed(key);
}

void docker_driver_end_unclaimed(void)
{
    container_logs_prune();
    removal_watch_for_strays(is_claimed);
}
