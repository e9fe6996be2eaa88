/* Calls to Vault. The client has no token of its own: each call says whose it is made with. */
#pragma once

#include "base/list.h"
#include "model/vault.h"
#include "net/http_client.h"

struct vault_client {
    const struct vault_config *config;
    struct vault_endpoint *endpoint;
    struct list revocations;
};

/* Borrows `config`, and does not connect yet. */
struct vault_client *vault_client_new(const struct vault_config *config, struct error *err);
/* For calls from now on, goes by the address and TLS files of `fresh`. On failure nothing has changed. */
int vault_client_reconnect(struct vault_client *client, const struct vault_config *fresh, struct error *err);
/* Every call must have ended or been cancelled. Accepts NULL. */
void vault_client_free(struct vault_client *client);

struct vault_request {
    const char *method;       /* NULL for GET. */
    const char *path;         /* After /v1/, not escaped. It may end with a query. */
    const char *token;        /* May be NULL. */
    const char *namespace;    /* Empty for the agent's. */
    const struct value *body; /* May be NULL. */
};

/* Embedded in its owner, and idle when zeroed. */
struct vault_call {
    struct http_call *http;
    struct vault_endpoint *endpoint;
    /* `answer` may be taken from. With `err` it is null, and ERROR_UNAVAILABLE says that Vault is away or
     * sealed; other kinds are its refusal. No message holds the call's token. */
    void (*done)(struct vault_call *call, struct value *answer, const struct error *err);
};

void vault_call_start(struct vault_call *call, struct vault_client *client,
                      const struct vault_request *request,
                      void (*done)(struct vault_call *call, struct value *answer, const struct error *err));
void vault_call_cancel(struct vault_call *call);

/* Has the token revoke itself, and so its leases. It keeps trying for as long as the client lives. */
void vault_revoke(struct vault_client *client, const char *token, const char *namespace);
