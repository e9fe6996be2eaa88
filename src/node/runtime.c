#include "node/runtime.h"

#include "base/entropy.h"
#include "base/file.h"
#include "base/log.h"
#include "model/job_stand_in.h"
#include "model/keeper_protocol.h"
#include "node/allocation_runner.h"
#include "node/allocation_site.h"
#include "node/catalog_attributes.h"
#include "node/damage.h"
#include "node/fingerprint.h"
#include "node/group_network.h"
#include "node/identity.h"
#include "node/own_services.h"
#include "node/registry/services.h"
#include "node/vault/attributes.h"

#include <string.h>
#include <unistd.h>

/* How long restore waits for drivers to say whether a task that was starting did start. */
#define CONFIRMATION_LIMIT (3 * SECOND)
/* See holds_set_up. */
#define SET_UP_HOLD_LIMIT (10 * SECOND)

#define ENV_DENYLIST                                                                                      \
    "CONSUL_TOKEN,CONSUL_HTTP_TOKEN,CONSUL_HTTP_AUTH,VAULT_TOKEN,NOMAD_TOKEN,MUSTER_TOKEN,NOMAD_LICENSE," \
    "AWS_ACCESS_KEY_ID,AWS_SECRET_ACCESS_KEY,AWS_SESSION_TOKEN,GOOGLE_APPLICATION_"                       \
    "CREDENTIALS," KEEPER_CGROUP_VARIABLE

struct node_runtime {
    struct node_context node;
    bool has_drivers, is_restored, is_ready, is_stopping, has_claimed_runs;
    struct timer confirmation, hold;
    struct deferred review;
    struct damage_sweep damage;
    struct catalog_attributes catalog_attributes;
    struct vault_attributes vault_attributes;
    void (*stopped)(void *context); /* NULL once it is on its way. */
    void (*flushed)(void *context);
    void *stop_context;
};

/* ---- Tidying up after runners ---- */

static nanos ended_at(const struct allocation_runner *runner)
{
    nanos latest = 0;
    vec_each (task, &runner->state->report.task_states)
        latest = MAX(latest, task->value.finished_at);
    return latest;
}

static int compare_ends(const void *a, const void *b)
{
    return COMPARE(ended_at(*(struct allocation_runner *const *)a),
                   ended_at(*(struct allocation_runner *const *)b));
}

/* Another node may be about to ask for its data. The servers collect it once that has happened. */
static bool has_data_to_pass_on(const struct allocation_runner *runner)
{
    return runner->state->allocation->desired_transition.migrate &&
           allocation_runner_group(runner)->ephemeral_disk->migrate;
}

static void keep_latest_directories(struct node_context *node, size_t count)
{
    AUTO(free_vec) VEC(struct allocation_runner *) ended = {0};
    dict_each (runner, &node->runners, struct allocation_runner)
        if (allocation_runner_has_ended(runner) && !runner->state->directory_removed && !runner->removal &&
            !has_data_to_pass_on(runner))
            vec_push(&ended, runner);
    if (ended.len <= count)
        return;
    vec_sort(&ended, compare_ends);
    for (size_t i = 0; i < ended.len - count; i++)
        allocation_runner_remove_directory(ended.items[i]);
}

/* The record goes last, so that a crash leaves no directory without an owner. */
static void forget_abandoned(struct node_context *node)
{
    dict_each (runner, &node->runners, struct allocation_runner) {
        if (!runner->state->is_abandoned || !allocation_runner_has_ended(runner))
            continue;
        allocation_runner_remove_directory(runner);
        if (!runner->state->directory_removed)
            continue;
        vec_each (task, &runner->tasks)
            if (task->ended_run)
                driver_release(TAKE(task->ended_run));
        records_delete(node->store, runner->state->report.id);
        dict_remove(&node->runners, runner->state->report.id);
        allocation_runner_free(runner);
    }
}

