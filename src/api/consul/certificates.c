/* The mesh's roots, and its services' certificates. */
#include "api/consul/api.h"

#include "catalog/connect/leaves.h"

#include <string.h>

#define SIGNING_TIMEOUT (30 * SECOND)

enum {
    SERVICE_NAME_MAX_BYTES = 512
};

static int read_roots(struct question *question, struct error *err)
{
    question_depends_on(question, TOPIC_TABLE, ca_roots_table.name);
    const struct ca_root *active = ca_active_root(question->state);
    if (!active)
        return error_set(err, "the certificate authority is being made anew");
    AUTO(free_text) char *trust_domain = text_format("%s.consul", active->cluster_id);
    struct json_writer *json = question->json;
    json_begin_object(json);
    json_string(json_key(json, "ActiveRootID"), active->id);
    json_string(json_key(json, "TrustDomain"), trust_domain);
    json_begin_array(json_key(json, "Roots"));
    cursor_each (root, struct ca_root, state_all(question->state, &ca_roots_table))
        json_write(json, &type_ca_root, root);
    json_end_array(json);
    json_end_object(json);
    return 0;
}

static void serve_once_made(struct http_request *request, struct catalog *catalog,
                            UNUSED const struct catalog_result *result)
{
    consul_serve_read(request, catalog);
}

/* The authority is made when it is first wanted, so a cluster without a mesh has none. */
static void serve_roots(struct http_request *request, void *context)
{
    struct catalog *catalog = context;
    if (ca_active_root(replica_state(catalog->replica)))
        consul_serve_read(request, catalog);
    else
        consul_write(request, catalog, &(struct catalog_write){CATALOG_CREATE_ROOT}, serve_once_made);
}

static int read_leaf(struct question *question, struct error *err)
{
    const char *service = http_param(question->request, "name");
    const struct leaf *leaf = leaves_get(question->catalog->leaves, service, err);
    if (!leaf)
        return -1;
    leaves_watch(question->catalog->leaves, service, question->waiter);
    question->index = leaf->index;
    http_pairs_add(&question->headers, "Cache-Control", "no-store");
    struct json_writer *json = question->json;
    json_begin_object(json);
    json_string(json_key(json, "SerialNumber"), leaf->facts.serial_text);
    json_string(json_key(json, "CertPEM"), leaf->certificate);
    json_string(json_key(json, "PrivateKeyPEM"), leaf->keys.private_key);
    json_string(json_key(json, "Service"), service);
    json_string(json_key(json, "ServiceURI"), leaf->facts.uri);
    json_write(json_key(json, "ValidAfter"), &type_time, &leaf->facts.not_before);
    json_write(json_key(json, "ValidBefore"), &type_time, &leaf->facts.not_after);
    json_uint(json_key(json, "CreateIndex"), leaf->index);
    json_uint(json_key(json, "ModifyIndex"), leaf->index);
    json_end_object(json);
    return 0;
}

struct awaited_leaf {
    struct waiter waiter;
    struct http_request *request;
    struct catalog *catalog;
};

static void stop_waiting(void *context)
{
    struct awaited_leaf *awaited = context;
    waiter_cancel(&awaited->waiter);
    free(awaited);
}

static void on_attempted(struct waiter *waiter, UNUSED bool timed_out)
{
    struct awaited_leaf *awaited = CONTAINER_OF(waiter, struct awaited_leaf, waiter);
    consul_serve_read(awaited->request, awaited->catalog);
    stop_waiting(awaited);
}

static void serve_leaf(struct http_request *request, void *context)
{
    struct catalog *catalog = context;
    const char *service = consul_require_name(request, "service name");
    if (!service)
        return;
    if (strlen(service) > SERVICE_NAME_MAX_BYTES) {
        http_reply_text(request, 400, "a service's name is at most %d bytes", SERVICE_NAME_MAX_BYTES);
        return;
    }
    if (leaves_get(catalog->leaves, service, NULL)) {
        consul_serve_read(request, catalog);
        return;
    }
    struct awaited_leaf *awaited = NEW(struct awaited_leaf);
    *awaited = (struct awaited_leaf){.request = request, .catalog = catalog};
    leaves_watch(catalog->leaves, service, &awaited->waiter);
    waiter_park(&awaited->waiter, clock_monotonic() + SIGNING_TIMEOUT, on_attempted);
    http_hold(request, stop_waiting, awaited);
}

static const struct catalog_reader roots_reader = {read_roots}, leaf_reader = {read_leaf};

const struct route consul_certificate_routes[] = {
    {METHOD_GET, "/v1/agent/connect/ca/roots", CONSUL_ANYONE, serve_roots, &roots_reader},
    {METHOD_GET, "/v1/connect/ca/roots", CONSUL_ANYONE, serve_roots, &roots_reader},
    {METHOD_GET, "/v1/agent/connect/ca/leaf/*name", CONSUL_ACT_AS_SERVICE, serve_leaf, &leaf_reader},
    {0},
};
