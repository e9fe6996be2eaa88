/* What the routes under /v1/acl share. */
#pragma once

#include "api/nomad/access.h"
#include "api/nomad/reading.h"
#include "api/nomad/writing.h"
#include "state/acl_tables.h"

/* False when it has replied that ACLs are off. */
bool require_acls(struct http_request *request, const struct nomad_api *api);
int write_token_with_secret(struct json_writer *json, const struct state *state,
                            const struct keyring *keyring, const struct acl_token *stored, struct error *err);

void serve_acl_read(struct http_request *request, void *context);
void serve_acl_write(struct http_request *request, void *context);

/* As READ and WRITE, but refused while ACLs are off. */
#define ACL_READ(function) serve_acl_read, (&(const struct reader){function})
#define ACL_WRITE(type, function) serve_acl_write, (&(const struct writer){type, function, .plain = true})

/* Fails unless the record, which may be NULL, exists and is the caller's to see. Only a management token is
 * told which of the two it was. */
int acl_check_found(const struct reading *reading, const struct table *table, const void *record,
                    const char *noun, struct error *err);