static void on_flushed(void *context, uint64_t index UNUSED, const struct error *err UNUSED)
{
    struct node_runtime *runtime = context;
    runtime->flushed(runtime->stop_context);
}

static void finish_stop(struct node_runtime *runtime)
{
    struct store *store = runtime->node.store;
    runtime->flushed = TAKE(runtime->stopped);
    dict_each (runner, &runtime->node.runners, struct allocation_runner)
        allocation_runner_flush(runner);
    AUTO(batch_clear) struct batch nothing = batch_start(store_pending(store));
    store_commit(store, &nothing, on_flushed, runtime, NULL);
}

static void review(struct deferred *deferred)
{
    struct node_runtime *runtime = CONTAINER_OF(deferred, struct node_runtime, review);
    struct node_context *node = &runtime->node;
    /* Their entries are spared for a while, but not at the cost of everyone else's for ever. */
    bool any_restoring = runtime->damage.jobless.len > 0 && timer_is_set(&runtime->hold), any_alive = false;
    dict_each (runner, &node->runners, struct allocation_runner) {
        any_restoring |= runner->is_restoring;
        any_alive |= !allocation_runner_has_ended(runner);
    }
    if (!runtime->is_restored && !any_restoring) {
        runtime->is_restored = true;
        timer_stop(&runtime->confirmation);
        services_restored(node->services);
    }
    forget_abandoned(node);
    keep_latest_directories(node, (size_t)node->options.config->gc_max_allocs);
    if (runtime->stopped && !any_alive && own_services_are_withdrawn(node))
        finish_stop(runtime);
}

static void review_soon(struct node_context *node)
{
    defer(&CONTAINER_OF(node, struct node_runtime, node)->review, review);
}

/* ---- What the servers say ---- */

/* The servers are plainly away. What may run only while they are in reach stays held. */
static void release_set_ups(struct timer *timer)
{
    struct node_context *node = &CONTAINER_OF(timer, struct node_runtime, hold)->node;
    node->holds_set_up = false;
    review_soon(node);
    dict_each (runner, &node->runners, struct allocation_runner)
        if (!allocation_runner_group(runner)->stop_after_client_disconnect)
            allocation_site_release(runner);
}

/* One that is unknown may have been replaced: the servers send it again when they have decided. */
static void release_confirmed(struct node_runtime *runtime, const struct cluster_changes *changes)
{
    struct node_context *node = &runtime->node;
    node->holds_set_up = false;
    vec_each (allocation, &changes->allocations) {
        struct allocation_runner *runner = dict_get(&node->runners, text_or_empty((*allocation)->id));
        if (runner && (*allocation)->client_status != CLIENT_UNKNOWN)
            allocation_site_release(runner);
    }
}

static void on_heard(void *context, nanos until)
{
    struct node_context *node = &((struct node_runtime *)context)->node;
    silence_postpone(&node->silence, until);
    if (fingerprint_freed_disk(node->self, node->options.config, node->alloc_dir))
        session_register_again(node->session);
}

static void on_attributes_changed(void *context)
{
    session_register_again(((struct node_context *)context)->session);
}

static void on_joined(void *context, const struct cluster_session *terms)
{
    struct node_runtime *runtime = context;
    const struct node_options *options = &runtime->node.options;
    services_joined(runtime->node.services, text_equal(terms->registry, "consul"));
    catalog_attributes_begin(&runtime->catalog_attributes, text_equal(terms->registry, "consul"));
    if (runtime->is_ready)
        return;
    runtime->is_ready = true;
    log_info("node", "%s has joined the servers as %s", runtime->node.self->name, runtime->node.self->id);
    if (terms->has_acls && !options->has_acls)
        log_warn("acl", "the servers have ACLs, but this node lets any caller read and enter its tasks. Add: "
                        "acl { enabled = true }");
    if (options->ready)
        options->ready(options->context);
}

