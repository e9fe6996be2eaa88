/* A server's own Vault token. Only this holds it, and it keeps it renewed. */
#pragma once

#include "net/loop.h"
#include "net/vault_client.h"

struct vault_access {
    struct vault_client *client; /* Borrowed. NULL while Vault is not enabled. */
    char *own_role;              /* That the token was made from. */
    bool is_looked_up;

    struct vault_call call;
    struct timer timer;
    unsigned failures;
};

/* Call it again when the client's configuration has changed. */
void vault_access_start(struct vault_access *access, struct vault_client *client);
/* Harmless on one that is zeroed. */
void vault_access_stop(struct vault_access *access);

/* Fails, with what to configure, unless there is a Vault and a token for it. */
int vault_access_check(const struct vault_access *access, struct error *err);
/* As vault_call_start, with the server's token. */
void vault_access_call(const struct vault_access *access, struct vault_call *call,
                       struct vault_request request,
                       void (*done)(struct vault_call *call, struct value *answer, const struct error *err));
