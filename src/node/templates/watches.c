#include "node/templates/watches.h"

#include "base/json.h"
#include "base/log.h"
#include "model/variable.h"
#include "net/http_client.h"
#include "net/shortage.h"
#include "node/allocation_runner.h"
#include "node/blocking_query.h"
#include "node/registry/services.h"
#include "node/task_files.h"
#include "node/vault/secret.h"

#define BLOCKING_WAIT (5 * MINUTE)
#define WAIT_MARGIN (30 * SECOND) /* Consul adds up to a sixteenth to a wait. */
#define LEAST_GAP (50 * MILLISECOND)
#define CROWDED_POLL (3 * SECOND)
#define FILE_POLL (2 * SECOND)
#define UNINDEXED_POLL (15 * SECOND)

enum {
    /* Consul allows one address 200 connections, and registrations and other programs need theirs. */
    CONSUL_HELD_MAX = 64
};

struct watch {
    struct node_context *node;
    char *key;
    struct list subscriptions;

    enum query_source source; /* QUERY_VARIABLES stands for both kinds: all that one task may read. */
    char *target;
    struct variables_query variables_query;
    struct task_path path;

    uint64_t index;
    unsigned failures;
    struct timer timer;
    struct http_call *http_call;
    struct server_call *server_call;
    struct task_file_job *read;
    struct secret *secret; /* It keeps its own time. */
    bool is_held_by_consul, is_crowded_out;

    enum answer_status status;
    struct buf body;
    struct job_variables variables;
    char *problem;
};

struct subscription {
    struct link link;
    struct watch *watch;
    void (*changed)(void *context);
    void *context;

    /* Of variables. */
    const struct task_runner *task;
    char *namespace, *path;
    bool is_prefix;
    struct buf body;
};

static void ask(struct timer *timer);

static void announce(const struct watch *watch)
{
    list_each (subscription, &watch->subscriptions, struct subscription, link)
        subscription->changed(subscription->context);
}

static void try_again(struct watch *watch, const char *who, const char *problem)
{
    AUTO(free_text) char *message = text_format("%s: %s", who, problem);
    if (watch->failures++ == 0)
        log_warn("templates", "cannot read %s: %s", text_or(watch->target, "variables"), message);
    if (!text_equal(watch->problem, message)) {
        text_replace(&watch->problem, TAKE(message));
        if (watch->status == ANSWER_PENDING)
            announce(watch);
    }
    watch->index = 0; /* Whoever answers next may count from the beginning. */
    timer_set_after(&watch->timer, server_retry_delay(watch->failures), ask);
}

static void succeed(struct watch *watch, enum answer_status status, bool differs, nanos pause)
{
    differs |= watch->status != status;
    watch->status = status;
    watch->failures = 0;
    text_set(&watch->problem, NULL);
    timer_set_after(&watch->timer, pause, ask);
    if (differs)
        announce(watch);
}

static void take_body(struct watch *watch, enum answer_status status, struct buf *body, nanos pause)
{
    bool differs = !buf_equal(&watch->body, body);
    buf_clear(&watch->body);
    watch->body = *body;
    *body = (struct buf){0};
    succeed(watch, status, differs, pause);
}

/* ---- Consul, and the built-in catalog ---- */

static bool asks_consul(const struct watch *watch)
{
    return watch->source == QUERY_CONSUL && services_use_consul(watch->node->services);
}

static void end_hold(struct watch *watch)
{
    watch->node->held_consul_queries -= watch->is_held_by_consul;
    watch->is_held_by_consul = false;
}

static void on_http_answer(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct watch *watch = context;
    watch->http_call = NULL;
    end_hold(watch);
    struct error err;
    bool is_absent = response->status == 404 && text_starts_with(watch->target, "/v1/kv/");
    if (failure || (!is_absent && http_response_check(response, &err) < 0)) {
        try_again(watch, asks_consul(watch) ? "Consul" : "the catalog",
                  failure ? failure->error.message : err.message);
        return;
    }
    uint64_t index = 0;
    const char *header = watch->source == QUERY_CONSUL ? CONSUL_INDEX_HEADER : NOMAD_INDEX_HEADER;
    bool can_block = blocking_query_index(response, header, &index);
    watch->index = !can_block || index < watch->index ? 0 : MAX(index, 1);
    nanos pause = !can_block ? UNINDEXED_POLL : watch->is_crowded_out ? CROWDED_POLL : LEAST_GAP;
    take_body(watch, is_absent ? ANSWER_ABSENT : ANSWER_FOUND, &response->body, pause);
}