/* For an allocation whose version the servers have lost. The caller gets a reference. */
static const struct job *own_copy_of_job(const struct node_context *node, const struct allocation *allocation)
{
    dict_each (runner, &node->runners, struct allocation_runner) {
        const struct allocation *known = runner->state->allocation;
        if (!runner->state->is_abandoned && known->job_index == allocation->job_index &&
            text_equal(known->job_id, allocation->job_id) &&
            job_find_group(known->job, allocation->task_group))
            return record_ref(known->job);
    }
    return job_stand_in(allocation->namespace, allocation->job_id, allocation->job_index, NULL, allocation);
}

static void take_allocation(struct node_runtime *runtime, struct allocation *allocation)
{
    struct node_context *node = &runtime->node;
    const char *id = text_or_empty(allocation->id);
    if (!allocation->job)
        allocation->job = own_copy_of_job(node, allocation);
    struct allocation_runner *runner = dict_get(&node->runners, id);
    if (!runner)
        runner = damage_restore_jobless(&runtime->damage, node, allocation);
    if (runner) {
        allocation_runner_update(runner, allocation);
        return;
    }
    /* One with a damaged record gets a new one, so that its directory has an owner again. */
    if (allocation_has_ended(allocation) && !records_were_damaged(node->store, id))
        return;
    if (!uuid_is_valid(id) || !job_find_group(allocation->job, allocation->task_group)) {
        log_error("node", "the servers sent allocation \"%s\" without a valid ID, job or group", id);
        return;
    }
    dict_put(&node->runners, id, allocation_runner_new(node, allocation));
}

static void abandon_all_but(struct node_context *node, const struct strlist *ids)
{
    AUTO(dict_clear) struct dict kept = {0};
    vec_each (id, ids)
        dict_put(&kept, text_or_empty(*id), node);
    dict_each (runner, &node->runners, struct allocation_runner) {
        if (runner->state->is_abandoned || dict_get(&kept, runner->state->report.id))
            continue;
        runner->state->is_abandoned = true;
        allocation_runner_changed(runner);
        allocation_runner_step(runner, (struct life_event){LIFE_ON_STOP});
    }
    review_soon(node);
}

static void end_unclaimed_runs(struct node_runtime *runtime)
{
    if (runtime->has_claimed_runs || runtime->damage.jobless.len > 0)
        return;
    runtime->has_claimed_runs = true;
    drivers_end_unclaimed();
    review_soon(&runtime->node);
}

static void on_changes(void *context, const struct cluster_changes *changes)
{
    struct node_runtime *runtime = context;
    if (runtime->is_stopping)
        return;
    vec_each (allocation, &changes->allocations)
        take_allocation(runtime, *allocation);
    if (changes->has_ids) {
        damage_give_up_jobless(&runtime->damage, &runtime->node, &changes->ids);
        abandon_all_but(&runtime->node, &changes->ids);
        damage_sweep(&runtime->damage, &runtime->node, &changes->ids);
        records_sweep(runtime->node.store, &runtime->node.runners);
    }
    end_unclaimed_runs(runtime);
    release_confirmed(runtime, changes);
}

/* ---- Opening ---- */

static bool driver_is_allowed(const struct node_config *config, const char *name)
{
    return node_option_lists(config, "driver.allowlist", name, name) &&
           !node_option_lists(config, "driver.denylist", "", name);
}

static void on_driver_status(void *context, const struct driver_status *status)
{
    struct node_context *node = context;
    if (!driver_is_allowed(node->options.config, status->name))
        return;
    struct node_driver *driver = map_put(&node->self->drivers, status->name);
    vec_each (former, &driver->attributes)
        strmap_remove(&node->self->attributes, former->key);
    strmap_set_all(&node->self->attributes, &status->attributes);
    type_copy(&type_strmap, &driver->attributes, &status->attributes);
    text_set(&driver->health_description, status->description);
    driver->detected = status->detected;
    driver->healthy = status->healthy;
    driver->update_time = clock_wall();
    if (node->session)
        session_register_again(node->session);
}

