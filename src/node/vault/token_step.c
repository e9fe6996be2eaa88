#include "node/vault/token_step.h"

#include "net/server_link.h"
#include "node/allocation_runner.h"
#include "node/task_files.h"
#include "node/task_token.h"
#include "node/templates/watches.h"

#include <string.h>

#define SERVER_TIMEOUT (30 * SECOND) /* Longer than the server waits for Vault. */
#define NEARLY_EXPIRED (10 * SECOND)
#define LOGIN_AUDIENCE "vault.io"
#define LOGIN_TTL (5 * MINUTE)
#define CHANGE_REASON "Vault: new Vault token acquired"

struct token_step {
    struct task_runner *task;
    bool is_preparing;
    bool is_tending;  /* A call or the timer is under way, or the token needs neither. */
    bool needs_token; /* It has none, or one that cannot be renewed. */
    bool has_news;    /* The task was started with an earlier token. */
    nanos ttl;
    unsigned failures, write_failures;

    struct timer timer, rewrite;
    struct deferred review;
    struct server_call *server_call;
    struct vault_call call;
    struct task_file_job *write;
};

static struct vault_client *client_of(const struct task_runner *task)
{
    return task->allocation->node->options.vault;
}

const char *task_vault_token(const struct task_runner *task)
{
    return task_runner_task(task)->vault ? text_or(task_runner_preparation(task)->vault_token, NULL) : NULL;
}

static void store_token(struct task_runner *task, const char *token)
{
    text_set(&task_runner_preparation(task)->vault_token, token);
    allocation_runner_changed(task->allocation);
}

void task_vault_add_variables(const struct task_runner *task, struct strmap *variables)
{
    const struct vault *spec = task_runner_task(task)->vault;
    if (!task_vault_token(task) || !spec->env)
        return;
    strmap_set(variables, "VAULT_TOKEN", task_vault_token(task));
    const char *namespace =
        text_or(spec->namespace, client_of(task) ? client_of(task)->config->namespace : NULL);
    if (!text_is_empty(namespace))
        strmap_set(variables, "VAULT_NAMESPACE", namespace);
}

void task_vault_call(const struct task_runner *task, struct vault_call *call, struct vault_request request,
                     void (*done)(struct vault_call *call, struct value *answer, const struct error *err))
{
    request.token = task_vault_token(task);
    request.namespace = task_runner_task(task)->vault->namespace;
    vault_call_start(call, client_of(task), &request, done);
}

void task_vault_revoke(struct task_runner *task)
{
    if (!task_vault_token(task))
        return;
    if (client_of(task))
        vault_revoke(client_of(task), task_vault_token(task), task_runner_task(task)->vault->namespace);
    store_token(task, NULL);
}

/* ---- Handing it to the task ---- */

static void review(struct deferred *deferred)
{
    struct token_step *step = CONTAINER_OF(deferred, struct token_step, review);
    struct task_runner *task = step->task;
    if (!step->has_news || step->write || step->write_failures > 0 ||
        task_runner_machine(task)->phase != PHASE_RUNNING)
        return;
    step->has_news = false;
    const struct vault *spec = task_runner_task(task)->vault;
    struct error err;
    if (spec->change_mode == CHANGE_RESTART)
        task_runner_restart(task, CHANGE_REASON, CAUSE_VAULT);
    else if (spec->change_mode == CHANGE_SIGNAL &&
             task_runner_signal(task, spec->change_signal, CHANGE_REASON, &err) < 0)
        task_runner_event(task, "Vault", "Vault: cannot send %s: %s", spec->change_signal, err.message);
}

static void notice_token(void *state)
{
    struct token_step *step = state;
    if (step->has_news)
        defer(&step->review, review);
}

static void hand_over(struct token_step *step);

static void write_again(struct timer *timer)
{
    struct token_step *step = CONTAINER_OF(timer, struct token_step, rewrite);
    if (task_vault_token(step->task))
        hand_over(step);
}

static void on_written(void *context, UNUSED struct buf *content, const struct error *err)
{
    struct token_step *step = context;
    step->write = NULL;
    if (step->is_preparing) {
        step->is_preparing = false;
        step->write_failures = 0;
        task_step_done(step->task, "Setup Failure", err);
        return;
    }
    if (!err) {
        step->write_failures = 0;
        notice_token(step);
        return;
    }
    if (step->write_failures++ == 0)
        task_runner_event(step->task, "Vault", "Vault: cannot write the new token, and will keep trying: %s",
                          err->message);
    timer_set_after(&step->rewrite, vault_retry_delay(step->write_failures), write_again);
}

static void hand_over(struct token_step *step)
{
    AUTO(task_path_clear) struct task_path path = {0};
    const char *token = task_vault_token(step->task);
    struct error err;
    task_file_cancel(TAKE(step->write));
    timer_stop(&step->rewrite);
    if (task_runner_task(step->task)->vault->disable_file)
        on_written(step, NULL, NULL);
    else if (task_path_resolve(step->task, "secrets/vault_token", PATH_TO_WRITE, &path, &err) < 0)
        on_written(step, NULL, &err);
    else
        step->write = task_file_write_private(step->task, &path, &(struct buf){(char *)token, strlen(token)},
                                              on_written, step);
}

/* ---- Getting and renewing ---- */

static void tend(struct timer *timer);

/* One event for each spell of trouble, so that they do not crowd out the task's others. */
static void try_again(struct token_step *step, const char *problem)
{
    if (step->failures++ == 0)
        task_runner_event(step->task, "Vault", "Vault: cannot %s, and will keep trying: %s",
                          step->needs_token ? "get a token" : "renew the token", problem);
    timer_set_after(&step->timer, vault_retry_delay(step->failures), tend);
}

