#include "node/group_network.h"

#include "base/address.h"
#include "base/file.h"
#include "base/log.h"
#include "net/workers.h"
#include "node/cni.h"
#include "node/namespaces.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define REMOVAL_RETRY_DELAY SECOND
enum {
    REMOVAL_ATTEMPTS = 3
};

struct network_job {
    struct allocation_runner *runner; /* NULL once it is cancelled. */
    bool is_set_up;                   /* Goes on to build, after undoing. */
    bool is_salvage;                  /* The record was lost, so the plan is made again just to undo it. */
    bool failed;
    struct error error;
    network_done *done;
    void *context;

    struct cni_job *cni;
    struct pause_request *pause;
    struct timer retry;
    unsigned removals;

    /* What a worker is given, and gives back. */
    struct work work;
    bool is_working;
    int (*task)(struct network_job *job, struct error *err);
    void (*next)(struct network_job *job, const struct error *err);
    const struct node_context *node;
    const struct allocation *allocation;
    char *path, *source, *plan;
    struct strmap arguments;
    struct strlist addresses;
    bool task_failed;
    struct error task_error;
};

static const struct network *network_of(const struct allocation *allocation)
{
    return &job_find_group(allocation->job, allocation->task_group)->networks.items[0];
}

static bool has_docker_task(const struct allocation_runner *runner)
{
    vec_each (task, &allocation_runner_group(runner)->tasks)
        if (text_equal(task->driver, "docker"))
            return true;
    return false;
}

void network_job_cancel(struct network_job *job)
{
    if (!job)
        return;
    if (job->runner)
        store_forget(job->node->store, job);
    job->runner = NULL;
    cni_cancel(TAKE(job->cni));
    if (job->pause)
        driver_pause_cancel(TAKE(job->pause));
    timer_stop(&job->retry);
    if (job->is_working && !work_cancel(&job->work))
        return;
    record_unref(job->allocation);
    strmap_clear(&job->arguments);
    strlist_clear(&job->addresses);
    free(job->path);
    free(job->source);
    free(job->plan);
    free(job);
}

static void finish(struct network_job *job)
{
    job->done(job->context, job->failed ? &job->error : NULL);
    network_job_cancel(job);
}

static void run_task(struct work *work)
{
    struct network_job *job = CONTAINER_OF(work, struct network_job, work);
    job->task_failed = job->task(job, &job->task_error) < 0;
}

static void end_task(struct work *work)
{
    struct network_job *job = CONTAINER_OF(work, struct network_job, work);
    job->is_working = false;
    if (job->runner)
        job->next(job, job->task_failed ? &job->task_error : NULL);
    else
        network_job_cancel(job);
}

static void on_worker(struct network_job *job, int (*task)(struct network_job *job, struct error *err),
                      void (*next)(struct network_job *job, const struct error *err))
{
    job->task = task;
    job->next = next;
    job->is_working = true;
    work_submit(&job->work, WORK_SLOW, run_task, end_task);
}

static void run_plugins(struct network_job *job, bool is_removal,
                        void (*done)(void *context, const char *result, const struct error *err))
{
    const struct group_network *network = &job->runner->state->network;
    job->cni = cni_run(&(struct cni_request){
        job->node->options.config, network->configuration, job->allocation->id,
        namespace_exists(job->path) ? job->path : "", network->result, is_removal, done, job});
}

/* ---- Undoing: the plugins first, since without the namespace they leave rules behind ---- */

static void build(struct network_job *job);
static void undo(struct network_job *job);

static int remove_namespace(struct network_job *job, struct error *err)
{
    return namespace_remove(job->path, err);
}

static void on_namespace_removed(struct network_job *job, const struct error *err)
{
    struct allocation_runner *runner = job->runner;
    if (err)
        log_warn("node", "allocation %.8s: %s", job->allocation->id, err->message);
    type_clear(&type_group_network, &runner->state->network);
    allocation_runner_changed(runner);
    if (job->is_set_up && !job->failed) {
        build(job); /* Which takes over a pause container that is still there. */
        return;
    }
    if (has_docker_task(runner))
        driver_pause_remove(job->allocation->id);
    finish(job);
}

static void undo_again(struct timer *timer)
{
    undo(CONTAINER_OF(timer, struct network_job, retry));
}

static void on_plugins_undone(void *context, const char *result UNUSED, const struct error *err)
{
    struct network_job *job = context;
    job->cni = NULL;
    if (err && ++job->removals < REMOVAL_ATTEMPTS) {
        timer_set_after(&job->retry, REMOVAL_RETRY_DELAY, undo_again);
        return;
    }
    if (err)
        log_warn("node", "the network of allocation %.8s may have left an address or a rule behind: %s",
                 job->allocation->id, err->message);
    on_worker(job, remove_namespace, on_namespace_removed);
}

static int find_addresses(struct network_job *job, struct error *err)
{
    return namespace_list_addresses(job->path, &job->addresses, err);
}

/* Where there is no namespace, there is no address. */
static void on_addresses_found(struct network_job *job, const struct error *err UNUSED)
{
    struct group_network *network = &job->runner->state->network;
    if (job->addresses.len)
        text_replace(&network->result, cni_make_result(network->configuration, &job->addresses));
    strlist_clear(&job->addresses);
    run_plugins(job, true, on_plugins_undone);
}

static void undo(struct network_job *job)
{
    const struct group_network *network = &job->runner->state->network;
    if (text_is_empty(network->configuration))
        on_worker(job, remove_namespace, on_namespace_removed);
    else if (text_is_empty(network->result))
        on_worker(job, find_addresses, on_addresses_found);
    else
        run_plugins(job, true, on_plugins_undone);
}

/* ---- Building ---- */