static int open_drivers(struct node_runtime *runtime, struct error *err)
{
    struct node_context *node = &runtime->node;
    struct drivers_options options = {
        .data_dir = node->state_dir,
        .node_id = node->self->id,
        .node_name = node->self->name,
        .plugins = node->options.plugins,
        .chroot_env = &node->options.config->chroot_env,
        .cgroup_parent = node->options.config->cgroup_parent,
        .cpu_mhz = node->self->resources.cpu.shares,
        .changed = on_driver_status,
        .context = node,
    };
    if (drivers_open(&options, err) < 0)
        return -1;
    runtime->has_drivers = true;
    const struct driver_status *status;
    for (size_t i = 0; (status = drivers_status(i)); i++)
        on_driver_status(node, status);
    return 0;
}

/* Returns its absolute path. */
static char *make_directory(const char *configured, const char *data_dir, const char *name, mode_t mode,
                            struct error *err)
{
    AUTO(free_text)
    char *path = text_is_empty(configured) ? text_format("%s/%s", data_dir, name) : text_dup(configured);
    if (directory_make(path, mode, err) < 0)
        return NULL;
    char *absolute = realpath(path, NULL);
    if (!absolute)
        error_errno(err, "directory \"%s\"", path);
    return absolute;
}

static int describe_self(struct node_context *node, struct error *err)
{
    const struct node_options *options = &node->options;
    AUTO(identity_clear) struct identity identity = {0};
    if (identity_load(node->state_dir, &identity, err) < 0)
        return -1;
    server_link_set_identity(options->servers, identity.id, identity.secret);

    node->self = record_new(&type_node);
    node->self->id = text_dup(identity.id);
    node->self->name = text_dup(options->name);
    node->self->datacenter = text_dup(text_or(options->datacenter, "dc1"));
    node->self->http_address = text_dup(options->http_address);
    node->self->tls_enabled = options->http_has_tls;
    if (fingerprint_machine(node->self, options->config, node->alloc_dir, err) < 0)
        return -1;
    group_network_offer(node->self, options->config);
    return 0;
}

static int open_store(struct node_context *node, struct error *err)
{
    static const struct table *const tables[] = {&node_jobs_table, &node_allocations_table,
                                                 &registry_notes_table, &node_meta_table, NULL};
    AUTO(free_text) char *path = text_format("%s/node.db", node->state_dir);
    struct backend *backend =
        sqlite_backend_open(path, node->options.dev_mode ? SQLITE_THROWAWAY : SQLITE_SYNCED, err);
    node->store = backend ? store_open(backend, tables, err) : NULL;
    return node->store ? 0 : -1;
}

static void read_host_variables(struct node_context *node)
{
    for (char **entry = environ; *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        AUTO(free_text) char *name = equals ? mem_dup(*entry, (size_t)(equals - *entry)) : NULL;
        if (name && !node_option_lists(node->options.config, "env.denylist", ENV_DENYLIST, name))
            strmap_set(&node->host_variables, name, equals + 1);
    }
}

struct node_runtime *node_runtime_open(const struct node_options *options, struct error *err)
{
    struct node_runtime *runtime = NEW(struct node_runtime);
    struct node_context *node = &runtime->node;
    *node =
        (struct node_context){.options = *options, .random = entropy_seed(), .runner_moved_on = review_soon};
    read_host_variables(node);
    if (!(node->state_dir =
              make_directory(options->config->state_dir, options->data_dir, "client", 0700, err)) ||
        !(node->alloc_dir =
              make_directory(options->config->alloc_dir, options->data_dir, "alloc", 0711, err)) ||
        describe_self(node, err) < 0 || open_store(node, err) < 0 || open_drivers(runtime, err) < 0) {
        node_runtime_free(runtime);
        return NULL;
    }
    node_meta_restore(node);
    return runtime;
}

static void stop_confirming(struct timer *timer)
{
    struct node_runtime *runtime = CONTAINER_OF(timer, struct node_runtime, confirmation);
    dict_each (runner, &runtime->node.runners, struct allocation_runner)
        allocation_runner_confirm(runner, NULL);
}

