/* The public key with which others check tasks' tokens. */
#include "api/nomad/api.h"
#include "server/jwt.h"

static void serve_keys(struct http_request *request, void *context)
{
    const struct nomad_api *api = context;
    AUTO(buf_clear) struct buf body = {0};
    jwt_write_keys(api->keyring, &(struct json_writer){.out = &body});
    http_reply_json_buf(request, 200, &body);
}

const struct route signing_key_routes[] = {
    {METHOD_GET, "/.well-known/jwks.json", MAY_ANYONE, serve_keys},
    {0},
};