/* True when it has taken over, because of `err`. */
static bool gives_up(struct network_job *job, const struct error *err)
{
    if (!err)
        return false;
    job->failed = true;
    job->error = *err;
    error_wrap(&job->error, "network");
    undo(job);
    return true;
}

static void on_plugins_run(void *context, const char *result, const struct error *err)
{
    struct network_job *job = context;
    struct allocation_record *state = job->runner->state;
    job->cni = NULL;
    text_set(&state->network.result, result);
    if (gives_up(job, err))
        return;
    cni_read_result(result, pointer_create(POINTER_TO(&type_network_status), &state->report.network_status));
    allocation_runner_changed(job->runner);
    finish(job);
}

static int create_namespace(struct network_job *job, struct error *err)
{
    return namespace_create(job->path, job->source, err);
}

static void on_namespace_created(struct network_job *job, const struct error *err)
{
    if (gives_up(job, err))
        return;
    if (job->plan)
        run_plugins(job, false, on_plugins_run);
    else
        finish(job);
}

/* Its namespace gets a name of ours as well, which outlives the container. */
static void on_pause_ready(void *context, const struct pause_container *pause, const struct error *err)
{
    struct network_job *job = context;
    job->pause = NULL;
    if (gives_up(job, err))
        return;
    text_set(&job->runner->state->network.pause_container, pause->id);
    text_set(&job->source, pause->namespace_path);
    on_worker(job, create_namespace, on_namespace_created);
}

static void on_plan_stored(void *context, uint64_t index UNUSED, const struct error *err)
{
    struct network_job *job = context;
    if (gives_up(job, err))
        return;
    if (job->is_salvage) {
        job->is_salvage = false;
        undo(job);
        return;
    }
    if (!has_docker_task(job->runner)) {
        on_worker(job, create_namespace, on_namespace_created);
        return;
    }
    AUTO(free_text) char *hostname = allocation_runner_hostname(job->runner);
    job->pause = driver_pause_ensure(job->allocation->id, hostname, on_pause_ready, job);
}

static void on_planned(struct network_job *job, const struct error *err)
{
    if (gives_up(job, err))
        return;
    struct allocation_record *state = job->runner->state;
    text_set(&state->network.namespace_path, job->path);
    text_set(&state->network.configuration, job->plan);
    struct error problem;
    if (!records_save(job->node->store, state, on_plan_stored, job, &problem))
        gives_up(job, &problem);
}

/* A mapping would silently take the port's traffic from whoever listens on it. */
static int check_port_is_free(const struct allocated_port *port, struct error *err)
{
    struct ip ip;
    struct sockaddr_storage address;
    if (!ip_parse(text_or_empty(port->host_ip), &ip))
        return 0;
    socklen_t len = ip_to_sockaddr(&ip, (uint16_t)port->value, &address);
    AUTO(close_fd) int probe = socket(ip.family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (probe < 0 || setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(probe, (struct sockaddr *)&address, len) == 0 || errno != EADDRINUSE)
        return 0;
    return error_set(err, "port %" PRId64 " (\"%s\") is in use on %s by another program", port->value,
                     port->label, port->host_ip);
}

static int make_plan(struct network_job *job, struct error *err)
{
    const struct allocated_ports *ports = &job->allocation->resources.shared.ports;
    const char *mode = network_of(job->allocation)->mode;
    if (network_mode_of(mode) == NETWORK_NONE)
        return 0;
    vec_each (port, ports)
        if (check_port_is_free(port, err) < 0)
            return -1;
    struct cni_wish wish = {text_after(mode, "cni/"), ports, &job->arguments, job->node->state_dir};
    text_replace(&job->plan, cni_plan(job->node->options.config, &wish, err));
    return job->plan ? 0 : -1;
}

static void build(struct network_job *job)
{
    const struct cni_config *cni = network_of(job->allocation)->cni;
    if (cni) {
        AUTO(task_env_clear) struct task_env env = allocation_runner_env(job->runner);
        vec_each (argument, &cni->args)
            text_replace(map_put(&job->arguments, argument->key), task_env_expand(&env, argument->value));
    }
    on_worker(job, make_plan, on_planned);
}

static struct network_job *begin(struct allocation_runner *runner, bool is_set_up, network_done *done,
                                 void *context)
{
    if (group_network_mode(allocation_runner_group(runner)) == NETWORK_HOST)
        return NULL;
    struct network_job *job = NEW(struct network_job);
    *job = (struct network_job){.runner = runner,
                                .is_set_up = is_set_up,
                                .done = done,
                                .context = context,
                                .node = runner->node,
                                .allocation = record_ref(runner->state->allocation),
                                .path = namespace_path_for(runner->state->report.id)};
    job->is_salvage = text_is_empty(runner->state->network.namespace_path) && namespace_exists(job->path);
    if (job->is_salvage)
        build(job);
    else
        undo(job);
    return job;
}

struct network_job *group_network_set_up(struct allocation_runner *runner, network_done *done, void *context)
{
    return begin(runner, true, done, context);
}

struct network_job *group_network_tear_down(struct allocation_runner *runner, network_done *done,
                                            void *context)
{
    return begin(runner, false, done, context);
}

void group_network_offer(struct node *node, const struct node_config *config)
{
    if (geteuid() != 0)
        return;
    AUTO(strlist_clear) struct strlist names = {0};
    cni_list_networks(config, &names);
    vec_push(&node->resources.networks, (struct node_network){.mode = text_dup("bridge")});
    vec_push(&node->resources.networks, (struct node_network){.mode = text_dup("none")});
    vec_each (name, &names)
        vec_push(&node->resources.networks, (struct node_network){.mode = text_format("cni/%s", *name)});
}
