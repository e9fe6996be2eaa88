#include "api/nomad/api.h"

#include "api/nomad/access.h"
#include "api/places.h"

#define ROUTES(table) extern const struct route table[];
#include "api/nomad/routes.def"
#undef ROUTES

const char *request_namespace(const struct http_request *request)
{
    return text_or(http_query(request, "namespace"), "default");
}

void set_index_headers(struct http_request *request, uint64_t index)
{
    http_set_header_uint(request, "X-Nomad-Index", index);
    if (http_reply_has_header(request, "X-Nomad-KnownLeader"))
        return; /* The forwarder knows better. */
    http_set_header(request, "X-Nomad-KnownLeader", "true");
    http_set_header(request, "X-Nomad-LastContact", "0");
}

static bool admit(struct http_request *request, void *context)
{
    const struct nomad_api *api = context;
    const char *region = text_or(http_query(request, "region"), api->region);
    if (text_equal(region, api->region))
        return nomad_authorize(request, api);
    http_reply_text(request, 500, "No path to region \"%s\": this is region \"%s\"", region, api->region);
    return false;
}

void nomad_api_mount(struct http_server *http, struct nomad_api *api)
{
#define ROUTES(table) http_server_mount(http, &(struct mount){table, api, admit, api, .is_gated = true});
#include "api/nomad/routes.def"
#undef ROUTES
}

static bool is_for_node(struct http_request *request, UNUSED void *context)
{
    bool fits = place_of(request) == PLACE_NODE;
    if (!fits)
        http_reply_text(request, 404, "unknown route: a node does not serve %s", request->path);
    return fits;
}

void nomad_api_mount_for_node(struct http_server *http, struct nomad_api *api)
{
    http_server_set_gate(http, is_for_node, NULL);
    nomad_api_mount(http, api);
}