void node_runtime_start(struct node_runtime *runtime)
{
    static const struct session_hooks hooks = {on_joined, on_changes, on_heard};
    struct node_context *node = &runtime->node;
    const struct node_options *options = &node->options;
    node->services = services_new(&(struct services_options){node->self->id, node->store, options->servers,
                                                             options->consul, options->consul_config,
                                                             options->catalog, options->catalog_address});
    runtime->catalog_attributes =
        (struct catalog_attributes){node->self, options->consul, on_attributes_changed, node};
    runtime->vault_attributes =
        (struct vault_attributes){node->self, options->vault, on_attributes_changed, node};
    vault_attributes_begin(&runtime->vault_attributes);
    node->session = session_new(options->servers, node->self, &hooks, runtime);
    own_services_show(node);
    silence_postpone(&node->silence, clock_monotonic());
    node->holds_set_up = true;
    timer_set_after(&runtime->hold, SET_UP_HOLD_LIMIT, release_set_ups);
    timer_set_after(&runtime->confirmation, CONFIRMATION_LIMIT, stop_confirming);

    cursor_each (stored, struct allocation_record,
                 state_all(store_durable(node->store), &node_allocations_table))
        if (!damage_hold_jobless(&runtime->damage, stored))
            dict_put(&node->runners, stored->report.id, allocation_runner_restore(node, stored));
    end_unclaimed_runs(runtime);
}

void node_runtime_stop(struct node_runtime *runtime, void (*stopped)(void *context), void *context)
{
    runtime->is_stopping = true;
    runtime->stopped = stopped;
    runtime->stop_context = context;
    if (!runtime->node.options.dev_mode || !runtime->node.session) {
        finish_stop(runtime);
        return;
    }
    dict_each (runner, &runtime->node.runners, struct allocation_runner)
        allocation_runner_step(runner, (struct life_event){LIFE_ON_STOP, .skip_delay = true});
    own_services_withdraw(&runtime->node);
    review_soon(&runtime->node);
}

void node_runtime_free(struct node_runtime *runtime)
{
    if (!runtime)
        return;
    struct node_context *node = &runtime->node;
    timer_stop(&runtime->confirmation);
    timer_stop(&runtime->hold);
    timer_stop(&node->silence.timer);
    defer_cancel(&runtime->review);
    damage_sweep_clear(&runtime->damage);
    catalog_attributes_stop(&runtime->catalog_attributes);
    vault_attributes_stop(&runtime->vault_attributes);
    /* First, since a runner that removed its own services would withdraw them. */
    if (node->services)
        services_free(node->services);
    dict_each (runner, &node->runners, struct allocation_runner) {
        runner->services = NULL;
        allocation_runner_free(runner);
    }
    dict_clear(&node->runners);
    dict_clear(&node->watches);
    if (runtime->has_drivers)
        drivers_close();
    session_free(node->session);
    if (node->store)
        store_close(node->store);
    record_unref(node->self);
    node_meta_clear(&node->meta);
    strmap_clear(&node->host_variables);
    free(node->state_dir);
    free(node->alloc_dir);
    free(runtime);
}

const struct node *node_runtime_self(const struct node_runtime *runtime)
{
    return runtime->node.self;
}

struct node_context *node_runtime_context(struct node_runtime *runtime)
{
    return &runtime->node;
}

struct allocation_runner *node_runtime_find(const struct node_runtime *runtime, const char *id,
                                            struct error *err)
{
    struct allocation_runner *runner = dict_get(&runtime->node.runners, id);
    if (!runner)
        error_of_kind(err, ERROR_NOT_FOUND, "Unknown allocation \"%s\"", id);
    return runner;
}

void node_runtime_collect(struct node_runtime *runtime)
{
    keep_latest_directories(&runtime->node, 0);
}

const char *node_runtime_alloc_dir(const struct node_runtime *runtime)
{
    return runtime->node.alloc_dir;
}