static void renew_later(struct token_step *step, nanos ttl)
{
    step->ttl = ttl;
    step->failures = 0;
    timer_set_after(&step->timer, vault_renewal_delay(ttl), tend);
}

static void take_grant(struct token_step *step, const struct vault_grant *grant)
{
    if (grant->is_final && step->is_preparing && !step->write) {
        struct error err;
        error_of_kind(&err, ERROR_INVALID, "Vault: cannot get a token: %s", grant->problem);
        step->is_tending = false;
        on_written(step, NULL, &err);
        return;
    }
    if (text_is_empty(grant->token)) {
        try_again(step, text_or_empty(grant->problem));
        return;
    }
    const struct task_machine *machine = task_runner_machine(step->task);
    step->has_news = machine->phase == PHASE_STARTING || machine->phase == PHASE_RUNNING;
    step->needs_token = false;
    store_token(step->task, grant->token);
    renew_later(step, grant->ttl);
    subscriptions_read_secrets_again(step->task);
    hand_over(step);
}

static void on_granted(void *context, void *reply, const struct error *err)
{
    struct token_step *step = context;
    step->server_call = NULL;
    if (err)
        try_again(step, err->message);
    else
        take_grant(step, reply);
}

static void ask_servers(struct token_step *step)
{
    struct vault_token_query query = {step->task->allocation->state->allocation->id,
                                      task_runner_machine(step->task)->name};
    struct server_request request = {CLUSTER_VAULT_TOKEN_PATH,
                                     &type_vault_token_query,
                                     &query,
                                     &type_vault_grant,
                                     SERVER_TIMEOUT,
                                     on_granted,
                                     step};
    step->server_call = server_link_call(step->task->allocation->node->options.servers, &request);
}

/* No refusal is final here: Vault may only be behind with the servers' keys. */
static void on_logged_in(struct vault_call *call, struct value *answer, const struct error *err)
{
    struct token_step *step = CONTAINER_OF(call, struct token_step, call);
    struct vault_grant grant =
        err ? (struct vault_grant){.problem = (char *)err->message} : vault_grant_in(answer);
    take_grant(step, &grant);
}

static void on_identity(void *context, void *reply, const struct error *err)
{
    struct token_step *step = context;
    step->server_call = NULL;
    if (err) {
        try_again(step, err->message);
        return;
    }
    const struct signed_token *identity = reply;
    const struct vault *spec = task_runner_task(step->task)->vault;
    struct vault_client *client = client_of(step->task);
    AUTO(free_text) char *path = text_format("auth/%s/login", client->config->jwt_auth_backend_path);
    AUTO(value_clear) struct value body = {0};
    value_set(&body, "jwt", value_of_string(identity->jwt));
    if (!text_is_empty(spec->role))
        value_set(&body, "role", value_of_string(spec->role));
    vault_call_start(&step->call, client, &(struct vault_request){"POST", path, NULL, spec->namespace, &body},
                     on_logged_in);
}

static void on_renewed(struct vault_call *call, struct value *answer, const struct error *err)
{
    struct token_step *step = CONTAINER_OF(call, struct token_step, call);
    if (err && err->kind == ERROR_UNAVAILABLE) {
        try_again(step, err->message);
        return;
    }
    nanos ttl = vault_grant_in(answer).ttl;
    bool is_running_out = ttl == 0 || (ttl < step->ttl && ttl <= NEARLY_EXPIRED);
    if (!err && !is_running_out) {
        renew_later(step, ttl);
        return;
    }
    task_runner_event(step->task, "Vault", "Vault: the token cannot be renewed, and will be replaced: %s",
                      err ? err->message : "it has reached its maximum TTL");
    step->needs_token = true;
    step->failures = 0;
    tend(&step->timer);
}

static void tend(struct timer *timer)
{
    struct token_step *step = CONTAINER_OF(timer, struct token_step, timer);
    if (!step->needs_token)
        task_vault_call(step->task, &step->call, (struct vault_request){"POST", "auth/token/renew-self"},
                        on_renewed);
    else if (task_runner_task(step->task)->vault->policies.len > 0)
        ask_servers(step);
    else
        step->server_call = task_token_ask(
            step->task, &(struct task_token_request){LOGIN_AUDIENCE, LOGIN_TTL, on_identity, step});
}

/* ---- The step ---- */

static void *open_token(struct task_runner *task)
{
    if (!task_runner_task(task)->vault)
        return NULL;
    struct token_step *step = NEW(struct token_step);
    *step = (struct token_step){task, .needs_token = !task_vault_token(task)};
    return step;
}

static void resume_token(void *state)
{
    struct token_step *step = state;
    if (step->is_tending || !client_of(step->task))
        return;
    step->is_tending = true;
    tend(&step->timer);
}

/* A restart does not wait for Vault: the task gets the token that it had, unless that is known to be dead. */
static void prepare_token(void *state)
{
    struct token_step *step = state;
    if (!client_of(step->task)) {
        struct error err;
        error_of_kind(&err, ERROR_INVALID,
                      "the task uses Vault, and this node has no vault { enabled = true }");
        task_step_done(step->task, "Setup Failure", &err);
        return;
    }
    step->is_preparing = true;
    step->has_news = false;
    task_file_cancel(TAKE(step->write));
    timer_stop(&step->rewrite);
    resume_token(step);
    if (!step->needs_token)
        hand_over(step);
}

static void close_token(void *state)
{
    struct token_step *step = state;
    timer_stop(&step->timer);
    timer_stop(&step->rewrite);
    defer_cancel(&step->review);
    server_call_cancel(step->server_call);
    vault_call_cancel(&step->call);
    task_file_cancel(step->write);
    free(step);
}

const struct task_step vault_step = {open_token, prepare_token, resume_token, close_token, notice_token};
