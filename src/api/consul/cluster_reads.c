/* The agents themselves: /v1/status, /v1/agent/self and /v1/agent/members. */
#include "api/consul/api.h"

#include "base/address.h"
#include "model/consul_config.h"

enum {
    MEMBER_ALIVE = 1,
    MEMBER_FAILED = 4
};

static struct cursor servers_of(const struct state *state)
{
    return state_find(state, &catalog_nodes_table, CATALOG_NODES_SERVING, NO_KEY);
}

static const char *leader_address(const struct catalog *catalog)
{
    cursor_each (server, struct catalog_node, servers_of(replica_state(catalog->replica)))
        if (server->is_leader && !catalog->cut_off_at)
            return server->rpc_address;
    return NULL;
}

static void handle_leader(struct http_request *request, void *context)
{
    const char *address = leader_address(context);
    http_reply_json(request, &type_string, &address, 0);
}

static int read_peers(struct question *question, UNUSED struct error *err)
{
    question_depends_on(question, TOPIC_NODES, NULL);
    json_begin_array(question->json);
    cursor_each (server, struct catalog_node, servers_of(question->state))
        json_string(question->json, server->rpc_address);
    json_end_array(question->json);
    return 0;
}

static void write_member(struct json_writer *json, const struct catalog_node *node)
{
    AUTO(free_text) char *host = NULL;
    uint16_t port = 0;
    bool is_server = !text_is_empty(node->rpc_address) && host_port_split(node->rpc_address, &host, &port);
    json_begin_object(json);
    json_string(json_key(json, "Name"), node->name);
    json_string(json_key(json, "Addr"), node->address);
    json_int(json_key(json, "Port"), port);
    json_begin_object(json_key(json, "Tags"));
    json_string(json_key(json, "build"), CONSUL_VERSION ":muster");
    json_string(json_key(json, "dc"), node->datacenter);
    json_string(json_key(json, "id"), node->id);
    json_string(json_key(json, "role"), is_server ? "consul" : "node");
    json_string(json_key(json, "segment"), "");
    json_string(json_key(json, "vsn"), "2");
    json_end_object(json);
    json_int(json_key(json, "Status"), catalog_node_is_alive(node) ? MEMBER_ALIVE : MEMBER_FAILED);
    json_end_object(json);
}

static int read_members(struct question *question, UNUSED struct error *err)
{
    question_depends_on(question, TOPIC_NODES, NULL);
    bool only_servers = http_query_flag(question->request, "wan");
    json_begin_array(question->json);
    cursor_each (node, struct catalog_node,
                 state_find(question->state, &catalog_nodes_table, CATALOG_NODES_BY_NAME, NO_KEY))
        if (node->is_agent && !(only_servers && text_is_empty(node->rpc_address)))
            write_member(question->json, node);
    json_end_array(question->json);
    return 0;
}

/* What `consul info` prints, and scripts search for the leader. Every value is a string. */
static void write_stats(struct json_writer *json, const struct catalog *catalog,
                        const struct catalog_node *self)
{
    json_begin_object(json);
    json_begin_object(json_key(json, "build"));
    json_string(json_key(json, "revision"), "muster-" MUSTER_VERSION);
    json_string(json_key(json, "version"), CONSUL_VERSION);
    json_end_object(json);
    json_begin_object(json_key(json, "consul"));
    json_string(json_key(json, "leader"), self->is_leader && !catalog->cut_off_at ? "true" : "false");
    json_string(json_key(json, "leader_addr"), leader_address(catalog));
    json_string(json_key(json, "server"), catalog->is_server ? "true" : "false");
    json_end_object(json);
    json_end_object(json);
}

static void handle_self(struct http_request *request, void *context)
{
    const struct catalog *catalog = context;
    const struct catalog_node unlisted = {.id = (char *)catalog->node_id,
                                          .name = (char *)catalog->node_name,
                                          .datacenter = (char *)catalog->datacenter};
    const struct catalog_node *self = catalog_self(catalog) ? catalog_self(catalog) : &unlisted;
    struct buf body = {0};
    struct json_writer *json = &(struct json_writer){.out = &body};
    json_begin_object(json);
    json_begin_object(json_key(json, "Config"));
    json_string(json_key(json, "Datacenter"), catalog->datacenter);
    json_string(json_key(json, "NodeName"), catalog->node_name);
    json_string(json_key(json, "NodeID"), catalog->node_id);
    json_string(json_key(json, "Revision"), "muster-" MUSTER_VERSION);
    json_bool(json_key(json, "Server"), catalog->is_server);
    json_string(json_key(json, "Version"), CONSUL_VERSION);
    json_end_object(json);
    json_begin_object(json_key(json, "DebugConfig"));
    json_string(json_key(json, "DNSDomain"), catalog->domain);
    json_end_object(json);
    write_member(json_key(json, "Member"), self);
    json_write(json_key(json, "Meta"), &type_strmap, &self->meta);
    write_stats(json_key(json, "Stats"), catalog, self);
    json_end_object(json);
    http_reply_json_buf(request, 200, &body);
}

const struct route consul_cluster_routes[] = {
    {METHOD_GET, "/v1/status/leader", CONSUL_ANYONE, handle_leader},
    {METHOD_GET, "/v1/status/peers", CONSUL_ANYONE, CONSUL_READ(read_peers, NULL)},
    {METHOD_GET, "/v1/agent/members", CONSUL_READ_CATALOG, CONSUL_READ(read_members, NULL)},
    {METHOD_GET, "/v1/agent/self", CONSUL_READ_CATALOG, handle_self},
    {0},
};
