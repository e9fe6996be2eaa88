#include "agent/server_part.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/log.h"
#include "net/server_link.h"
#include "node/runtime.h"
#include "state/acl_tables.h"
#include "store/keyring.h"

#include <unistd.h>

struct server_part {
    struct agent_parts *parts;
    char *database_path, *key_path;
    struct backend *etcd; /* The store's. NULL with SQLite. */

    /* With etcd, what would stop a start is found out only later. */
    struct store_observer observer;
    struct store_duty duty;
    struct deferred halt;
    struct error problem;
};

static void on_halted(void *context, const struct error *why)
{
    struct agent_parts *parts = context;
    parts->failed(parts, why);
}

static void halt(struct deferred *deferred)
{
    struct server_part *part = CONTAINER_OF(deferred, struct server_part, halt);
    etcd_backend_halt(part->etcd, &part->problem);
}

/* A server that is no node has no node's secret to show to the leader. */
static void share_secret(struct agent_parts *parts)
{
    AUTO(free_text) char *secret = keyring_server_secret(parts->keyring);
    server_set_peer_secret(parts->server, secret);
    if (!parts->node)
        server_link_set_identity(parts->servers, CLUSTER_SERVER_CALLER, secret);
}

static void settle_key(struct server_part *part)
{
    struct agent_parts *parts = part->parts;
    /* A term that ends at once may take the key's first record back with it. */
    if (keyring_fits(parts->keyring, store_pending(parts->store)))
        return;
    if (keyring_load(parts->keyring, part->key_path, parts->store, &part->problem) < 0)
        defer(&part->halt, halt);
    else if (keyring_fits(parts->keyring, store_pending(parts->store)))
        share_secret(parts);
}

/* It does not stop the start: that would leave no way to turn ACLs off. */
static void warn_of_dropped_acls(const struct agent_parts *parts)
{
    if (!parts->config->acl.enabled && state_count(store_durable(parts->store), &acl_bootstrap_table) > 0)
        log_warn("acl",
                 "this cluster has had ACLs, but they are off: any caller can now run jobs and read every "
                 "variable. Unless that is meant, add: acl { enabled = true }");
}

static void on_loaded(struct store_observer *observer)
{
    struct server_part *part = CONTAINER_OF(observer, struct server_part, observer);
    const struct state *state = store_durable(part->parts->store);
    warn_of_dropped_acls(part->parts);
    if (state_count(state, &key_checks_table) > 0 || access(part->database_path, F_OK) < 0) {
        settle_key(part);
        return;
    }
    error_set(
        &part->problem,
        "etcd is empty, but this server has a database of its own, and its nodes would stop their tasks. "
        "Move that over with `operator snapshot save` and `restore`, or remove \"%s\" to start empty",
        part->database_path);
    defer(&part->halt, halt);
}

static void on_durable(struct store_observer *observer, UNUSED const struct batch *batch)
{
    settle_key(CONTAINER_OF(observer, struct server_part, observer));
}

static void on_lead(struct store_duty *duty)
{
    settle_key(CONTAINER_OF(duty, struct server_part, duty));
}

static int open_store(struct server_part *part, const struct table *const *tables, struct error *err)
{
    struct agent_parts *parts = part->parts;
    const struct etcd_config *etcd = parts->config->server.etcd;
    enum sqlite_safety safety = parts->data_dir.temporary ? SQLITE_THROWAWAY : SQLITE_SYNCED;
    struct backend *backend =
        etcd ? etcd_backend_open(etcd, err) : sqlite_backend_open(part->database_path, safety, err);
    parts->store = backend ? store_open(backend, tables, err) : NULL;
    if (!parts->store)
        return -1;
    parts->keyring = etcd ? keyring_new() : keyring_open(part->key_path, parts->store, err);
    if (!etcd) {
        warn_of_dropped_acls(parts);
        return parts->keyring ? 0 : -1;
    }
    part->etcd = backend;
    store_observe(parts->store, &part->observer);
    store_add_duty(parts->store, &part->duty); /* The first, so that no other runs without a key. */
    return 0;
}

int server_part_open(struct agent_parts *parts, const struct table *const *tables, struct error *err)
{
    const struct agent_config *config = parts->config;
    AUTO(free_text) char *usual = text_format("%s/server", parts->data_dir.path);
    const char *directory = text_or(config->server.data_dir, usual);
    struct server_part *part = parts->server_part = NEW(struct server_part);
    *part = (struct server_part){
        .parts = parts,
        .database_path = text_format("%s/muster.db", directory),
        .key_path = text_is_empty(config->server.key_file) ? text_format("%s/muster.key", directory)
                                                           : text_dup(config->server.key_file),
        .observer = {.durable = on_durable, .loaded = on_loaded},
        .duty.start = on_lead,
    };
    parts->acl_reset_file = text_format("%s/acl-bootstrap-reset", directory);
    if (directory_make(directory, 0700, err) < 0 || open_store(part, tables, err) < 0)
        return -1;
    parts->server = server_start(&(struct server_options){
        .store = parts->store,
        .region = config->region,
        .uses_consul = config->catalog.mode == CATALOG_CONSUL,
        .has_acls = config->acl.enabled,
        .settings = config->server.settings,
    });
    return 0;
}

/* A server that is no node has no stored ID, and gets the same one at each start. */
static struct uuid id_from_name(const char *name)
{
    uint64_t halves[2] = {hash_add_text(0, name), hash_add_text(1, name)};
    return uuid_from_bytes((const uint8_t *)halves);
}

void server_part_start(struct agent_parts *parts)
{
    const struct agent_config *config = parts->config;
    struct backend *etcd = parts->server_part->etcd;
    struct uuid own_id = id_from_name(config->name);
    struct member self = {
        .id = parts->node ? node_runtime_self(parts->node)->id : own_id.text,
        .name = config->name,
        .datacenter = config->datacenter,
        .build = (char *)MUSTER_VERSION,
        .region = config->region,
        .registry = (char *)(config->catalog.mode == CATALOG_CONSUL ? "consul" : "builtin"),
        .has_acls = (char *)(config->acl.enabled ? "true" : "false"),
        .vault_is_open = (char *)(vault_checks_submitters(&config->vault) ? "false" : "true"),
        .http_address = config->advertise.http,
        .rpc_address = config->advertise.rpc,
    };
    roster_start(&parts->roster, &self, etcd != NULL);
    if (etcd)
        etcd_backend_start(etcd, parts->store, &parts->roster, on_halted, parts);
    else
        share_secret(parts);
}

void server_part_close(struct agent_parts *parts)
{
    struct server_part *part = TAKE(parts->server_part);
    if (!part)
        return;
    defer_cancel(&part->halt);
    server_stop(parts->server);
    store_close(parts->store);
    keyring_free(parts->keyring);
    roster_clear(&parts->roster);
    free(part->database_path);
    free(part->key_path);
    free(part);
}
