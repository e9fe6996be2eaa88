/* What an agent says of itself and its cluster, and the operator's chores. */
#include "api/forwarding.h"
#include "api/nomad/api.h"
#include "node/runtime.h"
#include "server/server.h"

static void write_member(struct json_writer *json, const struct nomad_api *api, const struct member *member)
{
    AUTO(free_text) char *name = text_format("%s.%s", member->name, api->region);
    AUTO(free_text) char *host = NULL;
    uint16_t port = 0;
    host_port_split(member->rpc_address, &host, &port);
    AUTO(strmap_clear) struct strmap tags = {0};
    strmap_set(&tags, "role", "nomad");
    strmap_set(&tags, "region", api->region);
    strmap_set(&tags, "dc", member->datacenter);
    strmap_set(&tags, "build", member->build);
    strmap_set(&tags, "rpc_addr", host);
    /* There is no Raft, but a blank cell would shift the columns that scripts cut. */
    strmap_set(&tags, "raft_vsn", "none");
    strmap_setf(&tags, "port", "%u", port);

    json_begin_object(json);
    json_string(json_key(json, "Name"), name);
    json_string(json_key(json, "Addr"), host);
    json_uint(json_key(json, "Port"), port);
    json_string(json_key(json, "Status"), member->failed_at ? "failed" : "alive");
    json_write(json_key(json, "Tags"), &type_strmap, &tags);
    json_end_object(json);
}

static void write_stats(struct json_writer *json, const struct nomad_api *api)
{
    json_begin_object(json);
    if (api->node) {
        json_begin_object(json_key(json, "client"));
        json_string(json_key(json, "node_id"), node_runtime_self(api->node)->id);
        json_end_object(json);
    }
    if (api->server) {
        json_begin_object(json_key(json, "nomad"));
        json_string(json_key(json, "server"), "true");
        json_string(json_key(json, "leader"), store_is_leading(server_store(api->server)) ? "true" : "false");
        json_string(json_key(json, "leader_addr"), api->roster->leader);
        json_end_object(json);
    }
    json_end_object(json);
}

static void serve_self(struct http_request *request, void *context)
{
    const struct nomad_api *api = context;
    struct buf body = {0};
    struct json_writer json = {.out = &body};
    json_begin_object(&json);
    json_begin_object(json_key(&json, "config"));
    json_write_members(&json, api->config_type, api->config);
    json_begin_object(json_key(&json, "Version"));
    json_string(json_key(&json, "Version"), MUSTER_VERSION);
    json_end_object(&json);
    json_end_object(&json);
    struct member self = {.name = (char *)api->name,
                          .datacenter = (char *)api->datacenter,
                          .build = (char *)MUSTER_VERSION,
                          .rpc_address = (char *)api->rpc_address};
    write_member(json_key(&json, "member"), api, &self);
    write_stats(json_key(&json, "stats"), api);
    json_end_object(&json);
    http_reply_json_buf(request, 200, &body);
}

static void serve_members(struct http_request *request, void *context)
{
    const struct nomad_api *api = context;
    struct buf body = {0};
    struct json_writer json = {.out = &body};
    json_begin_object(&json);
    json_string(json_key(&json, "ServerName"), api->name);
    json_string(json_key(&json, "ServerRegion"), api->region);
    json_string(json_key(&json, "ServerDC"), api->datacenter);
    json_begin_array(json_key(&json, "Members"));
    vec_each (member, &api->roster->members)
        write_member(&json, api, member);
    json_end_array(&json);
    json_end_object(&json);
    http_reply_json_buf(request, 200, &body);
}

static void write_health(struct json_writer *json, const char *role, const char *problem)
{
    json_begin_object(json_key(json, role));
    json_bool(json_key(json, "ok"), !problem);
    json_string(json_key(json, "message"), text_or(problem, "ok"));
    json_end_object(json);
}

static const char *server_trouble(const struct nomad_api *api)
{
    if (!api->roster->leader)
        return "no leader";
    return store_is_failing(server_store(api->server)) ? "cannot write" : NULL;
}

static void serve_health(struct http_request *request, void *context)
{
    const struct nomad_api *api = context;
    const char *server_problem = api->server ? server_trouble(api) : NULL;
    const char *node_problem =
        api->node && !api->node_has_joined ? "no server has accepted this node yet" : NULL;
    struct buf body = {0};
    struct json_writer json = {.out = &body};
    json_begin_object(&json);
    if (api->node)
        write_health(&json, "client", node_problem);
    if (api->server)
        write_health(&json, "server", server_problem);
    json_end_object(&json);
    http_reply_json_buf(request, server_problem || node_problem ? 500 : 200, &body);
}

static void serve_leader(struct http_request *request, void *context)
{
    const struct roster *roster = ((const struct nomad_api *)context)->roster;
    struct error err;
    if (!roster->leader && !http_query_flag(request, "stale") && no_leader_error(roster, &err) < 0)
        http_reply_error(request, &err);
    else
        http_reply_json(request, &type_string, &roster->leader, 0);
}

static void serve_peers(struct http_request *request, void *context)
{
    AUTO(strlist_clear) struct strlist peers = {0};
    vec_each (member, &((const struct nomad_api *)context)->roster->members)
        if (!member->failed_at)
            strlist_add(&peers, member->rpc_address);
    http_reply_json(request, &type_strlist, &peers, 0);
}

static void serve_regions(struct http_request *request, void *context)
{
    AUTO(strlist_clear) struct strlist regions = {0};
    strlist_add(&regions, ((const struct nomad_api *)context)->region);
    http_set_header(request, "Server", "muster"); /* How `import` knows that it is not writing to Nomad. */
    http_reply_json(request, &type_strlist, &regions, 0);
}

/* Outlives a caller that hangs up, since the collection goes on. */
struct collection {
    struct http_request *request;
};

static void on_collector_gone(void *context)
{
    ((struct collection *)context)->request = NULL;
}

static void on_collected(void *context, uint64_t index, const struct error *err)
{
    AUTO(free_memory) struct collection *collection = context;
    if (collection->request && err) {
        http_reply_error(collection->request, err);
    } else if (collection->request) {
        set_index_headers(collection->request, index);
        http_reply(collection->request, 200, NULL, NULL, 0);
    }
}

static void serve_gc(struct http_request *request, void *context)
{
    const struct nomad_api *api = context;
    struct collection *collection = NEW(struct collection);
    collection->request = request;
    http_hold(request, on_collector_gone, collection);
    server_collect(api->server, on_collected, collection);
}

const struct route agent_routes[] = {
    {METHOD_GET, "/v1/agent/health", MAY_ANYONE, serve_health},
    {METHOD_GET, "/v1/agent/members", MAY_READ_NODE, serve_members},
    {METHOD_GET, "/v1/agent/self", MAY_READ_AGENT, serve_self},
    {METHOD_GET, "/v1/regions", MAY_ANYONE, serve_regions},
    {METHOD_GET, "/v1/status/leader", MAY_ANYONE, serve_leader},
    {METHOD_GET, "/v1/status/peers", MAY_ANYONE, serve_peers},
    {METHOD_WRITE, "/v1/system/gc", MAY_MANAGE, serve_gc},
    {0},
};
