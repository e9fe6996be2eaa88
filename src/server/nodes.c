/* Who a node is, and whether it is still there. */
#include "server/internal.h"

#include "server/secret_hash.h"

#include <openssl/crypto.h>
#include <string.h>

enum {
    SECRET_MIN_BYTES = 16
};

static bool is_secret_of(const char *known_hash, const char *secret)
{
    AUTO(free_text) char *hash = secret_hash(secret);
    size_t len = strlen(hash);
    return strlen(text_or_empty(known_hash)) == len && CRYPTO_memcmp(known_hash, hash, len) == 0;
}

void server_set_peer_secret(struct server *server, const char *secret)
{
    text_replace(&server->peer_secret_hash, secret_hash(secret));
}

bool server_is_peer(const struct server *server, const char *id, const char *secret)
{
    return text_equal(id, CLUSTER_SERVER_CALLER) && is_secret_of(server->peer_secret_hash, secret);
}

static int check_secret(const struct node *node, const char *secret, struct error *err)
{
    if (!is_secret_of(node->secret_hash, secret))
        return error_of_kind(err, ERROR_DENIED,
                             "the secret is not the one that node %s first registered with", node->id);
    return 0;
}

const struct node *server_authenticate_node(struct server *server, const char *id, const char *secret,
                                            struct error *err)
{
    const struct node *node = state_node(store_pending(server->store), text_or_empty(id));
    node = node && !node->must_register ? node : NULL;
    if (!node)
        error_of_kind(err, ERROR_NOT_FOUND, "the node is not registered");
    return node && check_secret(node, secret, err) == 0 ? node : NULL;
}

/* It grows with the cluster, so that the servers' load from heartbeats does not. */
static nanos heartbeat_interval(const struct server *server)
{
    double nodes = (double)server->heartbeats.by_node.len;
    double seconds = MIN(nodes / server->settings.max_heartbeats_per_second, 3600);
    return MAX(server->settings.min_heartbeat_ttl, (nanos)(seconds * (double)SECOND));
}

static void expect_heartbeat(struct server *server, const char *node_id)
{
    heartbeats_expect(&server->heartbeats, node_id,
                      nanos_add(heartbeat_interval(server), server->settings.heartbeat_grace));
}

void server_describe_session(struct server *server, const char *node_id, struct cluster_session *session)
{
    expect_heartbeat(server, node_id);
    session->heartbeat_interval = heartbeat_interval(server);
    session->registry = text_dup(server->uses_consul ? "consul" : "builtin");
    session->has_acls = server->has_acls;
    session->region = text_dup(server->region);
    const struct node *node = state_node(store_durable(server->store), node_id);
    session->is_ineligible = node && node->eligibility == NODE_INELIGIBLE;
}

int server_register_node(struct server *server, const struct node *given, const char *secret,
                         store_done_fn *done, void *context, struct error *err)
{
    if (strlen(text_or_empty(secret)) < SECRET_MIN_BYTES)
        return error_of_kind(err, ERROR_DENIED, "a node's secret must have at least %d characters",
                             SECRET_MIN_BYTES);
    const struct node *known = state_node(store_pending(server->store), text_or_empty(given->id));
    if (known && check_secret(known, secret, err) < 0)
        return -1;
    AUTO(free_text) char *hash = secret_hash(secret);
    AUTO(transaction_clear) struct transaction tx = server_begin(server);
    if (node_register(&tx, given, hash, err) < 0)
        return -1;
    expect_heartbeat(server, given->id);
    return server_commit(server, &tx, done, context, err);
}

int server_heartbeat(struct server *server, const struct node *node, store_done_fn *done, void *context,
                     struct error *err)
{
    expect_heartbeat(server, node->id);
    AUTO(transaction_clear) struct transaction tx = server_begin(server);
    node_revive(&tx, node);
    return server_commit(server, &tx, done, context, err);
}

bool server_admit_status(struct server *server, const char *node_id, const struct cluster_status *status)
{
    return heartbeats_put_in_order(&server->heartbeats, node_id, status->boot, status->sent_at);
}

static void on_missed(struct heartbeats *heartbeats, const char *node_id)
{
    struct server *server = CONTAINER_OF(heartbeats, struct server, heartbeats);
    const struct node *stored = state_node(store_durable(server->store), node_id);
    if (!stored || stored->status == NODE_DOWN) {
        heartbeats_forget(heartbeats, node_id);
        return;
    }
    /* All at once, or the scheduler would send replacements to this very node. */
    for (const struct node *node;
         (node = state_node(store_pending(server->store), node_id)) && node->status == NODE_READY;) {
        AUTO(transaction_clear) struct transaction tx = server_begin(server);
        node_lose(&tx, node);
        if (server_commit_own(server, &tx, "losing a node") < 0)
            return;
    }
}

void server_watch_nodes(struct server *server)
{
    server->heartbeats = (struct heartbeats){.grace = server->settings.heartbeat_grace, .missed = on_missed};
    nanos first_wait = MAX(server->settings.failover_heartbeat_ttl,
                           nanos_add(server->settings.min_heartbeat_ttl, server->settings.heartbeat_grace));
    cursor_each (node, struct node, state_all(store_pending(server->store), &nodes_table))
        if (node->status != NODE_DOWN)
            heartbeats_expect(&server->heartbeats, node->id, first_wait);
}
