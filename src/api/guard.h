/* Finds out who is calling, for the `before` hooks of Nomad's API and Consul's. See docs/security.md.
 *
 * A server reads a token's rights from its store. Any other agent asks its servers when it first sees a
 * token, and again at each `token_ttl` while the token is in use; it keeps the last answer while they are
 * away. An agent with ACLs off has no guard: every function here takes NULL for that. */
#pragma once

#include "model/acl.h"
#include "model/rights.h"
#include "net/router.h"

struct guard;
struct keyring;
struct server_link;
struct store;

/* All borrowed. Give `store` and `keyring` on a server, and otherwise `servers`. */
struct guard *guard_new(const struct acl_config *config, struct store *store, const struct keyring *keyring,
                        struct server_link *servers);
/* The HTTP servers are closed, and the link is not. */
void guard_free(struct guard *guard);
const struct acl_config *guard_config(const struct guard *guard);

/* Decides a request, whose caller has `rights`. It may name what is lacking in `refusal`. */
typedef bool guard_rule(const struct http_request *request, const struct rights *rights, const void *context,
                        struct error *refusal);

/* As a `before` hook: true to go on; otherwise it has refused, or holds the request and will proceed with it
 * by itself, which a server never does. An admitted request has its caller's rights as `identity`, and can be
 * judged again. */
bool guard_admit(struct guard *guard, struct http_request *request, guard_rule *rule, const void *context);

/* For a reply that has begun: judges the request by what its token is worth now, and renews its `identity`.
 * It does not reply. A request that no guard admitted passes. */
int guard_reconsider(struct http_request *request, struct error *err);

/* As a gate, for the task API: lets in any caller with a token that holds, and none without. A request that
 * it has to hold is started over. It needs a guard even with ACLs off, when only tasks' tokens hold. */
bool guard_authenticate(struct guard *guard, struct http_request *request);
