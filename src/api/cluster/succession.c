#include "api/cluster/succession.h"

#include "api/cluster/cluster_api.h"
#include "store/roster.h"

struct vigil {
    struct http_request *request;
    struct timer timer;
};

static void vigil_free(void *context)
{
    struct vigil *vigil = context;
    timer_stop(&vigil->timer);
    free(vigil);
}

static void release(struct timer *timer)
{
    struct vigil *vigil = CONTAINER_OF(timer, struct vigil, timer);
    http_reply(vigil->request, 204, NULL, NULL, 0);
    vigil_free(vigil);
}

/* Only a leader gets here, and the headers of its reply name it. */
static void handle_succession(struct http_request *request, void *context)
{
    const struct roster *roster = context;
    bool is_known = text_equal(http_query(request, "leader"), roster->self.rpc_address);
    struct vigil *vigil = NEW(struct vigil);
    vigil->request = request;
    timer_set_after(&vigil->timer, is_known ? CLUSTER_WAIT_MAX : 0, release);
    http_hold(request, vigil_free, vigil);
}

const struct route succession_routes[] = {
    {METHOD_POST, CLUSTER_SUCCESSION_PATH, CLUSTER_KNOWN_AGENT, handle_succession},
    {0},
};