static void ask_over_http(struct watch *watch)
{
    struct node_context *node = watch->node;
    bool is_consul = asks_consul(watch);
    watch->is_crowded_out = is_consul && node->held_consul_queries >= CONSUL_HELD_MAX;
    bool blocks = watch->index > 0 && !watch->is_crowded_out;
    watch->is_held_by_consul = is_consul && blocks;
    node->held_consul_queries += watch->is_held_by_consul;

    AUTO(buf_clear) struct buf target = {0};
    buf_add_text(&target, watch->target);
    if (blocks)
        blocking_query_hold(&target, watch->index, BLOCKING_WAIT);
    /* The first answer should know of a write just made. Later ones spare the leader, or do without one. */
    if (is_consul && (watch->index > 0 || watch->failures > 0))
        http_add_query(&target, "stale", NULL);
    struct http_call_options options = {
        .target = target.data, .timeout = blocks ? BLOCKING_WAIT + WAIT_MARGIN : 0, .long_lived = blocks};
    watch->http_call = http_call_start(is_consul ? node->options.consul : node->options.catalog, &options,
                                       on_http_answer, watch);
}

/* ---- Variables and files ---- */

static void on_variables(void *context, void *reply, const struct error *err)
{
    struct watch *watch = context;
    watch->server_call = NULL;
    if (err) {
        try_again(watch, "the servers", err->message);
        return;
    }
    struct job_variables *answer = reply;
    watch->index = answer->index;
    answer->index = 0;
    bool differs = !type_equal(&type_job_variables, &watch->variables, answer);
    type_copy(&type_job_variables, &watch->variables, answer);
    succeed(watch, ANSWER_FOUND, differs, LEAST_GAP);
}

static void ask_servers(struct watch *watch)
{
    watch->variables_query.index = watch->index;
    watch->variables_query.wait =
        watch->status == ANSWER_PENDING || watch->failures > 0 ? 0 : CLUSTER_WAIT_MAX;
    struct server_request request = {CLUSTER_VARIABLES_PATH,
                                     &type_variables_query,
                                     &watch->variables_query,
                                     &type_job_variables,
                                     watch->variables_query.wait + WAIT_MARGIN,
                                     on_variables,
                                     watch};
    watch->server_call = server_link_call(watch->node->options.servers, &request);
}

static void on_file_read(void *context, struct buf *content, const struct error *err)
{
    struct watch *watch = context;
    watch->read = NULL;
    if (err && shortage_note(err->system_code)) {
        timer_set_after(&watch->timer, FILE_POLL, ask);
        return;
    }
    if (err) {
        buf_clear(content);
        buf_add_text(content, err->message);
    }
    take_body(watch,
              !err                           ? ANSWER_FOUND
              : err->kind == ERROR_NOT_FOUND ? ANSWER_ABSENT
                                             : ANSWER_REFUSED,
              content, FILE_POLL);
}

static void ask(struct timer *timer)
{
    struct watch *watch = CONTAINER_OF(timer, struct watch, timer);
    if (watch->source == QUERY_FILE)
        watch->read = task_file_read(&watch->path, TEMPLATE_TEXT_MAX, on_file_read, watch);
    else if (watch->source == QUERY_VARIABLES)
        ask_servers(watch);
    else
        ask_over_http(watch);
}

/* ---- Vault ---- */

static bool asks_vault(const struct watch *watch)
{
    return watch->source == QUERY_SECRET || watch->source == QUERY_SECRET_LIST;
}

static void on_secret(void *context, struct buf *answer, const char *problem)
{
    struct watch *watch = context;
    if (answer) {
        take_body(watch, ANSWER_FOUND, answer, NANOS_NEVER);
    } else if (watch->status == ANSWER_PENDING && !text_equal(watch->problem, problem)) {
        text_set(&watch->problem, problem);
        announce(watch);
    }
}

void subscriptions_read_secrets_again(const struct task_runner *task)
{
    dict_each (watch, &task->allocation->node->watches, struct watch)
        if (watch->secret)
            secret_token_changed(watch->secret, task);
}

/* ---- Sharing ---- */

static void watch_free(struct watch *watch)
{
    end_hold(watch);
    timer_stop(&watch->timer);
    http_call_cancel(watch->http_call);
    server_call_cancel(watch->server_call);
    task_file_cancel(watch->read);
    secret_stop(watch->secret);
    type_clear(&type_variables_query, &watch->variables_query);
    type_clear(&type_job_variables, &watch->variables);
    task_path_clear(&watch->path);
    buf_clear(&watch->body);
    free(watch->target);
    free(watch->problem);
    free(watch->key);
    free(watch);
}

/* Fills in what to ask, and the key that all who ask the same will have. */
static int describe(struct watch *watch, struct task_runner *task, const struct template_query *query,
                    struct error *err)
{
    const struct allocation *allocation = task->allocation->state->allocation;
    if (query->source == QUERY_FILE) {
        if (task_path_resolve(task, query->subject, PATH_TO_READ, &watch->path, err) < 0)
            return -1;
        watch->key = text_format("file %s/%s", text_or_empty(watch->path.branch), watch->path.rest);
    } else if (asks_vault(watch)) {
        if (!task_runner_task(task)->vault)
            return error_set(err, "the task has no vault block");
        /* Only one task's templates share it, so that a certificate and its key belong together. */
        watch->key =
            text_format("vault %d %s %zu %s", query->source, allocation->id, task->index, query->subject);
    } else if (watch->source == QUERY_VARIABLES) {
        watch->variables_query = (struct variables_query){
            text_dup(allocation->namespace), text_dup(allocation->job_id), text_dup(allocation->task_group),
            text_dup(task_runner_task(task)->name)};
        watch->key = text_format("variables\n%s\n%s\n%s\n%s", allocation->namespace, allocation->job_id,
                                 allocation->task_group, task_runner_task(task)->name);
    } else {
        struct buf target = {0};
        buf_add_text(&target, query->subject);
        if (query->source == QUERY_SERVICES)
            http_add_query(&target, "namespace", allocation->namespace);
        watch->target = buf_take(&target);
        watch->key = text_dup(watch->target);
    }
    return 0;
}

