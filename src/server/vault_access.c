#include "server/vault_access.h"

#include "base/log.h"

static const char *token_of(const struct vault_access *access)
{
    return text_or(access->client->config->token, getenv("VAULT_TOKEN"));
}

int vault_access_check(const struct vault_access *access, struct error *err)
{
    if (!access->client)
        return error_set(err, "the servers have no vault { enabled = true }");
    if (text_is_empty(token_of(access)))
        return error_set(err, "the servers have no Vault token: set VAULT_TOKEN, or vault { token }");
    return 0;
}

void vault_access_call(const struct vault_access *access, struct vault_call *call,
                       struct vault_request request,
                       void (*done)(struct vault_call *call, struct value *answer, const struct error *err))
{
    request.token = token_of(access);
    vault_call_start(call, access->client, &request, done);
}

static void tend(struct timer *timer);

static void on_tended(struct vault_call *call, struct value *answer, const struct error *err)
{
    struct vault_access *access = CONTAINER_OF(call, struct vault_access, call);
    if (err) {
        if (access->failures++ == 0)
            log_warn("vault", "cannot %s this server's token: %s", access->is_looked_up ? "renew" : "look up",
                     err->message);
        timer_set_after(&access->timer, vault_retry_delay(access->failures), tend);
        return;
    }
    access->failures = 0;
    if (access->is_looked_up) {
        /* Less than a second left reads as 0, which would mean for ever. */
        timer_set_after(&access->timer, vault_renewal_delay(MAX(vault_grant_in(answer).ttl, SECOND)), tend);
        return;
    }
    const struct value *data = value_get(answer, "data");
    access->is_looked_up = true;
    access->own_role = text_dup(value_get_string(data, "role"));
    if (value_get_string(data, "expire_time"))
        tend(&access->timer);
}

static void tend(struct timer *timer)
{
    struct vault_access *access = CONTAINER_OF(timer, struct vault_access, timer);
    struct vault_request look_up = {"GET", "auth/token/lookup-self"};
    struct vault_request renew = {"POST", "auth/token/renew-self"};
    vault_access_call(access, &access->call, access->is_looked_up ? renew : look_up, on_tended);
}

void vault_access_start(struct vault_access *access, struct vault_client *client)
{
    vault_access_stop(access);
    *access = (struct vault_access){client};
    if (vault_access_check(access, NULL) == 0)
        tend(&access->timer);
}

void vault_access_stop(struct vault_access *access)
{
    vault_call_cancel(&access->call);
    timer_stop(&access->timer);
    free_text(&access->own_role);
}
