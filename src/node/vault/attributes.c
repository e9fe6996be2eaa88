#include "node/vault/attributes.h"

#define REFRESH (5 * MINUTE)

static void ask(struct timer *timer);

static void on_status(struct vault_call *call, struct value *answer, const struct error *err)
{
    struct vault_attributes *attributes = CONTAINER_OF(call, struct vault_attributes, call);
    attributes->failures = err ? attributes->failures + 1 : 0;
    timer_set_after(&attributes->timer, err ? vault_retry_delay(attributes->failures) : REFRESH, ask);
    const char *version = value_get_string(answer, "version");
    struct strmap *known = &attributes->node->attributes;
    if (text_is_empty(version) || text_equal(strmap_get(known, "vault.version"), version))
        return;
    strmap_set(known, "vault.version", version);
    strmap_set(known, "vault.accessible", "true");
    attributes->changed(attributes->context);
}

/* This needs no token, and a sealed Vault answers it too. */
static void ask(struct timer *timer)
{
    struct vault_attributes *attributes = CONTAINER_OF(timer, struct vault_attributes, timer);
    vault_call_start(&attributes->call, attributes->vault, &(struct vault_request){"GET", "sys/seal-status"},
                     on_status);
}

void vault_attributes_begin(struct vault_attributes *attributes)
{
    if (!attributes->vault)
        return;
    strmap_set(&attributes->node->attributes, VAULT_ENABLED_ATTRIBUTE, "true");
    ask(&attributes->timer);
}

void vault_attributes_stop(struct vault_attributes *attributes)
{
    vault_call_cancel(&attributes->call);
    timer_stop(&attributes->timer);
}
