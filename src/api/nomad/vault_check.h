/* vault { allow_unauthenticated = false }: whoever submits a job must hold the Vault policies that it asks
 * for. */
#pragma once

#include "api/nomad/api.h"

/* The job that a request would have run, as a reference, and the Vault token that came with it. */
struct vault_claim {
    const struct job *job; /* NULL if there is none: the handler will say why. */
    char *token;
};

/* Calls `serve` unless the claim fails, in which case it replies. `read_claim` is called again when Vault has
 * answered, so that what is judged is what is served. */
void serve_if_vault_allows(struct http_request *request, struct nomad_api *api,
                           struct vault_claim (*read_claim)(const struct http_request *request,
                                                            const struct nomad_api *api),
                           void (*serve)(struct http_request *request, void *api));