static struct watch *find_or_start(struct task_runner *task, const struct template_query *query,
                                   struct error *err)
{
    struct watch *watch = NEW(struct watch);
    watch->node = task->allocation->node;
    watch->source = query->source == QUERY_VARIABLE ? QUERY_VARIABLES : query->source;
    bool is_valid = describe(watch, task, query, err) == 0;
    struct watch *existing = is_valid ? dict_get(&watch->node->watches, watch->key) : NULL;
    if (!is_valid || existing) {
        watch_free(watch);
        return existing;
    }
    dict_put(&watch->node->watches, watch->key, watch);
    if (!asks_vault(watch))
        ask(&watch->timer);
    else if (watch->node->options.vault)
        watch->secret = secret_start(task, query, on_secret, watch);
    else /* It was started before that was taken away, and keeps its files. */
        watch->problem = text_dup("this node has no vault { enabled = true }");
    return watch;
}

struct subscription *subscription_new(struct task_runner *task, const struct template_query *query,
                                      void (*changed)(void *context), void *context, struct error *err)
{
    struct watch *watch = find_or_start(task, query, err);
    if (!watch)
        return NULL;
    struct subscription *subscription = NEW(struct subscription);
    *subscription =
        (struct subscription){.watch = watch, .changed = changed, .context = context, .task = task};
    if (watch->source == QUERY_VARIABLES) {
        subscription->path = text_dup(query->subject);
        subscription->is_prefix = query->source == QUERY_VARIABLES;
        bool is_own = !query->namespace || (!subscription->is_prefix && text_equal(query->namespace, "*"));
        subscription->namespace = text_dup(is_own ? watch->variables_query.namespace : query->namespace);
    }
    list_append(&watch->subscriptions, &subscription->link);
    return subscription;
}

void subscription_free(struct subscription *subscription)
{
    struct watch *watch = subscription->watch;
    link_remove(&subscription->link);
    buf_clear(&subscription->body);
    free(subscription->namespace);
    free(subscription->path);
    free(subscription);
    if (list_first(&watch->subscriptions))
        return;
    dict_remove(&watch->node->watches, watch->key);
    watch_free(watch);
}

/* ---- Answers ---- */

static bool is_tasks_own(const struct subscription *subscription, const char *namespace, const char *path)
{
    const struct allocation *allocation = subscription->task->allocation->state->allocation;
    return text_equal(namespace, allocation->namespace) &&
           variable_is_for_task(path, allocation->job, allocation->task_group,
                                task_runner_task(subscription->task)->name);
}

static bool is_asked_for(const struct subscription *subscription, const struct variable *variable)
{
    if (!text_equal(subscription->namespace, "*") &&
        !text_equal(subscription->namespace, variable->namespace))
        return false;
    return subscription->is_prefix
               ? text_starts_with(variable->path, subscription->path)
               : text_equal(variable->path, subscription->path) && variable->items.len > 0;
}

static struct template_answer answer_from_variables(struct subscription *subscription)
{
    struct buf *body = &subscription->body;
    struct json_writer writer = {.out = body};
    buf_truncate(body, 0);
    if (subscription->is_prefix)
        json_begin_array(&writer);
    vec_each (variable, &subscription->watch->variables.variables)
        if (is_asked_for(subscription, *variable) &&
            is_tasks_own(subscription, (*variable)->namespace, (*variable)->path))
            json_write(&writer, &type_variable, *variable);
    vec_each (variable, &subscription->watch->variables.granted)
        if (is_asked_for(subscription, *variable))
            json_write(&writer, &type_variable, *variable);
    if (subscription->is_prefix)
        json_end_array(&writer);
    return (struct template_answer){body->len > 0 ? ANSWER_FOUND : ANSWER_ABSENT, buf_text(body), body->len};
}

struct template_answer subscription_answer(struct subscription *subscription)
{
    const struct watch *watch = subscription->watch;
    if (watch->source == QUERY_VARIABLES && watch->status == ANSWER_FOUND)
        return answer_from_variables(subscription);
    return (struct template_answer){watch->status, buf_text(&watch->body), watch->body.len};
}

const char *subscription_problem(const struct subscription *subscription)
{
    if (subscription->path && !subscription->is_prefix &&
        !is_tasks_own(subscription, subscription->namespace, subscription->path))
        return "permission denied: a task reads only nomad/jobs, and under that its job, group and task, "
               "unless a policy that is bound to it gives more";
    return subscription->watch->status == ANSWER_PENDING ? subscription->watch->problem : NULL;
}
