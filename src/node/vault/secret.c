#include "node/vault/secret.h"

#include "base/hash.h"
#include "base/json.h"
#include "node/allocation_runner.h"
#include "node/task_files.h"
#include "node/vault/token_step.h"

#include <inttypes.h>
#include <string.h>

#define LEAST_PAUSE (500 * MILLISECOND)

enum {
    KEPT_MAX = 256 << 10
};

/* What Vault made for this task alone. It is kept in the task's `secrets`, so that a restart of the agent
 * does not make another, and so restart the task. */
struct issued {
    nanos replace_at; /* On the wall clock. */
    struct value answer;
};

static const struct field issued_fields[] = {
    {"ReplaceAt", NULL, &type_time, offsetof(struct issued, replace_at)},
    {"Answer", NULL, &type_value, offsetof(struct issued, answer)},
    {0},
};
static const struct type type_issued = STRUCT_TYPE(struct issued, issued_fields);
DEFINE_CLEAR(issued_clear, struct issued, type_issued)

struct secret {
    struct task_runner *task;
    secret_changed *changed;
    void *context;

    char *subject, *path, *label;
    struct value parameters; /* An object, for a write. */
    bool is_list;

    char *lease_id; /* While it can be renewed. */
    nanos lease_duration;
    bool has_answer;
    unsigned failures;
    struct timer timer;
    struct vault_call call;
    struct task_file_job *file_job;
};

static void refresh(struct timer *timer);

static void refresh_after(struct secret *secret, nanos pause)
{
    secret->failures = 0;
    timer_set_after(&secret->timer, MAX(pause, LEAST_PAUSE), refresh);
}

/* Until there is an answer, the template's own event tells of the problem. */
static void try_again(struct secret *secret, const struct error *err)
{
    AUTO(free_text) char *problem = text_format("Vault: %s", err->message);
    if (secret->failures++ == 0 && secret->has_answer)
        task_runner_event(secret->task, "Vault", "Vault: cannot refresh %s, and will keep trying: %s",
                          secret->label, err->message);
    timer_set_after(&secret->timer, vault_retry_delay(secret->failures), refresh);
    secret->changed(secret->context, NULL, problem);
}

/* ---- Answers ---- */

static bool is_issued(const struct secret *secret, const struct value *answer)
{
    return secret->parameters.kind == VALUE_OBJECT || !text_is_empty(value_get_string(answer, "lease_id"));
}

/* How long an answer is good for, unless its lease is renewed. */
static nanos time_to_keep(const struct secret *secret, const struct value *answer)
{
    nanos usual = secret->task->allocation->node->options.vault->config->default_lease_duration;
    const struct value *data = value_get(answer, "data");
    nanos life = MAX(vault_seconds(answer, "lease_duration"),
                     vault_seconds(value_get(answer, "auth"), "lease_duration"));
    if (is_issued(secret, answer) && value_get(data, "certificate") && vault_seconds(data, "expiration"))
        life = MAX(vault_seconds(data, "expiration") - clock_wall(), LEAST_PAUSE);
    if (value_get(data, "rotation_period"))
        return MIN(nanos_add(vault_seconds(data, "ttl"), SECOND), usual);
    if (life == 0)
        return usual;
    nanos most_of_it = life - life / 5;
    return is_issued(secret, answer) ? most_of_it : MIN(most_of_it, usual);
}

static void publish(struct secret *secret, const struct value *answer)
{
    const struct value *renewable = value_get(answer, "renewable");
    bool is_renewable = renewable && renewable->kind == VALUE_BOOL && renewable->boolean;
    text_set(&secret->lease_id, is_renewable ? text_or(value_get_string(answer, "lease_id"), NULL) : NULL);
    secret->lease_duration = vault_seconds(answer, "lease_duration");
    secret->has_answer = true;
    AUTO(buf_clear) struct buf json = {0};
    json_encode(&type_value, answer, 0, &json);
    secret->changed(secret->context, &json, NULL);
}

/* The name holds the format's version, and changes with the token. */
static int path_of_kept(const struct secret *secret, struct task_path *path)
{
    uint64_t hash = hash_add_text(hash_add_text(0, task_vault_token(secret->task)), secret->subject);
    AUTO(free_text) char *name = text_format("secrets/.vault-v1-%016" PRIx64, hash);
    struct error ignored;
    return task_path_resolve(secret->task, name, PATH_TO_WRITE, path, &ignored);
}

/* A failure only costs a new secret when the agent next starts. */
static void on_kept(void *context, UNUSED struct buf *content, UNUSED const struct error *err)
{
    struct secret *secret = context;
    secret->file_job = NULL;
}

static void keep(struct secret *secret, const struct issued *issued)
{
    AUTO(task_path_clear) struct task_path path = {0};
    AUTO(buf_clear) struct buf json = {0};
    json_encode(&type_issued, issued, 0, &json);
    task_file_cancel(TAKE(secret->file_job));
    if (json.len <= KEPT_MAX && path_of_kept(secret, &path) == 0)
        secret->file_job =
            task_file_write(&path, &json, (struct file_ownership){0600, -1, -1}, on_kept, secret);
}

