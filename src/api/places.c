#include "api/places.h"

#include "catalog/write.h"

/* By how a route's pattern starts. The first that fits wins. */
static const struct {
    const char *prefix;
    enum place place;
} places[] = {
    {"/v1/agent/members", PLACE_SERVER},
    {"/v1/agent/", PLACE_HERE},
    {"/v1/allocation/:id/checks", PLACE_NODE},
    {"/v1/client/", PLACE_NODE},
    {"/v1/event/stream", PLACE_SERVER}, /* So that a stream outlasts a change of leader. */
    {"/v1/jobs/parse", PLACE_HERE},
    {"/v1/metrics", PLACE_HERE},
    {"/v1/regions", PLACE_HERE},
    {"/v1/service", PLACE_HERE}, /* From the catalog's replica, so that discovery outlasts the servers. */
    {"/v1/status/", PLACE_SERVER},
    {"/v1/validate/", PLACE_HERE},
    {"/v1/", PLACE_LEADER},
    {"/.well-known/", PLACE_LEADER},
    {"/cluster/", PLACE_LEADER},
};

static bool is_cluster_call(const struct http_request *request)
{
    return text_starts_with(request->route->pattern, "/cluster/");
}

static enum place place_of_log(const struct http_request *request)
{
    const char *server = http_query(request, "server_id");
    if (text_is_empty(server))
        return PLACE_NODE;
    if (!text_is_empty(http_query(request, "node_id")))
        return PLACE_HERE; /* To be refused. */
    return text_equal(server, "leader") ? PLACE_LEADER : PLACE_NAMED_SERVER;
}

enum place place_of(const struct http_request *request)
{
    if (text_equal(request->route->pattern, "/v1/agent/monitor"))
        return place_of_log(request);
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        if (!text_starts_with(request->route->pattern, places[i].prefix))
            continue;
        bool may_be_stale = request->method == METHOD_GET && http_query_flag(request, "stale");
        return places[i].place == PLACE_LEADER && may_be_stale ? PLACE_SERVER : places[i].place;
    }
    return PLACE_HERE;
}

bool is_repeatable(const struct http_request *request)
{
    if (is_cluster_call(request))
        return !text_equal(request->route->pattern, CLUSTER_CATALOG_WRITE_PATH);
    return request->method == METHOD_GET && !http_header(request, "Upgrade");
}

bool may_block(const struct http_request *request)
{
    return is_cluster_call(request) || http_query(request, "index");
}