static void on_read(struct vault_call *call, struct value *answer, const struct error *err)
{
    struct secret *secret = CONTAINER_OF(call, struct secret, call);
    bool is_empty_list = err && err->kind == ERROR_NOT_FOUND && secret->is_list;
    if (err && !is_empty_list) {
        try_again(secret, err);
        return;
    }
    value_set(answer, "request_id", value_of_string("")); /* Or each reading would count as a change. */
    nanos pause = time_to_keep(secret, answer);
    if (is_issued(secret, answer))
        keep(secret, &(struct issued){nanos_add(clock_wall(), pause), *answer});
    publish(secret, answer);
    refresh_after(secret,
                  secret->lease_id ? vault_renewal_delay(MAX(secret->lease_duration, SECOND)) : pause);
}

/* ---- Asking ---- */

/* Version 2 of the KV engine has its secrets under data/ and its lists under metadata/, and templates may
 * leave those out. */
static char *path_in_mount(const struct secret *secret, const struct value *mount)
{
    const char *top = value_get_string(mount, "path");
    const char *part = secret->is_list ? "metadata/" : "data/";
    AUTO(free_text) char *path = text_format("%s%s", secret->path, secret->is_list ? "/" : "");
    const char *rest = top ? text_after(path, top) : NULL;
    const char *query = secret->is_list ? "?list=true" : "";
    if (!rest || !text_equal(value_get_string(value_get(mount, "options"), "version"), "2") ||
        text_starts_with(rest, part) || text_starts_with(rest, "metadata/"))
        return text_format("%s%s", path, query);
    return text_format("%s%s%s%s", top, part, rest, query);
}

static void on_mount_known(struct vault_call *call, struct value *answer, const struct error *err)
{
    struct secret *secret = CONTAINER_OF(call, struct secret, call);
    if (err && err->kind == ERROR_UNAVAILABLE) {
        try_again(secret, err);
        return;
    }
    AUTO(free_text) char *path = path_in_mount(secret, value_get(answer, "data"));
    task_vault_call(secret->task, call, (struct vault_request){"GET", path}, on_read);
}

static void on_lease_renewed(struct vault_call *call, struct value *answer, const struct error *err)
{
    struct secret *secret = CONTAINER_OF(call, struct secret, call);
    if (err && err->kind == ERROR_UNAVAILABLE) {
        try_again(secret, err);
        return;
    }
    nanos granted = vault_seconds(answer, "lease_duration");
    if (granted <= secret->lease_duration / 2) /* Refused, or near its maximum TTL. */
        text_set(&secret->lease_id, NULL);
    refresh_after(secret, granted / 2);
}

static void refresh(struct timer *timer)
{
    struct secret *secret = CONTAINER_OF(timer, struct secret, timer);
    if (secret->lease_id) {
        AUTO(value_clear) struct value body = {0};
        value_set(&body, "lease_id", value_of_string(secret->lease_id));
        task_vault_call(secret->task, &secret->call,
                        (struct vault_request){"PUT", "sys/leases/renew", .body = &body}, on_lease_renewed);
    } else if (secret->parameters.kind == VALUE_OBJECT) {
        task_vault_call(secret->task, &secret->call,
                        (struct vault_request){"PUT", secret->path, .body = &secret->parameters}, on_read);
    } else {
        AUTO(free_text)
        char *path =
            text_format("sys/internal/ui/mounts/%.*s", (int)strcspn(secret->path, "?"), secret->path);
        task_vault_call(secret->task, &secret->call, (struct vault_request){"GET", path}, on_mount_known);
    }
}

static void on_kept_read(void *context, struct buf *content, const struct error *err)
{
    struct secret *secret = context;
    secret->file_job = NULL;
    AUTO(issued_clear) struct issued issued = {0};
    struct error ignored;
    if (err || json_decode(&type_issued, buf_text(content), content->len, 0, &issued, &ignored) < 0) {
        refresh(&secret->timer);
        return;
    }
    publish(secret, &issued.answer);
    refresh_after(secret, secret->lease_id ? 0 : MAX(issued.replace_at, 0) - clock_wall());
}

struct secret *secret_start(struct task_runner *task, const struct template_query *query,
                            secret_changed *changed, void *context)
{
    struct secret *secret = NEW(struct secret);
    const char *parameters = strchrnul(query->subject, '\n');
    *secret = (struct secret){
        .task = task,
        .changed = changed,
        .context = context,
        .subject = text_dup(query->subject),
        .path = text_format("%.*s", (int)(parameters - query->subject), query->subject),
        .label = text_dup(query->label),
        .is_list = query->source == QUERY_SECRET_LIST,
    };
    struct error ignored;
    if (*parameters)
        json_decode(&type_value, parameters, strlen(parameters), JSON_FROM_PEER, &secret->parameters,
                    &ignored);
    AUTO(task_path_clear) struct task_path path = {0};
    if (!secret->is_list && path_of_kept(secret, &path) == 0)
        secret->file_job = task_file_read(&path, KEPT_MAX, on_kept_read, secret);
    else
        refresh(&secret->timer);
    return secret;
}

static void cancel_work(struct secret *secret)
{
    timer_stop(&secret->timer);
    vault_call_cancel(&secret->call);
    task_file_cancel(TAKE(secret->file_job));
    text_set(&secret->lease_id, NULL);
}

void secret_token_changed(struct secret *secret, const struct task_runner *task)
{
    if (secret->task != task)
        return;
    cancel_work(secret);
    refresh(&secret->timer);
}

void secret_stop(struct secret *secret)
{
    if (!secret)
        return;
    cancel_work(secret);
    value_clear(&secret->parameters);
    free(secret->subject);
    free(secret->path);
    free(secret->label);
    free(secret);
}
